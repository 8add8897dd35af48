// Package rows defines the values of a stream: their kinds, how a column's type is inferred from them, and the batches in
// which they are stored. It uses neither kv nor DuckDB.
package rows

import (
	"encoding/hex"
	"strings"

	"croft/internal/apierror"
)

// MaxColumns bounds a stream's columns.
const MaxColumns = 1000

// AppendedAt is the name of the implicit column that holds each row's append time.
const AppendedAt = "_appended_at"

// Kinds is a set of kinds of value. Null is the empty set.
type Kinds uint16

// The kinds of value.
const (
	Boolean Kinds = 1 << iota
	Integer
	WideInteger // fits 64 bits, but a double could round it
	Double
	Date
	Timestamp
	Text
	// Respelled marks a double or a timestamp whose original text differs from what DuckDB would print.
	Respelled
	// IntegerString is a string that spells a 64-bit integer past 2^53, which is how JavaScript holds one.
	// It occurs only in batches: Merge turns it into WideInteger or Text.
	IntegerString
)

// Type is a column's SQL type.
type Type string

// The types of column.
const (
	BooleanType Type = "BOOLEAN"
	IntegerType Type = "BIGINT"
	DoubleType  Type = "DOUBLE"
	DateType    Type = "DATE"
	// A plain TIMESTAMP would ignore the offset of a string that it is compared with.
	TimestampType Type = "TIMESTAMPTZ"
	TextType      Type = "VARCHAR"
)

// Type is the narrowest type that holds each of these kinds exactly.
func (k Kinds) Type() Type {
	switch k &^ Respelled {
	case Boolean:
		return BooleanType
	case Integer, WideInteger, Integer | WideInteger:
		return IntegerType
	case Double, Integer | Double:
		return DoubleType
	case Date:
		return DateType
	case Timestamp, Date | Timestamp:
		return TimestampType
	}
	return TextType
}

// KeepsSpelling reports whether a column must store some values' text beside them.
func (k Kinds) KeepsSpelling() bool {
	return k.Type() == DoubleType && k&Respelled != 0 || k.Type() == TimestampType && k&(Respelled|Date) != 0
}

// Column is a name, as it was first spelled, and the kinds of value seen under it.
type Column struct {
	Name  string `cbor:"Name" json:"Name"`
	Kinds Kinds  `cbor:"Kinds" json:"Kinds"`
}

// Schema is a stream's columns, which can be added and widened but never removed. It is stored in kv as CBOR, and in the
// DuckDB file as JSON.
type Schema struct {
	// ID distinguishes a stream from a deleted one with the same name. It is never zero.
	ID      int64    `cbor:"ID" json:"ID"`
	Name    string   `cbor:"Name" json:"Name"`
	Columns []Column `cbor:"Columns" json:"Columns"`
	Rows    int64    `cbor:"Rows" json:"Rows"`
}

// Merge adds the new columns and widens the existing ones, to text if necessary. Call CheckTypes first to reject a
// conversion to text.
func (s *Schema) Merge(columns []Column) error {
	indexes := s.GetIndexesByName()
	for _, column := range columns {
		if i, known := indexes[FoldCase(column.Name)]; known {
			s.Columns[i].Kinds = mergeKinds(s.Columns[i].Kinds, column.Kinds)
		} else {
			s.Columns = append(s.Columns, Column{Name: column.Name, Kinds: mergeKinds(0, column.Kinds)})
		}
	}
	if len(s.Columns) > MaxColumns {
		return newColumnLimitError()
	}
	return nil
}

// mergeKinds resolves IntegerString: it is an integer beside integers, and text anywhere else.
func mergeKinds(stored, added Kinds) Kinds {
	merged := (stored | added) &^ IntegerString
	switch {
	case added&IntegerString == 0:
		return merged
	case merged.Type() == IntegerType:
		return merged | WideInteger
	}
	return merged | Text
}

// GetKindsByName maps each folded name to its column's kinds. A column of only nulls has none.
func (s *Schema) GetKindsByName() map[string]Kinds {
	kinds := make(map[string]Kinds, len(s.Columns))
	for _, column := range s.Columns {
		kinds[FoldCase(column.Name)] = column.Kinds
	}
	return kinds
}

func newColumnLimitError() error {
	return apierror.Limit("these rows would take the stream past the limit of 1,000 columns").
		WithHint("Keep what varies in values, not in field names: {metric, value} rather than a field for each metric.")
}

// GetIndexesByName maps each folded name to its column's position.
func (s *Schema) GetIndexesByName() map[string]int {
	indexes := make(map[string]int, len(s.Columns))
	for i, column := range s.Columns {
		indexes[FoldCase(column.Name)] = i
	}
	return indexes
}

// FoldCase returns the same text for names that differ only in case.
func FoldCase(name string) string { return strings.ToLower(name) }

// escapePrefix is a Unicode noncharacter, set aside for internal use such as this.
const escapePrefix = "\uffff"

// QuoteIdentifier quotes a name for SQL. DuckDB allows neither an empty identifier nor one with a NUL, so such names are
// escaped. UnescapeName reverses that.
func QuoteIdentifier(name string) string {
	if name == "" || strings.ContainsAny(name, "\x00"+escapePrefix) {
		name = escapePrefix + hex.EncodeToString([]byte(name))
	}
	return `"` + strings.ReplaceAll(name, `"`, `""`) + `"`
}

// UnescapeName returns the original name of a result column. See QuoteIdentifier.
func UnescapeName(column string) string {
	if escaped, found := strings.CutPrefix(column, escapePrefix); found {
		if name, err := hex.DecodeString(escaped); err == nil {
			return strings.ToValidUTF8(string(name), "\ufffd")
		}
	}
	return column
}
