package query

import (
	"github.com/google/uuid"

	"croft/kv"
	"croft/oauth/account"
	"croft/runtime/store"
)

// Stats counts the runs of every workspace together.
type Stats struct {
	store.Usage
	// Stored omits completed runs.
	Stored   map[store.Status]int
	InMemory int
}

// GetStats is for the operator. It reads a key for each run that has not completed.
func (s *Service) GetStats() (Stats, error) {
	stats := Stats{Stored: map[store.Status]int{}, InMemory: s.engine.CountActiveRuns()}
	err := s.engine.DB.View(func(tx *kv.Tx) error {
		for workspace, usage := range store.Usages.SkipDamaged().Scan(tx, nil) {
			stats.Add(usage)
			for _, status := range store.RunStatuses {
				stats.Stored[status] += store.RunsByStatus.Count(tx, store.GetStatusPrefix(uuid.UUID(workspace), status))
			}
		}
		return nil
	})
	return stats, err
}

// GetUsage returns a workspace's counters.
func GetUsage(tx *kv.Tx, access account.Access) (store.Usage, error) {
	if err := access.Require(account.RunsRead); err != nil {
		return store.Usage{}, err
	}
	usage, _ := store.Usages.Get(tx, kv.ID(access.Workspace()))
	return usage, nil
}
