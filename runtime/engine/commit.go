package engine

import (
	"cmp"
	"time"

	"croft/internal/apierror"
	"croft/internal/limits"
	"croft/kv"
	"croft/oauth/account"
	"croft/runtime/sandbox"
	"croft/runtime/store"
)

// A busy run commits after this many time slices or bytes of results, which bounds the work that a crash repeats.
const (
	maxUncommittedSlices = 10
	maxUncommittedBytes  = 4 * limits.MB
)

// mustCommit decides when a run commits: before anything outside can depend on what it has done. That is before an
// outside call, before it waits, and when it ends. Between other steps it commits only to bound what a crash would repeat.
// Two commits come before this rule applies: load takes a run's signals, and prepareReplay completes its log.
func (x *Execution) mustCommit() bool {
	p := &x.pending
	switch {
	case p.requiresCommit: // an outside call is about to begin, a step's work is in the transaction, or a signal has arrived
		return true
	case p.isNewRun: // a caller waits to be told that the run is durable
		return true
	case x.canEnd() || x.canShutDown():
		return true
	case x.isBusy():
		return p.hasRows() && (x.hasUnsavedWriteOutcome() || x.exceedsUncommittedLimit())
	}
	// The run is about to wait. It commits unless its stored rows and status are current.
	return p.hasRows() || !p.isStatusCurrent || x.isUnloadDue()
}

// hasUnsavedWriteOutcome waits until the code has received the outcome, so that it shares a commit with the next intent.
func (x *Execution) hasUnsavedWriteOutcome() bool {
	return x.pending.hasWriteOutcome && len(x.events.ready) == 0
}

func (x *Execution) exceedsUncommittedLimit() bool {
	return x.pending.usage.Bytes > maxUncommittedBytes || time.Since(x.lastCommit) > maxUncommittedSlices*x.engine.TimeSlice
}

func (x *Execution) isUnloadDue() bool { return x.unloadAt != 0 && x.unloadAt <= x.engine.now() }

func (x *Execution) canEnd() bool      { return x.end != nil && x.steps.writeCount == 0 }
func (x *Execution) canShutDown() bool { return x.engine.isStopping() && x.steps.writeCount == 0 }

// pendingChanges is what has happened since the last commit.
type pendingChanges struct {
	steps []*OpenStep
	logs  []sandbox.Log
	usage store.Usage
	// storeWork runs inside the commit's transaction, and afterCommit once that is durable.
	storeWork   []func(*kv.Tx)
	afterCommit []func()

	// requiresCommit means that the run cannot go on without a commit.
	requiresCommit bool
	// isNewRun means that the run has never been stored.
	isNewRun bool
	// hasWriteOutcome means that an outside write has ended, and a crash would lose its outcome.
	hasWriteOutcome bool
	// isStatusCurrent means that the last commit left the run with nothing to do.
	isStatusCurrent bool
}

func (p *pendingChanges) hasRows() bool { return len(p.steps) > 0 || len(p.logs) > 0 }

// MarkChanged has the next commit store the step.
func (x *Execution) MarkChanged(step *OpenStep) {
	if !step.isChanged {
		step.isChanged = true
		x.pending.steps = append(x.pending.steps, step)
	}
}

// RunInCommit has the execution commit soon, and run work in that transaction.
func (x *Execution) RunInCommit(work func(*kv.Tx)) {
	x.pending.storeWork, x.pending.requiresCommit = append(x.pending.storeWork, work), true
}

func (x *Execution) runAfterCommit(work func()) {
	x.pending.afterCommit, x.pending.requiresCommit = append(x.pending.afterCommit, work), true
}

// A committer is where an execution's state comes from, and where its commits go.
type committer interface {
	// load sets the execution's access, config and driver. It and commit return the next state.
	load(*Execution) (state, error)
	commit(*Execution) (state, error)
	// readLog returns the committed steps for a replay.
	readLog(*Execution) (*replayLog, error)
	// checkSpace fails if the run may not record more steps.
	checkSpace(*Execution) error
	// acquireLease may refuse only if the run can be suspended until the lease is granted.
	acquireLease(x *Execution, target string) bool
	releaseLease(x *Execution, target string)
	close()
}

// storeCommitter keeps a run in package store's tables.
type storeCommitter struct{}

