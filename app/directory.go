package app

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"croft/internal/disk"
	"croft/kv"
)

// Names in the data directory.
const (
	databaseName  = "croft.db"
	recordsName   = "records"
	restoringName = "restore-in-progress"
)

const restoreAdvice = "Croft has changed nothing: move the directory away, and use croft restore"

func createPrivateDirectory(dir string) error {
	if err := disk.MakeDirectories(dir); err != nil {
		return fmt.Errorf("make the data directory: %w", err)
	}
	if info, err := os.Stat(dir); err == nil && info.Mode()&os.ModeSticky != 0 {
		return fmt.Errorf("%s is a shared directory; give Croft one of its own, such as %s", dir, filepath.Join(dir, "croft"))
	}
	return os.Chmod(dir, 0o700)
}

// HasData reports whether Croft has used a directory.
func HasData(dir string) bool { return exists(filepath.Join(dir, databaseName)) }

// IsOwnedByOtherUser reports whether the data in dir belongs to a different user than this process.
func IsOwnedByOtherUser(dir string) bool {
	info, err := os.Stat(filepath.Join(dir, databaseName))
	return err == nil && !disk.IsOwn(info)
}

// openDatabase creates a database only in a directory that no server has used.
func openDatabase(dir string) (*kv.DB, error) {
	path := filepath.Join(dir, databaseName)
	if exists(filepath.Join(dir, restoringName)) {
		return nil, fmt.Errorf("a restore into %s is in progress or was interrupted; if it is not running, empty the directory and restore again", dir)
	}
	if exists(filepath.Join(dir, recordsName)) && !hasContent(path) {
		return nil, fmt.Errorf("%s is missing or empty, though the directory has been in use. %s", path, restoreAdvice)
	}
	db, err := kv.Open(path)
	if errors.Is(err, kv.ErrDamaged) {
		err = fmt.Errorf("%w. %s", err, restoreAdvice)
	}
	return db, err
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func hasContent(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Size() > 0
}
