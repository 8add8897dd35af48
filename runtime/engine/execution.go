package engine

import (
	"context"
	"fmt"
	"runtime/debug"
	"time"

	"croft/internal/alarm"
	"croft/internal/instant"
	"croft/oauth/account"
	"croft/runtime/sandbox"
	"croft/runtime/store"
	"croft/runtime/workflow"
)

// Execution is a run while it is in memory. One goroutine owns it. The
// functions that it passes to the database's writer run while that goroutine waits.
type Execution struct {
	engine    *Engine
	driver    driver
	source    ResultSource
	committer committer

	ref     store.Ref
	access  account.Access
	run     store.Run
	payload store.Payload
	config  *workflow.Config

	code   codeState
	events eventQueue
	steps  stepSet
	leases runLeases
	// pending is what the next commit stores.
	pending pendingChanges
	// end is the result of the run's code, once it has one. The run ends when its writes have settled.
	end *sandbox.Result
	// isSuperseded means that the run is being ended without running its code, and so are its children.
	isSuperseded bool

	lastCommit time.Time
	// unloadAt is when a run that waits in memory for a child is unloaded.
	unloadAt instant.Instant
	// recoveredAt is when a run that was busy was loaded again.
	recoveredAt instant.Instant

	// ctx ends when the execution must stop at once.
	ctx   context.Context
	abort context.CancelCauseFunc
	// inbox carries work from the goroutines of attempts, and commitRequests the wake-ups of other transactions.
	inbox          chan func()
	commitRequests chan struct{}
	unloaded       chan struct{}
}

// state is a state of Execution's loop. Each has one handler, which returns the next state. An error leads to stateUnloaded.
//
//	stateLoading    → stateAdvancing, or stateUnloaded if the run is not due
//	stateAdvancing  → stateStarting, or stateUnloaded if the run ended before its replay
//	stateStarting   → stateCommitting if mustCommit, else stateLaunching
//	stateCommitting → stateLaunching, or stateUnloaded if the run has ended or is suspended, or the engine is stopping
//	stateLaunching  → stateWaiting
//	stateWaiting    → stateAdvancing
type state int

const (
	stateLoading    state = iota // read the run and its open steps
	stateAdvancing               // give the driver the results that are ready, and record the steps that it asks for
	stateStarting                // fire timers and start steps; an outside call only records its intent
	stateCommitting              // make all that has happened durable
	stateLaunching               // begin the attempts whose intent is now durable
	stateWaiting                 // take in finished attempts, and block if there is nothing to do
	stateUnloaded
)

// codeState is what the driver's code is doing.
type codeState int

const (
	codeUnloaded    codeState = iota // not in memory, and needs no replay until there is an event for it
	codeNeedsReplay                  // not in memory, and has work to do
	codeBlocked                      // waits for an event
	codeYielded                      // used up its time slice
	codeBacklogged                   // used up its time slice before it had taken all its events
)

func (c codeState) isLoaded() bool   { return c >= codeBlocked }
func (c codeState) isRunnable() bool { return c != codeUnloaded && c != codeBlocked }

// isBehind reports whether the code has yet to receive recorded results. No due step starts until it has.
func (c codeState) isBehind() bool { return c == codeNeedsReplay || c == codeBacklogged }

func (e *Engine) newExecution(ctx context.Context, run store.Run, committer committer) *Execution {
	x := &Execution{
		engine: e, source: LiveSource{}, committer: committer, ref: run.Ref, run: run, lastCommit: time.Now(),
		steps:  stepSet{open: map[int]*OpenStep{}},
		leases: runLeases{attemptCounts: map[string]int{}, blocked: map[string][]*OpenStep{}},
		inbox:  make(chan func()), commitRequests: make(chan struct{}, 1), unloaded: make(chan struct{}),
	}
	x.ctx, x.abort = context.WithCancelCause(ctx)
	return x
}

// execute runs the state machine until the run ends or is suspended, or the engine stops.
func (x *Execution) execute() (err error) {
	growStack()
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
		if x.ctx.Err() != nil {
			err = context.Cause(x.ctx)
		}
		x.abort(nil)
		if x.driver != nil {
			x.driver.close()
		}
		x.committer.close()
	}()
	for current := stateLoading; current != stateUnloaded && err == nil; {
		switch current {
		case stateLoading:
			current, err = x.committer.load(x)
		case stateAdvancing:
			current, err = x.advance()
		case stateStarting:
			current, err = x.startWork()
		case stateCommitting:
			current, err = x.committer.commit(x)
		case stateLaunching:
			x.launchAttempts()
			current = stateWaiting
		case stateWaiting:
			current, err = stateAdvancing, x.waitForWork()
		}
	}
	return err
}

func (x *Execution) advance() (state, error) {
	if x.canAdvance() && !x.engine.isStopping() {
		if err := x.driver.advance(x); err != nil || x.run.HasEnded() {
			return stateUnloaded, err
		}
	}
	return stateStarting, nil
}

func (x *Execution) startWork() (state, error) {
	x.fireTimers()
	x.deliverCancellation()
	x.startSteps()
	if x.hasIdleWork() {
		if err := x.source.HandleIdle(x); err != nil {
			return stateUnloaded, err
		}
	}
	if x.mustCommit() {
		return stateCommitting, nil
	}
	return stateLaunching, nil
}

// waitForWork takes in what has happened, and first blocks until something does if there is nothing to do.
func (x *Execution) waitForWork() error {
	if !x.isBusy() && !x.mustCommit() && !x.hasIdleWork() {
		fired, stop := alarm.NewTimer(x.engine.Clock, instant.Earliest(x.GetNextTimer(), x.unloadAt))
		defer stop()
		stopping := x.engine.stopping.Done()
		if x.engine.isStopping() { // only writes are left to wait for
			fired, stopping = nil, nil
		}
		select {
		case work := <-x.inbox:
			work()
		case <-x.commitRequests:
			x.pending.requiresCommit = true
		case <-fired:
		case <-stopping:
		case <-x.ctx.Done():
		}
	}
	for {
		select {
		case work := <-x.inbox:
			work()
		case <-x.commitRequests:
			x.pending.requiresCommit = true
		default:
			return x.ctx.Err()
		}
	}
}

// requestCommit makes the execution commit soon, and so take its signals. Any goroutine may call it.
func (x *Execution) requestCommit() {
	select {
	case x.commitRequests <- struct{}{}:
	default:
	}
}

func (x *Execution) isCommitRequested() bool { return len(x.commitRequests) > 0 }

func (x *Execution) canAdvance() bool {
	return x.end == nil && (x.code.isRunnable() || len(x.events.ready) > 0)
}

// isBusy reports whether the execution can go on without waiting for anything.
func (x *Execution) isBusy() bool {
	if x.engine.isStopping() {
		return false
	}
	return x.canAdvance() || x.canDeliverCancellation() || x.end == nil && (len(x.steps.due) > 0 || x.steps.canStartQueued())
}

// hasIdleWork reports whether nothing is under way, and the result source has work for that moment.
func (x *Execution) hasIdleWork() bool {
	return x.source.HasIdleWork(x) && x.end == nil && !x.engine.isStopping() && !x.isBusy() && x.steps.attemptCount == 0 && len(x.pending.storeWork) == 0
}

// growStack gives a new goroutine, in one step, the stack that an execution or an attempt will need.
// Otherwise the stack doubles several times, and each time every frame is copied.
//
//go:noinline
func growStack() {
	var frame [12 << 10]byte
	keepFrame(&frame)
}

//go:noinline
func keepFrame(*[12 << 10]byte) {}
