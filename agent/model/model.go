// Package model owns streaming requests to a language model, for Anthropic's and OpenAI's APIs. It sends them through an ai
// connection. It does not store or retry anything.
package model

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"regexp"

	"github.com/tmaxmax/go-sse"

	"croft/internal/apierror"
	"croft/internal/limits"
	"croft/runtime/connector/provider"
	"croft/runtime/connector/providers"
)

// CodeTooLong is the code of a request that does not fit in the model's context window.
const CodeTooLong = "context_window_exceeded"

// Request is the model's complete input.
type Request struct {
	Model    Info
	System   string
	Tools    []Tool
	Messages []Message
	// IsAuxiliary marks a one-off request, which uses neither prompt caching nor thinking.
	IsAuxiliary bool
}

// Tool is something that the model may call.
type Tool struct {
	Name        string          `cbor:"Name"`
	Description string          `cbor:"Description"`
	Schema      json.RawMessage `cbor:"Schema"`
}

// Message is a user message, or an assistant message with the results of its calls.
type Message struct {
	Assistant bool
	Text      string
	Media     []Media
	// Blocks, if set, are a Reply's raw content blocks. They are sent instead of Text and the calls.
	Blocks []json.RawMessage
	Calls  []Call
}

// Media is an image or a PDF.
type Media struct {
	Name, Type string
	Data       []byte
}

// Call is one tool call. In a Reply it has no result yet.
type Call struct {
	ID, Tool string
	// Input is a JSON object. If the model produced anything else, it is {} and IsMalformed is set.
	Input       json.RawMessage
	IsMalformed bool

	Result string
	Media  []Media
	Failed bool
}

// StopReason is the reason why a reply ended.
type StopReason string

// The stop reasons, with Anthropic's names. Any other value means that the reply is complete.
const (
	MaxTokens  StopReason = "max_tokens"
	Paused     StopReason = "pause_turn"
	Refused    StopReason = "refusal"
	WindowFull StopReason = "model_context_window_exceeded"
)

func (s StopReason) isTruncated() bool { return s == MaxTokens || s == WindowFull || s == Refused }

// Reply is the model's response. It omits a truncated tool call.
type Reply struct {
	Text, Thinking string
	Blocks         []json.RawMessage
	Calls          []Call
	Stop           StopReason
	Usage          Usage
}

// Usage counts tokens. Input includes those that were read from a cache.
type Usage struct {
	Input  int `json:"input_tokens"`
	Output int `json:"output_tokens"`
}

// Delta is a streamed part of a reply. Tool is set when a tool call starts.
type Delta struct{ Text, Thinking, Tool string }

// dialect builds the request for one API and assembles its streamed reply.
type dialect interface {
	buildRequest(Request) provider.Request
	// handleEvent processes one server-sent event, and reports whether it was the last.
	handleEvent(data []byte, onDelta func(Delta)) (done bool, err error)
	buildReply() Reply
}

// StreamReply requests one reply, and calls onDelta for each part on the caller's goroutine.
func StreamReply(c *provider.Call, r Request, onDelta func(Delta)) (Reply, error) {
	var api dialect = &openAI{}
	if providers.IsAnthropic(c.Conn.Settings) {
		api = &anthropic{}
	}
	request := api.buildRequest(r)
	request.Method = http.MethodPost
	request.Stream = func(body io.Reader) error {
		for event, err := range sse.Read(io.LimitReader(body, maxStreamBytes), &sse.ReadConfig{MaxEventSize: limits.Value}) {
			if err != nil {
				return errors.Join(errIncompleteStream, err)
			}
			if done, err := api.handleEvent([]byte(event.Data), onDelta); done || err != nil {
				return err
			}
		}
		return errIncompleteStream
	}
	if _, err := c.Send(request); err != nil {
		return Reply{}, classifyError(err)
	}
	return api.buildReply(), nil
}

// maxStreamBytes is several times the size of the longest reply at one event per token.
const maxStreamBytes = 128 * limits.MB

var (
	errIncompleteStream = errors.New("the reply broke off before its end")
	// Only OpenAI has an error code for this. These are the messages of Anthropic, OpenAI, vLLM and llama.cpp.
	contextOverflowPattern = regexp.MustCompile(`(?i)prompt is too long|context (length|window|size|limit)|answered 413`)
)

func classifyError(err error) error {
	if failure, ok := err.(*apierror.Error); ok && contextOverflowPattern.MatchString(failure.Message) { //nolint:errorlint // an error wrapped in a Retry must stay retryable
		return apierror.New(CodeTooLong, "%s", failure.Message)
	}
	return err
}

// newCall validates the model's input for a tool call.
func newCall(id, tool, input string) Call {
	call := Call{ID: id, Tool: tool, Input: json.RawMessage(cmp.Or(input, "{}"))}
	var fields map[string]json.RawMessage
	if json.Unmarshal(call.Input, &fields) != nil || fields == nil {
		call.Input, call.IsMalformed = json.RawMessage("{}"), true
	}
	return call
}

type object = map[string]any

func (m Media) encodeBase64() string { return base64.StdEncoding.EncodeToString(m.Data) }
func (m Media) isPDF() bool          { return m.Type == "application/pdf" }
