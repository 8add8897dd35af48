package engine

import (
	"log/slog"
	"slices"
	"strings"

	"github.com/google/uuid"

	"croft/internal/instant"
	"croft/kv"
	"croft/runtime/store"
)

// A run stays in memory while it has a call under way. So that one unresponsive connection cannot
// take all of a workspace's capacity, a run needs a lease on a call's target, which is a connection's
// alias or a built-in namespace. A run that gets none waits on disk, in order of arrival.
type targetLeases struct {
	holders map[uuid.UUID]bool
	// waiters is in order of arrival, and isWaiting is the same set.
	waiters   []uuid.UUID
	isWaiting map[uuid.UUID]bool
}

// workspaceLeases is guarded by scheduler.mu.
type workspaceLeases struct {
	targets     map[string]*targetLeases
	holderCount int
}

func getCallTarget(call string) string {
	target, _, _ := strings.Cut(call, ".")
	return target
}

// canGrantLeaseLocked lets a target hold as many leases as the workspace has left: the first
// unresponsive connection gets 25% of the capacity that other workspaces leave, and the next 12.5%.
func (s *scheduler) canGrantLeaseLocked(workspace uuid.UUID, target *targetLeases) bool {
	budget := (s.engine.MaxActive - len(s.active) + s.activeRunCounts[workspace]) / 2
	return len(target.holders) == 0 || len(target.holders) < budget-s.leases[workspace].holderCount
}

// acquireLease reports whether the run holds a lease on the target. If it does not, it is queued for one.
func (s *scheduler) acquireLease(run store.Ref, name string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	leases := s.leases[run.Workspace]
	if leases == nil {
		leases = &workspaceLeases{targets: map[string]*targetLeases{}}
		s.leases[run.Workspace] = leases
	}
	target := leases.targets[name]
	if target == nil {
		target = &targetLeases{holders: map[uuid.UUID]bool{}, isWaiting: map[uuid.UUID]bool{}}
		leases.targets[name] = target
	}
	switch {
	case target.holders[run.ID] || target.isWaiting[run.ID]:
	case len(target.waiters) == 0 && s.canGrantLeaseLocked(run.Workspace, target):
		target.holders[run.ID] = true
		leases.holderCount++
	default:
		target.waiters, target.isWaiting[run.ID] = append(target.waiters, run.ID), true
	}
	return target.holders[run.ID]
}

func (s *scheduler) releaseLease(run store.Ref, name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.releaseLeasesLocked(run, func(target string) bool { return target == name })
}

func isAnyTarget(string) bool { return true }

// releaseLeasesLocked frees the run's leases on the matching targets, and grants what is free to waiting runs.
func (s *scheduler) releaseLeasesLocked(run store.Ref, matches func(target string) bool) {
	leases := s.leases[run.Workspace]
	if leases == nil {
		return
	}
	for name, target := range leases.targets {
		if target.holders[run.ID] && matches(name) {
			delete(target.holders, run.ID)
			leases.holderCount--
		}
	}
	for name, target := range leases.targets {
		for len(target.waiters) > 0 && s.canGrantLeaseLocked(run.Workspace, target) {
			next := target.waiters[0]
			target.waiters, target.holders[next] = target.waiters[1:], true
			delete(target.isWaiting, next)
			leases.holderCount++
			s.grantedRuns = append(s.grantedRuns, run.WithID(next))
			s.grantAlarm.RunBy(0)
		}
		if len(target.holders) == 0 {
			delete(leases.targets, name)
		}
	}
	if len(leases.targets) == 0 {
		delete(s.leases, run.Workspace)
	}
}

// requeueBlockedRuns has the runs that an earlier process left blocked ask for their leases again.
func (s *scheduler) requeueBlockedRuns() error {
	blocked, err := kv.Read(s.engine.DB, func(tx *kv.Tx) ([]store.Ref, error) { return store.BlockedRuns.SkipDamaged().ListRows(tx, nil), nil })
	s.mu.Lock()
	defer s.mu.Unlock()
	s.grantedRuns = append(s.grantedRuns, blocked...)
	return err
}

// wakeGrantedRuns makes runnable the runs that have been granted a lease while they waited.
func (s *scheduler) wakeGrantedRuns(instant.Instant) (next instant.Instant, err error) {
	const runsPerCommit = 1000
	s.mu.Lock()
	granted := slices.Clone(s.grantedRuns[:min(len(s.grantedRuns), runsPerCommit)])
	s.mu.Unlock()
	if len(granted) == 0 {
		return 0, nil
	}
	ended, err := kv.Write(s.engine.DB, func(tx *kv.Tx) ([]store.Ref, error) {
		return slices.DeleteFunc(slices.Clone(granted), func(run store.Ref) bool {
			var isOpen bool
			// A run whose row is damaged must not keep the others waiting.
			if err := tx.Try(func(tx *kv.Tx) error { isOpen = s.engine.markRunnable(tx, run); return nil }); err != nil {
				slog.Error("a run that was granted a lease could not be woken", "run", run.ID, "error", err)
			}
			return isOpen
		}), nil
	})
	if err != nil {
		return 0, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, run := range ended {
		s.releaseLeasesLocked(run, isAnyTarget)
	}
	if s.grantedRuns = s.grantedRuns[len(granted):]; len(s.grantedRuns) > 0 {
		s.grantAlarm.RunBy(0)
	}
	return 0, nil
}

// runLeases is an execution's side of its leases.
type runLeases struct {
	// attemptCounts counts the attempts on each target that the run has a lease on.
	attemptCounts map[string]int
	// blocked steps wait for a lease on their target.
	blocked map[string][]*OpenStep
}

// blockWithoutLease reports whether a step must wait for a lease on its target.
func (x *Execution) blockWithoutLease(step *OpenStep) bool {
	target := getCallTarget(step.Call)
	if _, isHeld := x.leases.attemptCounts[target]; isHeld {
		return false
	}
	if len(x.leases.blocked[target]) == 0 && x.committer.acquireLease(x, target) {
		x.leases.attemptCounts[target] = 0
		return false
	}
	x.leases.blocked[target] = append(x.leases.blocked[target], step)
	return true
}

// unblockSteps makes due the steps whose lease has been granted.
func (x *Execution) unblockSteps() {
	for target, blocked := range x.leases.blocked {
		if x.committer.acquireLease(x, target) {
			x.leases.attemptCounts[target], x.steps.due = 0, slices.Concat(blocked, x.steps.due)
			delete(x.leases.blocked, target)
		}
	}
}

// releaseIdleLeases waits until the code has asked for its next steps, so that a run keeps its lease through consecutive calls.
func (x *Execution) releaseIdleLeases() {
	if x.isBusy() || x.end != nil {
		return
	}
	for target, attemptCount := range x.leases.attemptCounts {
		if attemptCount == 0 {
			delete(x.leases.attemptCounts, target)
			x.committer.releaseLease(x, target)
		}
	}
}

// getBlockingTarget returns a target for whose lease an open step waits, or "".
func (l *runLeases) getBlockingTarget() string {
	for target, blocked := range l.blocked {
		if slices.ContainsFunc(blocked, func(step *OpenStep) bool { return step.IsOpen() }) {
			return target
		}
	}
	return ""
}