func (storeCommitter) load(x *Execution) (state, error) {
	e := x.engine
	var isDue, hasSignals bool
	var lastStep *store.Step
	err := e.DB.View(func(tx *kv.Tx) (err error) {
		if err := x.loadAccess(tx); err != nil {
			return err
		}
		if store.GetRestoreHold(tx).BlocksRun(tx, x.ref) { // the scheduler finds it after the release
			x.run.Wake = store.WakeOnSignal
			return nil
		}
		x.run, _ = store.Runs.Get(tx, x.ref.Key())
		if isDue = x.run.Wake.IsDue(e.now()); !isDue {
			return nil
		}
		x.payload, _ = store.Payloads.Get(tx, x.ref.Key())
		if hasSignals = store.Signals.HasPrefix(tx, x.ref.Key()); x.run.Origin != nil {
			x.source = e.loadResumeSource(tx, x.ref)
		}
		for _, step := range store.Steps.Scan(tx, x.ref.Key()) {
			if lastStep = &step; step.IsOpen() {
				lastStep = x.reopenStep(step)
			}
		}
		return nil
	})
	if err != nil || !isDue {
		return stateUnloaded, err
	}
	if err := x.loadDriver(lastStep); err != nil {
		return stateUnloaded, err
	}
	if hasSignals { // an answer that arrived in time must win over a timer that is due by now
		if next, err := x.committer.commit(x); next == stateUnloaded {
			return next, err
		}
	}
	return stateAdvancing, nil
}

func (x *Execution) loadAccess(tx *kv.Tx) (err error) {
	if x.access, err = account.ForWorkflow(tx, x.ref.Workspace); apierror.GetCode(err) == apierror.NotFound {
		return errWorkspaceDeleted
	}
	return err
}

func (storeCommitter) commit(x *Execution) (state, error) {
	var reportFailure func(*kv.Tx)
	if x.canEnd() {
		reportFailure = x.prepareFailureReport()
	}
	isSuspended := false
	err := x.engine.DB.Update(func(tx *kv.Tx) error {
		tx.UseReserve(x.ref.Workspace)
		x.takeSignals(tx)
		x.runStoreWork(tx)
		// A signal may have ended the run just now, but only by cancelling it, which needs no report.
		if x.canEnd() {
			x.finishRun(tx, reportFailure)
		} else {
			isSuspended = x.suspendIfIdle(tx)
		}
		if x.writeRows(tx); x.run.HasEnded() {
			x.driver.handleEnd(tx, x)
		}
		return nil
	})
	if err != nil {
		return stateUnloaded, err
	}
	for _, work := range x.pending.afterCommit {
		work()
	}
	x.pending, x.lastCommit = pendingChanges{isStatusCurrent: !x.isBusy()}, time.Now()
	if x.run.Status != store.Running {
		x.engine.watchers.notify(x.ref.ID)
	}
	if isSuspended || x.run.HasEnded() || x.canShutDown() {
		return stateUnloaded, nil
	}
	return stateLaunching, nil
}

func (storeCommitter) readLog(x *Execution) (*replayLog, error) {
	return kv.Read(x.engine.DB, func(tx *kv.Tx) (*replayLog, error) { return readReplayLog(tx, x.run) })
}

func (storeCommitter) checkSpace(x *Execution) error {
	return x.engine.DB.CheckQuotaOverrun(x.ref.Workspace)
}

// acquireLease exempts the runs of a RunDriver, whose Action.Store must commit together with the step's intent.
func (storeCommitter) acquireLease(x *Execution, target string) bool {
	return !x.run.IsWorkflowRun() || x.engine.scheduler.acquireLease(x.ref, target)
}

func (storeCommitter) releaseLease(x *Execution, target string) {
	x.engine.scheduler.releaseLease(x.ref, target)
}

func (storeCommitter) close() {}

func (x *Execution) runStoreWork(tx *kv.Tx) {
	for len(x.pending.storeWork) > 0 {
		work := x.pending.storeWork[0]
		x.pending.storeWork = x.pending.storeWork[1:]
		work(tx)
	}
}

