package modeltest

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

type anthropic struct{}

var validName = regexp.MustCompile(`^[a-zA-Z0-9_-]{1,64}$`)

const thinkingText = "Let me see what is needed."

func (anthropic) formatOverflowError(tokens, window int) string {
	return fmt.Sprintf("prompt is too long: %d tokens > %d maximum", tokens, window)
}

// prefix hashes all that a thinking block is bound to: the model, the system prompt, the tools and the messages before it.
type prefix struct{ hash.Hash }

func newPrefix(body gjson.Result) prefix {
	p := prefix{sha256.New()}
	for _, part := range []string{"model", "system.#.text", "tools"} {
		p.add(body.Get(part))
	}
	return p
}

func (p prefix) add(value gjson.Result) { _ = json.NewEncoder(p).Encode(value.Value()) }

func (p prefix) sign(thinking string) string {
	return fmt.Sprintf("%x", sha256.Sum256(append(p.Sum(nil), thinking...)))
}

func (anthropic) parseRequest(body gjson.Result) (request Request, err error) {
	if maxTokens := body.Get("max_tokens").Int(); maxTokens < 1 || maxTokens > maxOutputTokens || body.Get("thinking").Exists() && body.Get("model").Str != Large {
		return request, errors.New("max_tokens or thinking is not what this model takes")
	}
	request.System = body.Get("system.0.text").Str
	for _, tool := range body.Get("tools").Array() {
		if err := request.addTool(tool.Get("name").Str, tool.Get("input_schema")); err != nil {
			return request, err
		}
	}
	before, used := newPrefix(body), map[string]bool{}
	var open []string
	for i, message := range body.Get("messages").Array() {
		blocks := message.Get("content").Array()
		if role := []string{"user", "assistant"}[i%2]; message.Get("role").Str != role || len(blocks) == 0 {
			return request, fmt.Errorf("messages.%d: expected a message of the %s with content", i, role)
		} else if role == "assistant" {
			request.Step, request.Results = request.Step+1, nil
		}
		for _, block := range blocks {
			kind := block.Get("type").Str
			switch id := block.Get("id").Str; {
			case kind == "tool_result" && slices.Contains(open, block.Get("tool_use_id").Str):
				open = slices.DeleteFunc(open, func(id string) bool { return id == block.Get("tool_use_id").Str })
				request.Results = append(request.Results, Result{block.Get(`content.#(type=="text").text`).Str, block.Get("is_error").Bool()})
			case kind == "tool_result", i%2 == 0 && len(open) > 0:
				return request, fmt.Errorf("messages.%d: each tool_use must have its tool_result first in the next message, and no other", i)
			case kind == "tool_use" && (used[id] || !validName.MatchString(id) || !block.Get("input").IsObject()):
				return request, fmt.Errorf("messages.%d: a tool_use needs a unique id and an object as its input", i)
			case kind == "tool_use":
				used[id], open = true, append(open, id)
			case kind == "thinking" && block.Get("signature").Str != before.sign(block.Get("thinking").Str):
				return request, fmt.Errorf("messages.%d: invalid signature in a thinking block: what came before it has changed", i)
			case kind == "text" && strings.TrimSpace(block.Get("text").Str) == "":
				return request, fmt.Errorf("messages.%d: text content blocks must contain non-whitespace text", i)
			case kind == "text" && i%2 == 0:
				request.recordUserText(block.Get("text").Str)
			}
		}
		before.add(message)
	}
	if len(open) > 0 {
		return request, errors.New("the last tool_use has no tool_result")
	}
	return request, nil
}

func (s *Request) addTool(name string, schema gjson.Result) error {
	if !validName.MatchString(name) || slices.Contains(s.Tools, name) || schema.Get("type").Str != "object" || schema.Get("anyOf").Exists() {
		return fmt.Errorf("the tool %q needs a valid name of its own, and a plain object as its schema", name)
	}
	s.Tools = append(s.Tools, name)
	return nil
}

func (anthropic) writeReply(out *stream, request Request, reply Reply) {
	out.send(Args{"type": "message_start", "message": Args{"role": "assistant", "usage": Args{"input_tokens": 10, "cache_read_input_tokens": out.tokens - 10}}})
	out.send(Args{"type": "ping"})
	index := -1
	block := func(start Args, deltas ...Args) {
		if index >= 0 {
			out.send(Args{"type": "content_block_stop", "index": index})
		}
		index++
		out.send(Args{"type": "content_block_start", "index": index, "content_block": start})
		for _, delta := range deltas {
			out.send(Args{"type": "content_block_delta", "index": index, "delta": delta})
		}
	}
	// The continuation of a paused reply is part of the same message, and has no new thinking block.
	if messages := request.Body.Get("messages").Array(); request.Body.Get("thinking").Exists() && len(messages)%2 == 1 {
		before := newPrefix(request.Body)
		for _, message := range messages {
			before.add(message)
		}
		block(Args{"type": "thinking", "thinking": "", "signature": ""},
			Args{"type": "thinking_delta", "thinking": thinkingText}, Args{"type": "signature_delta", "signature": before.sign(thinkingText)})
	}
	var words []Args
	for _, word := range strings.SplitAfter(reply.Text, " ") {
		words = append(words, Args{"type": "text_delta", "text": word})
	}
	if block(Args{"type": "text", "text": ""}, words...); !out.shouldContinue(reply) {
		return
	}
	stop := "end_turn"
	for _, call := range reply.Calls {
		halves := call.splitInput()
		block(Args{"type": "tool_use", "id": out.newCallID("toolu"), "name": call.Tool, "input": Args{}},
			Args{"type": "input_json_delta", "partial_json": halves[0]}, Args{"type": "input_json_delta", "partial_json": halves[1]})
		stop = "tool_use"
	}
	out.send(Args{"type": "content_block_stop", "index": index})
	out.send(Args{"type": "message_delta", "delta": Args{"stop_reason": cmp.Or(reply.Stop, stop)}, "usage": Args{"input_tokens": nil, "output_tokens": len(words)}})
	out.send(Args{"type": "message_stop"})
}
