package kv

import (
	"bytes"
	"iter"
	"log/slog"

	"go.etcd.io/bbolt"
)

// A storedRow is a key and its value with the checksums. The key is nil past either end of a table.
type storedRow struct {
	key, value []byte
	hasBadKey  bool
}

// A cursor reads one table's stored rows, and verifies each key that it passes.
type cursor struct {
	table *table
	bolt  *bbolt.Cursor
}

func (t *table) newCursor(tx *Tx) cursor { return cursor{t, tx.getBucket(t).Cursor()} }

func (c cursor) move(step func() (key, value []byte)) (row storedRow) {
	abortOnError(catchDamage(func() error {
		row.key, row.value = step()
		row.hasBadKey = row.key != nil && !isKeyIntact(c.table.checksumSeed, row.key, row.value)
		return nil
	}))
	return row
}

// seek moves to the first row whose key is not before key.
func (c cursor) seek(key Key) storedRow {
	return c.move(func() ([]byte, []byte) { return c.bolt.Seek(key) })
}

// moveBack moves to the row before current, which is the cursor's position.
func (c cursor) moveBack(current storedRow) storedRow {
	if current.key == nil {
		return c.move(c.bolt.Last)
	}
	return c.move(c.bolt.Prev)
}

// lookUp returns the stored value under key, or nil. A corrupt key misdirects the binary search, which then ends next to
// it. In that case lookUp checks the nearby rows to determine whether key is really absent.
func (t *table) lookUp(tx *Tx, key Key) []byte {
	c := t.newCursor(tx)
	next := c.seek(key)
	if next.key != nil && bytes.Equal(next.key, key) && !next.hasBadKey {
		return next.value
	}
	if next.hasBadKey && bytes.Equal(next.key, key) || (next.hasBadKey || c.moveBack(next).hasBadKey) && c.isNearby(key) {
		abortOnError(newChecksumError(t.name, key))
	}
	return nil
}

// isNearby reports whether a row within one page of the position of key has the checksum of key.
func (c cursor) isNearby(key Key) bool {
	const maxRowsPerPage = 1024
	for _, step := range []func() ([]byte, []byte){c.bolt.Next, c.bolt.Prev} {
		row := c.seek(key)
		if row.key == nil {
			row = c.moveBack(row)
		}
		for distance := 0; row.key != nil && distance < maxRowsPerPage; distance++ {
			if isKeyIntact(c.table.checksumSeed, key, row.value) {
				return true
			}
			row = c.move(step)
		}
	}
	return false
}

// scanForward yields the rows under prefix, starting at the key from. It also yields each row in or next to that range
// whose key is corrupt, since the row may belong to the range.
func (t *table) scanForward(tx *Tx, prefix, from Key) iter.Seq[storedRow] {
	return func(yield func(storedRow) bool) {
		if bytes.Compare(from, prefix) < 0 {
			from = prefix
		}
		c := t.newCursor(tx)
		first := c.seek(from)
		if previous := c.moveBack(first); previous.hasBadKey && !yield(previous) {
			return
		}
		// Most scans of a queue are empty, and need no second search.
		if first.key != nil && (first.hasBadKey || bytes.HasPrefix(first.key, prefix)) {
			c.yieldRows(c.seek(from), c.bolt.Next, prefix, yield)
		}
	}
}

// scanBackward is scanForward in reverse order, over the keys that sort before the key before (all, if nil).
func (t *table) scanBackward(tx *Tx, prefix, before Key) iter.Seq[storedRow] {
	return func(yield func(storedRow) bool) {
		if before == nil {
			before = prefix.getUpperBound()
		}
		c := t.newCursor(tx)
		var next storedRow
		if before != nil {
			next = c.seek(before)
		}
		if !next.hasBadKey || yield(next) {
			c.yieldRows(c.moveBack(next), c.bolt.Prev, prefix, yield)
		}
	}
}

func (c cursor) yieldRows(row storedRow, step func() ([]byte, []byte), prefix Key, yield func(storedRow) bool) {
	for row.key != nil && (row.hasBadKey || bytes.HasPrefix(row.key, prefix)) && yield(row) {
		row = c.move(step)
	}
}

// scanKeys yields the keys under prefix without reading their rows.
func (t *table) scanKeys(tx *Tx, prefix Key) iter.Seq[Key] {
	return func(yield func(Key) bool) {
		for row := range t.scanForward(tx, prefix, nil) {
			if row.hasBadKey {
				abortOnError(newChecksumError(t.name, row.key))
			}
			if !yield(row.key) {
				return
			}
		}
	}
}

// verifyRow returns an error unless both checksums of row match.
func (t *table) verifyRow(row storedRow) error {
	return catchDamage(func() error {
		if row.hasBadKey || !isValueIntact(row.value) {
			return newChecksumError(t.name, row.key)
		}
		return nil
	})
}

// logSkippedRow logs each distinct error once, since background loops meet the same row repeatedly.
func (t *table) logSkippedRow(err error) {
	if _, isLogged := t.loggedErrors.LoadOrStore(err.Error(), true); !isLogged {
		slog.Error("a damaged row was skipped", "error", err)
	}
}
