package duck

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/duckdb/duckdb-go/v2/mapping"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/uuid"

	"croft/records/internal/rows"
)

// An encoder appends one row's value of a vector as JSON.
type encoder func(out []byte, row int) []byte

// AppendString appends text as a JSON string.
func AppendString[Text ~[]byte | ~string](out []byte, text Text) []byte {
	out, _ = jsontext.AppendQuote(out, text) // DuckDB holds only valid UTF-8
	return out
}

func (w IntegerMode) newNullableEncoder(t Type, v vector) encoder {
	encode := w.newValueEncoder(t, v)
	return func(out []byte, row int) []byte {
		if t.id == mapping.TypeSQLNull || !v.isValid(row) {
			return append(out, "null"...)
		}
		return encode(out, row)
	}
}

// newEncoder returns an encoder that passes each element of v to encode.
func newEncoder[T any](v vector, encode func(out []byte, value T) []byte) encoder {
	return func(out []byte, row int) []byte { return encode(out, *getElement[T](v.data, row)) }
}

func (w IntegerMode) newValueEncoder(t Type, v vector) encoder {
	switch t.id {
	case mapping.TypeBoolean:
		return newEncoder(v, strconv.AppendBool)
	case mapping.TypeFloat:
		return newEncoder(v, func(out []byte, n float32) []byte { return appendFloat(out, float64(n), 32) })
	case mapping.TypeDouble:
		return newEncoder(v, func(out []byte, n float64) []byte { return appendFloat(out, n, 64) })
	case mapping.TypeDecimal:
		digits := newDigitsEncoder(t.storage, v)
		return func(out []byte, row int) []byte { return w.appendDecimal(out, string(digits(nil, row)), t.size) }
	case mapping.TypeVarchar:
		if t.Name == jsonAlias {
			return func(out []byte, row int) []byte { return appendJSON(out, v.getText(row)) }
		}
		return func(out []byte, row int) []byte { return AppendString(out, v.getText(row)) }
	case mapping.TypeBlob:
		return func(out []byte, row int) []byte {
			return AppendString(out, base64.StdEncoding.EncodeToString(v.getText(row)))
		}
	case mapping.TypeUUID:
		return newEncoder(v, appendUUID)
	case mapping.TypeList, mapping.TypeArray, mapping.TypeMap, mapping.TypeStruct:
		return w.newNestedEncoder(t, v)
	}
	if digits := newDigitsEncoder(t.id, v); digits != nil {
		return func(out []byte, row int) []byte { return w.quoteIfWide(digits(out, row), len(out)) }
	}
	return newTimeEncoder(t.id, v)
}

// hugeint is a 128-bit integer.
type hugeint[Upper int64 | uint64] struct {
	lower uint64
	upper Upper
}

func newDigitsEncoder(id mapping.Type, v vector) encoder {
	switch id {
	case mapping.TypeTinyInt:
		return newEncoder(v, appendInteger[int8])
	case mapping.TypeSmallInt:
		return newEncoder(v, appendInteger[int16])
	case mapping.TypeInteger:
		return newEncoder(v, appendInteger[int32])
	case mapping.TypeBigInt:
		return newEncoder(v, appendInteger[int64])
	case mapping.TypeUTinyInt:
		return newEncoder(v, appendInteger[uint8])
	case mapping.TypeUSmallInt:
		return newEncoder(v, appendInteger[uint16])
	case mapping.TypeUInteger:
		return newEncoder(v, appendInteger[uint32])
	case mapping.TypeUBigInt:
		return newEncoder(v, func(out []byte, n uint64) []byte { return strconv.AppendUint(out, n, 10) })
	case mapping.TypeHugeInt:
		return newEncoder(v, func(out []byte, n hugeint[int64]) []byte { return appendInt128(out, big.NewInt(n.upper), n.lower) })
	case mapping.TypeUHugeInt:
		return newEncoder(v, func(out []byte, n hugeint[uint64]) []byte {
			return appendInt128(out, new(big.Int).SetUint64(n.upper), n.lower)
		})
	}
	return nil
}

func appendInteger[T int8 | int16 | int32 | int64 | uint8 | uint16 | uint32](out []byte, n T) []byte {
	return strconv.AppendInt(out, int64(n), 10)
}

func appendInt128(out []byte, upper *big.Int, lower uint64) []byte {
	return upper.Add(upper.Lsh(upper, 64), new(big.Int).SetUint64(lower)).Append(out, 10)
}

