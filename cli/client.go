package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"croft/internal/apierror"
	croftmcp "croft/mcp"
)

// clientFlags select the server for the commands that use MCP.
type clientFlags struct {
	URL string `name:"url" default:"http://127.0.0.1:4455" help:"The server's address."`
	Key string `help:"An API key, from croft admin key or the workspace's settings."`
}

// codeUnreachable is the error code of a request that was never sent.
const codeUnreachable = "unreachable"

// bearerTransport adds the API key, and converts dial failures and 401 responses to coded errors with hints.
type bearerTransport struct{ key string }

func (b bearerTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	request.Header.Set("Authorization", "Bearer "+b.key)
	response, err := http.DefaultTransport.RoundTrip(request)
	if dial, ok := errors.AsType[*net.OpError](err); ok && dial.Op == "dial" {
		return nil, apierror.New(codeUnreachable, "no server answers at %s (%v)", request.URL.Host, dial.Err).WithHint("Start croft, or set CROFT_URL.")
	}
	if err == nil && response.StatusCode == http.StatusUnauthorized {
		_ = response.Body.Close()
		return nil, apierror.New("unauthenticated", "the server does not accept this key").WithHint("Set CROFT_KEY to one from croft admin key.")
	}
	return response, err
}

func (f clientFlags) getServerURL() (*url.URL, error) {
	if f.Key == "" {
		return nil, errors.New("set CROFT_KEY to an API key; croft admin key makes one")
	}
	return parseServerURL(f.URL)
}

func (f clientFlags) openSession(ctx context.Context, path string) (*mcp.ClientSession, error) {
	server, err := f.getServerURL()
	if err != nil {
		return nil, err
	}
	session, err := mcp.NewClient(&mcp.Implementation{Name: "croft-cli", Version: version}, nil).Connect(ctx, &mcp.StreamableClientTransport{
		Endpoint: server.String() + path, DisableStandaloneSSE: true, MaxRetries: -1,
		HTTPClient: &http.Client{Transport: bearerTransport{f.Key}},
	}, nil)
	return session, unwrapCodedError(err)
}

// unwrapCodedError extracts the coded error from a JSON-RPC error, if it has one.
func unwrapCodedError(err error) error {
	if coded, ok := errors.AsType[*apierror.Error](err); ok {
		return coded
	}
	var data struct{ Error *apierror.Error }
	if rpcErr, ok := errors.AsType[*jsonrpc.Error](err); ok && json.Unmarshal(rpcErr.Data, &data) == nil && data.Error != nil {
		return data.Error
	}
	return err
}

// callTool returns a tool's JSON, with its coded error if it failed.
func callTool(ctx context.Context, session *mcp.ClientSession, name string, args any) (json.RawMessage, error) {
	result, err := session.CallTool(ctx, &mcp.CallToolParams{Name: name, Arguments: args})
	if err != nil {
		return nil, unwrapCodedError(err)
	}
	var text json.RawMessage // StructuredContent loses key order and large integers
	for _, content := range result.Content {
		if part, ok := content.(*mcp.TextContent); ok {
			text = append(text, part.Text...)
		}
	}
	var failure struct{ Error *apierror.Error }
	if result.IsError && json.Unmarshal(text, &failure) == nil && failure.Error != nil {
		return text, failure.Error
	}
	return text, nil
}

type callCommand struct {
	clientFlags
	Tool      string `arg:"" help:"The tool's name, such as workflow_run."`
	Arguments string `arg:"" optional:"" name:"json" default:"{}" help:"Its arguments as a JSON object, or - for standard input."`
}

func (c *callCommand) Run(ctx context.Context) (err error) {
	text := []byte(c.Arguments)
	if c.Arguments == "-" {
		if text, err = io.ReadAll(os.Stdin); err != nil {
			return err
		}
	}
	var args json.RawMessage
	if err := json.Unmarshal(text, &args); err != nil {
		return fmt.Errorf("the arguments are not JSON: %w", err)
	}
	session, err := c.openSession(ctx, croftmcp.ToolsPath)
	if err != nil {
		return err
	}
	defer session.Close()
	result, err := callTool(ctx, session, c.Tool, args)
	if result != nil {
		err = errors.Join(err, printJSON(result))
	}
	return err
}

type readCommand struct {
	clientFlags
	URI string `arg:"" help:"The resource, such as croft://workspaces."`
}

func (c *readCommand) Run(ctx context.Context) error {
	session, err := c.openSession(ctx, croftmcp.Path)
	if err != nil {
		return err
	}
	defer session.Close()
	result, err := session.ReadResource(ctx, &mcp.ReadResourceParams{URI: c.URI})
	if err != nil {
		return unwrapCodedError(err)
	}
	for _, content := range result.Contents {
		if text := []byte(content.Text); content.MIMEType == "application/json" && json.Valid(text) {
			err = printJSON(json.RawMessage(text))
		} else {
			_, err = os.Stdout.Write(append(text, content.Blob...))
		}
	}
	return err
}
