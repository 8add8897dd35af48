package kv

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.etcd.io/bbolt"

	"croft/internal/apierror"
	"croft/internal/codec"
)

func discardSnapshot(int64, io.WriterTo) error { return nil }

func getWord(db *DB, key Key) (string, error) {
	return Read(db, func(tx *Tx) (string, error) { word, _ := words.Get(tx, key); return word, nil })
}

// Each byte of one row is inverted in turn: its key, its checksums and its value.
func TestAFlippedByteIsNeverReadAsData(t *testing.T) {
	const rowCount, damagedIndex = 400, 200
	getKey := func(index int) Key { return Text(fmt.Sprintf("key-%03d", index)) }
	path := createTempPath(t)
	db := openAt(t, path)
	require.NoError(t, db.Update(func(tx *Tx) error {
		for index := range rowCount {
			words.Put(tx, getKey(index), fmt.Sprint("value-", index))
		}
		return nil
	}))
	require.NoError(t, db.Close())
	original, err := os.ReadFile(path)
	require.NoError(t, err)
	original = original[:256<<10]
	key := getKey(damagedIndex)
	row := append(bytes.Clone(key), words.encode(key, "value-200")...)
	require.Equal(t, 1, bytes.Count(original, row))

	for offset := range row {
		content := bytes.Clone(original)
		content[bytes.Index(original, row)+offset] ^= 0xff
		require.NoError(t, os.WriteFile(path, content, 0o600))
		db := openAt(t, path)

		_, err := getWord(db, key)
		require.ErrorIs(t, err, ErrDamaged, "offset %d", offset)
		assert.Equal(t, "the database is damaged: checksum mismatch in a row of table test_words", apierror.ToPublic(err).Message)
		require.ErrorIs(t, db.View(func(tx *Tx) error { words.ListRows(tx, Key(nil).TextPrefix("key-")); return nil }), ErrDamaged)
		require.ErrorContains(t, db.Snapshot(discardSnapshot), "checksum mismatch")
		for index := range rowCount {
			// A corrupt key can hide other rows of its page, which must not read as absent.
			if word, err := getWord(db, getKey(index)); err == nil || index != damagedIndex && offset >= len(key) {
				require.Equal(t, fmt.Sprint("value-", index), word, "offset %d", offset)
			}
		}
		require.NoError(t, db.View(func(tx *Tx) error {
			assert.Len(t, words.SkipDamaged().ListRows(tx, nil), rowCount-1)
			assert.False(t, words.Has(tx, Text("key-200 absent")))
			return nil
		}))
		putWords(t, db, "unrelated")
		if offset >= len(key) {
			require.NoError(t, db.Update(func(tx *Tx) error { words.Put(tx, key, "replaced"); return nil }))
			require.NoError(t, db.Snapshot(discardSnapshot))
		}
		require.NoError(t, db.Close())
	}
}

func TestFormat1IsMigratedInSeveralCommits(t *testing.T) {
	const rowCount = 2500
	path, workspace, word := createTempPath(t), NewID(), strings.Repeat("x", 10_000)
	require.Greater(t, rowCount*len(word), 2*bytesPerCopyCommit)
	bolt, err := bbolt.Open(path, 0o600, nil)
	require.NoError(t, err)
	require.NoError(t, bolt.Update(func(tx *bbolt.Tx) error {
		putRow := func(tableName string, key Key, row any) {
			bucket, err := tx.CreateBucketIfNotExists([]byte(tableName))
			require.NoError(t, err)
			encoded, err := codec.Marshal(row)
			require.NoError(t, err)
			require.NoError(t, bucket.Put(key, encoded))
		}
		putRow("format", Text("version"), 1)
		putRow("test_numbers", ID(workspace), 7)
		putRow("undeclared", Text("key"), true)
		for index := range int64(rowCount) {
			putRow("test_words", Key(nil).Int(index), word)
		}
		return nil
	}))
	require.NoError(t, bolt.Close())

	original, err := os.ReadFile(path)
	require.NoError(t, err)
	require.NoError(t, os.MkdirAll(path+compactingSuffix+"/blocked", 0o700))
	_, err = Open(path)
	require.ErrorContains(t, err, "migrate from format 1")
	afterFailure, err := os.ReadFile(path)
	require.NoError(t, err)
	require.True(t, bytes.Equal(original, afterFailure))
	require.NoError(t, os.RemoveAll(path+compactingSuffix))
	require.NoError(t, os.WriteFile(path+compactingSuffix, []byte("left by a crash"), 0o600))

	for range 2 {
		db := openAt(t, path)
		require.NoError(t, db.Snapshot(discardSnapshot))
		migrated := readAllWords(t, db)
		require.Len(t, migrated, rowCount)
		assert.Equal(t, word, migrated[rowCount-1])
		require.NoError(t, db.View(func(tx *Tx) error {
			assert.Equal(t, []int{7}, numbers.ListRows(tx, nil))
			assert.Equal(t, getRowSize(ID(workspace), numbers.encode(ID(workspace), 7)), tx.GetWorkspaceSize(workspace))
			assert.Equal(t, 1, tx.bolt.Bucket([]byte("undeclared")).Stats().KeyN)
			return nil
		}))
		require.NoError(t, db.Close())
	}
}

func TestWorkspaceSizeCountsOnlyCommittedRows(t *testing.T) {
	db, workspace := openAt(t, createTempPath(t)), NewID()
	getSize := func() int64 {
		size, err := Read(db, func(tx *Tx) (int64, error) { return tx.GetWorkspaceSize(workspace), nil })
		require.NoError(t, err)
		return size
	}
	require.NoError(t, db.Update(func(tx *Tx) error {
		numbers.Put(tx, ID(workspace), 1<<40)
		numbers.Put(tx, ID(workspace), 1)
		assert.Error(t, tx.Try(func(tx *Tx) error { numbers.Put(tx, ID(workspace).Int(1), 1); return io.EOF }))
		return nil
	}))
	assert.Equal(t, getRowSize(ID(workspace), numbers.encode(ID(workspace), 1)), getSize())
	require.NoError(t, db.DropWorkspace(workspace))
	assert.Zero(t, getSize())
}
