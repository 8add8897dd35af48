package kv

import (
	"fmt"
	"path/filepath"

	"croft/internal/disk"
)

type queuedWrite struct {
	fn   func(*Tx) error
	err  error
	done chan struct{}
}

// Update runs fn exactly once, and returns when its changes are on disk. If fn fails, its changes are undone. After
// ErrOutcomeUnknown this process never reads the changes, but the next process may, so do not remove a file that they
// refer to.
//
// All writes run in order on one goroutine, and those that are queued together share a commit. So fn must be fast, and
// must not call Update or View.
func (db *DB) Update(fn func(*Tx) error) error {
	w := &queuedWrite{fn: fn, done: make(chan struct{})}
	db.mu.Lock()
	if db.closed {
		db.mu.Unlock()
		return ErrClosed
	}
	db.queue = append(db.queue, w)
	db.queued.Signal()
	db.mu.Unlock()
	<-w.done
	return w.err
}

// runWriter commits batches until the database is closed. It never waits for a batch to fill: the writes that arrive
// during one commit form the next batch.
func (db *DB) runWriter() {
	defer close(db.stopped)
	for {
		db.mu.Lock()
		for len(db.queue) == 0 && !db.closed {
			db.queued.Wait()
		}
		batch := db.queue
		db.queue = nil
		db.mu.Unlock()
		if len(batch) == 0 {
			return
		}
		db.commitBatch(batch)
	}
}

func (db *DB) commitBatch(batch []*queuedWrite) {
	tx, err := db.applyBatch(batch)
	if err == nil {
		for _, fn := range tx.afterCommit {
			fn()
		}
		db.watchers.notify(tx.changedTables)
	}
	for _, w := range batch {
		// If the commit fails, every write in the batch gets that error, because it may have read uncommitted changes.
		if err != nil {
			w.err = fmt.Errorf("commit: %w", err)
		}
		close(w.done)
	}
}

func (db *DB) applyBatch(batch []*queuedWrite) (*Tx, error) {
	db.committing.Lock()
	defer db.committing.Unlock()
	file, err := db.waitForUsableFile()
	if err != nil {
		return nil, err
	}
	bolt, err := file.bolt.Begin(true)
	if err != nil {
		return nil, err
	}
	tx, changed := newWriteTx(bolt), false
	for _, w := range batch {
		tx.db, tx.usesReserve = db, false
		w.err = tx.Try(w.fn)
		changed = changed || len(tx.undo) > 0
		tx.undo = tx.undo[:0]
	}
	if !changed {
		return tx, bolt.Rollback()
	}
	if err = tx.run(saveWorkspaceSizes); err == nil {
		err = db.syncDirectoryIfNeeded()
	}
	if err == nil {
		err = db.commitDurably(file, bolt)
	} else {
		_ = bolt.Rollback() // it fails only for a closed transaction
	}
	db.recordCommit(bolt, err)
	return tx, err
}

// syncDirectoryIfNeeded makes the rename of a compacted file durable before any commit depends on it. The caller must hold db.committing.
func (db *DB) syncDirectoryIfNeeded() (err error) {
	if db.needsDirectorySync {
		err = disk.SyncDirs(filepath.Dir(db.path))
		db.needsDirectorySync = err != nil
	}
	return err
}
