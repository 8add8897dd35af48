package store

import (
	"croft/kv"
	"croft/runtime/sandbox"
)

// A Signal is how anything but its own execution affects a run. The sender
// stores it in its transaction, and the run takes it in its next commit.
type Signal struct {
	// Step is the open step that Result or Answer settles, or zero to cancel the run with Result.Failure.
	Step   int            `cbor:"Step"`
	Result sandbox.Result `cbor:"Result"`
	Answer *Answer        `cbor:"Answer"`
	// Forced ends a run at once if it is being cancelled already.
	Forced bool `cbor:"Insistent"`
	// Silent ends a run without running any more of its code.
	Silent bool `cbor:"Silent"`
}

// Signals holds each run's signals in order of arrival.
var Signals = kv.NewWorkspaceTable[Signal]("run_signals")

// NewCancelSignal returns a signal that throws `cancelled` at the run's pending awaits.
func NewCancelSignal(reason string) Signal {
	return Signal{Result: sandbox.Result{Failure: &sandbox.Failure{Code: sandbox.CodeCancelled, Message: reason}}}
}

// NewStopSignal returns a Silent cancellation.
func NewStopSignal(reason string) Signal {
	stop := NewCancelSignal(reason)
	stop.Silent = true
	return stop
}

// IsCancellation reports whether the signal is for the whole run.
func (s Signal) IsCancellation() bool { return s.Step == 0 }

// AddSignal queues a signal. It does not make the run runnable.
func AddSignal(tx *kv.Tx, run Ref, signal Signal) { Signals.Put(tx, run.Key().ID(kv.NewID()), signal) }
