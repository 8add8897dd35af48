package engine

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"

	"github.com/google/uuid"

	"croft/internal/apierror"
	"croft/internal/largeint"
	"croft/internal/limits"
	"croft/internal/schema"
	"croft/kv"
	"croft/oauth/account"
	"croft/runtime/sandbox"
	"croft/runtime/store"
	"croft/runtime/workflow"
)

// CodeInvalidInput is the code of an input that a workflow does not accept.
const CodeInvalidInput = "invalid_input"

// Launch describes a run to start.
type Launch struct {
	Workflow workflow.Workflow
	Trigger  store.Trigger
	// Input is valid JSON, or empty for none.
	Input json.RawMessage
	// Key, if set, starts at most one run of the workflow.
	Key string
	// Restore is set if the server that was backed up may have run this launch too.
	Restore *store.RestoreMark
}

// PreparedRun is a run that has been checked but not stored.
type PreparedRun struct {
	Run     store.Run
	Payload store.Payload

	engine           *Engine
	access           account.Access
	concurrencyLimit int
	// firstCommit is set by StartBeforeCommit.
	firstCommit Outcome
}

// Started identifies the run that a launch led to.
type Started struct {
	ID uuid.UUID `json:"run_id"`
	// Duplicate means that an earlier launch with the same key started it.
	Duplicate bool `json:"duplicate"`
}

// Prepare does all the work of starting a run that needs no transaction.
func (e *Engine) Prepare(ctx context.Context, access account.Access, launch Launch) (*PreparedRun, error) {
	w := launch.Workflow
	if err := access.Require(account.RunsWrite); err != nil {
		return nil, err
	}
	if err := w.CheckRunnable(); err != nil {
		return nil, err
	}
	input, err := CheckInput(launch)
	if err != nil {
		return nil, err
	}
	ref := store.Ref{Workspace: access.Workspace(), ID: kv.NewID()}
	p := &PreparedRun{engine: e, access: access, concurrencyLimit: w.Config.Concurrency.Limit, Run: store.Run{
		Ref: ref, WorkflowID: w.ID, Workflow: w.Name, Version: w.Live, Program: w.Program,
		Trigger: launch.Trigger.Type, Status: store.Queued, CreatedAt: e.now(), Wake: store.WakeNow, Restore: launch.Restore,
	}}
	p.Payload = store.Payload{Input: input, Links: e.GetHookLinks(ref)}
	_, _ = rand.Read(p.Payload.Seed[:]) // it never fails
	info := store.RunInfo{ID: ref.ID, Workflow: w.Name, URL: e.GetRunURL(access, ref.ID)}
	if err := e.setRunContext(&p.Payload, ref.Workspace, store.RunContext{Run: info, Trigger: launch.Trigger}); err != nil {
		return nil, err
	}
	if launch.Key != "" {
		p.Run.IdempotencyKey = hashWorkflowKey(w, launch.Key)
	}
	if p.concurrencyLimit > 0 {
		key, err := e.evaluateConcurrencyKey(ctx, w, input)
		if err != nil {
			return nil, err
		}
		p.Run.SlotGroup = hashWorkflowKey(w, key)
	}
	return p, nil
}

// hashWorkflowKey returns a key of fixed size, whatever the text.
func hashWorkflowKey(w workflow.Workflow, text string) kv.Key {
	hash := sha256.Sum256([]byte(text))
	return kv.ID(w.Workspace).ID(w.ID).ID(uuid.UUID(hash[:16]))
}

// CheckInput returns a launch's input as the code will see it. No input becomes an empty object, so that input.field is safe to read.
func CheckInput(launch Launch) (json.RawMessage, error) {
	input, inputSchema := launch.Input, launch.Workflow.Config.Input
	if len(input) == 0 {
		input = json.RawMessage("{}")
	}
	if err := limits.CheckValue("the input", input); err != nil {
		return nil, err
	}
	if !launch.Trigger.ScheduledAt.IsZero() { // a schedule has no input to give
		return input, nil
	}
	if err := schema.Validate(inputSchema, input); err != nil {
		return nil, apierror.New(CodeInvalidInput, "the input does not fit the workflow's schema: %v", err).WithHint("The schema is %.1000s", inputSchema)
	}
	return largeint.Quote(input), nil
}

func (e *Engine) evaluateConcurrencyKey(ctx context.Context, w workflow.Workflow, input json.RawMessage) (string, error) {
	if !w.Config.Concurrency.Keyed {
		return "", nil
	}
	program, err := e.LoadProgram(w.Workspace, w.Program)
	if err != nil {
		return "", err
	}
	result, err := e.Sandbox.Evaluate(ctx, program.Program, sandbox.Begin{Entry: "concurrency_key", Input: input, Clock: e.now()})
	if err == nil && result.Failure != nil {
		err = apierror.New(CodeInvalidInput, "the workflow's concurrency key failed on this input: %s", result.Failure.Message)
	}
	return string(result.Value.JSON), err
}

// Enqueue stores the run, unless its key has been used. It starts once tx has committed.
func (p *PreparedRun) Enqueue(tx *kv.Tx) Started {
	run := p.Run
	if run.IdempotencyKey != nil {
		if earlier, isUsed := store.RunsByIdempotencyKey.Get(tx, run.IdempotencyKey); isUsed {
			return Started{ID: earlier, Duplicate: true}
		}
		store.RunsByIdempotencyKey.Put(tx, run.IdempotencyKey, run.Ref.ID)
	}
	if run.SlotGroup != nil && !store.AcquireSlot(tx, run, p.concurrencyLimit) {
		run.Wake = store.WakeOnSignal
	}
	store.SaveRun(tx, run)
	p.engine.decrementQueueCapacity(run.Ref.Workspace)
	store.Payloads.Put(tx, run.Ref.Key(), p.Payload)
	store.AddUsage(tx, run.Ref.Workspace, store.Usage{Runs: 1, Bytes: int64(len(p.Payload.Input))})
	if run.Wake == store.WakeNow {
		tx.AfterCommit(func() { p.engine.scheduler.wakeRun(run.Ref) })
	}
	return Started{ID: run.Ref.ID}
}

// Start stores the run, if its workspace is within its limits, and returns once it is durable.
func (p *PreparedRun) Start() (Started, error) { return kv.Write(p.engine.DB, p.enqueueWithinLimits) }

// StartManualRun starts a workflow for a person, and returns once the run is durable. key is as in Launch.
func (e *Engine) StartManualRun(ctx context.Context, access account.Access, nameOrID string, input json.RawMessage, key string) (Started, error) {
	prepared, err := e.PrepareManualRun(ctx, access, nameOrID, func(json.RawMessage) json.RawMessage { return input }, key)
	if err != nil {
		return Started{}, err
	}
	return prepared.Start()
}

// PrepareManualRun finds a workflow and prepares a manual run of it. getInput is given the workflow's input schema.
func (e *Engine) PrepareManualRun(ctx context.Context, access account.Access, nameOrID string, getInput func(schema json.RawMessage) json.RawMessage, key string) (*PreparedRun, error) {
	w, err := kv.Read(e.DB, func(tx *kv.Tx) (workflow.Workflow, error) { return workflow.Find(tx, access, nameOrID) })
	if err != nil {
		return nil, err
	}
	return e.Prepare(ctx, access, Launch{Workflow: w, Trigger: store.Trigger{Type: store.TriggerManual}, Input: getInput(w.Config.Input), Key: key})
}
