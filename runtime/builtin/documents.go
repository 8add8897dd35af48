package builtin

import (
	"encoding/json"

	"croft/assets/document"
	"croft/kv"
	"croft/runtime/effect"
)

var documentMethods = map[string]method{
	"get": {"name", func(_ *Planner, c call) (effect.Effect, error) {
		var name string
		return effect.Effect{ReadOnly: true, Store: func(tx *kv.Tx) (any, error) {
			document, err := document.Get(tx, c.Access, name)
			return orNull(document.Value, err)
		}}, c.decodeArgs(1, &name)
	}},

	"put": {"name, value", func(_ *Planner, c call) (effect.Effect, error) {
		var name string
		var value json.RawMessage
		if err := c.decodeArgs(2, &name, &value); err != nil {
			return effect.Effect{}, err
		}
		prepared, err := document.Prepare(name, value)
		return effect.Effect{Store: func(tx *kv.Tx) (any, error) {
			hash, err := document.Put(tx, c.Access, prepared, "")
			return map[string]string{"hash": hash}, err
		}}, err
	}},

	"delete": {"name", func(_ *Planner, c call) (effect.Effect, error) {
		var name string
		return effect.Effect{Store: func(tx *kv.Tx) (any, error) {
			deleted, err := document.Delete(tx, c.Access, name)
			return map[string]bool{"deleted": deleted}, err
		}}, c.decodeArgs(1, &name)
	}},

	"list": {"prefix?", func(_ *Planner, c call) (effect.Effect, error) {
		var prefix string
		return effect.Effect{ReadOnly: true, Store: func(tx *kv.Tx) (any, error) {
			documents, err := document.List(tx, c.Access, prefix, "", 0)
			names := make([]string, len(documents))
			for i, document := range documents {
				names[i] = document.Name
			}
			return names, err
		}}, c.decodeArgs(0, &prefix)
	}},

	"increment": {"name, by?", func(_ *Planner, c call) (effect.Effect, error) {
		name, by := "", json.Number("1")
		return effect.Effect{Store: func(tx *kv.Tx) (any, error) {
			return document.Increment(tx, c.Access, name, by)
		}}, c.decodeArgs(1, &name, &by)
	}},
}
