package app

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/jonboulle/clockwork"

	"croft/internal/backup"
	"croft/internal/disk"
	"croft/internal/instant"
	"croft/kv"
	"croft/runtime/notify"
	"croft/runtime/store"
	"croft/runtime/trigger"
)

// Restore fills an empty data directory from an archive, and puts it on hold. If it fails, the directory is empty again.
func Restore(from io.Reader, dir string, clock clockwork.Clock) (manifest backup.Manifest, err error) {
	if found, _ := contents(dir); len(found) > 0 { // createPrivateDirectory reports one that cannot be read
		return manifest, fmt.Errorf("%s is not empty, and a restore replaces nothing; pass another --data, or move this one away", dir)
	}
	if err := createPrivateDirectory(dir); err != nil {
		return manifest, err
	}
	// Making the mark fails if another restore has, and no server starts while it is there.
	mark := filepath.Join(dir, restoringName)
	if err := os.Mkdir(mark, 0o700); err != nil {
		return manifest, err
	}
	if err = disk.SyncDirs(dir, filepath.Dir(dir)); err == nil {
		manifest, err = backup.Unpack(from, dir)
	}
	if err == nil {
		err = putOnHold(filepath.Join(dir, databaseName), manifest, clock)
	}
	if err != nil {
		if cleanupErr := removeAllBut(dir, restoringName); cleanupErr != nil {
			return manifest, errors.Join(err, cleanupErr)
		}
	}
	return manifest, errors.Join(err, os.Remove(mark), disk.SyncDirs(dir))
}

func putOnHold(database string, manifest backup.Manifest, clock clockwork.Clock) error {
	if !hasContent(database) {
		return fmt.Errorf("%w (it has no database)", backup.ErrDamaged)
	}
	db, err := kv.Open(database)
	if err != nil {
		return err
	}
	err = db.Update(func(tx *kv.Tx) error {
		store.RestoreHold{BackupAt: instant.Of(manifest.TakenAt), RestoredAt: instant.Of(clock.Now())}.Begin(tx)
		notify.MarkAllMaybeSent(tx)
		return trigger.SkipPastTicks(tx, clock)
	})
	return errors.Join(err, db.Close())
}

// contents leaves out what a new file system starts with.
func contents(dir string) ([]os.DirEntry, error) {
	entries, err := os.ReadDir(dir)
	return slices.DeleteFunc(entries, func(entry os.DirEntry) bool { return entry.Name() == "lost+found" }), err
}

func removeAllBut(dir, kept string) error {
	entries, err := contents(dir)
	for _, entry := range entries {
		if entry.Name() != kept {
			err = errors.Join(err, os.RemoveAll(filepath.Join(dir, entry.Name())))
		}
	}
	return err
}
