package schema

import (
	"encoding/json"
	"strconv"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"

	"croft/internal/largeint"
)

// convertLargeIntegers swaps between number and string each large integer that failure rejects for its
// type. Workflow code sees both as a string of digits, so either form satisfies both types.
func convertLargeIntegers(instance any, failure *jsonschema.ValidationError) (converted any, changed bool) {
	visited := map[string]bool{}
	visitLeaves(failure, func(leaf *jsonschema.ValidationError) {
		location, _ := json.Marshal(leaf.InstanceLocation) // a list of strings
		if _, isType := leaf.ErrorKind.(*kind.Type); isType && !visited[string(location)] {
			visited[string(location)] = true
			instance = convertAt(instance, leaf.InstanceLocation, &changed)
		}
	})
	return instance, changed
}

func convertAt(value any, path []string, changed *bool) any {
	switch value := value.(type) {
	case map[string]any:
		if len(path) > 0 {
			value[path[0]] = convertAt(value[path[0]], path[1:], changed)
		}
	case []any:
		if len(path) > 0 {
			index, _ := strconv.Atoi(path[0]) // the validator wrote it
			value[index] = convertAt(value[index], path[1:], changed)
		}
	case string:
		if largeint.Matches(value) {
			*changed = true
			return json.Number(value)
		}
	case json.Number:
		if largeint.Matches(string(value)) {
			*changed = true
			return string(value)
		}
	}
	return value
}
