// Package sweep deletes expired rows to keep storage bounded. Readers must still check expiry themselves.
package sweep

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/jonboulle/clockwork"

	"croft/kv"
)

// RunHourly calls sweep immediately and then every hour, until ctx ends.
func RunHourly(ctx context.Context, clock clockwork.Clock, sweep func() error) {
	for {
		if err := sweep(); err != nil {
			slog.Error("clean-up failed, and will be tried again in an hour", "error", err)
		}
		select {
		case <-ctx.Done():
			return
		case <-clock.After(time.Hour):
		}
	}
}

// DeleteExpiredRows deletes the rows for which isExpired returns true. It uses small commits, so that other writes
// continue.
func DeleteExpiredRows[Row any](db *kv.DB, table kv.Table[Row], isExpired func(*kv.Tx, Row) bool) error {
	const rowsPerCommit = 500
	keys, err := kv.Read(db, func(tx *kv.Tx) (keys []kv.Key, _ error) {
		for key, row := range table.SkipDamaged().Scan(tx, nil) {
			if isExpired(tx, row) {
				keys = append(keys, slices.Clone(key))
			}
		}
		return keys, nil
	})
	if err != nil {
		return err
	}
	for chunk := range slices.Chunk(keys, rowsPerCommit) {
		err := db.Update(func(tx *kv.Tx) error {
			for _, key := range chunk {
				if row, found := table.Get(tx, key); found && isExpired(tx, row) { // it may have been renewed meanwhile
					table.Delete(tx, key)
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}
