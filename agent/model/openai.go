package model

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"croft/runtime/connector/provider"
)

// openAI implements the Chat Completions API, as served by OpenAI, Ollama and llama.cpp.
type openAI struct {
	text, thinking strings.Builder
	calls          []*streamedCall
	stop           StopReason
	usage          Usage
}

type streamedCall struct {
	index    int64
	id, tool string
	input    strings.Builder
}

func (*openAI) buildRequest(r Request) provider.Request {
	messages := []object{{"role": "system", "content": r.System}}
	for _, m := range r.Messages {
		messages = append(messages, toOpenAIMessages(m)...)
	}
	body := object{"model": r.Model.ID, "messages": messages, "stream": true, "stream_options": object{"include_usage": true}}
	var tools []object
	for _, tool := range r.Tools {
		tools = append(tools, object{"type": "function", "function": object{"name": tool.Name, "description": tool.Description, "parameters": tool.Schema}})
		body["tools"] = tools
	}
	return provider.Request{Path: "/chat/completions", JSON: body}
}

func toOpenAIMessages(m Message) []object {
	if !m.Assistant {
		return []object{newOpenAIUserMessage(m.Text, m.Media)}
	}
	if m.Text == "" && len(m.Calls) == 0 {
		return nil
	}
	messages := []object{{"role": "assistant", "content": m.Text}}
	var calls []object
	var media []Media
	for _, call := range m.Calls {
		calls = append(calls, object{"id": call.ID, "type": "function", "function": object{"name": call.Tool, "arguments": string(call.Input)}})
		messages[0]["tool_calls"] = calls
		messages, media = append(messages, object{"role": "tool", "tool_call_id": call.ID, "content": call.Result}), append(media, call.Media...)
	}
	if len(media) > 0 { // a tool message can contain only text
		messages = append(messages, newOpenAIUserMessage("These came with the results of the calls above.", media))
	}
	return messages
}

func newOpenAIUserMessage(text string, media []Media) object {
	if len(media) == 0 {
		return object{"role": "user", "content": text}
	}
	var parts []object
	for _, m := range media {
		address := "data:" + m.Type + ";base64," + m.encodeBase64()
		if m.isPDF() {
			parts = append(parts, object{"type": "file", "file": object{"filename": m.Name, "file_data": address}})
		} else {
			parts = append(parts, object{"type": "image_url", "image_url": object{"url": address}})
		}
	}
	return object{"role": "user", "content": append(parts, object{"type": "text", "text": text})}
}

var finishReasons = map[string]StopReason{"length": MaxTokens, "content_filter": Refused}

func (o *openAI) handleEvent(data []byte, onDelta func(Delta)) (done bool, err error) {
	if string(data) == "[DONE]" {
		return true, nil
	}
	chunk := gjson.ParseBytes(data)
	if failure := chunk.Get("error"); failure.Type != gjson.Null {
		return false, fmt.Errorf("%w: %s", errIncompleteStream, cmp.Or(failure.Get("message").Str, failure.String()))
	}
	if usage := chunk.Get("usage"); usage.IsObject() {
		o.usage = Usage{int(usage.Get("prompt_tokens").Int()), int(usage.Get("completion_tokens").Int())}
	}
	delta := chunk.Get("choices.0.delta")
	parsed := Delta{
		Text:     delta.Get("content").Str + delta.Get("refusal").Str,
		Thinking: cmp.Or(delta.Get("reasoning_content").Str, delta.Get("reasoning").Str), // the field names of llama.cpp and Ollama
	}
	o.text.WriteString(parsed.Text)
	o.thinking.WriteString(parsed.Thinking)
	for _, fragment := range delta.Get("tool_calls").Array() {
		call := o.findOrAddCall(fragment.Get("index").Int(), fragment.Get("id").Str)
		parsed.Tool = fragment.Get("function.name").Str
		call.tool = cmp.Or(call.tool, parsed.Tool)
		call.input.WriteString(fragment.Get("function.arguments").Str)
	}
	if o.stop = cmp.Or(o.stop, finishReasons[chunk.Get("choices.0.finish_reason").Str]); delta.Get("refusal").Str != "" {
		o.stop = Refused
	}
	onDelta(parsed)
	return false, nil
}

// findOrAddCall returns the call that a fragment belongs to. A new id starts a new call, because some servers use index 0 for
// all.
func (o *openAI) findOrAddCall(index int64, id string) *streamedCall {
	for _, call := range slices.Backward(o.calls) {
		if call.index == index && (id == "" || id == call.id) {
			return call
		}
	}
	o.calls = append(o.calls, &streamedCall{index: index, id: id})
	return o.calls[len(o.calls)-1]
}

func (o *openAI) buildReply() Reply {
	reply := Reply{Text: o.text.String(), Thinking: o.thinking.String(), Stop: o.stop, Usage: o.usage}
	for i, call := range o.calls {
		if o.stop != Refused && (!o.stop.isTruncated() || i < len(o.calls)-1) {
			reply.Calls = append(reply.Calls, newCall(call.id, call.tool, call.input.String()))
		}
	}
	return reply
}
