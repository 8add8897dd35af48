package sandbox

import (
	"bytes"
	"strconv"

	"github.com/dop251/goja"
	"github.com/go-json-experiment/json/jsontext"
)

// parseJSON converts validated JSON to a JavaScript value. It is several times faster than
// goja's JSON.parse, which workflow code could also have replaced.
func (m *machine) parseJSON(text []byte) goja.Value {
	return m.parseNext(jsontext.NewDecoder(bytes.NewBuffer(text), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)))
}

// parseNext returns nil at the end of an array or an object.
func (m *machine) parseNext(decoder *jsontext.Decoder) goja.Value {
	token, err := decoder.ReadToken()
	if err != nil {
		panic(m.vm.NewTypeError("a value is not JSON: %v", err))
	}
	switch token.Kind() {
	case ']', '}':
		return nil
	case '[':
		var items []any
		for item := m.parseNext(decoder); item != nil; item = m.parseNext(decoder) {
			items = append(items, item)
		}
		return m.vm.NewArray(items...)
	case '{':
		object := m.vm.NewObject()
		for name := m.parseNext(decoder); name != nil; name = m.parseNext(decoder) {
			defineProperty(object, name.String(), m.parseNext(decoder), goja.FLAG_TRUE)
		}
		return object
	case '"':
		return m.vm.ToValue(token.String())
	case '0':
		number, _ := strconv.ParseFloat(token.String(), 64) // out of range is infinity, as in JavaScript
		return m.vm.ToValue(number)
	case 't', 'f':
		return m.vm.ToValue(token.Bool())
	}
	return goja.Null()
}
