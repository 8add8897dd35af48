package kv

import (
	"bytes"
	"fmt"
	"runtime/debug"
	"slices"

	"github.com/google/uuid"
	"go.etcd.io/bbolt"
)

// Tx is a transaction. A storage failure inside it (a damaged row, an
// oversized key) ends the function that was given the Tx and becomes that
// function's error, so table methods return none.
type Tx struct {
	db            *DB
	bolt          *bbolt.Tx
	buckets       map[*table]*bbolt.Bucket
	undo          []undoEntry
	afterCommit   []func()
	changedTables map[workspaceTable]bool
	// addedBytes is the net change in the size of each workspace's rows.
	addedBytes map[uuid.UUID]int64
	// storedSizes caches rows of workspaceSizes for the writes of a batch. It is nil in a read.
	storedSizes map[uuid.UUID]int64
	// usesReserve is reset for each write of a batch.
	usesReserve bool
}

// undoEntry holds the value that a write replaced. before is nil for a new key.
type undoEntry struct {
	bucket      *bbolt.Bucket
	key, before []byte
	// workspace and addedBytes are zero for a row of a global table.
	workspace  uuid.UUID
	addedBytes int64
}

// fillPercent is high because most keys end in a time-ordered id, so a page that splits seldom grows again.
const fillPercent = 0.9

type storageFailure struct{ error }

func abortOnError(err error) {
	if err != nil {
		panic(storageFailure{err})
	}
}

func newTx(bolt *bbolt.Tx) *Tx { return &Tx{bolt: bolt, buckets: map[*table]*bbolt.Bucket{}} }

func newWriteTx(bolt *bbolt.Tx) *Tx {
	tx := newTx(bolt)
	tx.changedTables, tx.addedBytes, tx.storedSizes = map[workspaceTable]bool{}, map[uuid.UUID]int64{}, map[uuid.UUID]int64{}
	return tx
}

// AfterCommit runs fn once the transaction is on disk, before any Update in its batch returns. fn runs on the writer's
// goroutine, and must not block.
func (tx *Tx) AfterCommit(fn func()) { tx.afterCommit = append(tx.afterCommit, fn) }

// Try runs fn and, if it fails, undoes its writes. The transaction continues.
func (tx *Tx) Try(fn func(*Tx) error) error {
	changes, callbacks := len(tx.undo), len(tx.afterCommit)
	err := tx.run(fn)
	if err != nil {
		for _, c := range slices.Backward(tx.undo[changes:]) {
			abortOnError(putOrDelete(c.bucket, c.key, c.before))
			tx.addedBytes[c.workspace] -= c.addedBytes
		}
		tx.undo, tx.afterCommit = tx.undo[:changes], tx.afterCommit[:callbacks]
	}
	return err
}

// run converts a panic in fn into an error, so that one failed write does not fail the rest of its batch.
func (tx *Tx) run(fn func(*Tx) error) (err error) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case storageFailure:
			err = cause.error
		default:
			err = fmt.Errorf("panic in a transaction: %v\n%s", cause, debug.Stack())
		}
	}()
	return fn(tx)
}

func (tx *Tx) getBucket(t *table) *bbolt.Bucket {
	bucket, ok := tx.buckets[t]
	if !ok {
		abortOnError(catchDamage(func() error {
			bucket = tx.bolt.Bucket(t.name)
			bucket.FillPercent = fillPercent
			return nil
		}))
		tx.buckets[t] = bucket
	}
	return bucket
}

// write stores value under key, or deletes the key if value is nil. It also replaces a row with a checksum mismatch.
func (tx *Tx) write(t *table, key Key, value []byte) {
	var before []byte
	bucket, isUnchanged := tx.getBucket(t), false
	abortOnError(catchDamage(func() error {
		before = bucket.Get(key)
		isUnchanged = bytes.Equal(before, value)
		return nil
	}))
	if !isUnchanged {
		tx.replace(t, key, before, value)
	}
}

func (tx *Tx) replace(t *table, key Key, before, value []byte) {
	bucket := tx.getBucket(t)
	abortOnError(putOrDelete(bucket, key, value))
	written := undoEntry{bucket: bucket, key: key, before: before}
	if workspace, ok := t.getWorkspace(key); ok {
		written.workspace, written.addedBytes = workspace, getRowSize(key, value)-getRowSize(key, before)
		tx.addedBytes[workspace] += written.addedBytes
		tx.changedTables[workspaceTable{workspace, t}] = true
	}
	tx.undo = append(tx.undo, written)
}

func putOrDelete(bucket *bbolt.Bucket, key, value []byte) error {
	return catchDamage(func() error {
		if value == nil {
			return bucket.Delete(key)
		}
		return bucket.Put(key, value)
	})
}
