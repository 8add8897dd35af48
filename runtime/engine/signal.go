package engine

import (
	"slices"

	"croft/kv"
	"croft/runtime/store"
)

// SendSignal queues a signal for a run, if the run is open, and makes it runnable.
func (e *Engine) SendSignal(tx *kv.Tx, run store.Ref, signal store.Signal) {
	// The code of a run on hold would undo what the old server may since have completed.
	if signal.IsCancellation() && store.GetRestoreHold(tx).BlocksRun(tx, run) {
		signal.Silent = true
	}
	if e.markRunnable(tx, run) {
		store.AddSignal(tx, run, signal)
	}
}

// markRunnable makes a run due now, and reports whether it is still open.
func (e *Engine) markRunnable(tx *kv.Tx, ref store.Ref) bool {
	run, found := store.Runs.Get(tx, ref.Key())
	if !found || run.HasEnded() {
		return false
	}
	run.Wake = store.WakeNow
	store.SaveRun(tx, run)
	tx.AfterCommit(func() { e.scheduler.wakeRun(ref) })
	return true
}

// takeSignals applies and deletes the run's signals, up to maxReadyBytes of results.
func (x *Execution) takeSignals(tx *kv.Tx) {
	var keys []kv.Key
	var signals []store.Signal
	size := 0
	for key, signal := range store.Signals.Scan(tx, x.ref.Key()) {
		if size > maxReadyBytes {
			x.requestCommit() // for the rest
			break
		}
		keys, signals, size = append(keys, slices.Clone(key)), append(signals, signal), size+len(signal.Result.Value.JSON)
	}
	for i, signal := range signals {
		store.Signals.Delete(tx, keys[i])
		switch step := x.steps.open[signal.Step]; {
		case signal.Silent:
			x.isSuperseded = true
			x.stopSilently(signal.Result.Failure)
		case signal.IsCancellation():
			x.requestCancellation(signal.Result.Failure, signal.Forced)
		case step == nil: // cancelled meanwhile
		case signal.Answer != nil:
			x.takeAnswer(tx, step, *signal.Answer)
		default:
			x.SettleStep(step, signal.Result)
		}
	}
}
