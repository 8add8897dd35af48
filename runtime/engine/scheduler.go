package engine

import (
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/google/uuid"

	"croft/internal/alarm"
	"croft/internal/instant"
	"croft/kv"
	"croft/runtime/store"
)

// scheduler decides which runs are in memory. It finds due runs in store.Wakeups, and shares MaxActive among workspaces.
type scheduler struct {
	engine *Engine
	// scanAlarm runs loadDueRuns, and grantAlarm wakeGrantedRuns.
	scanAlarm, grantAlarm *alarm.Alarm

	mu     sync.Mutex
	active map[uuid.UUID]*Execution
	// activeRunCounts counts each workspace's runs in active, and hasBacklog has the workspaces whose due runs wait on disk.
	activeRunCounts map[uuid.UUID]int
	hasBacklog      map[uuid.UUID]bool
	// missedByScan runs joined a backlog during a scan, perhaps too late for its snapshot.
	isScanning   bool
	missedByScan []store.Ref
	// leases is by workspace, and grantedRuns have yet to be woken for a lease; see leases.go.
	leases      map[uuid.UUID]*workspaceLeases
	grantedRuns []store.Ref
}

func newScheduler(e *Engine) *scheduler {
	return &scheduler{
		engine: e, scanAlarm: alarm.New(e.Clock), grantAlarm: alarm.New(e.Clock), active: map[uuid.UUID]*Execution{},
		activeRunCounts: map[uuid.UUID]int{}, hasBacklog: map[uuid.UUID]bool{}, leases: map[uuid.UUID]*workspaceLeases{},
	}
}

func (s *scheduler) start() error {
	e := s.engine
	if err := s.requeueBlockedRuns(); err != nil {
		return err
	}
	e.goroutines.Go(func() { s.scanAlarm.Run(e.stopping, "waking runs", s.loadDueRuns) })
	e.goroutines.Go(func() { s.grantAlarm.Run(e.stopping, "waking blocked runs", s.wakeGrantedRuns) })
	return nil
}

// loadDueRuns starts an execution for each due run, as far as its workspace has capacity.
func (s *scheduler) loadDueRuns(now instant.Instant) (next instant.Instant, err error) {
	s.mu.Lock()
	s.isScanning = true
	s.mu.Unlock()
	hasBacklog := map[uuid.UUID]bool{}
	err = s.engine.DB.View(func(tx *kv.Tx) error {
		for workspace := range store.ScanWorkspacesWithWakeups(tx) {
			due, isFull := s.loadWorkspaceRuns(tx, workspace, now)
			if next = instant.Earliest(next, due); isFull {
				hasBacklog[workspace] = true
			}
		}
		next = store.GetRestoreHold(tx).LimitWait(now, next)
		return nil
	})
	s.mu.Lock()
	defer s.mu.Unlock()
	missed := s.missedByScan
	s.hasBacklog, s.isScanning, s.missedByScan = hasBacklog, false, nil
	for _, ref := range missed {
		s.admitRunLocked(ref)
	}
	s.scheduleBacklogScanLocked()
	return next, err
}

func (s *scheduler) loadWorkspaceRuns(tx *kv.Tx, workspace uuid.UUID, now instant.Instant) (next instant.Instant, isFull bool) {
	hold := store.GetRestoreHold(tx)
	for _, wakeup := range store.Wakeups.SkipDamaged().Scan(tx, kv.ID(workspace)) {
		if !wakeup.Wake.IsDue(now) {
			return wakeup.Wake.GetDueTime(), false
		}
		if hold.BlocksRun(tx, wakeup.Run) {
			continue
		}
		s.mu.Lock()
		isFull = s.active[wakeup.Run.ID] == nil && !s.spawnLocked(store.Run{Ref: wakeup.Run, Wake: wakeup.Wake}, s.engine.committer)
		s.mu.Unlock()
		if isFull {
			return now.Add(time.Second), true // or sooner, when enough runs have been unloaded
		}
	}
	return 0, false
}

// wakeRun tells a run that its stored state has changed, and loads it if need be. It never blocks.
func (s *scheduler) wakeRun(ref store.Ref) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.admitRunLocked(ref)
}

func (s *scheduler) admitRunLocked(ref store.Ref) {
	if x := s.active[ref.ID]; x != nil {
		x.requestCommit()
	} else if s.hasBacklog[ref.Workspace] || !s.spawnLocked(store.Run{Ref: ref}, s.engine.committer) {
		if s.hasBacklog[ref.Workspace] = true; s.isScanning {
			s.missedByScan = append(s.missedByScan, ref)
		}
		s.scheduleBacklogScanLocked()
	}
}

// spawnBeforeCommit executes a run that is not stored yet, and reports whether its workspace had capacity.
func (s *scheduler) spawnBeforeCommit(run store.Run, committer *newRunCommitter) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return !s.hasBacklog[run.Ref.Workspace] && s.spawnLocked(run, committer)
}

