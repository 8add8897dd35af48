package kv

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/jonboulle/clockwork"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func putBulkRows(t *testing.T, db *DB, rows, size int) {
	t.Helper()
	require.NoError(t, db.Update(func(tx *Tx) error {
		for i := range rows {
			words.Put(tx, Text("bulk").Int(int64(i)), strings.Repeat("x", size))
		}
		return nil
	}))
}

func TestCompactingLosesNoWriteAndFailsNoRead(t *testing.T) {
	path := createTempPath(t)
	db := openAt(t, path)
	var workers sync.WaitGroup
	for worker := range 4 {
		workers.Go(func() {
			for i := range 100 {
				key := Text(fmt.Sprint(worker, "/", i))
				assert.NoError(t, db.Update(func(tx *Tx) error { words.Put(tx, key, "w"); return nil }))
				assert.NoError(t, db.View(func(tx *Tx) error { assert.True(t, words.Has(tx, key)); return nil }))
			}
		})
	}
	for range 10 {
		putBulkRows(t, db, 100, 1000)
		require.NoError(t, db.Update(func(tx *Tx) error { words.DeletePrefix(tx, Text("bulk")); return nil }))
		before := db.file.Load().bolt
		require.NoError(t, db.Compact())
		require.NotSame(t, before, db.file.Load().bolt)
	}
	workers.Wait()
	_, err := Open(path)
	require.ErrorIs(t, err, ErrLocked)
	require.NoError(t, db.Close())
	assert.Len(t, readAllWords(t, openAt(t, path)), 400)
}

func TestOnlyASparseFileIsCompactedAutomatically(t *testing.T) {
	path := createTempPath(t)
	db := openAt(t, path)
	once, cancel := context.WithCancel(t.Context())
	cancel()
	putWords(t, db, "kept")
	putBulkRows(t, db, 70, 1<<20)
	full := db.file.Load().bolt
	db.CompactWhenSparse(once, clockwork.NewFakeClock())
	assert.Same(t, full, db.file.Load().bolt)

	require.NoError(t, db.Update(func(tx *Tx) error { words.DeletePrefix(tx, Text("bulk")); return nil }))
	db.CompactWhenSparse(once, clockwork.NewFakeClock())
	info, err := os.Stat(path)
	require.NoError(t, err)
	assert.Less(t, info.Size(), int64(20<<20))
	assert.Equal(t, []string{"kept"}, readAllWords(t, db))
}

func TestDamageIsReportedAndTheFileIsUnchanged(t *testing.T) {
	whole := createTempPath(t)
	db := openAt(t, whole)
	putBulkRows(t, db, 2000, 100)
	var content bytes.Buffer
	require.NoError(t, db.Snapshot(func(_ int64, snapshot io.WriterTo) error { _, err := snapshot.WriteTo(&content); return err }))
	good, page := content.Bytes(), os.Getpagesize()
	zeroed := func(from, to int) []byte {
		data := bytes.Clone(good)
		clear(data[from:to])
		return data
	}
	write := func(data []byte) string {
		path := createTempPath(t)
		require.NoError(t, os.WriteFile(path, data, 0o600))
		return path
	}
	for name, data := range map[string][]byte{
		"another file": []byte("hello"), "no header": zeroed(0, 2*page), "only a header": zeroed(2*page, len(good)), "cut short": good[:len(good)/2],
	} {
		path := write(data)
		_, err := Open(path)
		require.ErrorIs(t, err, ErrDamaged, name)
		assert.ErrorContains(t, err, path)
		after, _ := os.ReadFile(path)
		assert.True(t, bytes.Equal(data, after), name)
	}

	middle := len(good) / 2 / page * page
	db = openAt(t, write(zeroed(middle, middle+page)))
	assert.ErrorIs(t, db.View(func(tx *Tx) error { words.ListRows(tx, nil); return nil }), ErrDamaged)
	assert.ErrorIs(t, db.Snapshot(func(int64, io.WriterTo) error { return nil }), ErrDamaged)
	assert.ErrorIs(t, db.Compact(), ErrDamaged)
	assert.NoFileExists(t, db.path+compactingSuffix)
	assert.NotErrorIs(t, db.View(func(*Tx) error { panic("a bug") }), ErrDamaged)
}

func TestHealthFollowsCommits(t *testing.T) {
	db := openAt(t, createTempPath(t))
	require.NoError(t, db.CheckHealth())
	limit := func(bytes int) {
		require.NoError(t, db.Update(func(*Tx) error { db.file.Load().bolt.MaxSize = bytes; return nil }))
	}
	limit(1)
	require.Error(t, db.Update(func(tx *Tx) error { words.Put(tx, Text("a"), strings.Repeat("x", 1<<20)); return nil }))
	assert.Error(t, db.CheckHealth())
	limit(0)
	assert.NoError(t, db.CheckHealth())
	assert.EqualValues(t, 2, db.GetStats().FailedCommits)
}
