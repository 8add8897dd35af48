package provider

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"croft/internal/apierror"
)

// Type describes a JSON value. name is its TypeScript type.
type Type struct {
	name string
	// firstBytes holds the bytes that its JSON can start with. Empty means any.
	firstBytes string
	// validate checks a value that starts with one of firstBytes.
	validate func(path string, value json.RawMessage) error
	choices  []string
}

const numberFirstBytes = "-0123456789"

// The plain types.
var (
	Any     = Type{name: "any"}
	String  = Type{name: "string", firstBytes: `"`}
	Number  = Type{name: "number", firstBytes: numberFirstBytes}
	Boolean = Type{name: "boolean", firstBytes: "tf"}
	Scalar  = Union(String, Number, Boolean)
	Strings = Union(String, List(String))
	Record  = Type{name: "Record<string, any>", firstBytes: "{"}
	// Time is an ISO 8601 instant. A JavaScript Date is encoded as one.
	Time = Type{name: "string | Date", firstBytes: `"`}

	Integer = Type{name: "number", firstBytes: numberFirstBytes, validate: func(path string, value json.RawMessage) error {
		if _, err := strconv.ParseInt(string(value), 10, 64); err != nil {
			return apierror.Invalid("%s must be a whole number, not %.30s", path, value)
		}
		return nil
	}}
	File = Type{name: "FileHandle", firstBytes: "{", validate: func(path string, value json.RawMessage) error {
		if ParseObject(value).String("hash") == "" {
			return apierror.Invalid("%s must be a file handle", path).WithHint("ctx.files.get and ctx.files.put give one.")
		}
		return nil
	}}
	URL = Type{name: "string", firstBytes: `"`, validate: func(path string, value json.RawMessage) error {
		parsed, err := url.Parse(scalarToString(value))
		if err != nil || (parsed.Scheme != "http" && parsed.Scheme != "https") || parsed.Hostname() == "" {
			return apierror.Invalid("%s must be a whole URL that starts with https:// or http://", path)
		}
		if parsed.User != nil {
			return apierror.Invalid("%s must not hold a user name or password", path)
		}
		return nil
	}}
)

// Enum is a union of string literals.
func Enum(values ...string) Type {
	name := `"` + strings.Join(values, `" | "`) + `"`
	return Type{name: name, firstBytes: `"`, choices: values, validate: func(path string, value json.RawMessage) error {
		if !slices.Contains(values, scalarToString(value)) {
			return apierror.Invalid("%s must be %s", path, name)
		}
		return nil
	}}
}

// List is an array.
func List(item Type) Type {
	name := item.name
	if strings.Contains(name, " | ") || strings.HasSuffix(name, "[]") {
		name = "(" + name + ")"
	}
	return Type{name: "readonly " + name + "[]", firstBytes: "[", validate: func(path string, value json.RawMessage) error {
		for i, element := range ParseArray(value) {
			if err := item.check(path+"["+strconv.Itoa(i)+"]", element); err != nil {
				return err
			}
		}
		return nil
	}}
}

// Map is an object with any keys. Entries that are null count as absent.
func Map(item Type) Type {
	return Type{name: "Record<string, " + item.name + " | undefined>", firstBytes: "{", validate: func(path string, value json.RawMessage) error {
		entries := ParseObject(value)
		for _, key := range slices.Sorted(maps.Keys(entries)) {
			if err := item.check(path+"."+key, entries[key]); err != nil && entries.Has(key) {
				return err
			}
		}
		return nil
	}}
}

// Union is a union of types whose JSON starts with different bytes.
func Union(choices ...Type) Type {
	var union Type
	for _, choice := range choices {
		union.name, union.firstBytes = strings.TrimPrefix(union.name+" | "+choice.name, " | "), union.firstBytes+choice.firstBytes
	}
	union.validate = func(path string, value json.RawMessage) error {
		return choices[slices.IndexFunc(choices, func(choice Type) bool { return choice.matchesFirstByte(value) })].check(path, value)
	}
	return union
}

// String returns the type's TypeScript.
func (t Type) String() string { return t.name }

// Choices returns an enum's values, and nil for any other type.
func (t Type) Choices() []string { return t.choices }

// IsList reports whether every value is an array.
func (t Type) IsList() bool { return t.firstBytes == "[" }

// IsMap reports whether every value is an object.
func (t Type) IsMap() bool { return t.firstBytes == "{" }

