package agent

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"croft/agent/filesystem"
	"croft/agent/model"
	"croft/runtime/effect"
)

// croftToolkit offers Croft's own MCP tools.
type croftToolkit struct{}

func (croftToolkit) list(ctx context.Context, t *turn) ([]tool, error) {
	session, err := t.OpenMCPSession(ctx, t.access.Identity())
	if err != nil {
		return nil, err
	}
	defer session.Close()
	listed, err := session.ListTools(ctx, nil)
	if err != nil {
		return nil, err
	}
	text, err := json.Marshal(listed.Tools)
	return parseMCPTools(gjson.ParseBytes(text)), err
}

func (croftToolkit) assess(_ *turn, target tool, call Call) (assessment, error) {
	arguments := call.getArguments()
	title := target.Title
	if manifest := cmp.Or(arguments.String("name"), arguments.String("workflow"), arguments.String("stream"), arguments.String("uri")); manifest != "" {
		title += ": " + manifest
	}
	return assessment{Plan: filesystem.Plan{Writes: !target.ReadOnly, Title: title, Rule: target.RemoteName}}, nil
}

func (croftToolkit) plan(t *turn, target tool, call Call, writes bool) (effect.Effect, error) {
	return newLocalEffect(writes, func(ctx context.Context) (toolResult, error) {
		session, err := t.OpenMCPSession(ctx, t.access.Identity())
		if err != nil {
			return toolResult{}, &effect.Retry{Err: err}
		}
		defer session.Close()
		result, err := session.CallTool(ctx, &sdk.CallToolParams{Name: target.RemoteName, Arguments: call.getArguments()})
		if err != nil {
			return toolResult{}, err
		}
		text, err := json.Marshal(result)
		return parseMCPResult(text), err
	}), nil
}

// parseMCPTools parses an MCP tool list. Only readOnlyHint makes a tool read-only; its name never does.
func parseMCPTools(listed gjson.Result) (tools []tool) {
	for _, each := range listed.Array() {
		name := each.Get("name").Str
		tools = append(tools, tool{
			Tool:       model.Tool{Name: name, Description: each.Get("description").Str, Schema: json.RawMessage(each.Get("inputSchema").Raw)},
			RemoteName: name, Title: cmp.Or(each.Get("title").Str, each.Get("annotations.title").Str, name),
			ReadOnly: each.Get("annotations.readOnlyHint").Type == gjson.True,
		})
	}
	return tools
}

// parseMCPResult parses the result of an MCP tool call.
func parseMCPResult(text []byte) toolResult {
	result := gjson.ParseBytes(text)
	output := toolResult{Failed: result.Get("isError").Bool()}
	var texts []string
	for _, block := range result.Get("content").Array() {
		switch kind := block.Get("type").Str; {
		case kind == "text":
			texts = append(texts, block.Get("text").Str)
		case kind == "image":
			data, _ := base64.StdEncoding.DecodeString(block.Get("data").Str) // storeResult drops invalid images
			output.Media = append(output.Media, File{Name: "image", Data: data})
		case kind == "audio" || block.Get("resource.blob").Exists():
			texts = append(texts, "[Binary content, which cannot be shown.]")
		default:
			texts = append(texts, block.Raw)
		}
	}
	output.Text = cmp.Or(strings.Join(texts, "\n"), result.Get("structuredContent").Raw)
	return output
}
