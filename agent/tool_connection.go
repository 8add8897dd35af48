package agent

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"croft/agent/filesystem"
	"croft/agent/model"
	"croft/internal/apierror"
	"croft/internal/compactjson"
	"croft/oauth/account"
	"croft/runtime/connector/provider"
	"croft/runtime/connector/providers"
	"croft/runtime/effect"
)

// connectionToolkit offers each tool of an MCP connection, and one tool for each other connection.
type connectionToolkit struct{}

func (connectionToolkit) list(ctx context.Context, t *turn) (tools []tool, err error) {
	for _, source := range t.chat.Sources {
		if source.Connection == "" {
			continue
		}
		offered, err := t.listConnectionTools(ctx, t.access, source.Connection)
		if err != nil {
			failure := apierror.ToPublic(err)
			return nil, apierror.New(failure.Code, "the source %s cannot be used: %s", source.Connection, failure.Message).
				WithHint("Fix it on the Connections page, or remove it from this chat's sources.")
		}
		tools = append(tools, offered...)
	}
	return tools, nil
}

func (s *Service) listConnectionTools(ctx context.Context, access account.Access, alias string) ([]tool, error) {
	connection, err := s.findAttachableConnection(access, alias)
	if err != nil {
		return nil, err
	}
	if kind := providers.FindByName(connection.Provider); kind != providers.MCP {
		return []tool{newMethodsTool(alias, kind)}, nil
	}
	listed, err := s.Connectors.WithConnection(ctx, access, alias, providers.MCP.FindMethod("tools").Do)
	tools := parseMCPTools(gjson.GetBytes(listed, "items"))
	for i := range tools {
		tools[i].Name, tools[i].Connection = alias+"__"+tools[i].Name, alias
	}
	return tools, err
}

// ServerTool describes an MCP server's tool, so that a person can mark it as read-only.
type ServerTool struct {
	Name, Title string
	// ReadOnly is the server's readOnlyHint.
	ReadOnly bool
}

// ListServerTools lists the tools of an MCP connection.
func (s *Service) ListServerTools(ctx context.Context, access account.Access, alias string) (listed []ServerTool, err error) {
	tools, err := s.listConnectionTools(ctx, access, alias)
	for _, each := range tools {
		if each.RemoteName != "" {
			listed = append(listed, ServerTool{each.RemoteName, each.Title, each.ReadOnly})
		}
	}
	return listed, err
}

// newMethodsTool returns a tool whose description lists the provider's SDK signatures.
func newMethodsTool(alias string, kind *provider.Provider) tool {
	var description strings.Builder
	var names []string
	fmt.Fprintf(&description, "The %s connection %q. %s\nIts methods:\n", kind.Title, alias, kind.Doc)
	for _, method := range kind.Methods {
		names = append(names, method.Name)
		fmt.Fprintf(&description, "%s // %s\n", strings.Replace(method.Signature(), "options?: CallOptions", "", 1), method.Doc)
	}
	schema, _ := json.Marshal(map[string]any{"required": []string{"method", "args"}, "properties": map[string]any{
		"method": map[string]any{"type": "string", "enum": names},
		"args":   map[string]any{"type": "array", "items": map[string]any{}, "description": "The method's arguments, in order."},
	}})
	return tool{Tool: model.Tool{Name: "use_" + alias, Description: description.String(), Schema: schema}, Connection: alias}
}

// planConnectorCall returns the connector's effect, and the name of the tool or method.
func (connectionToolkit) planConnectorCall(t *turn, target tool, call Call) (plan effect.Effect, name string, err error) {
	if _, err := t.requireSource(target.Connection); err != nil {
		return plan, "", err
	}
	arguments := call.getArguments()
	request := effect.Request{
		Access: t.access, Run: t.chat.Turn.Run, Workflow: "chat", Target: target.Connection, Connections: []string{target.Connection},
		Method: arguments.String("method"), Args: provider.ParseArray(arguments["args"]),
	}
	if name = request.Method; target.RemoteName != "" {
		both, _ := compactjson.Marshal([]any{target.RemoteName, arguments})
		name, request.Method, request.Args = target.RemoteName, "call", provider.ParseArray(both)
	}
	plan, err = t.Connectors.Plan(request)
	return plan, name, err
}

func (k connectionToolkit) assess(t *turn, target tool, call Call) (assessment, error) {
	plan, name, err := k.planConnectorCall(t, target, call)
	source, _ := t.chat.findSource(target.Connection)
	markedReadOnly := target.RemoteName != "" && slices.Contains(source.ReadOnlyTools, target.RemoteName)
	return assessment{filesystem.Plan{Writes: plan.Writes() && !markedReadOnly, Title: target.Connection + ": " + name, Rule: name}, target.Connection}, err
}

func (k connectionToolkit) plan(t *turn, target tool, call Call, writes bool) (effect.Effect, error) {
	// A server can withdraw readOnlyHint between two attempts.
	if now, err := k.assess(t, target, call); err == nil && now.Writes && !writes {
		return effect.Effect{}, apierror.New(apierror.Conflict, "the tool %.80q is no longer read-only, and was not called", call.Tool).WithHint("Call it again.")
	}
	plan, _, err := k.planConnectorCall(t, target, call)
	return withResult(plan, func(value any) (any, error) {
		text, err := compactjson.Marshal(value)
		if target.RemoteName != "" {
			return parseMCPResult(text), err
		}
		return toolResult{Text: string(text)}, err
	}), err
}
