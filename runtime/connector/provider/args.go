package provider

import (
	"bytes"
	"encoding/json"
	"maps"
	"net/url"
	"strconv"

	"croft/assets/file"
	"croft/internal/compactjson"
)

// Args is a JSON object with undecoded values, which preserves numbers and the order of nested keys. A getter returns the zero
// value for a field that is missing or has another type.
type Args map[string]json.RawMessage

// ParseObject returns the fields of a JSON object, or no fields for any other value.
func ParseObject(object json.RawMessage) Args {
	var args Args
	if json.Unmarshal(object, &args) != nil || args == nil {
		return Args{}
	}
	return args
}

// ParseArray returns the elements of a JSON array, or no elements for any other value.
func ParseArray(array json.RawMessage) []json.RawMessage {
	items := []json.RawMessage{}
	if !isNull(array) {
		_ = json.Unmarshal(array, &items)
	}
	return items
}

// scalarToString returns a JSON string's content, or the literal of a number or boolean.
func scalarToString(value json.RawMessage) (content string) {
	switch {
	case isNull(value) || value[0] == '{' || value[0] == '[':
		return ""
	case value[0] != '"':
		return string(value)
	case bytes.IndexByte(value, '\\') < 0:
		return string(value[1 : len(value)-1])
	}
	_ = json.Unmarshal(value, &content)
	return content
}

// Has reports whether the field is present and not null.
func (a Args) Has(name string) bool { return !isNull(a[name]) }

// String returns a scalar field as text.
func (a Args) String(name string) string { return scalarToString(a[name]) }

// Bool reports whether the field is true.
func (a Args) Bool(name string) bool { return string(a[name]) == "true" }

// Int returns an integer field.
func (a Args) Int(name string) int {
	n, _ := strconv.Atoi(a.String(name))
	return n
}

// Object returns a nested object.
func (a Args) Object(name string) Args { return ParseObject(a[name]) }

// Objects returns a nested array of objects.
func (a Args) Objects(name string) (objects []Args) {
	for _, item := range ParseArray(a[name]) {
		objects = append(objects, ParseObject(item))
	}
	return objects
}

// Strings returns an array of scalars, or a single scalar, as strings.
func (a Args) Strings(name string) (texts []string) {
	if a.Has(name) && a[name][0] != '[' {
		return []string{a.String(name)}
	}
	for _, item := range ParseArray(a[name]) {
		texts = append(texts, scalarToString(item))
	}
	return texts
}

// Files returns an array of file handles, or a single handle.
func (a Args) Files(name string) []file.Handle {
	if !a.Has(name) {
		return nil
	}
	handles := make([]file.Handle, 1)
	if a[name][0] == '{' {
		_ = json.Unmarshal(a[name], &handles[0])
	} else {
		_ = json.Unmarshal(a[name], &handles)
	}
	return handles
}

// With returns a copy with the field set to value. It panics if value cannot be marshalled.
func (a Args) With(name string, value any) Args {
	encoded, err := compactjson.Marshal(value)
	if err != nil {
		panic(err)
	}
	changed := a.Without()
	changed[name] = encoded
	return changed
}

// WithDefault is With, unless the field is already set.
func (a Args) WithDefault(name string, value any) Args {
	if a.Has(name) {
		return a
	}
	return a.With(name, value)
}

// Without returns a copy that lacks these fields.
func (a Args) Without(names ...string) Args {
	rest := make(Args, len(a)+1)
	maps.Copy(rest, a)
	for _, name := range names {
		delete(rest, name)
	}
	return rest
}

// ToQuery encodes the fields as query parameters, repeating the name for each element of an array.
func (a Args) ToQuery() url.Values {
	query := url.Values{}
	for name := range a {
		if values := a.Strings(name); len(values) > 0 {
			query[name] = values
		}
	}
	return query
}

// ToForm encodes the fields as a form, with brackets for nesting: metadata[order], items[0][price]. Null and an empty array
// become the empty string, which clears a field.
func (a Args) ToForm() url.Values {
	return a.flattenForm(func(string, json.RawMessage) bool { return false })
}

// flattenForm is Form without the values for which extract returns true.
func (a Args) flattenForm(extract func(name string, value json.RawMessage) bool) url.Values {
	form := url.Values{}
	var add func(name string, value json.RawMessage)
	add = func(name string, value json.RawMessage) {
		if extract(name, value) {
			return
		}
		switch value[0] {
		case '{':
			for key, inner := range ParseObject(value) {
				add(name+"["+key+"]", inner)
			}
		case '[':
			items := ParseArray(value)
			for i, item := range items {
				add(name+"["+strconv.Itoa(i)+"]", item)
			}
			if len(items) == 0 {
				form.Set(name, "")
			}
		default:
			form.Set(name, scalarToString(value))
		}
	}
	for name, value := range a {
		add(name, value)
	}
	return form
}
