package kv

import (
	"maps"
	"slices"
	"sync"

	"github.com/google/uuid"
)

// Watch reports which of a workspace's tables have changed. Changes are coalesced, so a slow reader never blocks the
// writer.
type Watch struct {
	// C receives a value when TakeChangedTables has a result.
	C <-chan struct{}

	ready     chan struct{}
	all       *watchers
	workspace uuid.UUID
	tables    map[string]bool
}

type watchers struct {
	mu          sync.Mutex
	byWorkspace map[uuid.UUID][]*Watch
}

// workspaceTable identifies one workspace's part of a table.
type workspaceTable struct {
	workspace uuid.UUID
	table     *table
}

// Watch returns a Watch for all later commits that change the workspace's tables. The caller must close it.
func (db *DB) Watch(workspace uuid.UUID) *Watch {
	ready := make(chan struct{}, 1)
	w := &Watch{C: ready, ready: ready, all: &db.watchers, workspace: workspace, tables: map[string]bool{}}
	w.all.mu.Lock()
	defer w.all.mu.Unlock()
	if w.all.byWorkspace == nil {
		w.all.byWorkspace = map[uuid.UUID][]*Watch{}
	}
	w.all.byWorkspace[workspace] = append(w.all.byWorkspace[workspace], w)
	return w
}

// TakeChangedTables returns the names of the tables that have been written to since it was last called.
func (w *Watch) TakeChangedTables() []string {
	w.all.mu.Lock()
	defer w.all.mu.Unlock()
	defer clear(w.tables)
	return slices.Sorted(maps.Keys(w.tables))
}

// Close ends the watch.
func (w *Watch) Close() {
	w.all.mu.Lock()
	defer w.all.mu.Unlock()
	rest := slices.DeleteFunc(w.all.byWorkspace[w.workspace], func(other *Watch) bool { return other == w })
	if w.all.byWorkspace[w.workspace] = rest; len(rest) == 0 {
		delete(w.all.byWorkspace, w.workspace)
	}
}

func (all *watchers) notify(changedTables map[workspaceTable]bool) {
	all.mu.Lock()
	defer all.mu.Unlock()
	for t := range changedTables {
		for _, w := range all.byWorkspace[t.workspace] {
			w.tables[string(t.table.name)] = true
			select {
			case w.ready <- struct{}{}:
			default:
			}
		}
	}
}
