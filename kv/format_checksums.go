package kv

import (
	"errors"
	"log/slog"

	"github.com/google/uuid"
	"go.etcd.io/bbolt"
)

// migrateToChecksums replaces a file of format 1 with a copy in which rows have checksums and workspaces have sizes.
// The copy is written in small commits, so memory does not grow with the file, and the original is untouched until the rename.
func migrateToChecksums(source *bbolt.DB, path string) (*openedFile, error) {
	slog.Info("migrating the database", "to_format", checksumFormat, "bytes", getFileSize(source))
	return replaceWithCopy(path, func(target *bbolt.DB) (bool, error) {
		sizes := map[uuid.UUID]int64{}
		err := source.View(func(tx *bbolt.Tx) error {
			return tx.ForEach(func(name []byte, bucket *bbolt.Bucket) error {
				if string(name) == formatBucket {
					return nil
				}
				return copyWithChecksums(target, name, bucket.Cursor(), sizes)
			})
		})
		if err != nil {
			return false, err
		}
		return true, target.Update(func(bolt *bbolt.Tx) error {
			if err := errors.Join(createTables(bolt), writeFormat(bolt, checksumFormat)); err != nil {
				return err
			}
			tx := newWriteTx(bolt)
			tx.addedBytes = sizes
			return tx.run(saveWorkspaceSizes)
		})
	})
}

// copyWithChecksums copies the rows of one table to target, and adds their sizes to workspaceBytes.
func copyWithChecksums(target *bbolt.DB, tableName []byte, source *bbolt.Cursor, workspaceBytes map[uuid.UUID]int64) (err error) {
	declared, seed := tables[string(tableName)], computeTableSeed(tableName)
	for key, value := source.First(); key != nil && err == nil; {
		err = target.Update(func(tx *bbolt.Tx) error {
			bucket, err := tx.CreateBucketIfNotExists(tableName)
			if err != nil {
				return err
			}
			bucket.FillPercent = fillPercent
			for copiedBytes := int64(0); key != nil && copiedBytes < bytesPerCopyCommit; key, value = source.Next() {
				stored := addChecksums(seed, key, value)
				if err := bucket.Put(key, stored); err != nil {
					return err
				}
				if copiedBytes += getRowSize(key, stored); declared == nil {
					continue
				}
				if workspace, ok := declared.getWorkspace(key); ok {
					workspaceBytes[workspace] += getRowSize(key, stored)
				}
			}
			return nil
		})
	}
	return err
}
