package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"strings"
	"time"

	"croft/agent/diff"
	"croft/internal/apierror"
	"croft/internal/compactjson"
	"croft/kv"
	"croft/runtime/effect"
	"croft/runtime/engine"
	"croft/runtime/store"
)

func (c *Chat) getNextCall(tx *kv.Tx) Call {
	call, _ := calls.Get(tx, c.callKey(c.Turn.NextCall))
	return call
}

// saveNextCall stores the turn's current call and, if it has finished, advances to the next.
func (c *Chat) saveNextCall(tx *kv.Tx, call Call) {
	if c.putCall(tx, call); !call.State.IsFinal() {
		return
	}
	c.ContextTokens += estimateTokens(len(call.Result)) + estimateBlobTokens(call.Media)
	if c.Turn.NextCall.Index++; c.Turn.NextCall.Index == c.Turn.CallCount {
		c.Turn.Phase = phaseReply
	}
}

// callStep is the argument of a stepTool. Stored steps hold it as JSON, so its field names must not change.
type callStep struct {
	CallIndex
	Writes bool
}

// advanceCall processes a reply's calls one at a time, in order, because a later call may depend on an earlier one.
func (t *turn) advanceCall() (engine.Action, error) {
	call, err := kv.Read(t.DB, func(tx *kv.Tx) (Call, error) { return t.chat.getNextCall(tx), nil })
	if err != nil || call.State == Summarizing {
		return engine.Action{Call: stepSummarizeResult}, err
	}
	var preview *diff.Change
	if call.State == Pending {
		if preview, err = t.assess(&call); err != nil {
			return engine.Action{Store: t.newStoreFunc(t.failCall(apierror.ToPublic(err)))}, nil
		}
	}
	if call.State, err = kv.Read(t.DB, func(tx *kv.Tx) (State, error) { return t.chat.checkPermission(tx, &call), nil }); err != nil {
		return engine.Action{}, err
	}
	var move engine.Action
	switch call.State {
	case Allowed:
		call.State, move.Call, move.Arg = Running, stepTool, callStep{call.CallIndex, call.Writes}
	case Asking:
		move.Ask = permissionHook
	}
	move.Store = t.newStoreFunc(func(tx *kv.Tx, chat *Chat) error {
		if preview != nil {
			call.Changes = []Change{chat.storeChange(tx, countLines(*preview))}
		}
		if call.State == Asking {
			chat.Turn.AwaitingApproval, chat.Unread, chat.UpdatedAt = true, true, t.now()
		}
		chat.saveNextCall(tx, call)
		return nil
	})
	return move, nil
}

// assess records in call what it would do, and returns the file change that it would make.
func (t *turn) assess(call *Call) (*diff.Change, error) {
	target, err := t.findTool(*call)
	if err != nil {
		return nil, err
	}
	found, err := toolkits[target.Toolkit].assess(t, target, *call)
	call.Title, call.Writes, call.Reason, call.Rule = toSingleLine(found.Title, maxTitleBytes), found.Writes, found.Reason, Rule{found.Source, found.Rule}
	if target.Toolkit == "folder" {
		call.Directory = found.Source
	}
	return found.Change, err
}

func (t *turn) planCall(step *store.Step) (plan effect.Effect, err error) {
	// An unknown outcome does not suspend the run: the call becomes InDoubt, and the model is told.
	defer func() { plan.Options = effect.Options{IfUnknown: effect.IfUnknownFail} }()
	var args [1]callStep
	if err := json.Unmarshal(step.Args, &args); err != nil {
		return plan, err
	}
	call, err := kv.Read(t.DB, func(tx *kv.Tx) (Call, error) { return t.chat.getNextCall(tx), nil })
	if err != nil {
		return plan, err
	}
	target, err := t.findTool(call)
	if err != nil {
		return plan, err
	}
	if plan, err = toolkits[target.Toolkit].plan(t, target, call, args[0].Writes); err != nil {
		return plan, err
	}
	plan.Timeout = cmp.Or(plan.Timeout, 15*time.Minute)
	if store := plan.Store; store != nil {
		plan.Store = func(tx *kv.Tx) (any, error) {
			value, err := store(tx)
			if err != nil {
				return nil, err
			}
			return nil, t.newStoreFunc(t.storeResult(value.(toolResult)))(tx)
		}
		return plan, nil
	}
	plan.Finishes = true
	return withResult(plan, func(value any) (any, error) { return t.commitWithStep(t.storeResult(value.(toolResult))), nil }), nil
}

// withResult applies convert to each result of plan.
func withResult(plan effect.Effect, convert func(any) (any, error)) effect.Effect {
	then := func(value any, err error) (any, error) {
		if err != nil {
			return nil, err
		}
		return convert(value)
	}
	for _, attempt := range []*func(context.Context, effect.Attempt) (any, error){&plan.Perform, &plan.Resolve} {
		if inner := *attempt; inner != nil {
			*attempt = func(ctx context.Context, known effect.Attempt) (any, error) { return then(inner(ctx, known)) }
		}
	}
	if store := plan.Store; store != nil {
		plan.Store = func(tx *kv.Tx) (any, error) { return then(store(tx)) }
	}
	return plan
}

// storeResult validates media and counts lines immediately. The returned update only stores them.
func (t *turn) storeResult(output toolResult) chatUpdate {
	var media []File
	for _, file := range output.Media {
		if file, err := checkAttachment(file); err != nil || file.Type == textType {
			output.Text += "\n[An image or PDF is left out: it is too large, or of a kind that a model cannot take.]"
		} else {
			media = append(media, file)
		}
	}
	changes := make([]countedChange, len(output.Changes))
	for i, change := range output.Changes {
		changes[i] = countLines(change)
	}
	text := cmp.Or(strings.ToValidUTF8(output.Text, "\uFFFD"), "[No output.]")
	return func(tx *kv.Tx, chat *Chat) error {
		call := chat.getNextCall(tx)
		call.State, call.Result, call.Changes = Done, text, nil
		if output.Failed {
			call.State = Failed
		}
		for _, file := range media {
			call.Media = append(call.Media, chat.storeBlob(tx, file))
		}
		for _, change := range changes {
			stored := chat.storeChange(tx, change)
			stored.Applied = true
			call.Changes = append(call.Changes, stored)
		}
		if len(text) > loadSettings(tx, chat.Workspace).LargeResult {
			call.FullResult, call.Result, call.FinalState, call.State = chat.storeBlob(tx, File{Name: "result.txt", Type: textType, Data: []byte(text)}), "", call.State, Summarizing
		}
		chat.saveNextCall(tx, call)
		return nil
	}
}

func (t *turn) failCall(failure *apierror.Error) chatUpdate {
	if failure.Code != engine.CodeOutcomeUnknown {
		text := strings.TrimSpace(failure.Message + "\n" + failure.Hint)
		if body, has := failure.Details["body"]; has {
			detail, _ := compactjson.Marshal(body) // it was decoded from JSON
			text += "\n" + string(detail)
		}
		return t.storeResult(toolResult{Text: text, Failed: true})
	}
	return func(tx *kv.Tx, chat *Chat) error {
		call := chat.getNextCall(tx)
		_, reason, _ := strings.Cut(failure.Message, ": ")
		call.State, call.Result = InDoubt, "This call may or may not have happened: "+reason+". It has not been repeated. Check before you call it again."
		chat.InDoubtFingerprints = append(chat.InDoubtFingerprints, call.computeFingerprint())
		chat.saveNextCall(tx, call)
		return nil
	}
}
