package engine

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"croft/internal/apierror"
	"croft/internal/largeint"
	"croft/internal/limits"
	"croft/internal/schema"
	"croft/kv"
	"croft/oauth/account"
	"croft/runtime/store"
)

// Codes of the refusals of an answer.
const (
	CodeHookNotPending = "hook_not_pending"
	CodeInvalidAnswer  = "invalid_answer"
	CodeNotAnApprover  = "not_an_approver"
)

// AnswerableHook is an open hook that the caller may answer, unless its approvers exclude them.
type AnswerableHook struct {
	store.Hook
	Workflow string
	// Scope is the workspace's path.
	Scope string
	// Superseded means that a newer hook has taken its name, so the run may no longer be waiting for this one.
	Superseded bool
	Run        store.Ref
}

// FindHookByName finds the open hook that holds a name in a run.
func (e *Engine) FindHookByName(access account.Access, runID, name string) (AnswerableHook, error) {
	return e.findHook(access, runID, func(tx *kv.Tx, run store.Run) (int, error) {
		if step, open := store.FindHookStep(tx, run.Ref, name); open {
			return step, nil
		}
		var names []string
		for _, other := range store.ListPendingHooks(tx, run) {
			names = append(names, other.Name)
		}
		return 0, apierror.New(CodeHookNotPending, "the run has no open hook %.200q", name).
			WithHint("The run is %s. Its open hooks: %s.", run.Status, cmp.Or(strings.Join(names, ", "), "none"))
	})
}

// FindHookByStep finds the hook that a step has open. A name can pass to a later hook; a step cannot.
func (e *Engine) FindHookByStep(access account.Access, runID string, step int) (AnswerableHook, error) {
	return e.findHook(access, runID, func(*kv.Tx, store.Run) (int, error) { return max(step, 0), nil })
}

func (e *Engine) findHook(access account.Access, runID string, findStep func(*kv.Tx, store.Run) (int, error)) (AnswerableHook, error) {
	if err := access.Require(account.RunsWrite); err != nil {
		return AnswerableHook{}, err
	}
	return kv.Read(e.DB, func(tx *kv.Tx) (AnswerableHook, error) {
		run, err := store.FindRun(tx, access, runID)
		if err != nil {
			return AnswerableHook{}, err
		}
		step, err := findStep(tx, run)
		hook, open := store.Hooks.Get(tx, run.Ref.StepKey(step))
		if !open {
			return AnswerableHook{}, cmp.Or[error](err, errHookClosed)
		}
		return AnswerableHook{Hook: hook, Workflow: run.Workflow, Scope: access.Path(), Run: run.Ref}, nil
	})
}

// AnswerHook answers a hook, once; the answer is durable when it returns. by is the
// answerer's access to the hook's workspace, or nil for someone who has only its URL.
func (e *Engine) AnswerHook(hook AnswerableHook, by *account.Access, value json.RawMessage) error {
	run := hook.Run
	if by != nil && by.Workspace() != run.Workspace {
		by = nil
	}
	given := store.Answer{Value: value, By: "link"}
	if len(value) == 0 {
		given.Value = json.RawMessage("null")
	}
	if by != nil && by.IsPerson() {
		given.By = by.Actor().Email
	} else if by != nil {
		given.By = "key:" + by.Actor().Key
	}
	if len(hook.Approvers) > 0 && !slices.Contains(hook.Approvers, given.By) {
		return apierror.New(CodeNotAnApprover, "only %s may answer hook %q, signed in as themselves", strings.Join(hook.Approvers, ", "), hook.Name)
	}
	if err := limits.CheckValue("the answer", given.Value); err != nil {
		return err
	}
	if !json.Valid(given.Value) {
		return apierror.New(CodeInvalidAnswer, "the answer is not JSON")
	}
	if err := schema.Validate(hook.Schema, given.Value); err != nil {
		return apierror.New(CodeInvalidAnswer, "the answer does not fit the hook's schema: %v", err).
			WithHint("The hook is still open. Its schema is %.1000s", hook.Schema)
	}
	given.Value = largeint.Quote(given.Value)
	return e.DB.Update(func(tx *kv.Tx) error {
		if current, open := store.Hooks.Get(tx, run.StepKey(hook.Step)); !open || current.Reason != hook.Reason || hook.HasExpired(e.now()) {
			return errHookClosed
		}
		if e.deliverAnswer(tx, run, hook.Step, given); hook.Reason != store.ReasonUnknownOutcome {
			e.answerRelatedQuestions(tx, hook, given)
		}
		return nil
	})
}

func (e *Engine) deliverAnswer(tx *kv.Tx, run store.Ref, step int, given store.Answer) {
	store.CloseHook(tx, run, step)
	e.SendSignal(tx, run, store.Signal{Step: step, Answer: &given})
}

var errHookClosed = apierror.New(CodeHookNotPending, "this hook is no longer open: it has been answered, has timed out, or its run has ended")
