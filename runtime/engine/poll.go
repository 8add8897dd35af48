package engine

import (
	"context"
	"encoding/json"

	"croft/internal/apierror"
	"croft/oauth/account"
	"croft/runtime/sandbox"
	"croft/runtime/store"
	"croft/runtime/workflow"
)

// PollResult is how a poll's fetch ended.
type PollResult struct {
	sandbox.Result
	// Retried means that one of its calls failed and was tried again.
	Retried bool
}

// Poll calls the fetch function of a poll trigger as a dry run that may only read. ctx must have a deadline.
func (e *Engine) Poll(ctx context.Context, access account.Access, w workflow.Workflow, triggerIndex int, cursor json.RawMessage) (PollResult, error) {
	if err := e.DB.CheckSpace(w.Workspace); err != nil { // the cursor stays, so the items run once there is space
		return PollResult{Result: sandbox.Result{Failure: sandbox.Fail(err)}}, nil
	}
	input, err := json.Marshal(map[string]any{"trigger": triggerIndex, "cursor": cursor, "first": cursor == nil})
	if err != nil {
		return PollResult{}, err
	}
	w.Config.Input, w.Config.Concurrency = nil, workflow.Concurrency{} // those apply to its runs
	prepared, err := e.Prepare(ctx, access, Launch{Workflow: w, Trigger: store.Trigger{Type: workflow.TriggerPoll}, Input: input})
	if err != nil {
		return PollResult{}, err
	}
	prepared.Payload.Input = input // the cursor comes back exactly as the code returned it
	program, err := e.LoadProgram(w.Workspace, w.Program)
	if err != nil {
		return PollResult{}, err
	}
	source := &readOnlySource{}
	outcome, err := e.ExecuteDryRun(ctx, DryRun{
		Run: prepared.Run, Payload: prepared.Payload, Program: program, Entry: "poll", NewSource: func() ResultSource { return source },
	})
	return PollResult{Result: sandbox.Result{Value: outcome.Output, Failure: outcome.Error}, Retried: source.hasRetried}, err
}

// readOnlySource lets reads and sleeps happen, and fails every other step.
type readOnlySource struct {
	LiveSource
	hasRetried bool
}

func (s *readOnlySource) InterceptStep(x *Execution, step *OpenStep) (bool, error) {
	s.hasRetried = s.hasRetried || step.Attempts != nil
	return (step.Call == sandbox.CallHook || step.IsChildCall()) && s.InterceptWrite(x, step), nil
}

func (*readOnlySource) InterceptWrite(x *Execution, step *OpenStep) bool {
	x.FailStep(step, apierror.New("read_only", "a poll's fetch may only read, and ctx.%s does not", step.Call).
		WithHint("Do it in the workflow's function, which runs once for each new item."))
	return true
}
