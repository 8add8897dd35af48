package agent

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"croft/agent/filesystem"
	"croft/agent/model"
	"croft/internal/apierror"
	"croft/kv"
	"croft/runtime/connector/provider"
	"croft/runtime/effect"
)

// chatToolkit reads large results and skill files, one page at a time.
type chatToolkit struct{}

const offsetProperty = `"offset":{"type":"integer","minimum":0,"description":"Where to begin, in bytes."}`

func (chatToolkit) list(context.Context, *turn) ([]tool, error) {
	return []tool{
		{Title: "Read a large result", Tool: model.Tool{
			Name: "read_result", Description: "Read a result that was too large to be shown whole, from an offset or from where a text next occurs.",
			Schema: json.RawMessage(`{"required":["id"],"properties":{"id":{"type":"string"},"find":{"type":"string"},` + offsetProperty + `}}`),
		}},
		{Title: "Read a skill's file", Tool: model.Tool{
			Name: "read_skill_file", Description: "Read a file that comes with a skill.",
			Schema: json.RawMessage(`{"required":["skill","path"],"properties":{"skill":{"type":"string"},"path":{"type":"string"},` + offsetProperty + `}}`),
		}},
	}, nil
}

func (chatToolkit) assess(_ *turn, target tool, _ Call) (assessment, error) {
	return assessment{Plan: filesystem.Plan{Title: target.Title}}, nil
}

func (k chatToolkit) plan(t *turn, _ tool, call Call, _ bool) (effect.Effect, error) {
	return newLocalEffect(false, func(context.Context) (toolResult, error) {
		return kv.Read(t.DB, func(tx *kv.Tx) (toolResult, error) {
			arguments := call.getArguments()
			content, found := blobs.Get(tx, t.chat.key().Text(arguments.String("id")))
			if call.Tool == "read_skill_file" {
				content, found = getLatestSkill(tx, t.chat.Workspace, arguments.String("skill")).Files[arguments.String("path")]
			}
			if !found {
				return toolResult{}, apierror.New(apierror.NotFound, "%s found no result or file for %.200s", call.Tool, call.Input)
			}
			return k.readPage(string(content), arguments, loadSettings(tx, t.chat.Workspace).LargeResult/2), nil
		})
	}), nil
}

func (chatToolkit) readPage(text string, arguments provider.Args, size int) toolResult {
	const contextBytes = 200
	from := min(max(arguments.Int("offset"), 0), len(text))
	if searchText := arguments.String("find"); searchText != "" {
		at := strings.Index(text[from:], searchText)
		if at < 0 {
			return toolResult{Text: "[That text does not occur from there on.]"}
		}
		from = max(from, from+at-contextBytes)
	}
	to := min(from+size, len(text))
	for to < len(text) && text[to]&0xC0 == 0x80 && to < from+size+3 { // UTF-8 continuation bytes
		to++
	}
	return toolResult{Text: fmt.Sprintf("%s\n[Bytes %d to %d of %d.]", strings.ToValidUTF8(text[from:to], ""), from, to, len(text))}
}
