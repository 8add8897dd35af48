package records

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"time"

	"github.com/google/uuid"

	"croft/internal/apierror"
	"croft/kv"
	"croft/oauth/account"
	"croft/records/internal/engine"
)

const (
	verifyInterval    = 24 * time.Hour
	missingFileReason = "the DuckDB file is missing"
)

func (s *Store) getFilePath(workspace uuid.UUID) string {
	return s.resolvePath(workspace.String(), engine.FileName)
}

func (s *Store) isFileMissing(workspace uuid.UUID) bool {
	_, err := os.Stat(s.getFilePath(workspace))
	return errors.Is(err, fs.ErrNotExist)
}

// recordDamage makes CheckHealth fail, and returns the error for the caller that encountered the damage.
func (s *Store) recordDamage(workspace uuid.UUID, reason string, cause error) error {
	s.getWorkspace(workspace).damageReason.Store(&reason)
	return apierror.WrapStorageError(fmt.Errorf("%s: %w", reason, cause), "this workspace's records are damaged: "+reason,
		"The server's operator must put the workspace's files back, or restore a backup.")
}

// getMinMarks returns the lowest valid high-water mark for each workspace that has had an append. A file's mark is the
// number of the last journal entry that it holds.
func (s *Store) getMinMarks() (map[uuid.UUID]int64, error) {
	return kv.Read(s.db, func(tx *kv.Tx) (map[uuid.UUID]int64, error) {
		marks := map[uuid.UUID]int64{}
		for key, h := range journalBoundsTable.Scan(tx, nil) {
			marks[uuid.UUID(key)] = max(h.Trimmed, s.getWorkspace(uuid.UUID(key)).applied.Load())
		}
		return marks, nil
	})
}

// CheckHealth returns an error if a workspace's file is missing, or has been found damaged. It needs no
// worker. The error names no workspace, since anyone can read a health check.
func (s *Store) CheckHealth() error {
	marks, err := s.getMinMarks()
	if err != nil {
		return errors.New(apierror.ToPublic(err).Message)
	}
	for id, mark := range marks {
		reason := s.getWorkspace(id).damageReason.Load()
		if mark > 0 && s.isFileMissing(id) {
			reason = new(missingFileReason)
		}
		if reason != nil {
			return fmt.Errorf("a workspace's records are damaged: %s; croft backup names the workspace", *reason)
		}
	}
	return nil
}

// VerifyDaily verifies every workspace's file at once and then daily, until ctx ends.
func (s *Store) VerifyDaily(ctx context.Context) {
	ticker := s.clock.NewTicker(verifyInterval)
	defer ticker.Stop()
	for {
		marks, err := s.getMinMarks()
		for id, mark := range marks {
			w := s.getWorkspace(id)
			if w.queries.Acquire(ctx, 1) != nil {
				return
			}
			_, failure := s.verifyFile(ctx, w, mark)
			err = errors.Join(err, failure)
			w.queries.Release(1)
		}
		if err != nil && ctx.Err() == nil {
			slog.Error("records failed verification", "error", err)
		}
		select {
		case <-ctx.Done():
			return
		case <-ticker.Chan():
		}
	}
}

// verifyFile reads all of a workspace's file, and returns its mark. The caller holds at least one of w.queries. The error names the workspace.
func (s *Store) verifyFile(ctx context.Context, w *workspace, minMark int64) (int64, error) {
	if minMark == 0 && s.isFileMissing(w.id) {
		return 0, nil
	}
	reply, err := s.callWorker(ctx, engine.Request{Workspace: w.id, Verify: true, MinMark: minMark})
	if err != nil {
		return 0, s.nameWorkspace(w.id, err)
	}
	w.damageReason.Store(nil)
	return reply.Mark, nil
}

func (s *Store) nameWorkspace(workspace uuid.UUID, cause error) error {
	name := workspace.String()
	if access, err := kv.Read(s.db, func(tx *kv.Tx) (account.Access, error) { return account.ForWorkflow(tx, workspace) }); err == nil {
		name = access.Path()
	}
	return fmt.Errorf("the records of workspace %s cannot be read: %w", name, cause)
}
