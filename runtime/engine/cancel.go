package engine

import (
	"cmp"
	"fmt"
	"time"

	"croft/internal/apierror"
	"croft/internal/instant"
	"croft/kv"
	"croft/oauth/account"
	"croft/runtime/effect"
	"croft/runtime/sandbox"
	"croft/runtime/store"
)

// Cancel throws `cancelled` at a run's pending awaits. A second Cancel ends the run at once.
func (e *Engine) Cancel(access account.Access, id string) error {
	if err := access.Require(account.RunsWrite); err != nil {
		return err
	}
	return e.DB.Update(func(tx *kv.Tx) error {
		run, err := store.FindRun(tx, access, id)
		if err != nil {
			return err
		}
		if run.HasEnded() {
			return apierror.New("run_ended", "the run has ended already: it is %s", run.Status)
		}
		cancel := store.NewCancelSignal("the run was cancelled")
		cancel.Forced = true
		e.SendSignal(tx, run.Ref, cancel)
		return nil
	})
}

func (x *Execution) requestCancellation(reason *sandbox.Failure, isForced bool) {
	endsAtOnce := x.run.StartedAt == 0 || x.run.Cancel != nil && isForced
	x.run.Cancel, x.pending.requiresCommit = cmp.Or(x.run.Cancel, &store.Cancellation{Reason: reason}), true
	if endsAtOnce {
		x.End(reason)
		x.run.Cancel.At = x.engine.now()
		for _, step := range x.steps.open {
			x.abandonStep(step, store.Cancelled)
		}
	}
}

// stopSilently ends the run once its writes have settled, and runs no more of its code.
func (x *Execution) stopSilently(reason *sandbox.Failure) {
	if x.end == nil {
		x.run.Cancel = cmp.Or(x.run.Cancel, &store.Cancellation{Reason: reason})
		x.run.Cancel.At = cmp.Or(x.run.Cancel.At, x.engine.now())
		x.End(reason)
	}
}

func (x *Execution) isCancellationPending() bool { return x.run.Cancel != nil && x.run.Cancel.At == 0 }

// canDeliverCancellation waits until every write has settled or is in doubt, and
// the code has received the results, so that the code knows what there is to undo.
func (x *Execution) canDeliverCancellation() bool {
	if !x.isCancellationPending() || x.end != nil || len(x.events.ready) > 0 || x.code.isBehind() || len(x.pending.storeWork) > 0 {
		return false
	}
	for _, step := range x.steps.open {
		if step.IsUnsettled() && step.Status != store.InDoubt {
			return false
		}
	}
	return true
}

func (x *Execution) deliverCancellation() {
	if !x.canDeliverCancellation() {
		return
	}
	for _, step := range x.steps.open {
		x.abandonStep(step, store.Cancelled)
	}
	x.run.Cancel.At = x.engine.now()
	x.run.Cancel.Position = x.enqueueEvent(x.run.Cancel.ToEvent())
	x.pending.requiresCommit = true
}

// timeoutGracePeriod is how long code that has timed out may clean up before it is stopped.
const timeoutGracePeriod = time.Minute

// getDeadline returns when the run times out or, after that, when it is stopped. It is zero for never.
func (x *Execution) getDeadline() instant.Instant {
	if x.config.Timeout == 0 || x.run.StartedAt == 0 || x.isCancellationPending() {
		return 0
	}
	deadline := x.run.StartedAt.Add(time.Duration(x.config.Timeout))
	if x.run.Cancel == nil {
		return deadline
	}
	return max(deadline, x.run.Cancel.At, x.recoveredAt).Add(timeoutGracePeriod)
}

func (x *Execution) handleTimeout() {
	if x.run.Cancel != nil {
		x.stopSilently(x.run.Cancel.Reason)
		return
	}
	x.requestCancellation(&sandbox.Failure{Code: effect.CodeTimeout, Message: fmt.Sprintf("the run passed its timeout of %v", time.Duration(x.config.Timeout))}, false)
}
