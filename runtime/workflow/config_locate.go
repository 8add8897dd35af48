package workflow

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/microsoft/typescript-go/croft/report"
	"github.com/tidwall/gjson"

	"croft/runtime/compile"
)

// toDiagnostic locates the error at its field or, if the source computes that field, at the nearest enclosing one.
func (e configError) toDiagnostic(config json.RawMessage, fields map[string]report.Field) compile.Diagnostic {
	path := e.resolvePath(config)
	at := findNearestField(fields, path...).Value
	if field, found := fields[strings.Join(path, ".")]; found && e.value == nil {
		at = field.Name
	}
	return at.Diagnostic("invalid_config", e.message, e.hint)
}

// resolvePath inserts the index of the invalid list item into the path. It picks the last match, because of two duplicates the
// later is the error.
func (e configError) resolvePath(config json.RawMessage) []string {
	if len(e.path) == 0 {
		return nil
	}
	list := gjson.GetBytes(config, gjson.Escape(e.path[0]))
	if !list.IsArray() {
		return e.path
	}
	for depth := len(e.path); depth > 0; depth-- { // for a missing field, match its parent
		for i, value := range slices.Backward(list.Array()) {
			for _, name := range e.path[1:depth] {
				value = value.Get(gjson.Escape(name))
			}
			if value.Exists() && (e.value == nil || value.Raw == string(e.value)) {
				return slices.Insert(slices.Clone(e.path), 1, strconv.Itoa(i))
			}
		}
	}
	return e.path
}

func findNearestField(fields map[string]report.Field, path ...string) report.Field {
	for depth := len(path); depth > 0; depth-- {
		if field, found := fields[strings.Join(path[:depth], ".")]; found {
			return field
		}
	}
	return fields[""]
}

// selectLocations returns the locations of the triggers and aliases, which a version stores for later lints.
func selectLocations(config Config, fields map[string]report.Field) map[string]report.Field {
	locations := map[string]report.Field{}
	for i := range config.Triggers {
		locations[triggerLocationKey(i)] = findNearestField(fields, "triggers", strconv.Itoa(i))
	}
	for i, alias := range config.Connections {
		locations[aliasLocationKey(alias)] = findNearestField(fields, "connections", strconv.Itoa(i))
	}
	return locations
}

func triggerLocationKey(index int) string  { return "triggers." + strconv.Itoa(index) }
func aliasLocationKey(alias string) string { return "connections." + alias }
