package kv

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"go.etcd.io/bbolt"

	"croft/internal/codec"
	"croft/internal/disk"
)

// A migration turns data of one format version into the next.
type migration func(*Tx) error

// checksumFormat is the first format whose rows have checksums. See migrateToChecksums.
const checksumFormat = 2

// migrations[i] upgrades format checksumFormat+i. A released entry never changes.
var migrations []migration

// The version is stored without checksums, so that a build of any format can read it.
const formatBucket = "format"

var formatKey = Text("version")

// GetFormatVersion returns the version of the data format that this build reads and writes.
func GetFormatVersion() int { return checksumFormat + len(migrations) }

// readFormat returns zero for a new file.
func readFormat(bolt *bbolt.DB) (version int, err error) {
	err = catchDamage(func() error {
		return bolt.View(func(tx *bbolt.Tx) error {
			if firstBucket, _ := tx.Cursor().First(); firstBucket == nil {
				return nil
			}
			bucket, hasChecksums := tx.Bucket([]byte(formatBucket)), tx.Bucket(workspaceSizes.name) != nil
			if bucket == nil || codec.Unmarshal(bucket.Get(formatKey), &version) != nil || version < 1 || version < checksumFormat && hasChecksums {
				return newDamageError("its format version is invalid")
			}
			return nil
		})
	})
	return version, err
}

func writeFormat(tx *bbolt.Tx, version int) error {
	bucket, bucketErr := tx.CreateBucketIfNotExists([]byte(formatBucket))
	encoded, encodeErr := codec.Marshal(version)
	if err := errors.Join(bucketErr, encodeErr); err != nil {
		return err
	}
	return bucket.Put(formatKey, encoded)
}

// openUpgradedFile opens the file at path in the current format. A migration that fails changes no row.
func openUpgradedFile(path string, migrations []migration) (_ *openedFile, err error) {
	file, err := openFile(path)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, file.bolt.Close())
		}
	}()
	current := checksumFormat + len(migrations)
	stored, err := readFormat(file.bolt)
	if err != nil {
		return nil, err
	}
	_ = os.Remove(path + compactingSuffix) // a crash may have left one
	switch {
	case stored > current:
		return nil, fmt.Errorf("its data format is %d and this Croft reads up to %d: use a newer Croft", stored, current)
	case stored == 0:
		stored = current
	case stored < checksumFormat:
		migrated, err := migrateToChecksums(file.bolt, path)
		if err != nil {
			return nil, fmt.Errorf("migrate from format %d, which needs disk space for a copy of the file: %w", stored, err)
		}
		_ = file.bolt.Close() // it was only read
		file, stored = migrated, checksumFormat
	}
	// The previous process may have ended before it had recovered from a failed sync of a meta page.
	if err := errors.Join(disk.Rewrite(file.handle, 2*int64(file.bolt.Info().PageSize)), disk.SyncDirs(filepath.Dir(path))); err != nil {
		return nil, err
	}
	return file, file.update(func(tx *bbolt.Tx) error { return applyMigrations(newWriteTx(tx), stored, migrations) })
}

func createTables(tx *bbolt.Tx) error {
	for _, t := range tables {
		if _, err := tx.CreateBucketIfNotExists(t.name); err != nil {
			return err
		}
	}
	return nil
}

// applyMigrations applies the migrations from format stored in one transaction.
func applyMigrations(tx *Tx, stored int, migrations []migration) error {
	if err := createTables(tx.bolt); err != nil {
		return err
	}
	for index, migrate := range migrations[stored-checksumFormat:] {
		if err := tx.run(migrate); err != nil {
			return fmt.Errorf("migrate from format %d: %w", stored+index, err)
		}
	}
	return errors.Join(tx.run(saveWorkspaceSizes), writeFormat(tx.bolt, checksumFormat+len(migrations)))
}
