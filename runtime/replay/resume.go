package replay

import (
	"cmp"
	"context"
	"time"

	"croft/internal/apierror"
	"croft/kv"
	"croft/oauth/account"
	"croft/runtime/engine"
	"croft/runtime/sandbox"
	"croft/runtime/store"
	"croft/runtime/workflow"
)

// Resumer continues failed or stuck runs as new runs.
type Resumer struct{ engine *engine.Engine }

// NewResumer returns the resumer of an engine.
func NewResumer(e *engine.Engine) *Resumer { return &Resumer{engine: e} }

// ResumeOptions says how to go on from a run.
type ResumeOptions struct {
	RunID string
	// Step is the first that is not copied. One past the last copies them all.
	Step int
	// Original keeps the old run's version rather than the live one.
	Original bool
	// RepeatWrites sends again the writes that had completed after Step.
	RepeatWrites bool
}

// Resume starts a run that copies another's steps up to a point, and goes on live from there. It ends the other run.
func (r *Resumer) Resume(ctx context.Context, access account.Access, options ResumeOptions) (engine.Started, error) {
	if err := access.Require(account.RunsWrite); err != nil {
		return engine.Started{}, err
	}
	old, prepared, err := r.prepareResume(ctx, access, options)
	if err == nil {
		err = prepared.CheckCopiedSteps(ctx)
	}
	if err == nil && !old.HasEnded() {
		err = r.supersede(ctx, access, old, options.Step)
	}
	if err != nil {
		return engine.Started{}, err
	}
	ledger, err := r.buildLedger(ctx, access, old.Ref)
	if err != nil {
		return engine.Started{}, err
	}
	return kv.Write(r.engine.DB, func(tx *kv.Tx) (engine.Started, error) {
		if err := ledger.link(tx, prepared.Run); err != nil {
			return engine.Started{}, err
		}
		old, _ := store.Runs.Get(tx, old.Ref.Key())
		if prepared.Run.EventCount, err = copySteps(tx, old, prepared.Run, options.RepeatWrites); err != nil {
			return engine.Started{}, err
		}
		if !options.RepeatWrites {
			if err := ledger.describeNamedStep(tx, old.Ref, prepared.Run.Origin); err != nil {
				return engine.Started{}, err
			}
			ledger.copyPriorWrites(tx, prepared.Run)
		}
		return prepared.Enqueue(tx), nil
	})
}

func (r *Resumer) prepareResume(ctx context.Context, access account.Access, options ResumeOptions) (old store.Run, prepared *engine.PreparedRun, err error) {
	var payload store.Payload
	var w workflow.Workflow
	err = r.engine.DB.View(func(tx *kv.Tx) (err error) {
		if old, err = store.FindRun(tx, access, options.RunID); err != nil {
			return err
		}
		if options.Step < 1 || options.Step > old.StepCount+1 {
			return apierror.Invalid("the run has %d steps, so step must be from 1 to %d", old.StepCount, old.StepCount+1).
				WithHint("Name the step to run again, or the one past the last to keep them all.")
		}
		if err := checkLineageEnded(store.GetLineage(tx, old), old.Ref.ID); err != nil {
			return err
		}
		if hold := store.GetRestoreHold(tx); hold.IsFromBackup(old) { // the old server may have resumed it too
			old.Restore = hold.NewMark()
		}
		payload, _ = store.Payloads.Get(tx, old.Ref.Key())
		if w, err = workflow.FindByID(tx, access, old.WorkflowID); err != nil {
			return apierror.New(apierror.NotFound, "the run's workflow has been deleted")
		}
		if options.Original {
			original, err := workflow.LoadProgram(tx, w.Workspace, old.Program)
			w.Live, w.Program, w.Config = old.Version, old.Program, original.Config
			return err
		}
		return nil
	})
	if err != nil {
		return old, nil, err
	}
	w.Config.Input = nil // the input was accepted when it came
	if prepared, err = r.engine.Prepare(ctx, access, engine.Launch{Workflow: w, Trigger: store.Trigger{Type: store.TriggerResume}, Input: payload.Input}); err != nil {
		return old, nil, err
	}
	prepared.Payload.Input = payload.Input // exactly as the copied steps saw it
	continueFrom(prepared, old, payload, store.Origin{ID: old.Ref.ID, Step: options.Step})
	prepared.Run.StepCount, prepared.Run.Depth = options.Step-1, old.Depth
	if options.RepeatWrites {
		prepared.Run.Restore = nil
	}
	return old, prepared, nil
}

