package agent

import (
	"cmp"
	"context"
	"path"

	"github.com/tidwall/gjson"

	"croft/agent/diff"
	"croft/agent/filesystem"
	"croft/agent/model"
	"croft/internal/apierror"
	"croft/kv"
	"croft/runtime/effect"
)

// filesystemToolkit offers the tools for the attached directories.
type filesystemToolkit struct{}

func (filesystemToolkit) list(_ context.Context, t *turn) (tools []tool, err error) {
	dirs := t.chat.listDirectories()
	if len(dirs) == 0 {
		return nil, nil
	}
	for _, each := range filesystem.Tools {
		schema := each.InputSchema
		if len(dirs) > 1 {
			schema = withProperty(schema, "folder", map[string]any{"type": "string", "enum": dirs, "description": "The first, unless given."})
		}
		// RemoteName is the default directory. It must not change during a turn when a directory is detached.
		tools = append(tools, tool{Tool: model.Tool{Name: each.Name, Description: each.Description, Schema: schema}, RemoteName: dirs[0]})
	}
	return tools, nil
}

func (filesystemToolkit) open(t *turn, target tool, call Call) (*filesystem.Directory, error) {
	source, err := t.requireSource(cmp.Or(call.getArguments().String("folder"), target.RemoteName))
	if err != nil {
		return nil, err
	}
	return t.openDirectory(t.access, source.Directory)
}

func (k filesystemToolkit) assess(t *turn, target tool, call Call) (assessment, error) {
	directory, err := k.open(t, target, call)
	if err != nil {
		return assessment{}, err
	}
	defer directory.Close()
	plan, err := directory.Plan(call.Tool, call.Input)
	return assessment{plan, directory.Path()}, err
}

func (k filesystemToolkit) plan(t *turn, target tool, call Call, writes bool) (effect.Effect, error) {
	editsFile := writes && call.Tool != "bash"
	plan := newLocalEffect(writes, func(ctx context.Context) (toolResult, error) {
		ctx, done := t.live.withInterrupt(ctx, t.chat.ID)
		defer done()
		directory, err := k.open(t, target, call)
		if err != nil {
			return toolResult{}, err
		}
		defer directory.Close()
		if editsFile {
			return k.apply(t, directory)
		}
		return k.run(ctx, t, directory, call, writes)
	})
	if editsFile { // the file's content shows whether the write happened
		plan.Resolve = func(ctx context.Context, attempt effect.Attempt) (any, error) {
			result, err := plan.Perform(ctx, attempt)
			if err != nil {
				return nil, &effect.Doubt{Err: err}
			}
			return result, nil
		}
	}
	return plan, nil
}

// apply writes exactly the change that was previewed.
func (filesystemToolkit) apply(t *turn, directory *filesystem.Directory) (toolResult, error) {
	change, err := kv.Read(t.DB, func(tx *kv.Tx) (diff.Change, error) {
		if call := t.chat.getNextCall(tx); len(call.Changes) == 1 {
			return t.chat.loadChange(tx, call.Changes[0]), nil
		}
		return diff.Change{}, apierror.NewNotFound() // the chat has been deleted
	})
	if err != nil {
		return toolResult{}, err
	}
	return toolResult{Text: "Wrote " + change.Path + ".", Changes: []diff.Change{change}}, directory.Apply(change)
}

func (filesystemToolkit) run(ctx context.Context, t *turn, directory *filesystem.Directory, call Call, writes bool) (toolResult, error) {
	// A Stop before withInterrupt did not cancel ctx, so check the stored flag.
	chat, err := kv.Read(t.DB, func(tx *kv.Tx) (Chat, error) { return getChat(tx, t.chat.key()) })
	if err != nil || chat.Turn == nil || chat.Turn.Stopping {
		return toolResult{Text: "Stopped before it had begun.", Failed: true}, err
	}
	run := directory.RunReadOnly
	if writes {
		run = directory.Run
	}
	result, err := run(ctx, call.Tool, call.Input)
	output := toolResult{Text: result.Text, Failed: result.Failed, Changes: result.Changes}
	if result.Media != nil {
		output.Media = []File{{Name: path.Base(gjson.GetBytes(call.Input, "path").Str), Type: result.MediaType, Data: result.Media}}
	}
	return output, err
}
