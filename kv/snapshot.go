package kv

import (
	"fmt"
	"io"

	"go.etcd.io/bbolt"
)

// Snapshot verifies every row, and passes a consistent copy of the file to save. Writes continue meanwhile.
func (db *DB) Snapshot(save func(size int64, content io.WriterTo) error) error {
	return db.view(func(tx *bbolt.Tx) error {
		if err := verifyRows(tx); err != nil {
			return fmt.Errorf("%s: %w", db.path, err)
		}
		return save(tx.Size(), tx)
	})
}
