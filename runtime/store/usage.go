package store

import (
	"github.com/google/uuid"

	"croft/kv"
)

// Usage counts what a workspace's runs have done. Removing old runs does not lower it.
type Usage struct {
	Runs  int64 `json:"runs"`
	Steps int64 `json:"steps"`
	// Calls counts attempts at connector calls, and Tokens those of models.
	Calls  int64 `json:"calls"`
	Tokens int64 `json:"tokens"`
	// Bytes is the size of the inputs and results that went into step logs.
	Bytes int64 `json:"bytes"`
}

// Usages has a row for each workspace that has had a run.
var Usages = kv.NewWorkspaceTable[Usage]("usage")

// Add adds the counters of other.
func (u *Usage) Add(other Usage) {
	u.Runs += other.Runs
	u.Steps += other.Steps
	u.Calls += other.Calls
	u.Tokens += other.Tokens
	u.Bytes += other.Bytes
}

// AddUsage increases a workspace's stored counters.
func AddUsage(tx *kv.Tx, workspace uuid.UUID, increase Usage) {
	if increase != (Usage{}) {
		usage, _ := Usages.Get(tx, kv.ID(workspace))
		usage.Add(increase)
		Usages.Put(tx, kv.ID(workspace), usage)
	}
}

// ListWorkspaces returns every workspace that has had a run.
func ListWorkspaces(tx *kv.Tx) (ids []uuid.UUID) {
	for key := range Usages.SkipDamaged().Scan(tx, nil) {
		ids = append(ids, uuid.UUID(key))
	}
	return ids
}
