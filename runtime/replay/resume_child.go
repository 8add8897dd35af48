package replay

import (
	"slices"

	"croft/internal/apierror"
	"croft/kv"
	"croft/runtime/engine"
	"croft/runtime/store"
)

// continueChild starts a step's child as a resume of the child that prior started. The new
// child runs from the start, and reuses the writes of the earlier one and of its resumes.
// A child whose code was told of a cancellation may have undone them, so it stays failed unless isRequested.
func (s *resumeSource) continueChild(x *engine.Execution, step *engine.OpenStep, prior *store.Step, isRequested bool) error {
	old, payload, err := s.readChild(x, prior)
	if err != nil {
		return err
	}
	if old.Status == store.Completed {
		completed := *prior
		if completed.Child = &old.Ref.ID; step.Call == store.CallRunChild {
			completed.Position, completed.Result.Value, completed.Result.Failure = 1, payload.Output, nil
		}
		reuseResult(x, step, &completed)
		return nil
	}
	if !isRequested && old.Cancel != nil && old.Cancel.Position > 0 {
		reuseResult(x, step, prior)
		return nil
	}
	ledger, err := s.resumer.buildLedger(x.Context(), x.Access(), old.Ref)
	if err != nil {
		return err
	}
	prepared, err := x.PrepareChild(step)
	if err != nil {
		return err
	}
	if prepared.Run.WorkflowID != old.WorkflowID {
		reuseResult(x, step, prior)
		return nil
	}
	continueFrom(prepared, old, payload, store.Origin{ID: old.Ref.ID})
	x.EnqueueChild(step, prepared, func(tx *kv.Tx) error {
		ledger.copyPriorWrites(tx, prepared.Run)
		return ledger.link(tx, prepared.Run)
	})
	return nil
}

// readChild returns the child that a step started or, if a resume of that child has completed, the resume.
func (s *resumeSource) readChild(x *engine.Execution, step *store.Step) (child store.Run, payload store.Payload, err error) {
	err = s.resumer.engine.DB.View(func(tx *kv.Tx) error {
		var found bool
		if child, found = store.Runs.Get(tx, x.Run().Ref.WithID(*step.Child).Key()); !found {
			return apierror.New(apierror.Conflict, "child run %s has been removed, so its writes are not known", step.Child).
				WithHint("Resume with repeat_writes to start it afresh.")
		}
		for _, attempt := range slices.Backward(store.GetLineage(tx, child)) {
			if attempt.Status == store.Completed {
				child = attempt
				break
			}
		}
		payload, _ = store.Payloads.Get(tx, child.Ref.Key())
		return nil
	})
	return child, payload, err
}
