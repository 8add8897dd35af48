package modeltest

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

type openAI struct{}

func (openAI) formatOverflowError(tokens, window int) string {
	return fmt.Sprintf("This model's maximum context length is %d tokens. However, your messages resulted in %d tokens.", window, tokens)
}

func (openAI) parseRequest(body gjson.Result) (request Request, err error) {
	for _, tool := range body.Get("tools.#.function").Array() {
		if err := request.addTool(tool.Get("name").Str, tool.Get("parameters")); err != nil {
			return request, err
		}
	}
	var open []string
	for i, message := range body.Get("messages").Array() {
		role, content, id := message.Get("role").Str, message.Get("content"), message.Get("tool_call_id").Str
		switch {
		case role == "tool" && slices.Contains(open, id) && content.Type == gjson.String:
			open = slices.DeleteFunc(open, func(other string) bool { return other == id })
			request.Results = append(request.Results, Result{Text: content.Str})
		case role == "tool" || len(open) > 0:
			return request, fmt.Errorf("messages.%d: tool_calls must be followed by one tool message of text for each id", i)
		case role == "system":
			request.System = content.Str
		case role == "user":
			request.recordUserText(cmp.Or(content.Str, content.Get(`#(type=="text").text`).Str))
		default:
			request.Step, request.Results = request.Step+1, nil
			for _, call := range message.Get("tool_calls").Array() {
				if open = append(open, call.Get("id").Str); call.Get("function.arguments").Type != gjson.String {
					return request, fmt.Errorf("messages.%d: a call's arguments must be a string", i)
				}
			}
		}
	}
	if len(open) > 0 {
		return request, errors.New("the last tool_calls have no tool messages")
	}
	return request, nil
}

func (openAI) writeReply(out *stream, request Request, reply Reply) {
	delta := func(delta Args, finish any) {
		out.send(Args{"object": "chat.completion.chunk", "choices": []Args{{"index": 0, "delta": delta, "finish_reason": finish}}, "usage": nil})
	}
	delta(Args{"role": "assistant", "content": ""}, nil)
	words := strings.SplitAfter(reply.Text, " ")
	for _, word := range words {
		delta(Args{"content": word}, nil)
	}
	if !out.shouldContinue(reply) {
		return
	}
	finish := "stop"
	for i, call := range reply.Calls {
		delta(Args{"tool_calls": []Args{{"index": i, "id": out.newCallID("call"), "type": "function", "function": Args{"name": call.Tool, "arguments": ""}}}}, nil)
		for _, half := range call.splitInput() {
			delta(Args{"tool_calls": []Args{{"index": i, "function": Args{"arguments": half}}}}, nil)
		}
		finish = "tool_calls"
	}
	delta(Args{}, cmp.Or(map[string]string{"max_tokens": "length", "refusal": "content_filter"}[reply.Stop], finish))
	if request.Body.Get("stream_options.include_usage").Bool() {
		out.send(Args{"choices": []Args{}, "usage": Args{"prompt_tokens": out.tokens, "completion_tokens": len(words)}})
	}
	fmt.Fprint(out.w, "data: [DONE]\n\n")
}
