// Package modeltest is a scripted model server on loopback. It implements Anthropic's Messages API and OpenAI's Chat
// Completions, and fails the test when a request breaks a rule that the real services enforce.
package modeltest

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"
)

// The server's API key and model ids.
const (
	Key   = "sk-test-7f3a9c1e5b2d4680"
	Large = "large-model"
	Small = "small-model"
	// Title is the server's response to a request for a title.
	Title = "A scripted chat"
)

// Request is a parsed model request.
type Request struct {
	Model, System string
	Tools         []string
	// Prompt is the person's last message, and Step counts the replies after it.
	Prompt string
	Step   int
	// Results are the results of the last reply's calls.
	Results []Result
	// Body is the whole request.
	Body gjson.Result
}

// IsAuxiliary reports whether the request is for a title or a summary.
func (s Request) IsAuxiliary() bool { return len(s.Tools) == 0 }

// Result is a tool result. Only Anthropic's API reports Failed.
type Result struct {
	Text   string
	Failed bool
}

// Reply is a scripted response.
type Reply struct {
	Text  string
	Calls []Call
	// Stop overrides the default stop_reason.
	Stop string
	// Status and Error, if set, make the response an error.
	Status int
	Error  string
	// Hold pauses the stream after Text until it is closed. Disconnect ends the stream there.
	Hold       <-chan struct{}
	Disconnect bool
}

// Call is a tool call. An Input that is a string is sent as it is.
type Call struct {
	Tool  string
	Input any
}

// Args is a call's input.
type Args = map[string]any

// CallTool returns a reply with one tool call.
func CallTool(tool string, input any) Reply { return Reply{Calls: []Call{{tool, input}}} }

// ReplyInOrder returns a script that gives the same replies in every turn, followed by "Done."
func ReplyInOrder(replies ...Reply) func(Request) Reply {
	return func(request Request) Reply {
		if request.IsAuxiliary() {
			return Reply{Text: "A summary."}
		} else if request.Step < len(replies) {
			return replies[request.Step]
		}
		return Reply{Text: "Done."}
	}
}

// Server responds according to its script.
type Server struct {
	URL string
	t   testing.TB

	mu       sync.Mutex
	script   func(Request) Reply
	window   int
	requests []Request
	calls    int
}

// New starts a server. Title requests do not reach script.
func New(t testing.TB, script func(Request) Reply) *Server {
	s := &Server{t: t, script: script, window: 200_000}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /v1/models", s.listModels)
	mux.HandleFunc("POST /v1/messages", s.newHandler(anthropic{}))
	mux.HandleFunc("POST /v1/chat/completions", s.newHandler(openAI{}))
	listener := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer "+Key {
			writeError(w, http.StatusUnauthorized, "invalid x-api-key")
			return
		}
		mux.ServeHTTP(w, r)
	}))
	t.Cleanup(func() { listener.CloseClientConnections(); listener.Close() })
	s.URL = listener.URL
	return s
}

// Settings returns the settings of an ai connection to the server. api is "anthropic" or "openai".
func (s *Server) Settings(api string) Args {
	return Args{"api": api, "model": Large, "api_key": Key, "base_url": s.URL}
}

// SetScript replaces the script.
func (s *Server) SetScript(script func(Request) Reply) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.script = script
}

// SetContextWindow sets the context window, in tokens of four bytes. Only Anthropic's model list reports it.
func (s *Server) SetContextWindow(tokens int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.window = tokens
}

// Requests returns the accepted requests, including those for titles.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clip(s.requests)
}

func (s *Server) listModels(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var models []Args
	for _, id := range []string{Large, Small} {
		model := Args{"id": id, "object": "model"}
		if r.Header.Get("Anthropic-Version") != "" {
			model = Args{
				"id": id, "type": "model", "display_name": strings.ToUpper(id[:1]) + strings.ReplaceAll(id[1:], "-", " "),
				"line": map[string]string{Large: "opus", Small: "haiku"}[id], "lifecycle": "active", "max_input_tokens": s.window, "max_tokens": maxOutputTokens,
				"capabilities": Args{"thinking": Args{"types": Args{"adaptive": Args{"supported": id == Large}}}},
			}
		}
		models = append(models, model)
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(Args{"data": models})
}

const maxOutputTokens = 32_000

type dialect interface {
	// parseRequest fails where the real service would respond with 400.
	parseRequest(body gjson.Result) (Request, error)
	formatOverflowError(tokens, window int) string
	writeReply(out *stream, request Request, reply Reply)
}

func (s *Server) newHandler(api dialect) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		text, _ := io.ReadAll(r.Body)
		body := gjson.ParseBytes(text)
		request, err := api.parseRequest(body)
		if err != nil {
			s.t.Errorf("the model server refused a request: %v", err)
			writeError(w, http.StatusBadRequest, err.Error())
			return
		}
		request.Model, request.Body = body.Get("model").Str, body
		s.mu.Lock()
		script, window, tokens := s.script, s.window, len(text)/4
		s.requests = append(s.requests, request)
		s.mu.Unlock()
		reply := Reply{Text: Title}
		if tokens > window {
			reply = Reply{Status: http.StatusBadRequest, Error: api.formatOverflowError(tokens, window)}
		} else if !strings.HasPrefix(request.System, "Write a title") {
			reply = script(request)
		}
		if reply.Status != 0 {
			writeError(w, reply.Status, reply.Error)
			return
		}
		w.Header().Set("Content-Type", "text/event-stream")
		api.writeReply(&stream{server: s, w: w, disconnected: r.Context().Done(), tokens: tokens}, request, reply)
	}
}

func writeError(w http.ResponseWriter, status int, message string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(Args{"type": "error", "error": Args{"type": "invalid_request_error", "message": message}})
}

type stream struct {
	server       *Server
	w            http.ResponseWriter
	disconnected <-chan struct{}
	tokens       int
}

func (s *stream) send(event Args) {
	data, _ := json.Marshal(event)
	if kind, named := event["type"]; named {
		fmt.Fprintf(s.w, "event: %s\n", kind)
	}
	fmt.Fprintf(s.w, "data: %s\n\n", data)
	_ = http.NewResponseController(s.w).Flush()
}

// shouldContinue applies the reply's Hold and Disconnect after its text.
func (s *stream) shouldContinue(reply Reply) bool {
	if reply.Hold != nil {
		select {
		case <-reply.Hold:
		case <-s.disconnected:
			return false
		}
	}
	return !reply.Disconnect
}

func (s *stream) newCallID(prefix string) string {
	s.server.mu.Lock()
	defer s.server.mu.Unlock()
	s.server.calls++
	return fmt.Sprintf("%s_%04d", prefix, s.server.calls)
}

// splitInput returns a call's JSON input in two parts.
func (c Call) splitInput() []string {
	text, isText := c.Input.(string)
	if !isText {
		encoded, _ := json.Marshal(c.Input)
		text = string(encoded)
	}
	runes := []rune(text)
	return []string{string(runes[:len(runes)/2]), string(runes[len(runes)/2:])}
}

// recordUserText records a user message, unless it is a note or a skill from Croft.
func (s *Request) recordUserText(text string) {
	if !strings.HasPrefix(text, "<croft-note>") && !strings.HasPrefix(text, "<skill") {
		s.Prompt, s.Step, s.Results = text, 0, nil
	}
}
