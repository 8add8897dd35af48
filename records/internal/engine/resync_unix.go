//go:build unix

package engine

import (
	"errors"
	"math"
	"os"
	"path/filepath"
	"syscall"

	"croft/internal/disk"
)

// openReader returns a descriptor with which a checkpoint reads the blocks that it will overwrite.
func openReader(path string) (*os.File, error) { return os.Open(path) }

// resyncFiles makes durable the headers and write-ahead logs that DuckDB is about to read from the database at path, which
// this process must not have open. If the sync of a checkpoint's header has failed, DuckDB would otherwise find that header
// in the page cache and delete the log, which is the only durable copy of its rows. It also undoes an interrupted checkpoint.
func resyncFiles(path string) error {
	logPaths, err := filepath.Glob(path + ".wal*")
	if err != nil || len(logPaths) == 0 {
		return err
	}
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return nil // DuckDB creates the file, or reports why it cannot be opened
	}
	defer file.Close() // which releases the lock
	if err := syscall.FcntlFlock(file.Fd(), syscall.F_SETLK, &syscall.Flock_t{Type: syscall.F_WRLCK}); err != nil {
		return errors.Join(errFileLocked, err)
	}
	if err = disk.Rewrite(file, headersSize); err == nil {
		err = undoCheckpoint(file)
	}
	for _, logPath := range logPaths {
		if err == nil {
			err = rewriteLog(logPath)
		}
	}
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EFBIG) || errors.Is(err, syscall.EDQUOT) {
		return nil // a full disk must not stop queries
	}
	return err
}

func rewriteLog(path string) error {
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	return errors.Join(disk.Rewrite(file, math.MaxInt64), file.Close())
}