// quoteIfWide quotes the integer in out[start:] if JavaScript would round it and the mode is WideAsStrings.
func (w IntegerMode) quoteIfWide(out []byte, start int) []byte {
	const alwaysSafeDigits = 15
	if w == WideAsStrings && len(out)-start > alwaysSafeDigits && rows.GetNumberKind(out[start:]) != rows.Integer {
		return append(slices.Insert(out, start, '"'), '"')
	}
	return out
}

func (w IntegerMode) appendDecimal(out []byte, digits string, scale int) []byte {
	start := len(out)
	digits, negative := strings.CutPrefix(digits, "-")
	if negative {
		out = append(out, '-')
	}
	digits = strings.Repeat("0", max(0, scale+1-len(digits))) + digits
	out = append(out, digits[:len(digits)-scale]...)
	if fraction := strings.TrimRight(digits[len(digits)-scale:], "0"); fraction != "" {
		return append(append(out, '.'), fraction...)
	}
	return w.quoteIfWide(out, start)
}

func appendFloat(out []byte, n float64, bits int) []byte {
	switch size := math.Abs(n); {
	case math.IsNaN(n):
		return append(out, `"NaN"`...)
	case math.IsInf(n, 0):
		return appendInfinity(out, n < 0)
	case size != 0 && size < 1e-6 || size > rows.MaxSafeInteger:
		return strconv.AppendFloat(out, n, 'e', -1, bits)
	}
	return strconv.AppendFloat(out, n, 'f', -1, bits)
}

func appendInfinity(out []byte, negative bool) []byte {
	if negative {
		return append(out, `"-Infinity"`...)
	}
	return append(out, `"Infinity"`...)
}

// appendJSON falls back to a string because DuckDB's JSON allows NaN and trailing commas.
func appendJSON(out, text []byte) []byte {
	value := jsontext.Value(bytes.Clone(text))
	if value.Compact() != nil {
		return AppendString(out, text)
	}
	return append(out, value...)
}

func appendUUID(out []byte, n hugeint[uint64]) []byte {
	var id uuid.UUID
	binary.BigEndian.PutUint64(id[:], n.upper^1<<63) // DuckDB flips this bit, so that ids sort as text
	binary.BigEndian.PutUint64(id[8:], n.lower)
	return AppendString(out, id.String())
}

// listEntry is duckdb_list_entry: where a row's items are in the child vector.
type listEntry struct{ offset, length uint64 }

func (w IntegerMode) newNestedEncoder(t Type, v vector) encoder {
	switch t.id {
	case mapping.TypeArray:
		item := w.newNullableEncoder(t.children[0], newVector(mapping.ArrayVectorGetChild(v.handle)))
		return func(out []byte, row int) []byte { return appendItems(out, "[]", row*t.size, t.size, item) }
	case mapping.TypeList:
		return newListEncoder(v, "[]", w.newNullableEncoder(t.children[0], newVector(mapping.ListVectorGetChild(v.handle))))
	case mapping.TypeMap:
		entry := w.newFieldEncoders(t, mapping.ListVectorGetChild(v.handle))
		return newListEncoder(v, "{}", func(out []byte, row int) []byte {
			key := entry[0](nil, row)
			if key[0] != '"' {
				key = AppendString(nil, key)
			}
			return entry[1](append(append(out, key...), ':'), row)
		})
	}
	fields, brackets := w.newFieldEncoders(t, v.handle), "{}"
	if slices.Contains(t.fields, "") {
		brackets = "[]" // a tuple
	}
	return func(out []byte, row int) []byte {
		return appendItems(out, brackets, 0, len(fields), func(out []byte, i int) []byte {
			if brackets == "{}" {
				out = append(AppendString(out, rows.UnescapeName(t.fields[i])), ':')
			}
			return fields[i](out, row)
		})
	}
}

func (w IntegerMode) newFieldEncoders(t Type, parent mapping.Vector) []encoder {
	fields := make([]encoder, len(t.children))
	for i, part := range t.children {
		fields[i] = w.newNullableEncoder(part, newVector(mapping.StructVectorGetChild(parent, mapping.IdxT(i))))
	}
	return fields
}

func newListEncoder(v vector, brackets string, item encoder) encoder {
	return newEncoder(v, func(out []byte, list listEntry) []byte {
		return appendItems(out, brackets, int(list.offset), int(list.length), item)
	})
}

func appendItems(out []byte, brackets string, first, count int, item encoder) []byte {
	out = append(out, brackets[0])
	for i := range count {
		if i > 0 {
			out = append(out, ',')
		}
		out = item(out, first+i)
	}
	return append(out, brackets[1])
}
