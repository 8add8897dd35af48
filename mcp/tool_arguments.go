package mcp

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"croft/internal/apierror"
)

// argumentType is the JSON Schema of an argument. The schemas are handwritten, because some clients drop every tool of a server
// that uses boolean schemas.
type argumentType struct {
	schema map[string]any
	// firstBytes holds the bytes that a value's JSON can start with.
	firstBytes, description string
}

var (
	allJSONTypes    = []string{"object", "array", "string", "number", "boolean", "null"}
	stringType      = argumentType{map[string]any{"type": "string"}, `"`, "a string"}
	numberType      = argumentType{map[string]any{"type": "number", "minimum": 0}, "0123456789", "a number that is not negative"}
	booleanType     = argumentType{map[string]any{"type": "boolean"}, "tf", "true or false"}
	objectType      = argumentType{map[string]any{"type": "object"}, "{", "an object"}
	objectArrayType = argumentType{map[string]any{"type": "array", "items": objectType.schema}, "[", "an array of objects"}
	arrayType       = argumentType{map[string]any{"type": "array", "items": anyJSONType.schema}, "[", "an array"}
	anyJSONType     = argumentType{map[string]any{"type": allJSONTypes}, `"{[-0123456789tfn`, "JSON"}
)

type argument struct {
	name        string
	valueType   argumentType
	description string
	required    bool
}

func newRequiredArgument(name string, k argumentType, description string) argument {
	return argument{name, k, description, true}
}

func newOptionalArgument(name string, k argumentType, description string) argument {
	return argument{name, k, description, false}
}

func buildInputSchema(parameters []argument) map[string]any {
	properties, names := map[string]any{}, []string{}
	for _, p := range parameters {
		property := maps.Clone(p.valueType.schema)
		property["description"] = p.description
		if properties[p.name] = property; p.required {
			names = append(names, p.name)
		}
	}
	return map[string]any{"type": "object", "properties": properties, "required": names}
}

// arguments holds the validated JSON of each argument. An absent argument reads as the zero value.
type arguments map[string]json.RawMessage

func readArguments(toolName string, parameters []argument, encoded json.RawMessage) (arguments, error) {
	var names []string
	for _, p := range parameters {
		if names = append(names, p.name); !p.required {
			names[len(names)-1] += "?"
		}
	}
	invalid := func(format string, args ...any) error {
		return apierror.Invalid(format, args...).WithHint("%s takes %s.", toolName, strings.Join(names, ", "))
	}
	given := arguments{}
	if len(encoded) > 0 && json.Unmarshal(encoded, &given) != nil {
		return nil, invalid("the arguments must be a JSON object")
	}
	for name := range given {
		if !slices.ContainsFunc(parameters, func(p argument) bool { return p.name == name }) {
			return nil, invalid("there is no argument %.80q", name)
		}
	}
	for _, p := range parameters {
		value := given[p.name]
		if string(value) == "null" && (!p.required || !p.valueType.acceptsValue(value)) {
			delete(given, p.name)
			value = nil
		}
		switch {
		case value == nil && p.required:
			return nil, invalid("%s is missing", p.name)
		case value == nil || p.valueType.acceptsValue(value):
		case p.valueType.acceptsValue(unquoteJSON(value)): // some clients send every argument as a string
			given[p.name] = unquoteJSON(value)
		default:
			return nil, invalid("%s must be %s, not %.60s", p.name, p.valueType.description, value)
		}
	}
	return given, nil
}

func (k argumentType) acceptsValue(value json.RawMessage) bool {
	return len(value) > 0 && strings.IndexByte(k.firstBytes, value[0]) >= 0
}

// unquoteJSON returns the JSON inside a JSON string, or nil.
func unquoteJSON(value json.RawMessage) json.RawMessage {
	var inner string
	if len(value) == 0 || value[0] != '"' || json.Unmarshal(value, &inner) != nil || !json.Valid([]byte(inner)) {
		return nil
	}
	return bytes.TrimSpace([]byte(inner))
}

func (a arguments) hasArgument(name string) bool { return a[name] != nil }

func (a arguments) getString(name string) (value string) {
	_ = json.Unmarshal(a[name], &value)
	return value
}

func (a arguments) getBool(name string) bool { return string(a[name]) == "true" }

func (a arguments) getNumber(name string, fallback float64) float64 {
	if !a.hasArgument(name) {
		return fallback
	}
	value, _ := json.Number(a[name]).Float64() // one that is out of range reads as infinity
	return value
}
