package engine

import (
	"time"

	"croft/runtime/store"
)

// InterruptWhen makes the engine commit after every delivery, and unload a run, as a crash would, whenever shouldEvict says so.
func (e *Engine) InterruptWhen(shouldEvict func(store.Run) bool) {
	e.TimeSlice, e.committer = time.Nanosecond, evictingCommitter{shouldEvict: shouldEvict}
}

type evictingCommitter struct {
	storeCommitter
	shouldEvict func(store.Run) bool
}

func (c evictingCommitter) commit(x *Execution) (state, error) {
	next, err := c.storeCommitter.commit(x)
	if next != stateUnloaded && c.shouldEvict(x.run) {
		next = stateUnloaded
	}
	return next, err
}
