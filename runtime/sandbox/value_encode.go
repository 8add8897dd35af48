package sandbox

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dop251/goja"
	"github.com/go-json-experiment/json/jsontext"

	"croft/internal/apierror"
	"croft/internal/limits"
)

var hiddenErrorFields = []string{"name", "message", "stack", "cause"}

// encoder serializes one value. It stops at the first error, so an oversized value is rejected quickly.
type encoder struct {
	vm      *goja.Runtime
	subject string
	// isOutgoing marks a value that leaves JavaScript, so non-finite numbers are errors.
	isOutgoing bool
	// lenient is for console output: unsupported values are described, and long output is truncated.
	lenient   bool
	text      []byte
	notes     []Note
	noteBytes int
	// escapeBytes counts the bytes that escapes have added to text, which the size limit leaves out.
	escapeBytes int
	path        []string
	ancestors   []*goja.Object
	err         error
}

// encode serializes value. subject names it in an error. Getters may throw, so call it inside the runtime.
func (m *machine) encode(description string, value goja.Value, isOutgoing bool) (Value, error) {
	if goja.IsUndefined(value) {
		return Value{}, nil
	}
	e := encoder{vm: m.vm, subject: description, isOutgoing: isOutgoing}
	e.writeValue(value)
	if e.checkSize(0); e.err != nil {
		return Value{}, e.err
	}
	return Value{JSON: e.text, Notes: e.notes}, nil
}

func (e *encoder) writeValue(value goja.Value) {
	if object, ok := value.(*goja.Object); ok {
		e.writeNested(object)
		return
	}
	switch {
	case value == nil || goja.IsUndefined(value):
		e.text = append(e.text, "null"...)
		e.addNote(kindUndefined)
	case goja.IsString(value):
		e.writeString(value.String())
	case goja.IsNumber(value):
		e.writeNumber(value)
	case goja.IsBigInt(value):
		e.writeString(value.String())
		e.addNote(kindBigInt)
	default:
		if _, ok := value.(*goja.Symbol); ok {
			e.rejectValue("a symbol")
			return
		}
		e.text = append(e.text, value.String()...) // null, true or false
	}
}

func (e *encoder) writeString(text string) {
	if e.lenient {
		text = truncate(text, maxMessage)
	}
	if e.checkSize(len(text)); e.err == nil {
		unescapedEnd := len(e.text) + len(text) + len(`""`)
		e.text = appendQuoted(e.text, text)
		e.escapeBytes += len(e.text) - unescapedEnd
	}
}

// appendQuoted appends text as a JSON string, with the escapes of encoding/json except those for HTML.
// The output must never change: replay compares a call's arguments with the stored ones byte for byte.
func appendQuoted(buffer []byte, text string) []byte {
	if quoted, err := jsontext.AppendQuote(buffer, text); err == nil && !strings.Contains(text, "\u2028") && !strings.Contains(text, "\u2029") {
		return quoted
	}
	output := bytes.NewBuffer(buffer)
	jsonEncoder := json.NewEncoder(output)
	jsonEncoder.SetEscapeHTML(false)
	_ = jsonEncoder.Encode(text) // encoding a string cannot fail
	return bytes.TrimSuffix(output.Bytes(), []byte("\n"))
}

func (e *encoder) writeNumber(value goja.Value) {
	switch n := value.ToFloat(); {
	case n == 0 && math.Signbit(n) && !e.isOutgoing:
		e.text = append(e.text, "-0"...)
	case !math.IsNaN(n) && !math.IsInf(n, 0):
		e.text = append(e.text, value.String()...)
	case e.isOutgoing:
		e.fail("is "+value.String()+", which JSON cannot hold", "Pass a finite number or null.")
	default:
		e.writeString(value.String())
		e.addNote(kindNumber)
	}
}

func (e *encoder) writeNested(object *goja.Object) {
	switch {
	case slices.Contains(e.ancestors, object):
		e.rejectValue("a circular reference")
	case len(e.ancestors) > limits.Nesting:
		e.err = limits.NewNestingError(e.subject)
	default:
		e.ancestors = append(e.ancestors, object)
		e.writeObject(object)
		e.ancestors = e.ancestors[:len(e.ancestors)-1]
	}
}

func (e *encoder) writeObject(object *goja.Object) {
	if object.ClassName() == "Array" {
		e.writeArray(object.Get("length").ToInteger(), object.GetIdx)
		return
	}
	if object.ClassName() == kindRawJSON {
		literal := object.Get("rawJSON").String()
		e.text = append(e.text, literal...)
		e.addNote(kindRawJSON + literal)
		return
	}
	if toJSON, ok := goja.AssertFunction(object.Get("toJSON")); ok && object.ClassName() != "Date" {
		e.writeValue(throwOn(toJSON(object)))
		return
	}
	if prototype := object.Prototype(); prototype == nil || prototype.Prototype() == nil {
		e.writeFields(object, object.Keys())
		return
	}
	switch tag := object.GetSymbol(goja.SymToStringTag); {
	case object.ClassName() == "Date":
		e.writeDate(object)
	case object.ClassName() == "Error":
		e.writeError(object)
	case object.ExportType() == reflect.TypeFor[[]byte]():
		e.writeString(base64.StdEncoding.EncodeToString(object.Export().([]byte)))
		e.addNote(kindBytes)
	case tag != nil && (tag.String() == kindMap || tag.String() == kindSet):
		var items []goja.Value
		e.vm.ForOf(object, func(item goja.Value) bool {
			items = append(items, item)
			return true
		})
		e.writeArray(int64(len(items)), func(i int64) goja.Value { return items[i] })
		e.addNote(tag.String())
	case e.lenient && len(object.Keys()) > 0:
		e.writeFields(object, object.Keys())
	default:
		e.rejectValue(describeClass(object))
	}
}

