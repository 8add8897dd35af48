package kv

import "go.etcd.io/bbolt"

// Stats describes the file, and the commits since it was opened.
type Stats struct {
	// Bytes includes FreeBytes, which later writes will use.
	Bytes, FreeBytes       int64
	Commits, FailedCommits int64
}

// GetStats reads no rows. The sizes are zero once the database is closed.
func (db *DB) GetStats() Stats {
	stats := Stats{Commits: db.commits.Load(), FailedCommits: db.failedCommits.Load()}
	_ = db.view(func(tx *bbolt.Tx) error {
		stats.Bytes, stats.FreeBytes = tx.Size(), getFreeBytes(tx)
		return nil
	})
	return stats
}

func getFreeBytes(tx *bbolt.Tx) int64 {
	pages := tx.DB().Stats()
	return int64(pages.FreePageN+pages.PendingPageN) * int64(tx.DB().Info().PageSize)
}

var probes = NewTable[[]byte]("probe")

// maxProbeBytes limits what an anonymous health check can make the server write.
const maxProbeBytes = 32 << 20

// CheckHealth returns an error while commits are failing. After a failed commit it attempts a probe write, since there may
// be no other write. The probe is as large as the largest failed commit, since a full disk still accepts small ones.
func (db *DB) CheckHealth() error {
	db.probing.Lock()
	defer db.probing.Unlock()
	size := db.failedBytes.Load()
	if size == 0 {
		return nil
	}
	key := Text("probe")
	err := db.Update(func(tx *Tx) error { probes.Put(tx, key.ID(NewID()), make([]byte, size)); return nil })
	if err == nil {
		err = db.Update(func(tx *Tx) error { probes.DeletePrefix(tx, key); return nil })
	}
	if err != nil {
		db.failedBytes.Store(size) // the probe's own failure must not make the next one larger
	} else {
		db.failedBytes.CompareAndSwap(size, 0)
	}
	return err
}

// recordCommit updates the commit statistics. The caller must hold db.committing.
func (db *DB) recordCommit(tx *bbolt.Tx, err error) {
	if db.commits.Add(1); err != nil {
		db.failedCommits.Add(1)
		stats := tx.Stats()
		db.failedBytes.Store(min(max(db.failedBytes.Load(), stats.GetPageAlloc(), 1<<20), maxProbeBytes))
	}
}