// MarshalText encodes the type as its TypeScript name.
func (t Type) MarshalText() ([]byte, error) { return []byte(t.name), nil }

func (t Type) matchesFirstByte(value json.RawMessage) bool {
	return t.firstBytes == "" || strings.IndexByte(t.firstBytes, value[0]) >= 0
}

// check never quotes a string, since it may be a secret.
func (t Type) check(path string, value json.RawMessage) error {
	if !t.matchesFirstByte(value) {
		found := map[byte]string{'"': "a string", '{': "an object", '[': "an array", 't': "a boolean", 'f': "a boolean", 'n': "null"}[value[0]]
		if found == "" {
			found = "a number"
		}
		return apierror.Invalid("%s must be %s, not %s", path, t.name, found)
	}
	if t.validate == nil {
		return nil
	}
	return t.validate(path, value)
}

// Field is one argument or setting.
type Field struct {
	Name     string `json:"name"`
	Type     Type   `json:"type"`
	Required bool   `json:"required"`
	Doc      string `json:"description,omitempty"`
	// Secret settings are never displayed, and are redacted from responses.
	Secret bool `json:"secret,omitempty"`
	// Advanced settings are collapsed in a form.
	Advanced bool `json:"advanced,omitempty"`
}

// RequiredField declares a required field.
func RequiredField(name string, fieldType Type) Field {
	return Field{Name: name, Type: fieldType, Required: true}
}

// OptionalField declares an optional field.
func OptionalField(name string, fieldType Type) Field { return Field{Name: name, Type: fieldType} }

// WithDoc adds a description.
func (f Field) WithDoc(doc string) Field { f.Doc = doc; return f }

// AsSecret marks the field as a secret.
func (f Field) AsSecret() Field { f.Secret = true; return f }

// AsAdvanced marks the field as an advanced setting.
func (f Field) AsAdvanced() Field { f.Advanced = true; return f }

// CheckArgs validates args against fields, and removes null values. It converts a numeric field's string of digits to a number
// if it exceeds 2^53. An error's details name the field.
func CheckArgs(fields []Field, allowExtra bool, args Args) error {
	known := 0
	for _, field := range fields {
		if _, given := args[field.Name]; given {
			known++
		}
	}
	if !allowExtra && known < len(args) {
		return newUnknownFieldError(fields, args)
	}
	for _, field := range fields {
		if field.Type.firstBytes == numberFirstBytes && isLargeIntegerString(args[field.Name]) {
			args[field.Name] = json.RawMessage(args.String(field.Name))
		}
		if _, given := args[field.Name]; given && !args.Has(field.Name) && field.Type.firstBytes == numberFirstBytes {
			// NaN arrives as null, and dropping a refund's amount would refund everything.
			return NewFieldError(field.Name, "must be a number, not null or NaN")
		} else if !args.Has(field.Name) {
			if delete(args, field.Name); field.Required {
				return NewFieldError(field.Name, "is required")
			}
		} else if err := field.Type.check(field.Name, args[field.Name]); err != nil {
			return apierror.ToPublic(err).WithDetails(map[string]any{"field": field.Name})
		}
	}
	return nil
}

// isLargeIntegerString reports whether value is the string of digits that a workflow receives for an integer past 2^53.
func isLargeIntegerString(value json.RawMessage) bool {
	const maxSafeInteger = 1<<53 - 1
	n, err := strconv.ParseInt(scalarToString(value), 10, 64)
	return err == nil && (n > maxSafeInteger || n < -maxSafeInteger) && string(value) == `"`+strconv.FormatInt(n, 10)+`"`
}

func newUnknownFieldError(fields []Field, args Args) error {
	var names []string
	for _, field := range fields {
		names = append(names, field.Name)
	}
	given := slices.Sorted(maps.Keys(args))
	unknown := given[slices.IndexFunc(given, func(name string) bool { return !slices.Contains(names, name) })]
	return NewFieldError(unknown, "is not a field here; the fields are: %s", strings.Join(names, ", "))
}

// NewFieldError returns an invalid_argument error whose message starts with the field's name.
func NewFieldError(field, format string, args ...any) *apierror.Error {
	return apierror.Invalid("%.80s %s", field, fmt.Sprintf(format, args...)).WithDetails(map[string]any{"field": field})
}

func isNull(value json.RawMessage) bool { return len(value) == 0 || bytes.Equal(value, []byte("null")) }
