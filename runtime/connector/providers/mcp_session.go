package providers

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"os/exec"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"croft/internal/apierror"
	"croft/internal/childenv"
	"croft/internal/limits"
	"croft/runtime/connector/provider"
	"croft/runtime/effect"
)

// mcpTransport sends one session's requests. It records what the SDK's errors omit: the server's error response, and whether a
// tool may have run.
type mcpTransport struct {
	call *call
	conn *provider.Connection

	mu                      sync.Mutex
	calling, mayHaveWritten bool
	failure                 error
}

func withSession(c *call, use func(*mcp.ClientSession, *mcpTransport) (any, error)) (result any, err error) {
	err = c.WithValidToken(func() error {
		snapshot := *c // the SDK's goroutines may outlive a token refresh
		transport := &mcpTransport{call: &snapshot, conn: c.Conn}
		session, err := mcp.NewClient(&mcp.Implementation{Name: "Croft", Version: "1"}, nil).Connect(c.Context, transport.newSDKTransport(), nil)
		if err != nil {
			return transport.classifyError(err)
		}
		defer session.Close()
		if result, err = use(session, transport); err != nil {
			return transport.classifyError(err)
		}
		return nil
	})
	return result, err
}

func (t *mcpTransport) newSDKTransport() mcp.Transport {
	settings := t.conn.Settings
	if !settings.Has("command") {
		return &mcp.StreamableClientTransport{
			Endpoint: settings.String("url"), HTTPClient: &http.Client{Transport: t}, DisableStandaloneSSE: true, MaxEventSize: 2 * limits.Value,
		}
	}
	command := exec.CommandContext(t.call.Context, settings.String("command"), settings.Strings("args")...)
	command.Env = childenv.GetAllowedVariables()
	env := settings.Object("env")
	for name := range env {
		command.Env = append(command.Env, name+"="+env.String(name))
	}
	return &mcp.CommandTransport{Command: command, TerminateDuration: 500 * time.Millisecond}
}

func (t *mcpTransport) beginCall() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.calling, t.mayHaveWritten, t.failure = true, t.conn.Settings.Has("command"), nil
}

func (t *mcpTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	if !t.conn.CanSendCredentialTo(request.URL) {
		rejection := provider.NewFieldError("url", "redirects to another address; connect to that one instead")
		t.recordResult(rejection, false)
		return nil, rejection
	}
	t.conn.Authorize(request)
	response, sent, err := t.conn.RoundTrip(request.Context(), request)
	if err != nil {
		t.recordResult(t.call.ClassifyTransportError(err, false), sent)
		return nil, err
	}
	response.Body = http.MaxBytesReader(nil, response.Body, 2*limits.Value)
	if request.Method != post {
		return response, nil
	}
	parsed := &provider.Response{Status: response.StatusCode, Header: response.Header}
	classification := provider.ClassifyStatus(parsed, t.call.Clock.Now())
	if !parsed.Succeeded() {
		parsed.Body, _ = io.ReadAll(response.Body)
		response.Body.Close()
		response.Body = io.NopCloser(bytes.NewReader(parsed.Body))
	}
	seeOther := parsed.Status == http.StatusFound || parsed.Status == http.StatusSeeOther // often sent after the write has completed
	t.recordResult(t.call.ToError(parsed, classification), classification.Outcome == provider.Succeeded || classification.Outcome == provider.Uncertain || seeOther)
	return response, nil
}

func (t *mcpTransport) recordResult(failure error, mayHaveWritten bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.failure, t.mayHaveWritten = failure, t.mayHaveWritten || t.calling && mayHaveWritten
}

func (t *mcpTransport) classifyError(err error) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if _, missing := errors.AsType[*exec.Error](err); missing {
		return provider.NewFieldError("command", "cannot be run: %v", err)
	}
	switch wrote := t.mayHaveWritten && t.call.Safety != provider.Read; {
	case apierror.GetCode(err) != "" && !wrote, apierror.GetCode(err) == ToolError:
		return err
	case t.failure == nil:
		return t.call.ClassifyTransportError(err, wrote)
	case wrote:
		return &effect.Unknown{Err: apierror.ToPublic(t.failure)}
	}
	return t.failure
}
