package engine

import (
	"croft/internal/limits"
	"croft/kv"
	"croft/runtime/sandbox"
	"croft/runtime/store"
)

const (
	// maxConcurrentAttempts is how many of a run's effects may be under way at once.
	maxConcurrentAttempts = 32
	// maxStoreWork keeps one run's commit from holding up the database's writer.
	maxStoreWork = 1000
	// maxReadyBytes bounds the results that wait for the code to take them.
	maxReadyBytes = 8 * limits.MB
	// maxOpenArgumentBytes bounds the arguments of the open steps.
	maxOpenArgumentBytes = 256 * limits.MB
)

// OpenStep is a step in memory, from when the code asks for it until its result is committed.
type OpenStep struct {
	store.Step
	isStored, isChanged bool
	// hasLiveKey means that a restored run sends the write under the key that the old server would have used.
	hasLiveKey bool
	// attempt is set while one is under way or waits for the commit of its intent.
	attempt *attempt
}

// stepSet holds an execution's open steps, and the queues that they wait in.
type stepSet struct {
	open          map[int]*OpenStep
	argumentBytes int
	// due steps are to be started, and queued ones wait for one of the run's attempts to end.
	due, queued []*OpenStep
	timers      StepHeap
	// launches have an attempt that begins after the next commit.
	launches []*OpenStep
	// attemptCount counts the attempts that are under way or in launches, and writeCount the writes among them.
	attemptCount, writeCount int
}

func (s *stepSet) add(step *OpenStep) {
	s.open[step.N] = step
	s.argumentBytes += len(step.Args)
}

func (s *stepSet) remove(step *OpenStep) {
	if s.open[step.N] != nil {
		delete(s.open, step.N)
		s.argumentBytes -= len(step.Args)
	}
}

func (s *stepSet) canStartQueued() bool {
	return len(s.queued) > 0 && s.attemptCount < maxConcurrentAttempts
}

// eventQueue holds the results that the code has yet to receive.
type eventQueue struct {
	ready      []sandbox.Event
	readyBytes int
	// position counts the events that have been delivered or are in ready.
	position int
}

func (q *eventQueue) takeReady() (events []sandbox.Event) {
	events, q.ready, q.readyBytes = q.ready, nil, 0
	return events
}

// enqueueEvent fixes an event's position in the order of delivery.
func (x *Execution) enqueueEvent(event sandbox.Event) (position int) {
	q := &x.events
	q.ready, q.readyBytes = append(q.ready, event), q.readyBytes+len(event.Value.JSON)
	x.run.EventCount++
	q.position++
	return q.position
}

// recordCommand adds a step that the code has asked for. A ctx.step comes with its result.
func (x *Execution) recordCommand(command sandbox.Command) {
	x.run.StepCount = command.Step
	x.pending.usage.Steps++
	x.pending.usage.Bytes += int64(len(command.Args))
	step := &OpenStep{Step: store.Step{N: command.Step, Call: command.Call, Args: command.Args, Site: command.Site}}
	x.MarkChanged(step)
	if command.Result == nil {
		step.StartedAt = x.engine.now()
		x.steps.add(step)
		x.EnqueueStep(step)
		return
	}
	step.StartedAt, step.Duration = command.Result.At, command.Took
	x.closeStep(step, *command.Result)
	x.run.EventCount++
}

// reopenStep takes up a stored step that has no result.
func (x *Execution) reopenStep(stored store.Step) *store.Step {
	step := &OpenStep{Step: stored, isStored: true}
	x.steps.add(step)
	if step.WakeAt != 0 {
		x.addTimer(step)
	} else if step.Status == store.Pending || step.Status == store.Running && step.Child == nil {
		x.steps.due = append(x.steps.due, step)
	}
	return &step.Step
}

func (x *Execution) startSteps() {
	if x.end != nil || x.engine.isStopping() {
		return
	}
	x.unblockSteps()
	s := &x.steps
	for len(s.due) > 0 && len(x.pending.storeWork) < maxStoreWork && x.events.readyBytes < maxReadyBytes && !x.code.isBehind() {
		if x.startStep(s.due[0], len(s.queued) == 0) == startAfterCommit {
			break
		}
		s.due = s.due[1:]
	}
	for s.canStartQueued() {
		step := s.queued[0]
		s.queued = s.queued[1:]
		x.startStep(step, true)
	}
	x.releaseIdleLeases()
}

// startOutcome says whether a step leaves the due queue.
type startOutcome int

const (
	startHandled startOutcome = iota
	// startAfterCommit is for a read of Croft's own data, which must see the writes that the code asked for first.
	startAfterCommit
)

// startStep begins a step, or its next attempt. A step that is not first in line may not overtake queued ones.
func (x *Execution) startStep(step *OpenStep, isFirstInLine bool) (outcome startOutcome) {
	// Before a cancellation is delivered, only writes that may have been sent go on.
	if !step.IsOpen() || x.isCancellationPending() && !step.IsUnsettled() {
		return startHandled
	}
	handled, err := x.source.InterceptStep(x, step)
	switch {
	case handled || err != nil:
	case step.IsSleep():
		err = x.startSleep(step)
	case step.Call == sandbox.CallHook:
		err = x.startHook(step)
	case step.IsChildCall():
		err = x.startChild(step)
	default:
		outcome, err = x.startEffect(step, isFirstInLine)
	}
	if err != nil {
		x.FailStep(step, err)
	}
	return outcome
}

