package model

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"

	"croft/runtime/connector/provider"
)

// anthropic implements the Messages API.
type anthropic struct {
	blocks []*block
	stop   StopReason
	usage  provider.Args
}

// block accumulates a streamed content block. Unknown fields are preserved.
type block struct {
	fields provider.Args
	// buffers holds the streamed text of each field.
	buffers map[string]*strings.Builder
}

func (*anthropic) buildRequest(r Request) provider.Request {
	const defaultMaxTokens, maxTokensLimit = 8192, 64_000
	body := object{
		"model": r.Model.ID, "stream": true, "max_tokens": min(cmp.Or(r.Model.MaxOutput, defaultMaxTokens), maxTokensLimit),
		"messages": toAnthropicMessages(r.Messages),
	}
	system := object{"type": "text", "text": r.System}
	if body["system"] = []object{system}; !r.IsAuxiliary {
		// One cache breakpoint ends the prefix shared by chats with the same sources. The other follows the last message.
		system["cache_control"], body["cache_control"] = object{"type": "ephemeral"}, object{"type": "ephemeral"}
		if r.Model.SupportsThinking {
			body["thinking"] = object{"type": "adaptive", "display": "summarized"}
		}
	}
	var tools []object
	for _, tool := range r.Tools {
		tools = append(tools, object{"name": tool.Name, "description": tool.Description, "input_schema": tool.Schema})
		body["tools"] = tools
	}
	return provider.Request{Path: "/messages", JSON: body}
}

func toAnthropicMessages(messages []Message) any {
	type turn struct {
		Role    string `json:"role"`
		Content []any  `json:"content"`
	}
	var turns []turn
	add := func(role string, content ...any) {
		if last := len(turns) - 1; last >= 0 && turns[last].Role == role {
			turns[last].Content = append(turns[last].Content, content...)
		} else if len(content) > 0 {
			turns = append(turns, turn{role, content})
		}
	}
	for _, m := range messages {
		switch {
		case !m.Assistant:
			add("user", toAnthropicContent(m.Text, m.Media)...)
		case m.Blocks != nil:
			for _, block := range m.Blocks {
				add("assistant", block)
			}
		default:
			add("assistant", toAnthropicContent(m.Text, nil)...)
			for _, call := range m.Calls {
				add("assistant", object{"type": "tool_use", "id": call.ID, "name": call.Tool, "input": call.Input})
			}
		}
		for _, call := range m.Calls {
			failed := call.Failed && len(call.Media) == 0 // the API accepts only text in an error result
			add("user", object{"type": "tool_result", "tool_use_id": call.ID, "is_error": failed, "content": toAnthropicContent(call.Result, call.Media)})
		}
	}
	return turns
}

func toAnthropicContent(text string, media []Media) []any {
	content := []any{}
	for _, m := range media {
		item := object{"type": "image", "source": object{"type": "base64", "media_type": m.Type, "data": m.encodeBase64()}}
		if m.isPDF() {
			item["type"] = "document"
		}
		content = append(content, item)
	}
	if strings.TrimSpace(text) != "" { // the API refuses a blank block
		content = append(content, object{"type": "text", "text": text})
	}
	return content
}

// streamedFields maps a delta's type to the field that holds its text.
var streamedFields = map[string]string{
	"text_delta": "text", "thinking_delta": "thinking", "signature_delta": "signature", "input_json_delta": "partial_json",
}

func (a *anthropic) handleEvent(data []byte, onDelta func(Delta)) (done bool, err error) {
	event := gjson.ParseBytes(data)
	switch event.Get("type").Str {
	case "message_start":
		a.usage = provider.ParseObject([]byte(event.Get("message.usage").Raw))
	case "content_block_start":
		started := &block{fields: provider.ParseObject([]byte(event.Get("content_block").Raw)), buffers: map[string]*strings.Builder{}}
		a.blocks = append(a.blocks, started)
		onDelta(Delta{Text: started.fields.String("text"), Tool: started.fields.String("name")})
	case "content_block_delta":
		index, delta := int(event.Get("index").Int()), event.Get("delta")
		if index < 0 || index >= len(a.blocks) {
			return false, errors.New("the reply continues a block that it never began")
		}
		if field, known := streamedFields[delta.Get("type").Str]; known {
			a.blocks[index].getBuffer(field).WriteString(delta.Get(field).Str)
			onDelta(Delta{Text: delta.Get("text").Str, Thinking: delta.Get("thinking").Str})
		}
	case "message_delta":
		a.stop, a.usage = StopReason(event.Get("delta.stop_reason").Str), a.usage.Without()
		for name, count := range provider.ParseObject([]byte(event.Get("usage").Raw)) { // the counts are cumulative
			if string(count) != "null" {
				a.usage[name] = count
			}
		}
	case "message_stop":
		return true, nil
	case "error":
		return false, fmt.Errorf("%w: %s", errIncompleteStream, event.Get("error.message").Str)
	}
	return false, nil
}

func (b *block) getBuffer(field string) *strings.Builder {
	if b.buffers[field] == nil {
		b.buffers[field] = &strings.Builder{}
		b.buffers[field].WriteString(b.fields.String(field))
	}
	return b.buffers[field]
}

func (a *anthropic) buildReply() Reply {
	reply := Reply{Stop: a.stop, Usage: Usage{
		Input:  a.usage.Int("input_tokens") + a.usage.Int("cache_read_input_tokens") + a.usage.Int("cache_creation_input_tokens"),
		Output: a.usage.Int("output_tokens"),
	}}
	var texts []string
	keptCount := 0
	for i, b := range a.blocks {
		truncated := a.stop.isTruncated() && i == len(a.blocks)-1
		switch b.fields.String("type") {
		case "text":
			text := b.getBuffer("text").String()
			if strings.TrimSpace(text) == "" {
				continue
			}
			texts, b.fields = append(texts, text), b.fields.With("text", text)
		case "thinking":
			thinking, signature := b.getBuffer("thinking").String(), b.getBuffer("signature").String()
			if reply.Thinking += thinking; signature == "" {
				continue
			}
			b.fields = b.fields.With("thinking", thinking).With("signature", signature)
		case "tool_use":
			if truncated || a.stop == Refused {
				continue
			}
			call := newCall(b.fields.String("id"), b.fields.String("name"), cmp.Or(b.getBuffer("partial_json").String(), string(b.fields["input"])))
			reply.Calls, b.fields["input"] = append(reply.Calls, call), call.Input
		}
		encoded, _ := json.Marshal(b.fields) // each field is JSON
		if reply.Blocks = append(reply.Blocks, encoded); !strings.HasSuffix(b.fields.String("type"), "thinking") {
			keptCount = len(reply.Blocks)
		}
	}
	reply.Text, reply.Blocks = strings.Join(texts, "\n\n"), reply.Blocks[:keptCount] // a message cannot end in a thinking block
	return reply
}