func (e *encoder) writeDate(object *goja.Object) {
	if at, valid := object.Export().(time.Time); !valid {
		if e.isOutgoing {
			e.fail("is an invalid Date", "Check the text or number that the Date was made from.")
		}
		e.text = append(e.text, "null"...)
	} else {
		e.writeString(formatISODate(at.UTC()))
	}
	e.addNote(kindDate)
}

// formatISODate implements Date.prototype.toISOString, which writes years outside 0 to 9999 with a sign and six digits.
func formatISODate(at time.Time) string {
	rest := at.Format("-01-02T15:04:05.000Z")
	if year := at.Year(); year < 0 || year > 9999 {
		return fmt.Sprintf("%+07d", year) + rest
	}
	return at.Format("2006") + rest
}

func (e *encoder) writeError(object *goja.Object) {
	names := object.Keys()
	for _, name := range slices.Backward(hiddenErrorFields) {
		if object.Get(name) != nil && !slices.Contains(names, name) {
			names = slices.Insert(names, 0, name)
		}
	}
	e.writeFields(object, names)
	e.addNote(kindError)
}

func (e *encoder) writeArray(length int64, item func(int64) goja.Value) {
	e.text = append(e.text, '[')
	for i := int64(0); i < length && e.err == nil; i++ {
		if i > 0 {
			e.text = append(e.text, ',')
		}
		e.path = append(e.path, strconv.FormatInt(i, 10))
		e.writeValue(item(i))
		e.popPath()
	}
	e.text = append(e.text, ']')
}

func (e *encoder) writeFields(object *goja.Object, names []string) {
	e.text = append(e.text, '{')
	start := len(e.text)
	for _, name := range names {
		e.path = append(e.path, name)
		if value := object.Get(name); value == nil || goja.IsUndefined(value) {
			e.addNote(kindUndefined)
		} else {
			if len(e.text) > start {
				e.text = append(e.text, ',')
			}
			e.writeString(name)
			e.text = append(e.text, ':')
			e.writeValue(value)
		}
		if e.popPath(); e.err != nil {
			return
		}
	}
	e.text = append(e.text, '}')
}

func (e *encoder) popPath() {
	e.path = e.path[:len(e.path)-1]
	e.checkSize(0)
}

func (e *encoder) addNote(kind string) {
	if e.isOutgoing {
		return
	}
	e.notes = append(e.notes, Note{Path: slices.Clone(e.path), Kind: kind})
	for _, name := range e.path {
		e.noteBytes += len(name) + 1
	}
}

func (e *encoder) checkSize(more int) {
	if e.err == nil && (max(len(e.text)-e.escapeBytes+more, e.noteBytes) > limits.Value || e.lenient && len(e.text) > maxMessage) {
		e.err = apierror.Limit("%s is larger than the limit of %d MB", e.subject, limits.Value/limits.MB).
			WithHint("Split the work into smaller steps, or keep large content in a file or a stream.")
	}
}

func (e *encoder) rejectValue(description string) {
	if e.lenient {
		e.writeString("[" + description + "]")
		return
	}
	e.fail("is "+description+", which cannot cross a step", "Use JSON, undefined, NaN, Date, BigInt, Map, Set, Uint8Array or an Error.")
}

func (e *encoder) fail(problem, hint string) {
	subject := e.subject
	if len(e.path) > 0 {
		subject = "field " + strings.Join(e.path, ".") + " of " + e.subject
	}
	e.err = apierror.New(CodeInvalidValue, "%s %s", subject, problem).WithHint("%s", hint)
}

func describeClass(object *goja.Object) string {
	if _, ok := goja.AssertFunction(object); ok {
		return "a function"
	}
	name := "an unknown class"
	if class, ok := object.Get("constructor").(*goja.Object); ok {
		name = getStringProperty(class, "name")
	}
	if name == "Promise" {
		return "a promise (is an await missing?)"
	}
	return "an instance of " + name
}

// encodeArguments encodes a call's arguments as one JSON array.
func (m *machine) encodeArguments(call string, args []goja.Value) (json.RawMessage, error) {
	list := []byte{'['}
	for i, arg := range args {
		value, err := m.encode("argument "+strconv.Itoa(i+1)+" of ctx."+call, arg, true)
		if err != nil {
			return nil, err
		}
		if i > 0 {
			list = append(list, ',')
		}
		plain, _ := value.MarshalJSON()
		list = append(list, plain...)
	}
	return append(list, ']'), nil
}
