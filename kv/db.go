// Package kv owns the bbolt file: the single group-commit writer, typed tables, checksums, disk quotas and the format
// version. It does not interpret rows, and no other package imports bbolt.
package kv

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

var (
	// ErrLocked means that another process has the file open.
	ErrLocked = errors.New("the database is in use by another process")
	// ErrClosed means that the database has been closed.
	ErrClosed = bolterrors.ErrDatabaseNotOpen
)

// DB is an open database. It is safe for concurrent use.
type DB struct {
	path string
	// file is replaced by a compaction, which holds committing, and by a recovery.
	file       atomic.Pointer[openedFile]
	committing sync.Mutex
	// needsDirectorySync is guarded by committing.
	needsDirectorySync bool
	// closing is closed by Close, which then waits for recoveries.
	closing    chan struct{}
	recoveries sync.WaitGroup

	commits, failedCommits atomic.Int64
	// failedBytes is zero unless a commit has failed since CheckHealth last succeeded.
	failedBytes atomic.Int64
	probing     sync.Mutex

	mu      sync.Mutex
	queue   []*queuedWrite
	closed  bool
	queued  *sync.Cond
	stopped chan struct{}

	watchers watchers
	// quota is nil unless SetQuota was called.
	quota *quotaMeter
}

// Open opens or creates the file at path and brings it to the current format.
func Open(path string) (*DB, error) { return open(path, migrations) }

func open(path string, migrations []migration) (*DB, error) {
	file, err := openUpgradedFile(path, migrations)
	if err != nil {
		return nil, fmt.Errorf("open %s: %w", path, err)
	}
	db := &DB{path: path, stopped: make(chan struct{}), closing: make(chan struct{})}
	db.file.Store(file)
	db.queued = sync.NewCond(&db.mu)
	go db.runWriter()
	return db, nil
}

// View runs fn on a snapshot that holds only durable data. Keep it short: a
// long read stops freed pages from being reused.
func (db *DB) View(fn func(*Tx) error) error {
	return db.view(func(bolt *bbolt.Tx) error {
		tx := newTx(bolt)
		tx.db = db
		return tx.run(fn)
	})
}

func (db *DB) view(fn func(*bbolt.Tx) error) error {
	file, err := db.waitForUsableFile()
	if err != nil {
		return err
	}
	tx, err := file.beginRead()
	if err != nil && (file != db.file.Load() || file.recovery.Load() != nil) { // it is being replaced
		return db.view(fn)
	} else if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // a read-only transaction has no changes
	return fn(tx)
}

// Read is View for a function with a result.
func Read[T any](db *DB, fn func(*Tx) (T, error)) (result T, err error) {
	err = db.View(func(tx *Tx) error {
		result, err = fn(tx)
		return err
	})
	return result, err
}

// Write is Update for a function with a result.
func Write[T any](db *DB, fn func(*Tx) (T, error)) (T, error) {
	var result T
	err := db.Update(func(tx *Tx) (err error) {
		result, err = fn(tx)
		return err
	})
	return result, err
}

// Close commits the writes that are queued and closes the file.
func (db *DB) Close() error {
	db.mu.Lock()
	if !db.closed {
		close(db.closing)
	}
	db.closed = true
	db.queued.Signal()
	db.mu.Unlock()
	<-db.stopped
	db.recoveries.Wait()
	db.committing.Lock()
	defer db.committing.Unlock()
	return db.file.Load().bolt.Close()
}
