// Package records owns streams: append-only tables of flat rows, and read-only SQL over them. An append is committed to a
// journal in kv as part of the caller's transaction, and is applied to DuckDB later, exactly once. DuckDB runs only in a
// worker process, and no package outside records imports it.
package records

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/uuid"
	"github.com/jonboulle/clockwork"
	"golang.org/x/sync/semaphore"

	"croft/internal/limits"
	"croft/internal/worker"
	"croft/kv"
	"croft/records/internal/engine"
	"croft/records/internal/guard"
)

// The codes of a query's errors.
const (
	SQLError      = guard.SQLError
	SQLNotAllowed = guard.SQLNotAllowed
)

// Limits bound a query.
type Limits struct {
	Time time.Duration
	// Memory is the limit of the whole worker, in bytes.
	Memory uint64
}

// Store is every workspace's streams. It is safe for concurrent use.
type Store struct {
	db     *kv.DB
	dir    string
	clock  clockwork.Clock
	limits Limits

	worker worker.Single[engine.Request, engine.Reply]
	// slots limits the concurrent requests in the worker. A request that holds every slot runs alone.
	slots         *semaphore.Weighted
	lastRequestID atomic.Uint64

	// ctx is cancelled by Close.
	ctx     context.Context
	cancel  context.CancelFunc
	wake    chan struct{}
	stopped chan struct{}

	mu         sync.Mutex
	workspaces map[uuid.UUID]*workspace
	// pendingWorkspaces is the set of workspaces that have entries in the journal.
	pendingWorkspaces map[uuid.UUID]bool
	// While snapshotCount is positive, the journal is not trimmed, and applied spools are kept in appliedSpools.
	snapshotCount int
	appliedSpools []string
}

// ServeIfWorker returns at once unless this process was started as the SQL
// worker. Call it first thing in main, and in a TestMain.
func ServeIfWorker() { engine.ServeIfWorker() }

// Open returns a store that keeps its files under dir, and starts to apply any entries that remain in the journal.
func Open(db *kv.DB, dir string, clock clockwork.Clock) (*Store, error) {
	return openWithLimits(db, dir, clock, Limits{Time: 30 * time.Second, Memory: 1024 * limits.MB})
}

// openWithLimits is Open with other limits than 30 seconds and 1 GB.
func openWithLimits(db *kv.DB, dir string, clock clockwork.Clock, limits Limits) (*Store, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	s := &Store{
		db: db, dir: dir, clock: clock, limits: limits, slots: semaphore.NewWeighted(workerSlots),
		wake: make(chan struct{}, 1), stopped: make(chan struct{}),
		workspaces: map[uuid.UUID]*workspace{}, pendingWorkspaces: map[uuid.UUID]bool{},
	}
	s.worker.Kind = engine.NewWorkerKind(dir, limits.Memory)
	if err := errors.Join(os.MkdirAll(dir, 0o700), s.findPendingWorkspaces()); err != nil {
		return nil, err
	}
	if err := s.removeAbandonedFiles(); err != nil {
		return nil, err
	}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	go s.applyInBackground()
	return s, nil
}

// Close stops the worker. Entries that it has not applied stay in the journal. Call it before closing the kv database.
func (s *Store) Close() {
	s.cancel()
	s.worker.Close()
	<-s.stopped
}

// DropWorkspace removes a workspace's streams and files. Calling it again finishes an interrupted drop.
func (s *Store) DropWorkspace(id uuid.UUID) error {
	w := s.getWorkspace(id)
	if err := w.applying.Acquire(s.ctx, 1); err != nil {
		return err
	}
	defer w.applying.Release(1)
	err := s.db.Update(func(tx *kv.Tx) error {
		journal.DeletePrefix(tx, kv.ID(id))
		schemas.DeletePrefix(tx, kv.ID(id))
		storedResults.DeletePrefix(tx, kv.ID(id))
		journalBoundsTable.Delete(tx, kv.ID(id))
		return nil
	})
	if err != nil {
		return err
	}
	w.applied.Store(0)
	if _, err := os.Stat(s.resolvePath(id.String())); err == nil {
		if _, err := s.callWorker(s.ctx, engine.Request{Workspace: id, Close: true}); err != nil {
			return err
		}
	}
	return errors.Join(os.RemoveAll(s.resolvePath(id.String())), os.RemoveAll(s.resolvePath(engine.ScratchDirectory, id.String())))
}

// resolvePath converts a path that is relative to the worker's directory into an absolute one.
func (s *Store) resolvePath(parts ...string) string {
	return filepath.Join(s.dir, filepath.Join(parts...))
}

// workspace is the in-memory state of one workspace.
type workspace struct {
	id uuid.UUID
	// queries keeps one workspace from taking all of the worker's slots.
	queries  *semaphore.Weighted
	applying *semaphore.Weighted
	// applied is the number of an entry up to which DuckDB is known to hold the journal.
	applied atomic.Int64
	// damageReason is set from when damage is found until the file next passes verification.
	damageReason atomic.Pointer[string]
}

func (s *Store) getWorkspace(id uuid.UUID) *workspace {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.workspaces[id] == nil {
		s.workspaces[id] = &workspace{id: id, queries: semaphore.NewWeighted(workspaceSlots), applying: semaphore.NewWeighted(1)}
	}
	return s.workspaces[id]
}
