// Package disk has helpers for durable file operations and file ownership.
package disk

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// MakeDirectories is os.MkdirAll for a private directory, but also makes the name of each directory that it creates durable.
func MakeDirectories(path string) error {
	var changedParents []string
	for current := filepath.Clean(path); current != filepath.Dir(current); current = filepath.Dir(current) {
		if _, err := os.Stat(current); !errors.Is(err, fs.ErrNotExist) {
			break
		}
		changedParents = append(changedParents, filepath.Dir(current))
	}
	if err := os.MkdirAll(path, 0o700); err != nil {
		return err
	}
	return SyncDirs(changedParents...)
}

// Rewrite writes the first length bytes of file over themselves, and syncs it. After a failed sync Linux keeps the
// pages in its cache and marks them clean, so that they are readable, and yet only a new write makes them durable.
// The caller must hold a lock that excludes other writers.
func Rewrite(file *os.File, length int64) error {
	if _, err := io.Copy(io.NewOffsetWriter(file, 0), io.NewSectionReader(file, 0, length)); err != nil {
		return err
	}
	return file.Sync()
}

// WriteAtomically writes a temporary file, syncs it, and renames it to path. An existing file is unchanged until then.
func WriteAtomically(path string, write func(io.Writer) error) error {
	temporary, err := os.CreateTemp(filepath.Dir(path), ".croft-partial-")
	if err != nil {
		return err
	}
	defer os.Remove(temporary.Name())
	if err := errors.Join(write(temporary), temporary.Sync(), temporary.Close()); err != nil {
		return err
	}
	if err := os.Rename(temporary.Name(), path); err != nil {
		return err
	}
	return SyncDirs(filepath.Dir(path))
}
