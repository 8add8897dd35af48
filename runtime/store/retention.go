package store

import (
	"context"
	"slices"

	"github.com/google/uuid"

	"croft/internal/instant"
	"croft/kv"
)

// RemoveRunsEndedBy deletes, in short commits, the runs that had ended by cutoff. It stops early when ctx ends.
func RemoveRunsEndedBy(ctx context.Context, db *kv.DB, cutoff instant.Instant) error {
	workspaces, err := kv.Read(db, func(tx *kv.Tx) ([]uuid.UUID, error) { return ListWorkspaces(tx), nil })
	for _, id := range workspaces {
		workspace := kv.ID(id)
		for from := workspace; from != nil && err == nil && ctx.Err() == nil; {
			from, err = kv.Write(db, func(tx *kv.Tx) (kv.Key, error) { return removeExpiredBatch(tx, workspace, from, cutoff), nil })
		}
	}
	return err
}

// removeExpiredBatch returns the key at which the next batch starts, or nil.
func removeExpiredBatch(tx *kv.Tx, workspace, from kv.Key, cutoff instant.Instant) (next kv.Key) {
	const rowsPerCommit = 2000
	var expired []Run
	rowCount := 0
	for _, run := range Runs.SkipDamaged().ScanFrom(tx, workspace, from) {
		if run.CreatedAt > cutoff {
			break
		}
		if rowCount++; rowCount > rowsPerCommit {
			next = run.Ref.Key()
			break
		}
		if isLineageExpired(tx, run, cutoff) {
			expired = append(expired, run)
			rowCount += run.StepCount + run.LogCount
		}
	}
	for _, run := range expired {
		RemoveRun(tx, run)
	}
	return next
}

// isLineageExpired keeps a run for as long as any run of its lineage can be resumed, since that needs the writes of all.
func isLineageExpired(tx *kv.Tx, run Run, cutoff instant.Instant) bool {
	isRetained := func(run Run) bool { return !run.HasEnded() || run.EndedAt > cutoff }
	return !isRetained(run) && !slices.ContainsFunc(GetLineage(tx, run), isRetained)
}
