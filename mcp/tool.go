package mcp

import (
	"bytes"
	"context"
	"encoding/json"
	"slices"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"croft/internal/apierror"
	"croft/internal/capability"
	"croft/oauth"
	"croft/oauth/account"
)

// tools is every tool of /mcp.
var tools = slices.Concat(recordTools, documentTools, fileTools, workflowTools, runTools, replayTools, artifactTools, workspaceTools)

// toolHints are a tool's MCP annotations, as bit flags.
type toolHints int

const (
	readOnly toolHints = 1 << iota
	destructive
	openWorld
	idempotent
)

type tool struct {
	name, title, description string
	// requiredScope is needed to list and to call the tool. A tool without one takes no "scope" argument.
	requiredScope account.Scope
	hints         toolHints
	// arguments come after scope.
	arguments []argument
	run       func(*Server, *toolCall) (any, error)
}

// toolCall is one invocation of a tool, with its arguments validated and its workspace opened.
type toolCall struct {
	ctx    context.Context
	caller account.Identity
	access account.Access
	arguments
}

func (t *tool) isAllowed(caller account.Identity) bool {
	return t.requiredScope == "" || caller.Can(t.requiredScope)
}

func (t *tool) listParameters() []argument {
	if t.requiredScope == "" {
		return t.arguments
	}
	return append([]argument{newRequiredArgument("scope", stringType, `The workspace, as "org/workspace". croft://workspaces lists yours.`)}, t.arguments...)
}

func (t *tool) buildDefinition() *sdk.Tool {
	return &sdk.Tool{
		Name: t.name, Title: t.title, Description: t.description, InputSchema: buildInputSchema(t.listParameters()),
		Annotations: &sdk.ToolAnnotations{
			Title: t.title, ReadOnlyHint: t.hints&readOnly != 0, IdempotentHint: t.hints&(idempotent|readOnly) != 0,
			DestructiveHint: new(t.hints&destructive != 0), OpenWorldHint: new(t.hints&openWorld != 0),
		},
	}
}

func (s *Server) newToolHandler(t *tool) sdk.ToolHandler {
	return func(ctx context.Context, request *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
		result, err := s.callTool(ctx, oauth.IdentityFrom(ctx), t, request.Params.Arguments)
		return NewToolResult(result, err)
	}
}

// NewToolResult wraps a tool's JSON, or its failure, as content that the model can read.
func NewToolResult(result json.RawMessage, failure error) (_ *sdk.CallToolResult, err error) {
	if failure != nil {
		result, err = marshalJSON(map[string]*apierror.Error{"error": apierror.ToPublic(failure)})
	}
	return &sdk.CallToolResult{IsError: failure != nil, StructuredContent: result, Content: []sdk.Content{&sdk.TextContent{Text: string(result)}}}, err
}

// Call calls a tool directly, without an MCP session.
func (s *Server) Call(ctx context.Context, caller account.Identity, name string, args any) (json.RawMessage, error) {
	i := slices.IndexFunc(tools, func(t *tool) bool { return t.name == name })
	if i < 0 {
		return nil, apierror.Invalid("there is no tool %q", name)
	}
	encoded, err := json.Marshal(args)
	if err != nil {
		return nil, err
	}
	return s.callTool(ctx, caller, tools[i], encoded)
}

func (s *Server) callTool(ctx context.Context, caller account.Identity, t *tool, args json.RawMessage) (_ json.RawMessage, err error) {
	if !t.isAllowed(caller) {
		return nil, caller.Require(t.requiredScope)
	}
	c := &toolCall{ctx: ctx, caller: caller}
	if c.arguments, err = readArguments(t.name, t.listParameters(), args); err != nil {
		return nil, err
	}
	c.restoreRows(ctx)
	releaseBodyLimit(ctx)
	if t.requiredScope != "" {
		if c.access, err = s.Accounts.Open(caller, c.getString("scope")); err != nil {
			return nil, err
		}
	}
	result, err := t.run(s, c)
	if err == nil && t.requiredScope != "" { // a call can wait for minutes, during which its caller can be revoked
		err = s.OAuth.CheckAccess(c.access)
	}
	if err != nil {
		return nil, err
	}
	encoded, err := marshalJSON(result)
	return maskCapabilities(caller, encoded), err
}

// marshalJSON does not escape <, > and &, because models read the text.
func marshalJSON(value any) (json.RawMessage, error) {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return bytes.TrimSpace(out.Bytes()), err
}

func maskCapabilities(caller account.Identity, text []byte) []byte {
	return capability.MaskUnless(caller.Can(account.RunsWrite), text)
}
