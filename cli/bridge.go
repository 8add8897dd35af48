package cli

import (
	"context"
	"errors"
	"strings"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"croft/internal/apierror"
	croftmcp "croft/mcp"
)

type bridgeCommand struct {
	clientFlags
	Resources bool `help:"Leave out the tool resource_read, for a client that lets its model read resources itself."`
}

// Run handles the MCP handshake locally and forwards all other requests, so that a client keeps working if it starts before the
// server or the server restarts.
func (c *bridgeCommand) Run(ctx context.Context) error {
	if _, err := c.getServerURL(); err != nil {
		return err
	}
	remote := &upstream{flags: c.clientFlags, path: croftmcp.ToolsPath}
	if c.Resources {
		remote.path = croftmcp.Path
	}
	server := croftmcp.NewCatalogServer(version, remote.path)
	server.AddReceivingMiddleware(remote.relayRequests)
	if err := server.Run(ctx, &mcp.StdioTransport{MaxLineLength: croftmcp.MaxRequest}); ctx.Err() == nil {
		return err
	}
	return nil
}

func (u *upstream) relayRequests(catalog mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
		send := getSendFunc(request)
		if send == nil {
			return catalog(ctx, method, request)
		}
		result, err := u.sendRequest(ctx, send)
		failure, isTransportError := errors.AsType[*apierror.Error](err)
		switch {
		case !isTransportError:
			return result, err
		case failure.Code == codeUnreachable && strings.HasSuffix(method, "/list"): // clients list only once, as they start
			return catalog(ctx, method, request)
		case method == "tools/call":
			return croftmcp.NewToolResult(nil, failure)
		}
		return nil, &jsonrpc.Error{Code: jsonrpc.CodeInternalError, Message: formatErrorLine(failure)}
	}
}

type sendFunc func(context.Context, *mcp.ClientSession) (mcp.Result, error)

func getSendFunc(request mcp.Request) sendFunc {
	switch r := request.(type) {
	case *mcp.ListToolsRequest:
		return bindSendFunc((*mcp.ClientSession).ListTools, r.Params)
	case *mcp.CallToolRequest:
		return bindSendFunc((*mcp.ClientSession).CallTool, &mcp.CallToolParams{Name: r.Params.Name, Arguments: r.Params.Arguments})
	case *mcp.ListResourcesRequest:
		return bindSendFunc((*mcp.ClientSession).ListResources, r.Params)
	case *mcp.ListResourceTemplatesRequest:
		return bindSendFunc((*mcp.ClientSession).ListResourceTemplates, r.Params)
	case *mcp.ReadResourceRequest:
		return bindSendFunc((*mcp.ClientSession).ReadResource, r.Params)
	case *mcp.ListPromptsRequest:
		return bindSendFunc((*mcp.ClientSession).ListPrompts, r.Params)
	case *mcp.GetPromptRequest:
		return bindSendFunc((*mcp.ClientSession).GetPrompt, r.Params)
	case *mcp.CompleteRequest:
		return bindSendFunc((*mcp.ClientSession).Complete, r.Params)
	}
	return nil
}

func bindSendFunc[P any, Params interface {
	*P
	mcp.Params
}, Result mcp.Result](method func(*mcp.ClientSession, context.Context, Params) (Result, error), params Params) sendFunc {
	if params != nil {
		params.SetMeta(nil) // it describes the client's side of the bridge
	}
	return func(ctx context.Context, session *mcp.ClientSession) (mcp.Result, error) {
		return method(session, ctx, params)
	}
}

// upstream is the session to the server. It connects on first use and after a failure, and never retries a request.
type upstream struct {
	flags clientFlags
	path  string

	mu      sync.Mutex
	session *mcp.ClientSession
}

// sendRequest returns the server's JSON-RPC error unchanged, and any transport failure as a coded error.
func (u *upstream) sendRequest(ctx context.Context, send sendFunc) (mcp.Result, error) {
	session, err := u.getSession(ctx)
	if err != nil {
		return nil, getCodedErrorOr(err, apierror.New(codeUnreachable, "%s does not answer as Croft does: %v", u.flags.URL, err).WithHint("Start croft, or set CROFT_URL."))
	}
	result, err := send(ctx, session)
	if err == nil {
		return result, nil
	}
	if rpcErr, ok := errors.AsType[*jsonrpc.Error](err); ok && (rpcErr.Data != nil || rpcErr.Code == jsonrpc.CodeInvalidParams) {
		return nil, rpcErr
	}
	u.discardSession(session)
	return nil, getCodedErrorOr(err, apierror.New("connection_lost", "the server's answer did not arrive: %v", err).
		WithHint("The request may have taken effect, so look before you repeat it."))
}

func getCodedErrorOr(err error, fallback *apierror.Error) error {
	if coded, ok := errors.AsType[*apierror.Error](err); ok {
		return coded
	}
	return fallback
}

func (u *upstream) getSession(ctx context.Context) (_ *mcp.ClientSession, err error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.session == nil {
		u.session, err = u.flags.openSession(ctx, u.path)
	}
	return u.session, err
}

func (u *upstream) discardSession(session *mcp.ClientSession) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.session == session {
		u.session = nil
		go session.Close() // Close waits for the session's other requests
	}
}
