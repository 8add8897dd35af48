package kv

import (
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"go.etcd.io/bbolt"

	"croft/internal/apierror"
)

// ErrOutcomeUnknown means that a commit failed after its meta page was written, so the disk may or may not hold it.
var ErrOutcomeUnknown = errors.New("the outcome of the write is unknown")

const (
	// recoveryTimeout is how long after a failed commit reads and writes wait for the file to be reopened. Later ones fail at once.
	recoveryTimeout       = 2 * time.Second
	recoveryRetryInterval = 250 * time.Millisecond
)

// A recovery discards a commit with an unknown outcome, and reopens the file.
//
// Reopening alone is not enough: after a failed sync Linux keeps the page in its cache and marks it clean, so the
// commit would be readable without being durable. It is discarded, not completed, because its callers got an
// error: their state in memory assumes that it is absent, and a client that retries must not cause a duplicate.
// If the process ends first, the next start may find the commit, as after any crash between a commit and its reply.
type recovery struct {
	cause    error
	deadline time.Time
	done     chan struct{}
}

// commitDurably commits tx, and then lets readers see it. The caller must hold db.committing.
func (db *DB) commitDurably(file *openedFile, tx *bbolt.Tx) error {
	id, commitDone := tx.ID(), make(chan struct{})
	file.commitDone.Store(&commitDone)
	defer close(commitDone)
	pageSize := file.bolt.Info().PageSize
	err := catchDamage(tx.Commit)
	if err == nil {
		file.durableID.Store(int64(id))
		return nil
	}
	metaPageOffset := int64(id % 2 * pageSize) // bbolt alternates between pages 0 and 1
	switch {
	case errors.Is(err, ErrDamaged): // a panic leaves bbolt's free list inconsistent
		_ = tx.Rollback()
	case file.isUnpublished(id):
		return apierror.WrapWriteError(err, db.describeCause(err))
	default:
		err = apierror.WrapStorageError(fmt.Errorf("%w: %w", ErrOutcomeUnknown, err), fmt.Sprintf("%v: the disk reported %s", ErrOutcomeUnknown, db.describeCause(err)),
			"Check whether it took effect before you repeat it, or repeat it with the same idempotency key.")
	}
	file.recovery.Store(&recovery{cause: err, deadline: time.Now().Add(recoveryTimeout), done: make(chan struct{})})
	db.recoveries.Go(func() { db.recoverFile(file, metaPageOffset, pageSize) })
	return err
}

// isUnpublished reports whether the transaction with this id is certain not to have written its meta page.
func (f *openedFile) isUnpublished(id int) (isUnpublished bool) {
	_ = f.bolt.View(func(tx *bbolt.Tx) error { isUnpublished = tx.ID() < id; return nil })
	return isUnpublished
}

// describeCause omits the data directory's path. bbolt does not wrap the errno of a failure to grow the file.
func (db *DB) describeCause(err error) string {
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno.Error()
	}
	return strings.ReplaceAll(err.Error(), db.path, filepath.Base(db.path))
}

// recoverFile erases the meta page at metaPageOffset, so that bbolt uses the other, and reopens the file.
// It retries until it succeeds or db closes.
func (db *DB) recoverFile(failed *openedFile, metaPageOffset int64, pageSize int) {
	state := failed.recovery.Load()
	slog.Error("a commit failed, and the database is being reopened without it", "error", state.cause)
	isErased := db.retryUntilClosed(func() error {
		if _, err := failed.handle.WriteAt(make([]byte, pageSize), metaPageOffset); err != nil {
			return err
		}
		return failed.handle.Sync()
	})
	if !isErased {
		return
	}
	_ = failed.bolt.Close() // it waits for earlier readers, whose pages the next commit may reuse
	db.retryUntilClosed(func() error {
		reopened, err := openFile(db.path)
		if err == nil {
			db.file.Store(reopened)
			close(state.done)
			slog.Info("the database was reopened")
		}
		return err
	})
}

func (db *DB) retryUntilClosed(attempt func() error) (hasSucceeded bool) {
	for attempt() != nil {
		select {
		case <-time.After(recoveryRetryInterval):
		case <-db.closing:
			return attempt() == nil
		}
	}
	return true
}

// waitForUsableFile returns the current file, after its recovery if one is in progress.
func (db *DB) waitForUsableFile() (*openedFile, error) {
	file := db.file.Load()
	state := file.recovery.Load()
	if state == nil {
		return file, nil
	}
	select {
	case <-state.done:
		return db.waitForUsableFile()
	case <-time.After(time.Until(state.deadline)):
		const message = "the database has not been reopened since a commit failed"
		return nil, apierror.WrapWriteError(fmt.Errorf("%s (%s)", message, state.cause.Error()), message)
	}
}
