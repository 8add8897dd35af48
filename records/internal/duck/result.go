package duck

import (
	"fmt"
	"strings"

	"github.com/duckdb/duckdb-go/v2/mapping"
)

// Result is a running query.
type Result struct {
	Names []string
	Types []Type

	handle mapping.Result
}

// Type describes a column or a part of one.
type Type struct {
	id mapping.Type
	// Name is as in SQL.
	Name string
	// Opaque means that values must be cast to text before they can be read.
	Opaque bool

	children []Type
	fields   []string
	// size is an array's length or a decimal's scale, and storage a decimal's integer type.
	size    int
	storage mapping.Type
}

var scalarNames = map[mapping.Type]string{
	mapping.TypeBoolean: "BOOLEAN", mapping.TypeSQLNull: "NULL",
	mapping.TypeTinyInt: "TINYINT", mapping.TypeSmallInt: "SMALLINT", mapping.TypeInteger: "INTEGER",
	mapping.TypeBigInt: "BIGINT", mapping.TypeHugeInt: "HUGEINT",
	mapping.TypeUTinyInt: "UTINYINT", mapping.TypeUSmallInt: "USMALLINT", mapping.TypeUInteger: "UINTEGER",
	mapping.TypeUBigInt: "UBIGINT", mapping.TypeUHugeInt: "UHUGEINT",
	mapping.TypeFloat: "FLOAT", mapping.TypeDouble: "DOUBLE",
	mapping.TypeDate: "DATE", mapping.TypeTime: "TIME", mapping.TypeInterval: "INTERVAL",
	mapping.TypeTimestamp: "TIMESTAMP", mapping.TypeTimestampTZ: "TIMESTAMPTZ", mapping.TypeTimestampS: "TIMESTAMP_S",
	mapping.TypeTimestampMS: "TIMESTAMP_MS", mapping.TypeTimestampNS: "TIMESTAMP_NS",
	mapping.TypeVarchar: "VARCHAR", mapping.TypeBlob: "BLOB", mapping.TypeUUID: "UUID",
}

const jsonAlias = "JSON"

// consumeType converts a logical type to a Type, and destroys it.
func consumeType(logical mapping.LogicalType) Type {
	defer mapping.DestroyLogicalType(&logical)
	t := Type{id: mapping.GetTypeId(logical)}
	switch t.id {
	case mapping.TypeDecimal:
		t.size, t.storage = int(mapping.DecimalScale(logical)), mapping.DecimalInternalType(logical)
		t.Name = fmt.Sprintf("DECIMAL(%d,%d)", mapping.DecimalWidth(logical), t.size)
	case mapping.TypeList:
		t.children = []Type{consumeType(mapping.ListTypeChildType(logical))}
		t.Name = t.children[0].Name + "[]"
	case mapping.TypeArray:
		t.children, t.size = []Type{consumeType(mapping.ArrayTypeChildType(logical))}, int(mapping.ArrayTypeArraySize(logical))
		t.Name = fmt.Sprintf("%s[%d]", t.children[0].Name, t.size)
	case mapping.TypeMap:
		t.children = []Type{consumeType(mapping.MapTypeKeyType(logical)), consumeType(mapping.MapTypeValueType(logical))}
		t.Name = fmt.Sprintf("MAP(%s, %s)", t.children[0].Name, t.children[1].Name)
	case mapping.TypeStruct:
		var described []string
		for i := range mapping.StructTypeChildCount(logical) {
			field, part := mapping.StructTypeChildName(logical, i), consumeType(mapping.StructTypeChildType(logical, i))
			t.fields, t.children = append(t.fields, field), append(t.children, part)
			described = append(described, strings.TrimSpace(field+" "+part.Name))
		}
		t.Name = "STRUCT(" + strings.Join(described, ", ") + ")"
	default:
		t.Name = scalarNames[t.id]
		t.Opaque = t.Name == ""
		if mapping.LogicalTypeGetAlias(logical) == jsonAlias {
			t.Name = jsonAlias
		}
	}
	for _, part := range t.children {
		t.Opaque = t.Opaque || part.Opaque
	}
	return t
}

func (r *Result) loadColumns() {
	for i := range mapping.ColumnCount(&r.handle) {
		r.Names = append(r.Names, mapping.ColumnName(&r.handle, i))
		r.Types = append(r.Types, consumeType(mapping.ColumnLogicalType(&r.handle, i)))
	}
}

// Close discards the rows that have not been read.
func (r *Result) Close() { mapping.DestroyResult(&r.handle) }

func (r *Result) forEachChunk(fn func(vectors []vector, size int) error) error {
	vectors := make([]vector, len(r.Names))
	for {
		chunk := mapping.FetchChunk(r.handle)
		if chunk.Ptr == nil {
			if message := mapping.ResultError(&r.handle); message != "" {
				return Error(message)
			}
			return nil
		}
		for i := range vectors {
			vectors[i] = newVector(mapping.DataChunkGetVector(chunk, mapping.IdxT(i)))
		}
		err := fn(vectors, int(mapping.DataChunkGetSize(chunk)))
		mapping.DestroyDataChunk(&chunk)
		if err != nil {
			return err
		}
	}
}

// IntegerMode selects how to encode an integer that JavaScript would round.
type IntegerMode bool

// The values of IntegerMode.
const (
	WideAsStrings IntegerMode = true
	WideAsNumbers IntegerMode = false
)

// ForEachJSONRow calls fn with each row's values as JSON, which are valid only during the call.
func (r *Result) ForEachJSONRow(integers IntegerMode, fn func(values [][]byte) error) error {
	values, encoders := make([][]byte, len(r.Names)), make([]encoder, len(r.Names))
	return r.forEachChunk(func(vectors []vector, size int) error {
		for i, v := range vectors {
			encoders[i] = integers.newNullableEncoder(r.Types[i], v)
		}
		for row := range size {
			for i, encode := range encoders {
				values[i] = encode(values[i][:0], row)
			}
			if err := fn(values); err != nil {
				return err
			}
		}
		return nil
	})
}