// suspendIfIdle sets the status of an open run, and reports whether it has so long to wait that it leaves memory.
func (x *Execution) suspendIfIdle(tx *kv.Tx) (isSuspended bool) {
	x.unblockSteps() // in the transaction, so that a grant is either seen here or wakes the run afterwards
	x.run.Status, x.run.Wake, x.run.SleepsUntil, x.run.BlockedOn = store.Running, store.WakeNow, 0, x.leases.getBlockingTarget()
	unloadAt := x.unloadAt
	x.unloadAt = 0
	if x.canAdvance() || x.isBusy() || x.steps.attemptCount > 0 || x.source.HasIdleWork(x) || x.isCommitRequested() || x.engine.isStopping() {
		if x.run.StartedAt == 0 {
			x.run.Status = store.Queued
		}
		return false
	}
	now, nextTimer := x.engine.now(), x.GetNextTimer()
	if x.run.Status = x.getIdleStatus(tx); x.run.Status == store.Sleeping {
		x.run.SleepsUntil = nextTimer
	}
	// Loading a run again costs a replay, so a run with a long log stays in memory for longer waits.
	keepUntil := now.Add(time.Second + time.Duration(x.run.StepCount)*time.Millisecond)
	if nextTimer != 0 && nextTimer <= keepUntil && (x.code.isLoaded() || nextTimer <= now) {
		return false
	}
	if x.run.Status == store.Running && x.code.isLoaded() && x.engine.scheduler.canKeepIdleRun() { // most children end soon
		if x.unloadAt = cmp.Or(unloadAt, keepUntil); now < x.unloadAt {
			return false
		}
	}
	x.run.Wake = store.WakeAt(nextTimer)
	return true
}

// getIdleStatus returns the status of the open step that most needs a person's attention.
func (x *Execution) getIdleStatus(tx *kv.Tx) store.Status {
	has := map[store.Status]bool{}
	for _, step := range x.steps.open {
		has[step.Status] = true
	}
	switch {
	case has[store.InDoubt]:
		return store.InDoubt
	case has[store.Waiting] && store.HasNamedHook(tx, x.ref):
		return store.Waiting
	case has[store.Running] || x.run.BlockedOn != "": // it waits for a child or a lease
		return store.Running
	case has[store.Sleeping] || has[store.Pending]:
		return store.Sleeping
	}
	return store.Waiting // on hooks whose names newer hooks have taken
}

func (x *Execution) finishRun(tx *kv.Tx, reportFailure func(*kv.Tx)) {
	for _, step := range x.steps.open {
		x.abandonStep(step, store.Dropped)
	}
	x.runStoreWork(tx)
	x.run.Status, x.run.Error = x.getOutcome()
	x.run.EndedAt, x.run.Wake, x.run.SleepsUntil, x.run.BlockedOn = x.engine.now(), store.WakeOnSignal, 0, ""
	x.payload.Output = x.end.Value
	if x.run.SlotGroup != nil {
		for _, admitted := range store.ReleaseSlot(tx, x.run) {
			x.engine.markRunnable(tx, admitted)
		}
	}
	if x.run.Parent != nil {
		x.sendResultToParent(tx)
	}
	if reportFailure != nil {
		reportFailure(tx)
	}
}

// getOutcome counts a run as cancelled once its code has received the cancellation, whatever the code did then.
func (x *Execution) getOutcome() (store.Status, *sandbox.Failure) {
	failure := x.end.Failure
	switch cancel := x.run.Cancel; {
	case cancel == nil || x.isCancellationPending():
	case failure == nil || failure.Code == sandbox.CodeCancelled:
		return store.Cancelled, cancel.Reason
	default:
		return store.Cancelled, failure // the code's cleanup failed, which matters more
	}
	if failure != nil {
		return store.Failed, failure
	}
	return store.Completed, nil
}

func (x *Execution) writeRows(tx *kv.Tx) {
	for _, step := range x.pending.steps {
		put := store.Steps.Add
		if step.isStored {
			put = store.Steps.Put
		}
		put(tx, x.ref.StepKey(step.N), step.Step)
		step.isChanged, step.isStored = false, true
	}
	for i, line := range x.pending.logs {
		store.Logs.Add(tx, x.ref.StepKey(x.run.LogCount-len(x.pending.logs)+i+1), line)
	}
	created := store.SaveRun(tx, x.run)
	if created || !x.payload.Output.IsZero() {
		store.Payloads.Put(tx, x.ref.Key(), x.payload)
	}
	if created {
		x.pending.usage.Add(store.Usage{Runs: 1, Bytes: int64(len(x.payload.Input))})
	}
	store.AddUsage(tx, x.ref.Workspace, x.pending.usage)
}
