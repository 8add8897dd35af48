package records

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"

	"croft/kv"
	"croft/records/internal/engine"
)

// Snapshot calls saveFile for each file that a backup needs. It calls saveJournal once, which must take the snapshot of
// kv. Appends continue throughout, but a workspace's queries wait while its file is verified and saved. Snapshot fails if
// a file is damaged or missing. The caller must not drop a workspace meanwhile.
//
// The files are saved first and the journal is not trimmed, so the journal holds every entry that they lack.
func (s *Store) Snapshot(ctx context.Context, saveFile func(path string) error, saveJournal func() error) error {
	s.mu.Lock()
	s.snapshotCount++
	s.mu.Unlock()
	defer s.endSnapshot()

	marks, err := s.getMinMarks()
	for id, mark := range marks { // all of them, so that the error names every damaged workspace
		err = errors.Join(err, s.saveDatabase(ctx, s.getWorkspace(id), mark, saveFile))
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if err == nil {
		err = saveJournal()
	}
	if err != nil {
		return err
	}
	return s.saveMatches("*/"+spoolPrefix+"*", saveFile)
}

func (s *Store) saveDatabase(ctx context.Context, w *workspace, minMark int64, saveFile func(string) error) error {
	// Wait for queries first: one may be slow, and appends can still be applied until it ends.
	if err := w.queries.Acquire(ctx, workspaceSlots); err != nil {
		return err
	}
	defer w.queries.Release(workspaceSlots)
	if err := w.applying.Acquire(ctx, 1); err != nil {
		return err
	}
	defer w.applying.Release(1)
	// Closed first, so that what is verified is the disk's content and not DuckDB's cache.
	if err := s.closeDatabase(ctx, w); err != nil {
		return err
	}
	mark, err := s.verifyFile(ctx, w, max(minMark, w.applied.Load()))
	if err == nil {
		err = s.checkSpools(w, mark)
	}
	if err == nil {
		err = s.closeDatabase(ctx, w)
	}
	if err != nil {
		return err
	}
	return s.saveMatches(path.Join(w.id.String(), engine.FileName+"*"), saveFile) // with its log
}

func (s *Store) closeDatabase(ctx context.Context, w *workspace) error {
	if s.isFileMissing(w.id) { // a worker cannot start if the whole records directory is missing
		return nil
	}
	_, err := s.callWorker(ctx, engine.Request{Workspace: w.id, Close: true})
	return err
}

// checkSpools returns an error if the spool of an import that has not been applied is missing.
func (s *Store) checkSpools(w *workspace, mark int64) error {
	var failure error
	err := s.db.View(func(tx *kv.Tx) error {
		key := kv.ID(w.id)
		for _, entry := range journal.ScanFrom(tx, key, key.Int(mark+1)) {
			if entry.Spool != "" && failure == nil {
				_, failure = os.Stat(s.resolvePath(entry.Spool))
			}
		}
		return nil
	})
	if failure != nil {
		return s.nameWorkspace(w.id, s.recordDamage(w.id, "the file of an import is missing", failure))
	}
	return err
}

func (s *Store) saveMatches(pattern string, saveFile func(string) error) error {
	names, _ := fs.Glob(os.DirFS(s.dir), pattern) // it fails only on a bad pattern
	for _, name := range names {
		// The spool of a rejected import may have been removed since the glob.
		if err := saveFile(s.resolvePath(name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

func (s *Store) hasActiveSnapshot() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.snapshotCount > 0
}

// removeSpool deletes a spool that has been applied. If that fails, the next Open deletes it.
func (s *Store) removeSpool(spool string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.snapshotCount > 0 {
		s.appliedSpools = append(s.appliedSpools, spool)
	} else {
		_ = os.Remove(s.resolvePath(spool))
	}
}

func (s *Store) endSnapshot() {
	s.mu.Lock()
	appliedSpools := s.appliedSpools
	s.snapshotCount, s.appliedSpools = s.snapshotCount-1, nil
	s.mu.Unlock()
	for _, spool := range appliedSpools {
		s.removeSpool(spool)
	}
	_ = s.findPendingWorkspaces() // if it fails, the next append triggers the trim
}
