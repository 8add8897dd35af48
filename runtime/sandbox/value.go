package sandbox

import (
	"encoding/base64"
	"encoding/json"
	"math"
	"math/big"
	"slices"
	"strings"

	"github.com/dop251/goja"

	"croft/internal/compactjson"
)

// Value is a serialized JavaScript value: plain JSON, plus notes on the positions where the JSON represents a non-JSON type.
// The zero Value is undefined.
type Value struct {
	JSON json.RawMessage `cbor:"1,keyasint,omitempty"`
	// Notes on nested values precede the note on their parent.
	Notes []Note `cbor:"2,keyasint,omitempty"`
}

// Note gives the JavaScript type of the JSON at Path.
type Note struct {
	_    struct{} `cbor:",toarray"`
	Path []string
	Kind string
}

// The kinds of note, each with its JSON representation.
const (
	kindUndefined = "undefined"  // null, or nothing in an object
	kindNumber    = "number"     // "NaN", "Infinity" or "-Infinity"
	kindBigInt    = "BigInt"     // a string of digits
	kindDate      = "Date"       // ISO 8601, or null for an invalid date
	kindMap       = "Map"        // [key, value] pairs
	kindSet       = "Set"        // an array
	kindBytes     = "Uint8Array" // base64
	kindError     = "Error"      // an object of its fields
	kindRawJSON   = "RawJSON"    // the literal, which is also appended to the kind, because parsing may round it
)

// ValueOf marshals a Go value as JSON, unless it is a Value already.
func ValueOf(value any) (Value, error) {
	switch value := value.(type) {
	case Value:
		return value, nil
	case []byte:
		text, err := json.Marshal(base64.StdEncoding.EncodeToString(value))
		return Value{JSON: text, Notes: []Note{{Kind: kindBytes}}}, err
	}
	text, err := compactjson.Marshal(value)
	return Value{JSON: text}, err
}

// IsZero reports whether the value is undefined.
func (v Value) IsZero() bool { return len(v.JSON) == 0 }

// MarshalJSON writes the plain JSON.
func (v Value) MarshalJSON() ([]byte, error) { return v.JSON.MarshalJSON() }

// decode rebuilds a JavaScript value. Live results are decoded too, so a replay sees identical values.
func (m *machine) decode(value Value) goja.Value {
	if value.IsZero() {
		return goja.Undefined()
	}
	root := m.parseJSON(value.JSON)
	for _, note := range value.Notes {
		if len(note.Path) == 0 {
			return m.revive(note.Kind, root)
		}
		parent, last := root.ToObject(m.vm), note.Path[len(note.Path)-1]
		for _, name := range note.Path[:len(note.Path)-1] {
			parent = parent.Get(name).ToObject(m.vm)
		}
		defineProperty(parent, last, m.revive(note.Kind, parent.Get(last)), goja.FLAG_TRUE)
	}
	return root
}

func (m *machine) revive(kind string, representation goja.Value) goja.Value {
	if literal, isRaw := strings.CutPrefix(kind, kindRawJSON); isRaw {
		rawJSON, _ := goja.AssertFunction(m.vm.Get("JSON").ToObject(m.vm).Get("rawJSON"))
		return throwOn(rawJSON(nil, m.vm.ToValue(literal)))
	}
	switch kind {
	case kindUndefined:
		return goja.Undefined()
	case kindNumber:
		return representation.ToNumber()
	case kindBigInt:
		n, _ := new(big.Int).SetString(representation.String(), 10)
		return m.vm.ToValue(n)
	case kindBytes:
		data, _ := base64.StdEncoding.DecodeString(representation.String())
		representation = m.vm.ToValue(m.vm.NewArrayBuffer(data))
	case kindDate:
		if goja.IsNull(representation) {
			representation = m.vm.ToValue(math.NaN())
		}
	case kindError:
		return m.reviveError(representation.ToObject(m.vm))
	}
	return throwOn(m.vm.New(m.vm.Get(kind), representation))
}

var builtinErrors = []string{"EvalError", "RangeError", "ReferenceError", "SyntaxError", "TypeError", "URIError"}

// reviveError preserves a built-in error class. A user-defined subclass becomes an Error with that name.
func (m *machine) reviveError(fields *goja.Object) goja.Value {
	class := m.vm.Get("Error")
	if name := fields.Get("name").String(); name == croftErrorName {
		class = m.croftError
	} else if slices.Contains(builtinErrors, name) {
		class = m.vm.Get(name)
	}
	err := throwOn(m.vm.New(class))
	for _, name := range fields.Keys() {
		enumerable := goja.ToFlag(!slices.Contains(hiddenErrorFields, name))
		defineProperty(err, name, fields.Get(name), enumerable)
	}
	return err
}

// defineProperty sets an own property, even one named __proto__.
func defineProperty(object *goja.Object, name string, value goja.Value, enumerable goja.Flag) {
	throwOn(0, object.DefineDataProperty(name, value, goja.FLAG_TRUE, goja.FLAG_TRUE, enumerable))
}

// throwOn rethrows a JavaScript exception by panicking, as goja requires of native code.
func throwOn[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
