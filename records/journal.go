package records

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/google/uuid"

	"croft/internal/disk"
	"croft/internal/limits"
	"croft/kv"
	"croft/records/internal/engine"
	"croft/records/internal/rows"
)

// journalBounds is the range of a workspace's journal: the entries after Trimmed, up to and including Last.
type journalBounds struct {
	Trimmed int64 `cbor:"Trimmed"`
	Last    int64 `cbor:"Last"`
}

var (
	journal            = kv.NewWorkspaceTable[engine.Entry]("record_journal")
	journalBoundsTable = kv.NewWorkspaceTable[journalBounds]("record_heads")
)

const (
	// applyDelay lets small appends share a commit in DuckDB. A query does not wait for it.
	applyDelay = 200 * time.Millisecond
	retryDelay = 10 * time.Second
	// One apply request takes entries until it reaches either of these limits.
	maxApplyEntries = 10_000
	maxApplyBytes   = 8 * limits.MB
)

func allocateEntryNumber(tx *kv.Tx, workspace uuid.UUID) int64 {
	h, _ := journalBoundsTable.Get(tx, kv.ID(workspace))
	h.Last++
	journalBoundsTable.Put(tx, kv.ID(workspace), h)
	return h.Last
}

func (s *Store) addJournalEntry(tx *kv.Tx, workspace uuid.UUID, entry engine.Entry) {
	journal.Put(tx, kv.ID(workspace).Int(entry.Number), entry)
	tx.AfterCommit(func() { s.markPending(workspace) })
}

func (s *Store) markPending(workspace uuid.UUID) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pendingWorkspaces[workspace] = true
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

func (s *Store) findPendingWorkspaces() error {
	return s.db.View(func(tx *kv.Tx) error {
		for key, h := range journalBoundsTable.SkipDamaged().Scan(tx, nil) {
			if h.Trimmed < h.Last {
				s.markPending(uuid.UUID(key))
			}
		}
		return nil
	})
}

func (s *Store) applyInBackground() {
	defer close(s.stopped)
	for {
		select {
		case <-s.wake:
		case <-s.ctx.Done():
			return
		}
		select {
		case <-s.clock.After(applyDelay):
		case <-s.ctx.Done():
			return
		}
		s.mu.Lock()
		workspaceIDs := s.pendingWorkspaces
		s.pendingWorkspaces = map[uuid.UUID]bool{}
		s.mu.Unlock()
		for id := range workspaceIDs {
			w := s.getWorkspace(id)
			_, err := s.applyPendingEntries(s.ctx, w)
			if err = errors.Join(err, s.trimJournal(w)); err != nil && s.ctx.Err() == nil {
				slog.Error("applying the journal failed and will be retried", "workspace", id, "error", err)
				s.clock.AfterFunc(retryDelay, func() { s.markPending(id) })
			}
		}
	}
}

// applyPendingEntries returns once DuckDB holds every entry that was committed before the call. It returns the number of
// the last one.
func (s *Store) applyPendingEntries(ctx context.Context, w *workspace) (int64, error) {
	h, err := kv.Read(s.db, func(tx *kv.Tx) (journalBounds, error) {
		h, _ := journalBoundsTable.Get(tx, kv.ID(w.id))
		return h, nil
	})
	for more := true; err == nil && more && max(h.Trimmed, w.applied.Load()) < h.Last; {
		if err = w.applying.Acquire(ctx, 1); err == nil {
			more, err = s.applyNextBatch(w, h.Last)
			w.applying.Release(1)
		}
	}
	return h.Last, err
}

// applyNextBatch applies one batch of entries, and reports whether any entry up to upTo was pending. Callers cannot cancel
// it, so that two batches never overlap in the worker.
func (s *Store) applyNextBatch(w *workspace, upTo int64) (bool, error) {
	if w.applied.Load() >= upTo {
		return false, nil
	}
	job, err := kv.Read(s.db, func(tx *kv.Tx) (*engine.Apply, error) { return buildApplyRequest(tx, w), nil })
	if err != nil || len(job.Entries) == 0 {
		return false, err
	}
	if _, err := s.callWorker(s.ctx, engine.Request{Workspace: w.id, Apply: job, MinMark: job.Entries[0].Number - 1}); err != nil {
		return false, err
	}
	// DuckDB syncs the content of its write-ahead log, but not the directory entry of a new log.
	if err := s.syncDirs(w.id); err != nil {
		return false, err
	}
	for _, entry := range job.Entries {
		if entry.Spool != "" {
			s.removeSpool(entry.Spool)
		}
		w.applied.Store(entry.Number)
	}
	return true, nil
}

func buildApplyRequest(tx *kv.Tx, w *workspace) *engine.Apply {
	key := kv.ID(w.id)
	h, _ := journalBoundsTable.Get(tx, key)
	job, size := &engine.Apply{Head: h.Last, Schemas: map[string]rows.Schema{}}, 0
	for _, entry := range journal.ScanFrom(tx, key, key.Int(w.applied.Load()+1)) {
		job.Entries = append(job.Entries, entry)
		if _, known := job.Schemas[entry.Stream]; !known {
			job.Schemas[entry.Stream], _ = schemas.Get(tx, key.Text(entry.Stream))
		}
		if size += len(entry.Batch); size >= maxApplyBytes || len(job.Entries) == maxApplyEntries {
			break
		}
	}
	return job
}

// trimJournal deletes the journal entries that DuckDB holds.
func (s *Store) trimJournal(w *workspace) error {
	return s.db.Update(func(tx *kv.Tx) error {
		key := kv.ID(w.id)
		h, exists := journalBoundsTable.Get(tx, key)
		applied := min(w.applied.Load(), h.Last)
		if s.hasActiveSnapshot() {
			return nil
		}
		for h.Trimmed < applied {
			h.Trimmed++
			journal.Delete(tx, key.Int(h.Trimmed))
		}
		if exists {
			journalBoundsTable.Put(tx, key, h)
		}
		return nil
	})
}

func (s *Store) syncDirs(workspace uuid.UUID) error {
	return disk.SyncDirs(s.resolvePath(workspace.String()), s.dir, s.resolvePath(".."))
}
