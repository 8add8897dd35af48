package workflow

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"croft/internal/schema"
	"croft/runtime/connector"
)

// configError is an error in the config field at path.
type configError struct {
	path          []string
	value         json.RawMessage
	message, hint string
}

// field is one value in a config. Its methods append validation errors to errors.
type field struct {
	path   []string
	value  json.RawMessage
	errors *[]configError
}

func (f field) isPresent() bool { return len(f.value) > 0 && string(f.value) != "null" }

func (f field) addError(hint, format string, args ...any) {
	*f.errors = append(*f.errors, configError{f.path, f.value, strings.Join(f.path, ".") + ": " + fmt.Sprintf(format, args...), hint})
}

func (f field) getChild(name string, value json.RawMessage) field {
	return field{append(slices.Clip(f.path), name), value, f.errors}
}

// decode decodes the field, and reports whether it was present and valid.
func (f field) decode(target any) bool {
	if !f.isPresent() {
		return false
	}
	err := json.Unmarshal(f.value, target)
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		typeNames := map[reflect.Kind]string{reflect.String: "text", reflect.Int: "a whole number", reflect.Slice: "an array", reflect.Map: "an object"}
		f.addError("", "must be %s, not %.60s", typeNames[mismatch.Type.Kind()], f.value)
	} else if err != nil {
		f.addError("", "%v", err)
	}
	return err == nil
}

// readObject reports fields that are not in names, and returns a lookup function for the others.
func (f field) readObject(names ...string) func(string) field {
	var fields map[string]json.RawMessage
	f.decode(&fields)
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		if !slices.Contains(names, name) {
			f.getChild(name, nil).addError("The fields here are "+strings.Join(names, ", ")+".", "there is no such field")
		}
	}
	return func(name string) field { return f.getChild(name, fields[name]) }
}

func (f field) readList() (items []field) {
	var values []json.RawMessage
	f.decode(&values)
	for _, value := range values {
		items = append(items, field{f.path, value, f.errors})
	}
	return items
}

// readEnum returns the field's value, which must be one of options. The first is the default.
func (f field) readEnum(options ...string) string {
	chosen := options[0]
	if f.decode(&chosen) && !slices.Contains(options, chosen) {
		f.addError("", `must be one of "%s", not %q`, strings.Join(options, `", "`), chosen)
	}
	return chosen
}

// requireFunction relies on the SDK, which encodes a function as the string "function " plus its source.
func (f field) requireFunction() bool {
	if !strings.HasPrefix(string(f.value), `"function `) {
		f.addError("", "must be a function")
		return false
	}
	return true
}

const schemaExample = `For example: {type: "object", properties: {id: {type: "string"}}, required: ["id"]}.`

// readConfig validates a config's JSON, as produced by the sandbox.
func readConfig(text json.RawMessage) (config Config, configErrors []configError) {
	get := field{value: text, errors: &configErrors}.
		readObject("description", "triggers", "connections", "input", "concurrency", "timeout", "on_failure")
	get("description").decode(&config.Description)
	get("timeout").decode(&config.Timeout)
	for _, item := range get("connections").readList() {
		config.Connections = append(config.Connections, readAlias(item))
	}
	for _, item := range get("triggers").readList() {
		trigger := readTrigger(item)
		if _, taken := config.FindWebhook(); taken && trigger.Type == TriggerWebhook {
			item.getChild("webhook", nil).addError("", "a workflow has only one webhook")
		}
		config.Triggers = append(config.Triggers, trigger)
	}
	if input := get("input"); input.isPresent() {
		config.Input = input.value
		if err := schema.Check(input.value); err != nil {
			input.addError(schemaExample, "is not a valid JSON Schema: %v", err)
		}
	}
	config.Concurrency = readConcurrency(get("concurrency"))
	config.OnFailure = readOnFailure(get("on_failure"))
	return config, configErrors
}

func readAlias(f field) (alias string) {
	if f.decode(&alias) {
		if err := connector.CheckAlias(alias); err != nil {
			f.addError("", "%s", getErrorMessage(err))
		}
	}
	return alias
}

func readConcurrency(f field) (c Concurrency) {
	if !f.isPresent() {
		return c
	}
	get := f.readObject("limit", "key")
	if get("limit").decode(&c.Limit); c.Limit < 1 {
		f.addError("Write concurrency: {limit: 1}, with key: (input) => input.id for a limit to each key.", "limit must be at least 1, got %d", c.Limit)
	}
	c.Keyed = get("key").isPresent() && get("key").requireFunction()
	return c
}

func readOnFailure(f field) (o OnFailure) {
	if !f.isPresent() || f.value[0] == '"' {
		return OnFailure{Ignore: f.readEnum("notify", "ignore") == "ignore"}
	}
	if f.readObject("workflow")("workflow").decode(&o.Workflow); o.Workflow == "" {
		f.addError("", `must be "notify", "ignore" or {workflow: name}`)
	}
	return o
}
