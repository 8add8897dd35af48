package engine

import (
	"context"
	"encoding/json"
	"time"

	"croft/kv"
	"croft/runtime/sandbox"
	"croft/runtime/store"
)

// Outcome is a run's status, with its output or error if it has ended.
type Outcome struct {
	Status   store.Status
	HasEnded bool
	Output   json.RawMessage
	Error    *sandbox.Failure
}

func newOutcome(run store.Run, payload store.Payload) Outcome {
	return Outcome{Status: run.Status, HasEnded: run.HasEnded(), Output: payload.Output.JSON, Error: run.Error}
}

// firstCommitTimeout is how long StartBeforeCommit waits for the execution before it stores the run itself.
const firstCommitTimeout = 100 * time.Millisecond

// StartBeforeCommit is Start for a caller who will wait for the result anyway. The
// code runs at once, and the run is stored with its first steps, so a short run
// costs one commit. Nothing that it does is visible before that commit.
func (p *PreparedRun) StartBeforeCommit() (Started, error) {
	e, started := p.engine, Started{ID: p.Run.Ref.ID}
	firstCommit := make(chan Outcome, 1)
	needsTransaction := p.Run.IdempotencyKey != nil || p.Run.SlotGroup != nil || e.DB.CheckSpace(p.Run.Ref.Workspace) != nil
	if needsTransaction || !e.scheduler.spawnBeforeCommit(p.Run, &newRunCommitter{committer: e.committer, payload: p.Payload, firstCommit: firstCommit}) {
		return p.Start()
	}
	timeout := time.NewTimer(firstCommitTimeout)
	defer timeout.Stop()
	select {
	case outcome, isCommitted := <-firstCommit:
		if isCommitted {
			p.firstCommit = outcome
			return started, nil
		}
	case <-timeout.C:
	}
	return kv.Write(e.DB, func(tx *kv.Tx) (Started, error) {
		if store.Runs.Has(tx, p.Run.Ref.Key()) { // its execution has stored it meanwhile
			return started, nil
		}
		return p.Enqueue(tx), nil
	})
}

// WaitForOutcome waits up to timeout for the end of the run that Start or StartBeforeCommit returned.
func (p *PreparedRun) WaitForOutcome(ctx context.Context, started Started, timeout time.Duration) (outcome Outcome, err error) {
	if p.firstCommit.HasEnded {
		return p.firstCommit, nil
	}
	err = p.engine.WaitForRun(ctx, p.access, started.ID.String(), timeout, nil, func(tx *kv.Tx, run store.Run) {
		payload, _ := store.Payloads.Get(tx, run.Ref.Key())
		outcome = newOutcome(run, payload)
	})
	return outcome, err
}

// newRunCommitter is the committer of a run that is executed before it is stored.
type newRunCommitter struct {
	committer
	payload store.Payload
	// firstCommit gets the run as of its first commit, and is closed if there is none. It is nil afterwards.
	firstCommit chan<- Outcome
}

func (c *newRunCommitter) load(x *Execution) (state, error) {
	x.payload, x.pending.isNewRun = c.payload, true
	if err := x.engine.DB.View(x.loadAccess); err != nil {
		return stateUnloaded, err
	}
	return stateAdvancing, x.loadDriver(nil)
}

func (c *newRunCommitter) commit(x *Execution) (state, error) {
	next, err := c.committer.commit(x)
	if err == nil && c.firstCommit != nil {
		c.firstCommit <- newOutcome(x.run, x.payload)
		c.firstCommit = nil
	}
	return next, err
}

func (c *newRunCommitter) close() {
	if c.firstCommit != nil {
		close(c.firstCommit)
	}
}