func (x *Execution) startEffect(step *OpenStep, isFirstInLine bool) (startOutcome, error) {
	plan, err := x.driver.plan(x, step)
	step.Label, step.Writes = plan.Options.Label, step.Writes || plan.Writes()
	switch {
	case step.IsUnsettled() && (err != nil || plan.Resolve == nil):
		x.handleUnknownOutcome(step, plan.Options, err)
	case err != nil:
		return startHandled, err
	case step.Writes && x.source.InterceptWrite(x, step):
	case plan.Store == nil && (!isFirstInLine || x.steps.attemptCount >= maxConcurrentAttempts):
		x.steps.queued = append(x.steps.queued, step)
	case plan.Store == nil:
		if asked, err := x.askIfRestoredRepeat(step, plan); asked || err != nil {
			return startHandled, err
		}
		if !x.blockWithoutLease(step) {
			x.prepareAttempt(step, plan)
		}
	case plan.ReadOnly && len(x.pending.storeWork) > 0:
		return startAfterCommit, nil
	case plan.ReadOnly:
		value, err := kv.Read(x.engine.DB, plan.Store)
		x.finishStep(step, value, err)
	default:
		x.settleInCommit(step, plan.Store)
	}
	return startHandled, nil
}

// settleInCommit runs work in the next commit, and records its value as the step's result in that transaction.
func (x *Execution) settleInCommit(step *OpenStep, work func(*kv.Tx) (any, error)) {
	x.runStepInCommit(step, func(tx *kv.Tx) error {
		value, err := work(tx)
		if err != nil {
			return err
		}
		result, err := x.encodeResult(value)
		if err == nil {
			x.SettleStep(step, result)
		}
		return err
	})
}

// runStepInCommit runs a step's work in the next commit. If the work fails, so does the step, and its writes are rolled back.
func (x *Execution) runStepInCommit(step *OpenStep, work func(*kv.Tx) error) {
	x.RunInCommit(func(tx *kv.Tx) {
		if !step.IsOpen() {
			return
		}
		if err := tx.Try(work); err != nil {
			x.FailStep(step, err)
		}
	})
}

// encodeResult normalises a value before it is recorded, so that a replay sees what the run saw.
func (x *Execution) encodeResult(value any) (sandbox.Result, error) {
	encoded, err := sandbox.ValueOf(value)
	if err == nil {
		err = limits.CheckValue("the step's result", encoded.JSON)
	}
	encoded.JSON = x.driver.normalizeJSON(encoded.JSON)
	return sandbox.Result{Value: encoded}, err
}

// finishStep settles a step with a Go value, or with an error.
func (x *Execution) finishStep(step *OpenStep, value any, err error) {
	var result sandbox.Result
	if err == nil {
		result, err = x.encodeResult(value)
	}
	if err != nil {
		x.FailStep(step, err)
		return
	}
	x.SettleStep(step, result)
}

// FailStep settles a step with an error, which its code can catch.
func (x *Execution) FailStep(step *OpenStep, err error) {
	failure := sandbox.Fail(err)
	failure.Details = x.driver.normalizeJSON(failure.Details)
	x.SettleStep(step, sandbox.Result{Failure: failure})
}

// SettleStep is DeliverResult for a result that arrives now.
func (x *Execution) SettleStep(step *OpenStep, result sandbox.Result) {
	result.At = x.source.GetResultTime(x.engine.now())
	x.DeliverResult(step, result)
}

// DeliverResult closes a step, and queues its result for the code.
func (x *Execution) DeliverResult(step *OpenStep, result sandbox.Result) {
	x.closeStep(step, result)
	x.trackRestoredResult(step)
	step.Position = x.enqueueEvent(sandbox.Event{Step: step.N, Result: result})
}

func (x *Execution) closeStep(step *OpenStep, result sandbox.Result) {
	step.Status, step.Result, step.WakeAt = store.Completed, result, 0
	if result.Failure != nil {
		step.Status = store.Failed
	}
	x.pending.usage.Bytes += int64(len(result.Value.JSON))
	x.steps.remove(step)
	x.MarkChanged(step)
}

// abandonStep closes a step that gets no result of its own, because the run is cancelled or ends.
func (x *Execution) abandonStep(step *OpenStep, status store.Status) {
	if step.attempt != nil {
		x.endAttempt(step)
	}
	if step.Call == sandbox.CallHook || step.Status == store.InDoubt {
		x.RunInCommit(func(tx *kv.Tx) { store.CloseHook(tx, x.ref, step.N) })
	}
	if step.IsUnsettled() {
		status = store.InDoubt
	}
	step.Status, step.Result.At, step.WakeAt = status, x.engine.now(), 0
	x.steps.remove(step)
	x.MarkChanged(step)
	if step.Child != nil {
		child, cancel := x.ref.WithID(*step.Child), store.NewCancelSignal("the parent run no longer waits for this one")
		cancel.Silent = x.isSuperseded
		x.RunInCommit(func(tx *kv.Tx) { x.engine.SendSignal(tx, child, cancel) })
	}
}
