package apptest

import (
	"errors"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
)

// The workspace that tests work in, and its owner.
const (
	Scope = "acme/main"
	Root  = "croft://" + Scope
	Owner = "me@example.com"
)

// Args are a tool's arguments.
type Args = map[string]any

// Client is a real MCP client, with shorthands that fail the test on anything unexpected.
type Client struct {
	T       testing.TB
	Session *mcp.ClientSession
}

type bearer string

func (b bearer) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	request.Header.Set("Authorization", "Bearer "+string(b))
	request.Close = true // an idle connection may be to a server that the test has since killed
	return http.DefaultTransport.RoundTrip(request)
}

// Connect opens a session at an MCP endpoint with a key or a token.
func Connect(t testing.TB, endpoint, secret string) *Client {
	t.Helper()
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test", Version: "1"}, nil).Connect(t.Context(), &mcp.StreamableClientTransport{
		Endpoint: endpoint, HTTPClient: &http.Client{Transport: bearer(secret)}, DisableStandaloneSSE: true, MaxRetries: -1,
	}, nil)
	require.NoError(t, err)
	t.Cleanup(func() { _ = session.Close() })
	return &Client{T: t, Session: session}
}

// Try calls a tool, in Scope unless args name another, and returns its JSON and whether it failed.
func (c *Client) Try(tool string, args Args) (result gjson.Result, failed bool) {
	c.T.Helper()
	all := Args{"scope": Scope}
	maps.Copy(all, args)
	reply, err := c.Session.CallTool(c.T.Context(), &mcp.CallToolParams{Name: tool, Arguments: all})
	require.NoError(c.T, err)
	return gjson.Parse(reply.Content[0].(*mcp.TextContent).Text), reply.IsError
}

// Call is Try for a call that must succeed.
func (c *Client) Call(tool string, args Args) gjson.Result {
	c.T.Helper()
	result, failed := c.Try(tool, args)
	require.False(c.T, failed, "%s failed: %s", tool, result)
	return result
}

// RequireError is Try for a call that must fail with that code, and returns the error.
func (c *Client) RequireError(code, tool string, args Args) gjson.Result {
	c.T.Helper()
	result, failed := c.Try(tool, args)
	require.True(c.T, failed, "%s did not fail: %s", tool, result)
	require.Equal(c.T, code, result.Get("error.code").Str, result.Raw)
	return result.Get("error")
}

// TryRead returns a resource's text, or else the code of its error. A URI that starts with / is under Root.
func (c *Client) TryRead(uri string) (text, code string) {
	c.T.Helper()
	if uri == "" || uri[0] == '/' {
		uri = Root + uri
	}
	reply, err := c.Session.ReadResource(c.T.Context(), &mcp.ReadResourceParams{URI: uri})
	if wire, ok := errors.AsType[*jsonrpc.Error](err); ok && wire.Data != nil {
		return "", gjson.GetBytes(wire.Data, "error.code").Str
	}
	require.NoError(c.T, err)
	return reply.Contents[0].Text, ""
}

// Read is TryRead for JSON that must be there.
func (c *Client) Read(uri string) gjson.Result {
	c.T.Helper()
	text, code := c.TryRead(uri)
	require.Empty(c.T, code, "reading %s", uri)
	return gjson.Parse(text)
}

// BuildSource wraps a config and a function's body. The config is on line 2, and the body starts on line 3.
func BuildSource(config, body string) string {
	return "import { workflow, CroftError } from \"croft\";\nexport default workflow({" + config + "}, async (ctx, input) => {\n" + body + "\n});\n"
}

// Write saves a workflow that must compile, and returns its envelope.
func (c *Client) Write(name, config, body string) gjson.Result {
	c.T.Helper()
	envelope := c.Call("workflow_write", Args{"workflow": name, "content": BuildSource(config, body)})
	require.True(c.T, envelope.Get("ok").Bool(), envelope.Get("errors").Raw)
	return envelope
}

// Run starts a run, with an input unless that is nil, and returns its id without waiting.
func (c *Client) Run(name string, input any) string {
	c.T.Helper()
	return c.Call("workflow_run", Args{"workflow": name, "input": input, "wait_seconds": 0}).Get("run_id").Str
}

// WaitForStatus returns a run, with its steps, once it has the status. It fails the test if the run ends otherwise.
func (c *Client) WaitForStatus(id, status string) (run gjson.Result) {
	c.T.Helper()
	WaitUntil(c.T, "run "+id+" to be "+status, func() bool {
		run = c.Read("/runs/" + id)
		return run.Get("status").Str == status || run.Get("ended_at").Exists()
	})
	require.Equal(c.T, status, run.Get("status").Str, run.Raw)
	return run
}

// ListRuns lists a workflow's latest runs, newest first.
func (c *Client) ListRuns(workflow string) []gjson.Result {
	c.T.Helper()
	return c.Read("/workflows/" + workflow + "/runs").Get("runs").Array()
}

// Post sends a body, with pairs of header names and values, and returns the reply.
func Post(t testing.TB, url, body string, headers ...string) (status int, reply gjson.Result) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, url, strings.NewReader(body))
	require.NoError(t, err)
	request.Close = true
	for pair := range slices.Chunk(headers, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return response.StatusCode, gjson.ParseBytes(text)
}

// WaitUntil polls condition on the test's goroutine until it returns true, and fails the test after 90 seconds.
func WaitUntil(t testing.TB, description string, condition func() bool) {
	t.Helper()
	deadline := time.Now().Add(90 * time.Second)
	for delay := time.Millisecond; !condition(); delay = min(2*delay, 50*time.Millisecond) {
		require.True(t, time.Now().Before(deadline), "timed out waiting for %s", description)
		time.Sleep(delay)
	}
}
