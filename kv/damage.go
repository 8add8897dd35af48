package kv

import (
	"errors"
	"fmt"
	"runtime/debug"

	"go.etcd.io/bbolt"

	"croft/internal/apierror"
)

// ErrDamaged means that the file is corrupt.
var ErrDamaged = errors.New("the database is damaged")

const damageHint = "The server's operator must restore a backup, unless the damaged item can be overwritten or deleted."

func newDamageError(cause any) error {
	return apierror.WrapStorageError(fmt.Errorf("%w (%v)", ErrDamaged, cause), ErrDamaged.Error(), damageHint)
}

// newChecksumError shows callers only the table, since key may belong to another workspace.
func newChecksumError(tableName, key []byte) error {
	return apierror.WrapStorageError(fmt.Errorf("%w (checksum mismatch in row %.100x of table %s)", ErrDamaged, key, tableName),
		fmt.Sprintf("%v: checksum mismatch in a row of table %s", ErrDamaged, tableName), damageHint)
}

// catchDamage runs access, which must only call bbolt. bbolt reports a corrupt page with a panic or a memory fault, which
// catchDamage returns as ErrDamaged.
func catchDamage(access func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = newDamageError(cause)
		}
	}()
	return access()
}

// verifyRows checks every row's checksums, and that a lookup of its key finds it. Unlike bbolt's own check, it is safe beside a writer.
func verifyRows(tx *bbolt.Tx) error {
	return catchDamage(func() error {
		return tx.ForEach(func(name []byte, bucket *bbolt.Bucket) error {
			if string(name) == formatBucket {
				return nil
			}
			lookup, seed := bucket.Cursor(), computeTableSeed(name)
			return bucket.ForEach(func(key, stored []byte) error {
				if !isKeyIntact(seed, key, stored) || !isValueIntact(stored) {
					return newChecksumError(name, key)
				}
				if found, _ := lookup.Seek(key); string(found) != string(key) {
					return newDamageError(fmt.Sprintf("the index of table %s does not lead to row %.100x", name, key))
				}
				return nil
			})
		})
	})
}
