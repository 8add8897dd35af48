package providers

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"croft/internal/apierror"
	"croft/runtime/connector/provider"
	"croft/runtime/effect"
)

// ToolError is the code for an MCP tool that reports its own failure.
const ToolError = "tool_error"

const maxTools = 5000

// MCP calls the tools of another MCP server.
var MCP = &provider.Provider{
	Name: "mcp", Title: "MCP server", Summary: "The tools of a remote server",
	Doc: "Calls the tools of an MCP server over streamable HTTP. Each call has a session of its own.",
	Settings: fields{
		optional("url", provider.URL), headersSetting,
		optional("command", text).AsAdvanced().WithDoc("In place of url: a program on the server, for the operator's chats alone"),
		optional("args", list(text)).AsAdvanced(), optional("env", provider.Map(text)).AsAdvanced(),
	},
	Check: func(settings args) error {
		if settings.Has("url") == settings.Has("command") {
			return provider.NewFieldError("url", "or command is required, but not both")
		}
		return checkHeaders(settings)
	},
	Secrets: func(settings args) []string {
		return slices.Concat(findSecrets(settings, "url"), findSecrets(args{"headers": settings["env"]}, ""))
	},
	Address: func(settings args) string { return settings.String("url") },
	OAuth:   &provider.OAuth{Discover: discoverOAuth},
	Test:    listMCPTools, LoadMetadata: listMCPTools,
	Methods: []*provider.Method{
		{Name: "tools", Doc: "Lists all the server's tools", Safety: provider.Read, Returns: provider.PageType, Do: listMCPTools},
		{
			Name: "call", Doc: "Calls a tool. One that reports a failure throws tool_error", Do: callMCPTool,
			Leading: fields{required("name", text), optional("args", record)}, Returns: "{ content: any[]; structuredContent?: any }",
			OnUnknown: "A tool with readOnlyHint is a read. For any other, a person is asked",
			GetSafety: func(connection *provider.Connection, given args) provider.Safety {
				if slices.Contains(connection.Metadata.Strings("read_only"), given.String("name")) {
					return provider.Read
				}
				return provider.Unresolvable
			},
		},
	},
}

func isReadOnly(tool *mcp.Tool) bool { return tool.Annotations != nil && tool.Annotations.ReadOnlyHint }

// listTools also stores which tools are read-only, because Plan does not contact the server.
func listTools(c *call, session *mcp.ClientSession) ([]*mcp.Tool, error) {
	tools, names := []*mcp.Tool{}, []string{}
	for tool, err := range session.Tools(c.Context, nil) {
		if err != nil {
			return nil, err
		}
		if tools = append(tools, tool); len(tools) > maxTools {
			return nil, apierror.Limit("the server lists more than %d tools", maxTools)
		}
		if isReadOnly(tool) {
			names = append(names, c.Conn.Redactor.Text(tool.Name))
		}
	}
	if slices.Sort(names); slices.Equal(names, c.Conn.Metadata.Strings("read_only")) {
		return tools, nil
	}
	return tools, c.Vault.SaveMetadata(args{}.With("read_only", names))
}

func listMCPTools(c *call) (any, error) {
	return withSession(c, func(session *mcp.ClientSession, _ *mcpTransport) (any, error) {
		tools, err := listTools(c, session)
		return map[string]any{"items": tools, "next_cursor": nil}, err
	})
}

func callMCPTool(c *call) (any, error) {
	name := c.Args.String("name")
	return withSession(c, func(session *mcp.ClientSession, transport *mcpTransport) (any, error) {
		tools, err := listTools(c, session)
		if err != nil {
			return nil, err
		}
		i := slices.IndexFunc(tools, func(tool *mcp.Tool) bool { return tool.Name == name })
		if i < 0 {
			return nil, apierror.New(apierror.NotFound, "%s has no tool %.80q", c.Conn.Alias, name).WithHint("ctx.%s.tools() lists them.", c.Conn.Alias)
		}
		if c.Safety == provider.Read && !isReadOnly(tools[i]) {
			return nil, &effect.Retry{Err: apierror.New(provider.ProviderError, "the tool %q is no longer read-only, so the call must be planned as a write", name)}
		}
		transport.beginCall()
		result, err := session.CallTool(c.Context, &mcp.CallToolParams{Name: name, Arguments: c.Args.Object("args")})
		if rejection, ok := errors.AsType[*jsonrpc.Error](err); ok && (rejection.Code == jsonrpc.CodeInvalidParams || rejection.Code == jsonrpc.CodeMethodNotFound) {
			return nil, apierror.New(ToolError, "%s refused the call of %s: %s", c.Conn.Alias, name, rejection.Message)
		} else if err != nil {
			return nil, err
		}
		return convertToolResult(name, result)
	})
}

func convertToolResult(name string, result *mcp.CallToolResult) (any, error) {
	encoded, err := json.Marshal(result)
	if err != nil {
		return nil, err
	}
	given := provider.ParseObject(encoded).WithDefault("content", []any{})
	if !result.IsError {
		return given.Without("_meta", "resultType"), nil
	}
	var words []string
	for _, block := range given.Objects("content") {
		words = append(words, block.String("text"))
	}
	return nil, apierror.New(ToolError, "the tool %s failed: %s", name, strings.Join(words, " ")).WithDetails(map[string]any{"content": given["content"]})
}
