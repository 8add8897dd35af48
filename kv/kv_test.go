package kv

import (
	"errors"
	"iter"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var (
	words   = NewTable[string]("test_words")
	numbers = NewWorkspaceTable[int]("test_numbers")
)

func openAt(t *testing.T, path string, steps ...migration) *DB {
	t.Helper()
	db, err := open(path, steps)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, db.Close()) })
	return db
}

func createTempPath(t *testing.T) string { return filepath.Join(t.TempDir(), "croft.db") }

func putWords(t *testing.T, db *DB, texts ...string) {
	t.Helper()
	require.NoError(t, db.Update(func(tx *Tx) error {
		for _, text := range texts {
			words.Put(tx, Text(text), text)
		}
		return nil
	}))
}

func readAllWords(t *testing.T, db *DB) []string {
	t.Helper()
	rows, err := Read(db, func(tx *Tx) ([]string, error) { return words.ListRows(tx, nil), nil })
	require.NoError(t, err)
	return rows
}

func TestAFailedWriteDoesNotAffectItsBatch(t *testing.T) {
	db := openAt(t, createTempPath(t))
	putWords(t, db, "kept", "old")
	var committedNames []string
	attempt := func(name string, end func(*Tx) error) *queuedWrite {
		return &queuedWrite{done: make(chan struct{}), fn: func(tx *Tx) error {
			words.Put(tx, Text(name), name)
			tx.AfterCommit(func() { committedNames = append(committedNames, name) })
			return end(tx)
		}}
	}
	batch := []*queuedWrite{
		attempt("first", func(*Tx) error { return nil }),
		attempt("refused", func(tx *Tx) error {
			words.Delete(tx, Text("kept"))
			words.Put(tx, Text("old"), "new")
			words.Put(tx, Text("first"), "overwritten")
			return errors.New("refused")
		}),
		attempt("panicked", func(*Tx) error { panic("boom") }),
		attempt("oversized", func(tx *Tx) error {
			words.Put(tx, Text(strings.Repeat("k", 40_000)), "")
			return nil
		}),
		attempt("last", func(*Tx) error { return nil }),
	}
	db.commitBatch(batch)

	require.NoError(t, errors.Join(batch[0].err, batch[4].err))
	require.EqualError(t, batch[1].err, "refused")
	require.ErrorContains(t, batch[2].err, "boom")
	require.ErrorContains(t, batch[3].err, "key too large")
	assert.Equal(t, []string{"first", "kept", "last", "old"}, readAllWords(t, db))
	assert.Equal(t, []string{"first", "last"}, committedNames)
}

func TestConcurrentWritesEachRunOnce(t *testing.T) {
	db, key := openAt(t, createTempPath(t)), ID(NewID())
	var group sync.WaitGroup
	for range 500 {
		group.Go(func() {
			assert.NoError(t, db.Update(func(tx *Tx) error {
				n, _ := numbers.Get(tx, key)
				numbers.Put(tx, key, n+1)
				return nil
			}))
		})
	}
	group.Wait()
	rows, err := Read(db, func(tx *Tx) ([]int, error) { return numbers.ListRows(tx, key), nil })
	require.NoError(t, err)
	assert.Equal(t, []int{500}, rows)
}

func TestScans(t *testing.T) {
	db := openAt(t, createTempPath(t))
	putWords(t, db, "a", "a\x00b", "ab", "ac", "b")
	collect := func(rows iter.Seq2[Key, string]) (actual []string) {
		for _, row := range rows {
			actual = append(actual, row)
		}
		return actual
	}
	underA := Key(nil).TextPrefix("a")
	require.NoError(t, db.View(func(tx *Tx) error {
		assert.Equal(t, []string{"a"}, collect(words.Scan(tx, Text("a"))))
		assert.Equal(t, []string{"ab", "ac"}, collect(words.ScanFrom(tx, underA, Text("ab"))))
		assert.Equal(t, []string{"ac", "ab", "a\x00b", "a"}, collect(words.ScanBack(tx, underA, nil)))
		assert.Equal(t, []string{"a\x00b", "a"}, collect(words.ScanBack(tx, underA, Text("ab"))))
		assert.Equal(t, []string{"b"}, collect(words.ScanBack(tx, Text("b"), nil)))
		assert.Empty(t, collect(words.ScanBack(tx, Text("c"), nil)))
		return nil
	}))
}

func TestDropWorkspaceRemovesOnlyItsRows(t *testing.T) {
	db, dropped, kept := openAt(t, createTempPath(t)), NewID(), NewID()
	require.NoError(t, db.Update(func(tx *Tx) error {
		for i := range 12_000 {
			numbers.Put(tx, ID(dropped).Int(int64(i)), i)
		}
		numbers.Put(tx, ID(kept), 7)
		words.Put(tx, ID(dropped), "server-wide")
		return nil
	}))
	require.NoError(t, db.DropWorkspace(dropped))
	rows, err := Read(db, func(tx *Tx) ([]int, error) { return numbers.ListRows(tx, nil), nil })
	require.NoError(t, err)
	assert.Equal(t, []int{7}, rows)
	assert.Equal(t, []string{"server-wide"}, readAllWords(t, db))
}

func TestFormatVersions(t *testing.T) {
	path := createTempPath(t)
	db := openAt(t, path)
	putWords(t, db, "v1")
	_, err := open(path, nil)
	require.ErrorIs(t, err, ErrLocked)
	require.NoError(t, db.Close())

	runs := 0
	migrate := func(tx *Tx) error {
		runs++
		words.Put(tx, Text("v1"), "v2")
		return nil
	}
	_, err = open(path, []migration{migrate, func(*Tx) error { return errors.New("no room") }})
	require.ErrorContains(t, err, "migrate from format 3: no room")
	db = openAt(t, path)
	assert.Equal(t, []string{"v1"}, readAllWords(t, db), "a failed migration changes nothing")
	require.NoError(t, db.Close())

	runs = 0
	for range 2 {
		db = openAt(t, path, migrate)
		assert.Equal(t, []string{"v2"}, readAllWords(t, db))
		require.NoError(t, db.Close())
	}
	assert.Equal(t, 1, runs)

	_, err = open(path, nil)
	require.ErrorContains(t, err, "data format is 3 and this Croft reads up to 2")
}

func TestAWatchSeesOnlyItsWorkspace(t *testing.T) {
	db, watched, other := openAt(t, createTempPath(t)), NewID(), NewID()
	put := func(workspace Key, n int) {
		require.NoError(t, db.Update(func(tx *Tx) error { numbers.Put(tx, workspace, n); return nil }))
	}
	watch := db.Watch(watched)
	put(ID(other), 1)
	assert.Empty(t, watch.C)
	put(ID(watched), 1)
	put(ID(watched), 2)
	<-watch.C
	assert.Equal(t, []string{"test_numbers"}, watch.TakeChangedTables())
	assert.Empty(t, watch.TakeChangedTables())
	watch.Close()
	put(ID(watched), 3)
	assert.Empty(t, watch.C)
}
