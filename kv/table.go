package kv

import (
	"bytes"
	"fmt"
	"iter"
	"reflect"
	"slices"
	"sync"

	"github.com/google/uuid"

	"croft/internal/codec"
)

type table struct {
	name         []byte
	rowType      reflect.Type
	perWorkspace bool
	checksumSeed uint32
	loggedErrors sync.Map
}

var tables = map[string]*table{}

// Table holds rows of one type. Declare it as a package-level variable.
type Table[Row any] struct {
	*table
	skipsDamaged bool
}

// NewTable declares a table that belongs to the whole server.
func NewTable[Row any](name string) Table[Row] {
	return Table[Row]{table: declareTable[Row](name, false)}
}

// NewWorkspaceTable declares a table whose keys start with a workspace's id.
func NewWorkspaceTable[Row any](name string) Table[Row] {
	return Table[Row]{table: declareTable[Row](name, true)}
}

func declareTable[Row any](name string, perWorkspace bool) *table {
	if tables[name] != nil {
		panic("kv: table " + name + " is declared twice")
	}
	tables[name] = &table{name: []byte(name), rowType: reflect.TypeFor[Row](), perWorkspace: perWorkspace, checksumSeed: computeTableSeed([]byte(name))}
	return tables[name]
}

// GetRowTypes returns the schema of the database: each declared table's row type, by the table's name.
func GetRowTypes() map[string]reflect.Type {
	types := make(map[string]reflect.Type, len(tables))
	for name, t := range tables {
		types[name] = t.rowType
	}
	return types
}

// SkipDamaged returns a view of the table whose scans log and omit the rows with a checksum mismatch.
// It is for work queues, where one such row must not block the others.
func (t Table[Row]) SkipDamaged() Table[Row] { return Table[Row]{table: t.table, skipsDamaged: true} }

// Get returns the row under key, or the zero row and false.
func (t Table[Row]) Get(tx *Tx, key Key) (row Row, found bool) {
	stored := storedRow{key: key, value: t.lookUp(tx, key)}
	if stored.value == nil {
		return row, false
	}
	abortOnError(t.verifyRow(stored))
	return t.decode(stored), true
}

// Put stores row under key.
func (t Table[Row]) Put(tx *Tx, key Key, row Row) { tx.write(t.table, key, t.encode(key, row)) }

// Add is Put for a key that is known to have no row. It skips the lookup.
func (t Table[Row]) Add(tx *Tx, key Key, row Row) { tx.replace(t.table, key, nil, t.encode(key, row)) }

// Scan yields the rows whose keys start with prefix, in key order. A yielded
// key is valid only in the transaction. Do not write to the table meanwhile.
func (t Table[Row]) Scan(tx *Tx, prefix Key) iter.Seq2[Key, Row] { return t.ScanFrom(tx, prefix, nil) }

// ScanFrom is Scan, starting at the first key that is not before from.
func (t Table[Row]) ScanFrom(tx *Tx, prefix, from Key) iter.Seq2[Key, Row] {
	return t.decodeAll(t.scanForward(tx, prefix, from))
}

// ScanBack is Scan in reverse, over the keys that sort before the given one (all, if nil).
func (t Table[Row]) ScanBack(tx *Tx, prefix, before Key) iter.Seq2[Key, Row] {
	return t.decodeAll(t.scanBackward(tx, prefix, before))
}

func (t Table[Row]) decodeAll(rows iter.Seq[storedRow]) iter.Seq2[Key, Row] {
	return func(yield func(Key, Row) bool) {
		for stored := range rows {
			err := t.verifyRow(stored)
			if err != nil && t.skipsDamaged {
				t.logSkippedRow(err)
				continue
			}
			if abortOnError(err); !yield(stored.key, t.decode(stored)) {
				return
			}
		}
	}
}

// ListRows returns the rows whose keys start with prefix, in key order.
func (t Table[Row]) ListRows(tx *Tx, prefix Key) []Row {
	rows := []Row{}
	for _, row := range t.Scan(tx, prefix) {
		rows = append(rows, row)
	}
	return rows
}

func (t Table[Row]) encode(key Key, row Row) []byte {
	encodedRow, err := codec.Marshal(&row)
	abortOnError(err)
	return addChecksums(t.checksumSeed, key, encodedRow)
}

func (t Table[Row]) decode(verified storedRow) (row Row) {
	if err := codec.Unmarshal(verified.value[rowHeaderSize:], &row); err != nil {
		abortOnError(fmt.Errorf("decode row %x of table %s: %w", verified.key, t.name, err))
	}
	return row
}

// Has reports whether there is a row under key.
func (t *table) Has(tx *Tx, key Key) bool { return t.lookUp(tx, key) != nil }

// HasPrefix reports whether some key starts with prefix.
func (t *table) HasPrefix(tx *Tx, prefix Key) bool {
	for range t.scanKeys(tx, prefix) {
		return true
	}
	return false
}

// Count is the number of keys that start with prefix. It visits each.
func (t *table) Count(tx *Tx, prefix Key) (count int) {
	for range t.scanKeys(tx, prefix) {
		count++
	}
	return count
}

// Delete removes the row under key, if there is one.
func (t *table) Delete(tx *Tx, key Key) { tx.write(t, key, nil) }

// DeletePrefix removes every row whose key starts with prefix.
func (t *table) DeletePrefix(tx *Tx, prefix Key) { t.deleteRows(tx, prefix, -1) }

// deleteRows deletes at most limit rows under prefix (all, if limit is negative), and returns their number.
func (t *table) deleteRows(tx *Tx, prefix Key, limit int) int {
	var keys []Key
	for row := range t.scanForward(tx, prefix, nil) {
		if len(keys) == limit {
			break
		}
		if bytes.HasPrefix(row.key, prefix) {
			keys = append(keys, slices.Clone(row.key))
		}
	}
	for _, key := range keys {
		t.Delete(tx, key)
	}
	return len(keys)
}

// DropWorkspace deletes a workspace's rows from every workspace table. It uses many small commits, so that other writes
// continue. Calling it again finishes an interrupted drop.
func (db *DB) DropWorkspace(workspace uuid.UUID) error {
	const rowsPerCommit = 5000
	for _, t := range tables {
		for more := t.perWorkspace; more; {
			removed, err := Write(db, func(tx *Tx) (int, error) { return t.deleteRows(tx, ID(workspace), rowsPerCommit), nil })
			if err != nil {
				return err
			}
			more = removed == rowsPerCommit
		}
	}
	return nil
}
