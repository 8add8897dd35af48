// Package kvtest opens real databases for tests, and slows down their commits.
package kvtest

import (
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"croft/kv"
)

// Open returns an empty database that closes when the test ends.
func Open(t testing.TB) *kv.DB {
	t.Helper()
	db, err := kv.Open(filepath.Join(t.TempDir(), "croft.db"))
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, db.Close()) })
	return db
}

// DelayCommits puts about 100 calls of pause between each later write and its commit, until the test ends. Whatever
// does not wait for the commit therefore happens first. pause must yield for long enough that a goroutine can start.
//
// It keeps the writer occupied with slow writes that change nothing. Each one queues the next shortly before it
// returns, so the next is last in its batch, and runs after the other writes have been applied.
func DelayCommits(t testing.TB, db *kv.DB, pause func()) {
	const pauseCount, pausesBeforeQueueing = 100, 95
	var isStopped atomic.Bool
	var writes sync.WaitGroup
	started := make(chan struct{})
	signalStart := sync.OnceFunc(func() { close(started) })
	var queueSlowWrite func()
	queueSlowWrite = func() {
		assert.NoError(t, db.Update(func(*kv.Tx) error {
			signalStart()
			for index := 0; index < pauseCount && !isStopped.Load(); index++ {
				if index == pausesBeforeQueueing {
					writes.Go(queueSlowWrite)
				}
				pause()
			}
			return nil
		}))
	}
	writes.Go(queueSlowWrite)
	<-started
	t.Cleanup(func() {
		isStopped.Store(true)
		writes.Wait()
	})
}
