package sandbox

import (
	"encoding/json"

	"github.com/dop251/goja"

	"croft/internal/apierror"
	"croft/runtime/sandbox/intl"
	"croft/runtime/sandbox/webapi"
)

// A native is a Go function that the SDK calls. It must be deterministic. Stored bundles call it by name, so its name and
// arguments must not change. See nativeCall.toValue for its result.
type native func(c nativeCall) (any, error)

type nativeCall struct {
	goja.FunctionCall
	*machine
	// fail is the SDK function that creates an error from a code, a message and a hint.
	fail goja.Callable
}

// native is the SDK's host.native(name, fail).
func (m *machine) native(call goja.FunctionCall) goja.Value {
	name := call.Argument(0).String()
	fn, known := webNatives[name]
	if !known {
		fn, known = stdNatives[name]
	}
	fail, isFunction := goja.AssertFunction(call.Argument(1))
	if !known || !isFunction {
		panic(m.vm.NewTypeError("there is no native %q", name))
	}
	return nativeCall{machine: m, fail: fail}.wrapFunction(fn)
}

func (c nativeCall) wrapFunction(fn native) goja.Value {
	return c.vm.ToValue(func(call goja.FunctionCall) goja.Value {
		c := nativeCall{call, c.machine, c.fail}
		value, err := fn(c)
		if err != nil {
			coded := apierror.ToPublic(err)
			panic(throwOn(c.fail(nil, c.vm.ToValue(coded.Code), c.vm.ToValue(coded.Message), c.vm.ToValue(coded.Hint))))
		}
		return c.toValue(value)
	})
}

// toValue converts bytes to a Uint8Array, and other data to plain objects through JSON. goja would wrap them as Go values.
func (c nativeCall) toValue(value any) goja.Value {
	switch value := value.(type) {
	case goja.Value, string, int:
		return c.vm.ToValue(value)
	case []byte:
		return throwOn(c.vm.New(c.vm.Get(kindBytes), c.vm.ToValue(c.vm.NewArrayBuffer(value))))
	}
	return c.parseJSON(throwOn(json.Marshal(value)))
}

func (c nativeCall) getString(i int) string { return c.Argument(i).String() }
func (c nativeCall) getBool(i int) bool     { return c.Argument(i).ToBoolean() }

func (c nativeCall) getStrings(i int) (texts []string) {
	for _, item := range c.listItems(c.Argument(i)) {
		texts = append(texts, item.String())
	}
	return texts
}

// getBytes reads a Uint8Array, or text as UTF-8.
func (c nativeCall) getBytes(i int) []byte {
	if bytes, ok := c.Argument(i).Export().([]byte); ok {
		return bytes
	}
	return []byte(c.getString(i))
}

// newObject makes a plain object.
func (c nativeCall) newObject(names []string, values ...any) *goja.Object {
	object := c.vm.NewObject()
	for i, name := range names {
		defineProperty(object, name, c.vm.ToValue(values[i]), goja.FLAG_TRUE)
	}
	return object
}

func (c nativeCall) getIntlRequest() intl.Request {
	return intl.Request{Class: c.getString(0), Locale: c.getString(1), Options: c.getString(2)}
}

func (c nativeCall) formatIntlParts() ([]intl.Part, error) {
	service, err := intl.New(c.getIntlRequest())
	if err != nil {
		return nil, err
	}
	return service.Parts(c.getStrings(3)...)
}

// maxRandomBytes is the limit in the Web Crypto standard.
const maxRandomBytes = 65536

// webNatives implement the polyfills.
var webNatives = map[string]native{
	"intl.resolve": func(c nativeCall) (any, error) {
		service, err := intl.New(c.getIntlRequest())
		return service.Resolved, err
	},
	"intl.parts": func(c nativeCall) (any, error) { return c.formatIntlParts() },
	"intl.format": func(c nativeCall) (any, error) {
		parts, err := c.formatIntlParts()
		return intl.Join(parts), err
	},
	"intl.supported": func(c nativeCall) (any, error) {
		supported := []string{}
		for _, tag := range c.getStrings(0) {
			if _, spelled, err := intl.MatchLocale(tag); err == nil {
				supported = append(supported, spelled)
			}
		}
		return supported, nil
	},
	"intl.collator": func(c nativeCall) (any, error) {
		collator, err := intl.NewCollator(c.getIntlRequest())
		if err != nil {
			return nil, err
		}
		compare := c.wrapFunction(func(c nativeCall) (any, error) { return collator.Compare(c.getString(0), c.getString(1)), nil })
		return c.newObject([]string{"compare", "resolved"}, compare, c.toValue(collator.Resolved)), nil
	},

	"url.parse": func(c nativeCall) (any, error) {
		if len(c.Arguments) > 1 {
			return webapi.ParseURL(c.getString(0), new(c.getString(1))), nil
		}
		return webapi.ParseURL(c.getString(0), nil), nil
	},
	"url.set": func(c nativeCall) (any, error) {
		return webapi.SetURLField(c.getString(0), c.getString(1), c.getString(2))
	},
	"url.query": func(c nativeCall) (any, error) { return webapi.ParseQuery(c.getString(0)), nil },

	"text.encode": func(c nativeCall) (any, error) { return []byte(c.getString(0)), nil },
	"text.atob":   func(c nativeCall) (any, error) { return webapi.Atob(c.getString(0)) },
	"text.btoa":   func(c nativeCall) (any, error) { return webapi.Btoa(c.getString(0)) },
	"text.decoder": func(c nativeCall) (any, error) {
		decoder, err := webapi.NewDecoder(c.getString(0), c.getBool(1), c.getBool(2))
		if err != nil {
			return nil, err
		}
		decode := c.wrapFunction(func(c nativeCall) (any, error) { return decoder.Decode(c.getBytes(0), c.getBool(1)) })
		return c.newObject([]string{"encoding", "decode"}, decoder.Encoding, decode), nil
	},

	"random.bytes": func(c nativeCall) (any, error) {
		count := c.Argument(0).ToInteger()
		if count < 0 || count > maxRandomBytes {
			return nil, apierror.Limit("getRandomValues fills at most %d bytes, got %d", maxRandomBytes, count)
		}
		bytes := make([]byte, count)
		_, err := c.getRandomSource().Read(bytes)
		return bytes, err
	},
}
