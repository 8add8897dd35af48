package engine

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/google/uuid"

	"croft/internal/apierror"
	"croft/kv"
	"croft/oauth/account"
	"croft/runtime/sandbox"
	"croft/runtime/store"
	"croft/runtime/workflow"
)

const (
	maxDepth = 20
	// CodeChildFailed is the code of a child run that did not complete.
	CodeChildFailed = "child_failed"
)

func (x *Execution) startChild(step *OpenStep) error {
	child, err := x.PrepareChild(step)
	if err != nil {
		return err
	}
	if step.Writes = true; !x.source.InterceptWrite(x, step) {
		x.EnqueueChild(step, child, func(*kv.Tx) error { return nil })
	}
	return nil
}

// PrepareChild prepares the run that a step of ctx.workflows asks for.
func (x *Execution) PrepareChild(step *OpenStep) (*PreparedRun, error) {
	var name string
	args := step.SplitArguments()
	if len(args) == 0 || json.Unmarshal(args[0], &name) != nil {
		return nil, apierror.Invalid("ctx.%s takes a workflow's name and, if it needs one, an input", step.Call)
	}
	var input json.RawMessage
	if len(args) > 1 && string(args[1]) != "null" {
		input = args[1]
	}
	child, err := x.engine.prepareDescendant(x.ctx, x.access, x.run.Depth, name, store.TriggerChild, input)
	if err != nil {
		return nil, err
	}
	child.Run.Parent, child.Run.Restore = &store.Parent{ID: x.ref.ID}, x.run.Restore.CopyForNewRun()
	if step.Call == store.CallRunChild {
		child.Run.Parent.Step = step.N
	}
	return child, nil
}

// EnqueueChild stores the child in the next commit, together with what storeRelated writes.
func (x *Execution) EnqueueChild(step *OpenStep, child *PreparedRun, storeRelated func(*kv.Tx) error) {
	x.runStepInCommit(step, func(tx *kv.Tx) error {
		if err := storeRelated(tx); err != nil {
			return err
		}
		started, err := child.enqueueWithinLimits(tx)
		if err != nil {
			return err
		}
		step.Status, step.Child, step.Result.Failure = store.Running, &started.ID, nil
		x.MarkChanged(step)
		if step.Call == store.CallStartChild {
			x.finishStep(step, map[string]uuid.UUID{"run_id": started.ID}, nil)
		}
		return nil
	})
}

// prepareDescendant prepares a run of a named workflow, on behalf of a run at the given depth.
func (e *Engine) prepareDescendant(ctx context.Context, access account.Access, depth int, name, trigger string, input json.RawMessage) (*PreparedRun, error) {
	if depth >= maxDepth {
		return nil, apierror.Limit("child runs are nested past the limit of %d", maxDepth)
	}
	w, err := kv.Read(e.DB, func(tx *kv.Tx) (workflow.Workflow, error) { return workflow.Find(tx, access, name) })
	if apierror.GetCode(err) == apierror.NotFound {
		return nil, apierror.New(apierror.NotFound, "there is no workflow %.80q in this workspace", name)
	} else if err != nil {
		return nil, err
	}
	prepared, err := e.Prepare(ctx, access, Launch{Workflow: w, Trigger: store.Trigger{Type: trigger}, Input: input})
	if err == nil {
		prepared.Run.Depth = depth + 1
	}
	return prepared, err
}

func (x *Execution) sendResultToParent(tx *kv.Tx) {
	if x.run.Parent.Step == 0 {
		return
	}
	result := sandbox.Result{Value: x.end.Value}
	if cause := x.run.Error; cause != nil {
		verb := map[store.Status]string{store.Failed: "failed", store.Cancelled: "was cancelled"}[x.run.Status]
		message := fmt.Sprintf("the run of %q %s: %s", x.run.Workflow, verb, cause.Message)
		result = sandbox.Result{Failure: sandbox.Fail(apierror.New(CodeChildFailed, "%s", message).
			WithDetails(map[string]any{"run_id": x.ref.ID, "status": x.run.Status, "error": cause}))}
	}
	x.engine.SendSignal(tx, x.ref.WithID(x.run.Parent.ID), store.Signal{Step: x.run.Parent.Step, Result: result})
}