// getAvailableCapacityLocked is positive while a workspace may load another run, which is while it has fewer than three
// times the free capacity. So one workspace may use at most 75% of MaxActive, and busy workspaces converge on equal shares.
func (s *scheduler) getAvailableCapacityLocked(workspace uuid.UUID) int {
	return 3*(s.engine.MaxActive-len(s.active)) - s.activeRunCounts[workspace]
}

// scheduleBacklogScanLocked waits until there is capacity for many runs, since each scan passes over those in memory.
func (s *scheduler) scheduleBacklogScanLocked() {
	for workspace := range s.hasBacklog {
		if !s.isScanning && s.getAvailableCapacityLocked(workspace) > s.activeRunCounts[workspace]/4 {
			s.scanAlarm.RunBy(0)
			return
		}
	}
}

// canKeepIdleRun stops parents that wait in memory from taking the capacity that their children need.
func (s *scheduler) canKeepIdleRun() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.active) < s.engine.MaxActive/2
}

// spawnLocked starts an execution, and reports whether the workspace had capacity. The committer loads the rest of run.
func (s *scheduler) spawnLocked(run store.Run, committer committer) bool {
	e := s.engine
	if s.getAvailableCapacityLocked(run.Ref.Workspace) <= 0 || e.isStopping() {
		return false
	}
	x := e.newExecution(e.aborted, run, committer)
	s.active[run.Ref.ID] = x
	s.activeRunCounts[run.Ref.Workspace]++
	e.goroutines.Go(func() {
		err := x.execute()
		if errors.Is(err, errWorkspaceDeleted) { // the run's other rows are deleted with the workspace
			x.run.Wake = store.WakeOnSignal
			err = e.DB.Update(func(tx *kv.Tx) error {
				store.Wakeups.Delete(tx, store.Wakeup{Wake: run.Wake, Run: run.Ref}.Key())
				return nil
			})
		}
		if err != nil && !e.isStopping() {
			// The state in memory cannot be trusted now, but the stored run is consistent and still due.
			slog.Error("a run was interrupted and will go on from its log", "run", run.Ref.ID, "error", err)
			select {
			case <-time.After(time.Second):
			case <-e.stopping.Done():
			}
			x.run.Wake = store.WakeNow
		}
		s.unloadRun(x)
	})
	return true
}

func (s *scheduler) unloadRun(x *Execution) {
	ref := x.ref
	s.mu.Lock()
	delete(s.active, ref.ID)
	if s.activeRunCounts[ref.Workspace]--; s.activeRunCounts[ref.Workspace] == 0 {
		delete(s.activeRunCounts, ref.Workspace)
	}
	s.releaseLeasesLocked(ref, isAnyTarget)
	s.scheduleBacklogScanLocked()
	s.mu.Unlock()
	close(x.unloaded)
	if x.isCommitRequested() && !x.run.HasEnded() { // the request came after its last commit
		s.wakeRun(ref)
	}
	if x.run.Wake != store.WakeOnSignal {
		s.scanAlarm.RunBy(x.run.Wake.GetDueTime())
	}
}

var errWorkspaceDeleted = errors.New("the run's workspace has been deleted")

// StopWorkspace returns once no run of a deleted workspace is in memory. None can be loaded again.
func (e *Engine) StopWorkspace(workspace uuid.UUID) error {
	var stopped []*Execution
	e.scheduler.mu.Lock()
	for _, x := range e.scheduler.active {
		if x.ref.Workspace == workspace {
			x.abort(errWorkspaceDeleted)
			stopped = append(stopped, x)
		}
	}
	e.scheduler.mu.Unlock()
	for _, x := range stopped {
		<-x.unloaded
	}
	return nil
}

// CountActiveRuns returns the number of runs in memory.
func (e *Engine) CountActiveRuns() int {
	e.scheduler.mu.Lock()
	defer e.scheduler.mu.Unlock()
	return len(e.scheduler.active)
}

// DescribeWait says what keeps a run that has work to do from doing it, or returns "".
func (e *Engine) DescribeWait(tx *kv.Tx, run store.Run) string {
	if run.HasEnded() || run.BlockedOn == "" && run.Status != store.Queued {
		return ""
	}
	if limit, isWaiting := store.FindSlotLimit(tx, run); isWaiting {
		return fmt.Sprintf("a slot under the workflow's concurrency limit of %d", limit)
	}
	s, workspace := e.scheduler, run.Ref.Workspace
	s.mu.Lock()
	defer s.mu.Unlock()
	if leases := s.leases[workspace]; leases != nil && leases.targets[run.BlockedOn] != nil {
		return fmt.Sprintf("ctx.%s, on which %d other runs have calls under way", run.BlockedOn, len(leases.targets[run.BlockedOn].holders))
	}
	if s.hasBacklog[workspace] && s.active[run.Ref.ID] == nil {
		return fmt.Sprintf("capacity: the workspace has %d runs under way, which is its share of the server", s.activeRunCounts[workspace])
	}
	return ""
}
