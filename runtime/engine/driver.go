package engine

import (
	"cmp"
	"encoding/hex"
	"encoding/json"
	"fmt"

	"github.com/google/uuid"

	"croft/kv"
	"croft/runtime/effect"
	"croft/runtime/sandbox"
	"croft/runtime/store"
	"croft/runtime/workflow"
)

// A driver is the code that asks for an execution's steps: workflowDriver or runDriverAdapter.
type driver interface {
	// advance gives the code the events that are ready, records the steps that it then asks for, and updates x.code.
	advance(*Execution) error
	plan(*Execution, *OpenStep) (effect.Effect, error)
	createIdempotencyKey(*Execution, *OpenStep) string
	// normalizeJSON adapts a result to the code before it is recorded.
	normalizeJSON([]byte) []byte
	// handleEnd is called in the run's last commit, after its rows have been written.
	handleEnd(*kv.Tx, *Execution)
	close()
}

// loadDriver sets the driver, config and code state of a stored or new run. lastStep is its latest step, if it has one.
func (x *Execution) loadDriver(lastStep *store.Step) error {
	if x.run.IsWorkflowRun() {
		program, err := x.engine.LoadProgram(x.ref.Workspace, x.run.Program)
		if err != nil {
			return err
		}
		x.driver, x.config = &workflowDriver{session: x.engine.Sandbox.Open(program.Program), entry: EntryRun}, &program.Config
	} else if runDriver := x.engine.runDrivers[x.run.Driver]; runDriver != nil {
		x.driver, x.config = &runDriverAdapter{RunDriver: runDriver, lastStep: lastStep}, runDriverConfig
	} else {
		return fmt.Errorf("run driver %q is not registered", x.run.Driver)
	}
	x.events.position = x.run.EventCount
	// A run in any other status had nothing left to deliver, and needs no replay until it does.
	if x.run.Status == store.Queued || x.run.Status == store.Running {
		if x.code = codeNeedsReplay; x.run.Wake == store.WakeNow {
			x.recoveredAt = x.engine.now()
		}
	}
	return nil
}

// A RunDriver is Croft's own code behind a run that is not a workflow's, such as a chat's turn. Its steps are
// retried, recorded and cancelled as a workflow's are, one at a time. It keeps its own state, and so is
// never replayed. No report, list or link shows its runs, and each is removed as it ends.
type RunDriver interface {
	// Name is stored in each of its runs.
	Name() string
	// Next says what a run does now that last has ended. last is nil at first, and may be passed more than once.
	Next(run store.Ref, input json.RawMessage, last *store.Step) (Action, error)
	// Plan is the run's planner. It is called before the Store of the step's Action has been committed.
	Plan(run store.Ref, input json.RawMessage, step *store.Step) (effect.Effect, error)
	// Ended is called in the run's last commit. failure is nil if it completed.
	Ended(tx *kv.Tx, run store.Ref, input json.RawMessage, failure *sandbox.Failure)
}

// Action is what a RunDriver does next. The zero Action ends the run.
type Action struct {
	// Store is committed with the step's intent. If it fails, so does the run.
	Store func(*kv.Tx) error
	// Call names a step for Plan, and Arg is its one argument.
	Call string
	Arg  any
	// Ask opens a hook of that name instead, which only AnswerDriverHook answers.
	Ask string
}

// StartDriverRun stores a run of a RunDriver, which starts once tx has committed.
func (e *Engine) StartDriverRun(tx *kv.Tx, runDriver RunDriver, workspace uuid.UUID, input json.RawMessage) store.Ref {
	prepared := PreparedRun{engine: e, Payload: store.Payload{Input: input}, Run: store.Run{
		Ref: store.Ref{Workspace: workspace, ID: kv.NewID()}, Driver: runDriver.Name(), Status: store.Queued, CreatedAt: e.now(), Wake: store.WakeNow,
	}}
	prepared.Enqueue(tx)
	return prepared.Run.Ref
}

// StopDriverRun ends a run once its write, if it has one under way, has settled.
func (e *Engine) StopDriverRun(tx *kv.Tx, run store.Ref) {
	e.SendSignal(tx, run, store.NewCancelSignal("it was stopped"))
}

// AbortDriverRun ends a stopped run at once, and cancels the context of a write that has not settled.
func (e *Engine) AbortDriverRun(tx *kv.Tx, run store.Ref) {
	abort := store.NewCancelSignal("it was stopped")
	abort.Forced = true
	e.SendSignal(tx, run, abort)
}

// AnswerDriverHook answers an Action's Ask, and reports whether that was open.
func (e *Engine) AnswerDriverHook(tx *kv.Tx, run store.Ref, name string) bool {
	step, isOpen := store.FindHookStep(tx, run, name)
	if isOpen {
		e.deliverAnswer(tx, run, step, store.Answer{Value: json.RawMessage("null")})
	}
	return isOpen
}

// A RunDriver reports its own failures.
var runDriverConfig = &workflow.Config{OnFailure: workflow.OnFailure{Ignore: true}}

// runDriverAdapter adapts a RunDriver.
type runDriverAdapter struct {
	RunDriver
	lastStep *store.Step
}

func (d *runDriverAdapter) advance(x *Execution) error {
	x.events.takeReady()
	x.code, x.run.StartedAt = codeBlocked, cmp.Or(x.run.StartedAt, x.engine.now())
	if len(x.steps.open) > 0 {
		return nil
	}
	if x.run.Cancel != nil && !x.isCancellationPending() {
		x.end = &sandbox.Result{}
		return nil
	}
	action, err := d.Next(x.ref, x.payload.Input, d.lastStep)
	if err != nil {
		x.End(sandbox.Fail(err))
		return nil
	}
	if action.Store != nil {
		x.RunInCommit(func(tx *kv.Tx) { storeAction(tx, x, action) })
	}
	command, args := sandbox.Command{Step: x.run.StepCount + 1, Call: action.Call}, []any{action.Arg}
	if action.Ask != "" {
		command.Call, args = sandbox.CallHook, []any{action.Ask, nil}
	}
	switch {
	case command.Call != "":
		if command.Args, err = json.Marshal(args); err != nil {
			return err
		}
		x.recordCommand(command)
		d.lastStep = &x.steps.open[command.Step].Step
	case action.Store == nil:
		x.end = &sandbox.Result{}
	case !x.isCancellationPending():
		x.code = codeYielded
	}
	return nil
}

func storeAction(tx *kv.Tx, x *Execution, action Action) {
	if err := tx.Try(action.Store); err != nil {
		x.End(sandbox.Fail(err))
		for _, step := range x.steps.open {
			x.abandonStep(step, store.Dropped)
		}
	}
}

func (d *runDriverAdapter) plan(x *Execution, step *OpenStep) (effect.Effect, error) {
	return d.Plan(x.ref, x.payload.Input, &step.Step)
}

// createIdempotencyKey is random, since the arguments of these steps do not say what they write.
func (*runDriverAdapter) createIdempotencyKey(*Execution, *OpenStep) string {
	key := uuid.New()
	return hex.EncodeToString(key[:])
}

func (*runDriverAdapter) normalizeJSON(text []byte) []byte { return text }

func (d *runDriverAdapter) handleEnd(tx *kv.Tx, x *Execution) {
	store.RemoveRun(tx, x.run)
	d.Ended(tx, x.ref, x.payload.Input, x.run.Error)
}

func (*runDriverAdapter) close() {}
