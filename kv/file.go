package kv

import (
	"errors"
	"os"
	"runtime"
	"sync/atomic"
	"syscall"
	"time"

	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

// An openedFile is one bbolt instance. A compaction or a recovery replaces it.
type openedFile struct {
	bolt   *bbolt.DB
	handle *os.File
	// durableID is the id of the last transaction that has been synced. bbolt publishes one before that.
	durableID atomic.Int64
	// commitDone is closed when the latest commit has ended, and durableID or recovery has been set.
	commitDone atomic.Pointer[chan struct{}]
	// recovery is set once this instance must not be used.
	recovery atomic.Pointer[recovery]
}

// openFile opens and locks the file at path, and creates it if necessary. It does not write to an existing file.
func openFile(path string) (*openedFile, error) {
	opened := &openedFile{}
	options := &bbolt.Options{
		Timeout: 200 * time.Millisecond, FreelistType: bbolt.FreelistMapType,
		OpenFile: func(name string, flag int, mode os.FileMode) (_ *os.File, err error) {
			opened.handle, err = os.OpenFile(name, flag, mode)
			return opened.handle, err
		},
	}
	if runtime.GOOS != "windows" { // where the file would grow to the size of its mapping
		// Growing the mapping blocks the writer until every read has finished, and a backup is a long read.
		options.InitialMmapSize = 16 << 30
	}
	err := catchDamage(func() (err error) {
		opened.bolt, err = bbolt.Open(path, 0o600, options)
		return err
	})
	_, fromSystem := errors.AsType[syscall.Errno](err)
	switch {
	case err == nil:
		if err := opened.checkOpened(); err != nil {
			return nil, errors.Join(err, opened.bolt.Close())
		}
		return opened, nil
	case errors.Is(err, bolterrors.ErrTimeout):
		err = ErrLocked
	case errors.Is(err, ErrDamaged):
		_ = opened.handle.Close() // bbolt panicked before it could close the file
	case !fromSystem:
		err = newDamageError(err)
	}
	return nil, err
}

func (f *openedFile) checkOpened() error {
	info, err := f.handle.Stat()
	if err != nil {
		return err
	}
	// The previous holder may have released the lock only because a compaction had replaced this file.
	if current, err := os.Stat(f.bolt.Path()); err != nil || !os.SameFile(info, current) {
		return ErrLocked
	}
	return f.bolt.View(func(tx *bbolt.Tx) error {
		if f.durableID.Store(int64(tx.ID())); info.Size() < tx.Size() {
			return newDamageError("the file is truncated")
		}
		return nil
	})
}

// update is bbolt's Update, for a file that no reader uses yet.
func (f *openedFile) update(fn func(*bbolt.Tx) error) error {
	return catchDamage(func() error {
		return f.bolt.Update(func(tx *bbolt.Tx) error {
			f.durableID.Store(int64(tx.ID()))
			return fn(tx)
		})
	})
}

// beginRead returns a snapshot once it is durable. It waits only if it began during the sync of a meta page.
func (f *openedFile) beginRead() (*bbolt.Tx, error) {
	tx, err := f.bolt.Begin(false)
	if err != nil {
		return nil, err
	}
	// commitDone is loaded first: a later commit can wait for this snapshot in order to remap the file.
	if commitDone := f.commitDone.Load(); int64(tx.ID()) > f.durableID.Load() {
		<-*commitDone
	}
	if f.recovery.Load() != nil {
		return nil, errors.Join(ErrClosed, tx.Rollback())
	}
	return tx, nil
}
