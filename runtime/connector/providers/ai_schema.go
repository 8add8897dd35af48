package providers

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"

	"croft/runtime/connector/provider"
)

// toAnthropicSchema returns the subset of a JSON Schema that Anthropic can enforce. ok is false if the subset would reject
// valid values, as for an object with arbitrary keys.
func toAnthropicSchema(schema json.RawMessage) (grammar args, ok bool) {
	given := provider.ParseObject(schema)
	grammar, ok = args{}, slices.ContainsFunc([]string{"type", "enum", "const", "anyOf", "oneOf"}, given.Has)
	inner := func(schema json.RawMessage) args {
		converted, fits := toAnthropicSchema(schema)
		ok = ok && fits
		return converted
	}
	for _, keyword := range []string{"type", "enum", "const", "required", "description"} {
		if given.Has(keyword) {
			grammar[keyword] = given[keyword]
		}
	}
	if choices := slices.Concat(provider.ParseArray(given["anyOf"]), provider.ParseArray(given["oneOf"])); len(choices) > 0 {
		var converted []args
		for _, choice := range choices {
			converted = append(converted, inner(choice))
		}
		grammar = grammar.With("anyOf", converted)
	}
	if slices.Contains(given.Strings("type"), "array") {
		grammar = grammar.With("items", inner(given["items"]))
	}
	if slices.Contains(given.Strings("type"), "object") {
		properties := given.Object("properties")
		closed := !given.Has("additionalProperties") || given.String("additionalProperties") == "false"
		ok = ok && closed && len(properties) > 0 && !given.Has("patternProperties")
		// Preserve the order: the model generates fields in it, and authors put reasoning before the answer.
		var members [][]byte
		for _, name := range listKeysInOrder(given["properties"]) {
			member, _ := json.Marshal(map[string]args{name: inner(properties[name])})
			members = append(members, member[1:len(member)-1])
		}
		maps.Copy(grammar, args{
			"properties":           slices.Concat([]byte("{"), bytes.Join(members, []byte(",")), []byte("}")),
			"additionalProperties": json.RawMessage("false"),
		})
	}
	return grammar, ok
}

func listKeysInOrder(object json.RawMessage) (keys []string) {
	decoder := json.NewDecoder(bytes.NewReader(object))
	if opening, _ := decoder.Token(); opening != json.Delim('{') {
		return nil
	}
	for decoder.More() {
		key, _ := decoder.Token()
		if decoder.Decode(new(json.RawMessage)) != nil {
			break
		}
		keys = append(keys, key.(string))
	}
	return keys
}
