package duck

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"

	bindings "github.com/duckdb/duckdb-go-bindings"
	"github.com/duckdb/duckdb-go/v2/mapping"

	"croft/records/internal/rows"
)

// Params are decoded JSON values, with numbers as json.Number.
type Params struct {
	Positional []any
	Named      map[string]any
}

// GetValue returns the value of a parameter, given by name or number, or nil.
func (p Params) GetValue(parameter string) any {
	if n, err := strconv.Atoi(parameter); err == nil && n >= 1 && n <= len(p.Positional) {
		return p.Positional[n-1]
	}
	return p.Named[parameter]
}

// SetValue replaces a value that GetValue has returned.
func (p Params) SetValue(parameter string, value any) {
	if p.Named != nil {
		p.Named[parameter] = value
		return
	}
	n, _ := strconv.Atoi(parameter)
	p.Positional[n-1] = value
}

// A bindingMode maps JSON values to SQL types.
type bindingMode int

// A string is bound as an untyped literal, which DuckDB casts to the type that its context needs, except in a list or as
// the argument of an overloaded function. Some functions also accept no BIGINT. DuckDB does not report parameter types for
// those statements (? - INTERVAL 7 DAY has none), so Query tries each mode until the statement binds.
const (
	defaultTypes bindingMode = iota
	narrowIntegers
	narrowIntegersAndTypedStrings
)

func (c *Conn) prepare(query string) (mapping.PreparedStatement, error) {
	var statement mapping.PreparedStatement
	if mapping.Prepare(c.handle, query, &statement) == mapping.StateError {
		defer mapping.DestroyPrepare(&statement)
		return mapping.PreparedStatement{}, Error(mapping.PrepareError(statement))
	}
	return statement, nil
}

// CheckSyntax returns the syntax error in text, if it has one.
func (c *Conn) CheckSyntax(text string) error {
	var statements mapping.ExtractedStatements
	defer mapping.DestroyExtracted(&statements)
	if mapping.ExtractStatements(c.handle, text, &statements) == 0 {
		return Error(mapping.ExtractStatementsError(statements))
	}
	return nil
}

// CheckStatement binds one statement without running it.
func (c *Conn) CheckStatement(query string) error {
	statement, err := c.prepare(query)
	if err == nil {
		mapping.DestroyPrepare(&statement)
	}
	return err
}

// Query starts one statement. Its rows are computed as they are read.
func (c *Conn) Query(query string, params Params) (*Result, error) {
	statement, err := c.prepare(query)
	if err != nil {
		return nil, err
	}
	defer mapping.DestroyPrepare(&statement)
	values, err := params.orderForStatement(statement)
	if err != nil {
		return nil, err
	}
	var first error
	for mode := defaultTypes; ; mode++ {
		result, err := executeStatement(statement, values, mode)
		if GetErrorClass(err) != "Binder" {
			return result, err
		}
		if first == nil {
			first = err
		}
		if len(values) == 0 || mode == narrowIntegersAndTypedStrings {
			return nil, first
		}
		if c.readOnly { // the error has aborted the transaction
			if err := errors.Join(c.Exec("ROLLBACK"), c.BeginReadOnly()); err != nil {
				return nil, err
			}
		}
	}
}

func (p Params) orderForStatement(statement mapping.PreparedStatement) ([]any, error) {
	values := make([]any, mapping.NParams(statement))
	if p.Named == nil && len(values) != len(p.Positional) {
		return nil, Error(fmt.Sprintf("the query has %d parameters, but params has %d values", len(values), len(p.Positional)))
	}
	for i := range values {
		if p.Named == nil {
			values[i] = p.Positional[i]
			continue
		}
		name, given := mapping.ParameterName(statement, mapping.IdxT(i+1)), false
		if values[i], given = p.Named[name]; !given {
			return nil, Error(fmt.Sprintf("params has no value for $%s; pass a list for ? parameters", name))
		}
	}
	return values, nil
}

