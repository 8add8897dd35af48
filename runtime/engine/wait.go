package engine

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/google/uuid"

	"croft/kv"
	"croft/oauth/account"
	"croft/runtime/store"
)

// RunCondition is what a caller of WaitForRun waits for, besides the run's end.
type RunCondition func(*kv.Tx, store.Run) bool

// WaitForRun calls read, in a transaction, once the run has ended, meets the condition or is on hold, or when timeout or ctx
// runs out. A nil condition is never met. It is for a caller who has just acted on the run, so it needs runs:write.
func (e *Engine) WaitForRun(ctx context.Context, access account.Access, id string, timeout time.Duration, condition RunCondition, read func(*kv.Tx, store.Run)) error {
	if err := access.Require(account.RunsWrite); err != nil {
		return err
	}
	var changed <-chan struct{}
	var expired <-chan time.Time
	for isDone := timeout <= 0; ; {
		var run store.Run
		err := e.DB.View(func(tx *kv.Tx) (err error) {
			if run, err = store.FindRun(tx, access, id); err != nil {
				return err
			}
			if isDone = isDone || run.HasEnded() || condition != nil && condition(tx, run) || store.GetRestoreHold(tx).BlocksRun(tx, run.Ref); isDone {
				read(tx, run)
			}
			return nil
		})
		if isDone || err != nil {
			return err
		}
		if changed == nil { // most runs have ended by the first check, and need no watcher
			var unwatch func()
			changed, unwatch = e.watchers.watch(run.Ref.ID)
			defer unwatch()
			timer := time.NewTimer(timeout)
			defer timer.Stop()
			expired = timer.C
			continue
		}
		select {
		case <-changed:
			continue
		case <-expired:
		case <-ctx.Done():
		case <-e.stopping.Done():
		}
		isDone = true
	}
}

// watchers tells waiting callers that a run has committed a status other than Running.
type watchers struct {
	mu    sync.Mutex
	byRun map[uuid.UUID][]chan struct{}
}

func (w *watchers) watch(id uuid.UUID) (_ <-chan struct{}, unwatch func()) {
	changed := make(chan struct{}, 1)
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.byRun == nil {
		w.byRun = map[uuid.UUID][]chan struct{}{}
	}
	w.byRun[id] = append(w.byRun[id], changed)
	return changed, func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		if w.byRun[id] = slices.DeleteFunc(w.byRun[id], func(other chan struct{}) bool { return other == changed }); len(w.byRun[id]) == 0 {
			delete(w.byRun, id)
		}
	}
}

func (w *watchers) notify(id uuid.UUID) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, changed := range w.byRun[id] {
		select {
		case changed <- struct{}{}:
		default:
		}
	}
}
