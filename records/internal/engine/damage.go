package engine

import (
	"errors"
	"fmt"
	"strings"

	"croft/records/internal/duck"
)

// damageError means that a workspace's file has lost data. reason is shown to callers, so it contains no path.
type damageError struct {
	reason string
	cause  error
}

func (e damageError) Error() string { return e.cause.Error() }
func (e damageError) Unwrap() error { return e.cause }

func newMarkError(mark, expected int64) error {
	reason := fmt.Sprintf("the DuckDB file and its write-ahead log hold %d journal entries, expected %d", mark, expected)
	return damageError{reason, errors.New(reason)}
}

// classifyReadError marks as damage an error from opening an existing file or scanning its tables, unless it has another known cause.
func classifyReadError(err error) error {
	if _, fromDuckDB := errors.AsType[duck.Error](err); !fromDuckDB || duck.GetErrorClass(err) == duck.OutOfMemory || isLocked(err) || getDamageReason(err) != "" {
		return err
	}
	return damageError{"the DuckDB file or its write-ahead log is unreadable", err}
}

func isLocked(err error) bool {
	return err != nil && strings.Contains(err.Error(), "Could not set lock")
}

// getDamageReason returns "" for an error that does not come from a damaged file.
func getDamageReason(err error) string {
	if damage, ok := errors.AsType[damageError](err); ok {
		return damage.reason
	}
	switch class := duck.GetErrorClass(err); {
	case class == duck.Corruption:
		return "the DuckDB file or its write-ahead log fails a checksum"
	case class == "IO" && strings.Contains(err.Error(), "Could not read enough bytes"):
		return "the DuckDB file is truncated"
	}
	return ""
}

// verifyBlocks reads every stored value, which makes DuckDB verify the checksum of each block that is not in its cache.
func (db *database) verifyBlocks(conn *duck.Conn) error {
	if err := conn.BeginReadOnly(); err != nil {
		return err
	}
	// From the transaction's own snapshot, since a stream may be deleted meanwhile.
	names, err := conn.QueryStrings("SELECT name FROM " + schemaTable)
	for _, name := range names {
		if err == nil {
			err = conn.Exec("SELECT bit_xor(hash(COLUMNS(*))) FROM " + qualifyName(tableSchema, name))
		}
	}
	return classifyReadError(err)
}