func executeStatement(statement mapping.PreparedStatement, values []any, mode bindingMode) (*Result, error) {
	for i, param := range values {
		value := mode.createValue(param)
		state := mapping.BindValue(statement, mapping.IdxT(i+1), value)
		mapping.DestroyValue(&value)
		if state == mapping.StateError {
			return nil, Error(mapping.PrepareError(statement))
		}
	}
	var result Result
	if bindings.ExecutePreparedStreaming(statement, &result.handle) == mapping.StateError {
		defer result.Close()
		return nil, Error(mapping.ResultError(&result.handle))
	}
	result.loadColumns()
	return &result, nil
}

func (mode bindingMode) getKind(param any) rows.Kinds {
	switch param := param.(type) {
	case nil:
		return 0
	case bool:
		return rows.Boolean
	case json.Number:
		if kind := rows.GetNumberKind([]byte(param)); kind != rows.Text || !strings.ContainsAny(string(param), ".eE") {
			return kind
		}
		return rows.Double
	case string:
		if mode == narrowIntegersAndTypedStrings {
			return rows.ClassifyString([]byte(param))
		}
	}
	return rows.Text
}

func (mode bindingMode) createValue(param any) mapping.Value {
	list, isList := param.([]any)
	if !isList {
		return mode.createScalar(param, mode.getKind(param).Type())
	}
	var kinds rows.Kinds
	for _, item := range list {
		kinds |= mode.getKind(item)
	}
	if kinds&rows.IntegerString != 0 { // only in a list, since DuckDB casts a single string to the type that its context needs
		kinds = kinds&^rows.IntegerString | rows.WideInteger
	}
	id := typeIDs[kinds.Type()]
	if kinds == 0 {
		id = mapping.TypeSQLNull
	}
	itemType := mapping.CreateLogicalType(id)
	defer mapping.DestroyLogicalType(&itemType)
	items := make([]mapping.Value, len(list))
	for i, item := range list {
		items[i] = mode.createScalar(item, kinds.Type())
		defer mapping.DestroyValue(&items[i])
	}
	return mapping.CreateListValue(itemType, items)
}

var typeIDs = map[rows.Type]mapping.Type{
	rows.BooleanType: mapping.TypeBoolean, rows.IntegerType: mapping.TypeBigInt, rows.DoubleType: mapping.TypeDouble,
	rows.DateType: mapping.TypeDate, rows.TimestampType: mapping.TypeTimestampTZ, rows.TextType: mapping.TypeVarchar,
}

// createScalar returns param as a value of the type as. An object becomes JSON text.
func (mode bindingMode) createScalar(param any, as rows.Type) mapping.Value {
	if param == nil {
		return mapping.CreateNullValue()
	}
	text, isString := param.(string)
	if !isString {
		encoded, _ := json.Marshal(param) // it was decoded from JSON
		text = string(encoded)
	}
	switch as {
	case rows.BooleanType:
		return mapping.CreateBool(text == "true")
	case rows.IntegerType:
		n, _ := strconv.ParseInt(text, 10, 64)
		if mode != defaultTypes && n == int64(int32(n)) {
			return mapping.CreateInt32(int32(n))
		}
		return mapping.CreateInt64(n)
	case rows.DoubleType:
		n, _ := strconv.ParseFloat(text, 64) // out of range, it is an infinity
		return mapping.CreateDouble(n)
	case rows.DateType:
		at, _ := rows.ParseTime([]byte(text))
		return mapping.CreateDate(mapping.NewDate(int32(at.Unix() / secondsPerDay)))
	case rows.TimestampType:
		at, _ := rows.ParseTime([]byte(text))
		return mapping.CreateTimestampTZ(mapping.NewTimestamp(at.UnixMicro()))
	default:
		return mapping.CreateVarcharLength(text, mapping.IdxT(len(text)))
	}
}
