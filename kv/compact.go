package kv

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/jonboulle/clockwork"
	"go.etcd.io/bbolt"
)

const (
	compactingSuffix = ".compacting"
	// minCompactionBytes is the least free space that justifies blocking writes for a compaction.
	minCompactionBytes = 64 << 20
	// bytesPerCopyCommit bounds the memory that a copy of the file takes.
	bytesPerCopyCommit = 8 << 20
)

// CompactWhenSparse compacts the file whenever more than half of it is free, until ctx ends.
func (db *DB) CompactWhenSparse(ctx context.Context, clock clockwork.Clock) {
	ticker := clock.NewTicker(time.Hour)
	defer ticker.Stop()
	for {
		if before := db.GetStats(); before.FreeBytes >= max(minCompactionBytes, before.Bytes/2) {
			if err := db.Compact(); err != nil {
				slog.Warn("the database was not compacted", "error", err)
			} else {
				slog.Info("the database was compacted", "bytes_before", before.Bytes, "bytes", db.GetStats().Bytes)
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-ticker.Chan():
		}
	}
}

// Compact replaces the file with a copy that has no free pages, if that copy is smaller. Reads continue meanwhile, and
// writes wait.
func (db *DB) Compact() error {
	db.committing.Lock()
	old, err := db.waitForUsableFile()
	var replacement *openedFile
	if err == nil {
		replacement, err = replaceWithCopy(db.path, func(target *bbolt.DB) (bool, error) {
			err := bbolt.Compact(target, old.bolt, bytesPerCopyCommit)
			// The copy also contains free pages, which for large rows can outweigh the gain.
			return err == nil && getFileSize(target) < getFileSize(old.bolt), err
		})
	}
	if replacement == nil {
		db.committing.Unlock()
		if err != nil {
			err = fmt.Errorf("compact %s: %w", db.path, err)
		}
		return err
	}
	db.file.Store(replacement)
	db.needsDirectorySync = true
	err = db.syncDirectoryIfNeeded()
	db.committing.Unlock()
	return errors.Join(err, old.bolt.Close()) // which waits for its readers
}

// replaceWithCopy renames a new file that fill has written to path, and returns it open. It returns nil
// if fill fails or rejects the copy. The caller must sync the directory.
func replaceWithCopy(path string, fill func(target *bbolt.DB) (isAccepted bool, err error)) (*openedFile, error) {
	temporaryPath := path + compactingSuffix
	defer os.Remove(temporaryPath)
	replacement, err := openFile(temporaryPath)
	if err != nil {
		return nil, err
	}
	isAccepted := false
	err = catchDamage(func() (err error) {
		isAccepted, err = fill(replacement.bolt)
		return err
	})
	if err == nil && isAccepted {
		if err = replacement.checkOpened(); err == nil {
			err = os.Rename(temporaryPath, path)
		}
		if err == nil {
			return replacement, nil
		}
	}
	return nil, errors.Join(err, replacement.bolt.Close())
}

func getFileSize(bolt *bbolt.DB) (bytes int64) {
	_ = bolt.View(func(tx *bbolt.Tx) error { bytes = tx.Size(); return nil }) // it has just been read
	return bytes
}
