package kv

import lru "github.com/hashicorp/golang-lru/v2"

// RowCache caches the decoded rows of a table that is read far more often than it is written. It is keyed by a row's
// stored bytes, so it is never stale. Callers share a cached row, and must not modify what it points to.
type RowCache[Row any] struct {
	table   Table[Row]
	decoded *lru.Cache[string, Row]
}

// NewRowCache returns an empty cache for table.
func NewRowCache[Row any](table Table[Row]) RowCache[Row] {
	decoded, _ := lru.New[string, Row](256)
	return RowCache[Row]{table, decoded}
}

// Get is Table.Get, but does not decode a row that is in the cache.
func (m RowCache[Row]) Get(tx *Tx, key Key) (row Row, found bool) {
	const maxCachedRowBytes = 16 << 10
	stored := m.table.lookUp(tx, key)
	if stored == nil || len(stored) > maxCachedRowBytes {
		return m.table.Get(tx, key)
	}
	if row, found = m.decoded.Get(string(stored)); !found {
		row, _ = m.table.Get(tx, key)
		m.decoded.Add(string(stored), row)
	}
	return row, true
}
