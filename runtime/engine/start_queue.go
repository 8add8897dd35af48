package engine

import (
	"errors"
	"time"

	"github.com/google/uuid"

	"croft/internal/apierror"
	"croft/internal/instant"
	"croft/kv"
	"croft/runtime/store"
)

// ErrQueueFull comes with the limit_exceeded of a run that may be offered again later.
var ErrQueueFull = errors.New("the queue is full")

// queueCapacity caches a count of a workspace's queued runs, so that most starts need none.
type queueCapacity struct {
	// remaining is how many more runs are sure to fit.
	remaining int
	// foundFullAt is when a count last left no capacity.
	foundFullAt instant.Instant
}

func (e *Engine) decrementQueueCapacity(workspace uuid.UUID) {
	capacity := e.queues[workspace]
	capacity.remaining--
	e.queues[workspace] = capacity
}

func (e *Engine) hasQueueCapacity(tx *kv.Tx, workspace uuid.UUID) bool {
	capacity := e.queues[workspace]
	if capacity.remaining > 0 {
		return true
	}
	if now := e.now(); now < capacity.foundFullAt || now >= capacity.foundFullAt.Add(time.Second) {
		capacity = queueCapacity{remaining: e.MaxQueued - store.RunsByStatus.Count(tx, store.GetStatusPrefix(workspace, store.Queued))}
		if capacity.remaining <= e.MaxQueued/100 { // too little to be worth the next count
			capacity = queueCapacity{foundFullAt: now}
		}
		e.queues[workspace] = capacity
	}
	return capacity.remaining > 0
}

// enqueueWithinLimits is Enqueue for a caller who can be refused for the disk quota or MaxQueued. A duplicate is never refused.
func (p *PreparedRun) enqueueWithinLimits(tx *kv.Tx) (Started, error) {
	if p.Run.IdempotencyKey != nil && store.RunsByIdempotencyKey.Has(tx, p.Run.IdempotencyKey) {
		return p.Enqueue(tx), nil
	}
	if tx.RequireSpace(p.Run.Ref.Workspace); p.engine.hasQueueCapacity(tx, p.Run.Ref.Workspace) {
		return p.Enqueue(tx), nil
	}
	return Started{}, errors.Join(ErrQueueFull, apierror.Limit("the workspace is at the limit of %d queued runs", p.engine.MaxQueued).
		WithHint("Try again when some have started, or cancel some."))
}