// continueFrom gives a prepared run the context, seed and clock of old, whose payload is given, so that its calls come out the same.
func continueFrom(prepared *engine.PreparedRun, old store.Run, payload store.Payload, from store.Origin) {
	links := prepared.Payload.Links
	links.Earlier, links.From = new(payload.Links), from.Step
	payload.Input, payload.Output, payload.Links, payload.Clock = prepared.Payload.Input, sandbox.Value{}, links, payload.GetStartClock(old)
	prepared.Payload, prepared.Run.Origin, prepared.Run.Restore = payload, &from, cmp.Or(prepared.Run.Restore, old.Restore.CopyForNewRun())
}

// supersede ends a run without running more of its code, so that nothing is undone. Writes under way settle first.
func (r *Resumer) supersede(ctx context.Context, access account.Access, old store.Run, step int) error {
	err := r.engine.DB.Update(func(tx *kv.Tx) error {
		for _, s := range store.Steps.Scan(tx, old.Ref.Key()) {
			if s.IsOpen() && s.Child != nil && s.N != step {
				return apierror.New(apierror.Conflict, "step %d still waits for run %s, which a resume would cut short", s.N, s.Child).
					WithHint("Let that run end first.")
			}
		}
		r.engine.SendSignal(tx, old.Ref, store.NewStopSignal("the run was resumed as another"))
		return nil
	})
	if err != nil {
		return err
	}
	return r.waitUntilStopped(ctx, access, old.Ref)
}

const stopTimeout = 2 * time.Minute

// waitUntilStopped waits for a superseded run to end, and then for the children that it was waiting for.
func (r *Resumer) waitUntilStopped(ctx context.Context, access account.Access, ref store.Ref) error {
	hasEnded := false
	err := r.engine.WaitForRun(ctx, access, ref.ID.String(), stopTimeout, nil, func(_ *kv.Tx, run store.Run) { hasEnded = run.HasEnded() })
	if err != nil {
		return err
	}
	if !hasEnded {
		return apierror.New(apierror.Conflict, "run %s is being ended, but one of its writes has not settled yet", ref.ID).WithHint("Resume again when it has.")
	}
	children, err := kv.Read(r.engine.DB, func(tx *kv.Tx) (children []store.Ref, err error) {
		for _, step := range store.Steps.Scan(tx, ref.Key()) {
			if step.Child != nil && step.Status == store.Dropped {
				children = append(children, ref.WithID(*step.Child))
			}
		}
		return children, nil
	})
	for i := 0; err == nil && i < len(children); i++ {
		err = r.waitUntilStopped(ctx, access, children[i])
	}
	return err
}

// copySteps gives a resumed run the steps before the named one, and returns how many have results.
func copySteps(tx *kv.Tx, old, resumed store.Run, repeatWrites bool) (eventCount int, err error) {
	order, err := store.ReadDeliveryOrder(tx, old, func(*store.Step) {})
	if err != nil {
		return 0, err
	}
	order = store.KeepEventsBefore(order, resumed.Origin.Step)
	positions := make(map[int]int, len(order))
	for i, event := range order {
		positions[int(event.Step)] = i + 1
	}
	eventCount = len(order)
	for n := 1; n < resumed.Origin.Step; n++ {
		step, _ := store.Steps.Get(tx, old.Ref.StepKey(n))
		switch step.Reused = true; {
		case step.Call == sandbox.CallStep:
		case positions[n] != 0:
			step.Position = positions[n]
		case step.Child != nil && (step.Status != store.Dropped || repeatWrites):
			eventCount++
			step.Result, step.Position, step.Status = getReusableResult(&step), eventCount, store.Failed
		default: // it starts afresh; its intent record comes back as a prior write, unless the resume has none
			if !repeatWrites || getWriteOutcome(&step) != writeUnknown {
				step.Attempts = nil
			}
			step = store.Step{N: n, Call: step.Call, Args: step.Args, Site: step.Site, Status: store.Pending, StartedAt: step.StartedAt, Writes: step.Writes, Attempts: step.Attempts}
		}
		store.Steps.Put(tx, resumed.Ref.StepKey(n), step)
	}
	return eventCount, nil
}
