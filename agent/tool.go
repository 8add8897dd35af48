package agent

import (
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"

	"croft/agent/diff"
	"croft/agent/filesystem"
	"croft/agent/model"
	"croft/internal/apierror"
	"croft/runtime/connector/provider"
	"croft/runtime/effect"
)

// tool is a tool offered to a chat's model.
type tool struct {
	model.Tool
	// Toolkit is a key of toolkits. RemoteName is the tool's name in that toolkit, and Title its display name.
	Toolkit    string `cbor:"Kit"`
	RemoteName string `cbor:"Remote"`
	Title      string `cbor:"Title"`
	// Connection is the alias of its source, if any.
	Connection string `cbor:"Connection"`
	ReadOnly   bool   `cbor:"ReadOnly"`
}

// A toolkit is a group of tools with one implementation.
type toolkit interface {
	list(context.Context, *turn) ([]tool, error)
	// assess describes what a call would do, without side effects.
	assess(*turn, tool, Call) (assessment, error)
	// plan returns an effect whose result is a toolResult.
	plan(t *turn, target tool, call Call, writes bool) (effect.Effect, error)
}

// The toolkits, in the order in which their tools are listed.
var (
	toolkitNames = []string{"chat", "croft", "folder", "connection"}
	toolkits     = map[string]toolkit{"chat": chatToolkit{}, "croft": croftToolkit{}, "folder": filesystemToolkit{}, "connection": connectionToolkit{}}
)

type assessment struct {
	filesystem.Plan
	// Source becomes Rule.Source. For a filesystem tool it is the directory.
	Source string
}

// toolResult is the result of a tool call.
type toolResult struct {
	Text    string
	Failed  bool
	Media   []File
	Changes []diff.Change
}

const intentField = "_intent"

func (t *turn) listTools(ctx context.Context) (all []tool, err error) {
	taken := map[string]bool{}
	for _, toolkitName := range toolkitNames {
		tools, err := toolkits[toolkitName].list(ctx, t)
		if err != nil {
			return nil, err
		}
		for _, listed := range tools {
			if listed.Name = sanitizeToolName(listed.Name); taken[listed.Name] {
				listed.Name = fmt.Sprintf("%.58s_%d", listed.Name, len(all))
			}
			listed.Toolkit, taken[listed.Name] = toolkitName, true
			listed.Schema = withProperty(listed.Schema, intentField, map[string]string{"type": "string", "description": "What you want from this call, in one sentence."})
			all = append(all, listed)
		}
	}
	return all, nil
}

var invalidToolNameCharacter = regexp.MustCompile(`[^A-Za-z0-9_-]|^$`)

// sanitizeToolName converts name to one that both model APIs accept.
func sanitizeToolName(name string) string {
	name = invalidToolNameCharacter.ReplaceAllString(name, "_")
	return name[:min(len(name), 64)]
}

// withProperty adds a property to schema. It also removes the top-level keywords that both model APIs reject; the tool still
// validates them.
func withProperty(schema json.RawMessage, name string, property any) json.RawMessage {
	fields := provider.ParseObject(schema).Without("oneOf", "anyOf", "allOf")
	changed, _ := json.Marshal(fields.With("type", "object").With("properties", fields.Object("properties").With(name, property)))
	return changed
}

// getArguments returns the call's input without intentField.
func (c Call) getArguments() provider.Args { return provider.ParseObject(c.Input).Without(intentField) }

func (c Call) computeFingerprint() string {
	arguments, _ := json.Marshal(c.getArguments())
	return c.Tool + hashContent(arguments)
}

func (t *turn) findTool(call Call) (tool, error) {
	i := slices.IndexFunc(t.prefix.Tools, func(offered tool) bool { return offered.Name == call.Tool })
	switch {
	case i < 0:
		return tool{}, apierror.Invalid("there is no tool %.80q", call.Tool)
	case call.IsMalformed:
		return tool{}, apierror.Invalid("the call's input was not a JSON object")
	}
	return t.prefix.Tools[i], nil
}

// requireSource returns an error for a source that was detached after the turn started.
func (t *turn) requireSource(name string) (Source, error) {
	source, found := t.chat.findSource(name)
	if !found {
		return source, apierror.New(apierror.Forbidden, "%.200q is not attached to this chat", name)
	}
	return source, nil
}

// newLocalEffect returns the effect of a tool that runs in this process.
func newLocalEffect(writes bool, perform func(context.Context) (toolResult, error)) effect.Effect {
	return effect.Effect{Write: writes, Perform: func(ctx context.Context, _ effect.Attempt) (any, error) { return perform(ctx) }}
}
