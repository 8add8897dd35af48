package model

import (
	"cmp"
	"encoding/json"

	"github.com/tidwall/gjson"

	"croft/runtime/connector/provider"
)

// Info is a server's description of a model. Unreported counts are zero.
type Info struct {
	ID   string `cbor:"ID"`
	Name string `cbor:"Name"`
	// ContextWindow and MaxOutput are in tokens.
	ContextWindow int `cbor:"Window"`
	MaxOutput     int `cbor:"MaxOutput"`
	// SupportsThinking refers to adaptive thinking. IsSmall marks the server's fast, low-cost model line.
	SupportsThinking bool `cbor:"Thinks"`
	IsSmall          bool `cbor:"Small"`
}

// List fetches the server's models. Anthropic returns them newest first.
func List(c *provider.Call) ([]Info, error) {
	page, err := c.Conn.Provider.FindMethod("models").Do(c)
	if err != nil {
		return nil, err
	}
	text, err := json.Marshal(page)
	var all []Info
	for _, m := range gjson.GetBytes(text, "items").Array() {
		all = append(all, Info{
			ID: m.Get("id").Str, Name: cmp.Or(m.Get("display_name").Str, m.Get("id").Str),
			// The field names of Anthropic, vLLM and OpenRouter.
			ContextWindow:    int(cmp.Or(m.Get("max_input_tokens").Int(), m.Get("max_model_len").Int(), m.Get("context_length").Int())),
			MaxOutput:        int(m.Get("max_tokens").Int()),
			SupportsThinking: m.Get("capabilities.thinking.types.adaptive.supported").Bool(),
			IsSmall:          m.Get("line").Str == "haiku" && m.Get("lifecycle").Str == "active",
		})
	}
	return all, err
}
