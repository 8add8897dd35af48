package engine

import (
	"context"
	"iter"
	"maps"

	"croft/internal/instant"
	"croft/kv"
	"croft/oauth/account"
	"croft/runtime/sandbox"
	"croft/runtime/store"
)

// A ResultSource decides where the results of an execution's steps come from. LiveSource makes every call.
// Package replay has the sources that use a recording or an earlier run instead.
// Its methods run on the execution's goroutine, and may use the execution's exported methods.
type ResultSource interface {
	// InterceptStep is called before each attempt at a step. It reports whether it has taken over the step. An error fails the step.
	InterceptStep(*Execution, *OpenStep) (handled bool, err error)
	// InterceptWrite is InterceptStep for a step that has been planned, and that would change something.
	InterceptWrite(*Execution, *OpenStep) (handled bool)
	// HandleAnswer is called, in a commit, with the answer to a step in doubt. It reports whether it has carried it out.
	HandleAnswer(*kv.Tx, *Execution, *OpenStep, DoubtAnswer) (handled bool)
	// GetResultTime returns the timestamp for a result that arrives at now.
	GetResultTime(now instant.Instant) instant.Instant
	// HasIdleWork reports whether HandleIdle is to be called once no step is under way. HandleIdle must make progress.
	HasIdleWork(*Execution) bool
	HandleIdle(*Execution) error
}

// LiveSource lets every step happen. Other sources embed it for the methods that they do not need.
type LiveSource struct{}

// InterceptStep implements ResultSource.
func (LiveSource) InterceptStep(*Execution, *OpenStep) (bool, error) { return false, nil }

// InterceptWrite implements ResultSource.
func (LiveSource) InterceptWrite(*Execution, *OpenStep) bool { return false }

// HandleAnswer implements ResultSource.
func (LiveSource) HandleAnswer(*kv.Tx, *Execution, *OpenStep, DoubtAnswer) bool { return false }

// GetResultTime implements ResultSource.
func (LiveSource) GetResultTime(now instant.Instant) instant.Instant { return now }

// HasIdleWork implements ResultSource.
func (LiveSource) HasIdleWork(*Execution) bool { return false }

// HandleIdle implements ResultSource.
func (LiveSource) HandleIdle(*Execution) error { return nil }

// Run returns the run's row, which the next commit stores.
func (x *Execution) Run() *store.Run { return &x.run }

// Access returns the workflow's own access.
func (x *Execution) Access() account.Access { return x.access }

// Context ends when the execution does.
func (x *Execution) Context() context.Context { return x.ctx }

// GetOpenStep returns the open step with that number, or nil.
func (x *Execution) GetOpenStep(number int) *OpenStep { return x.steps.open[number] }

// ListOpenSteps yields the open steps in no order.
func (x *Execution) ListOpenSteps() iter.Seq[*OpenStep] { return maps.Values(x.steps.open) }

// EnqueueStep sets an open step to Pending, and appends it to the due queue.
func (x *Execution) EnqueueStep(step *OpenStep) {
	step.Status = store.Pending
	x.steps.due = append(x.steps.due, step)
}

// End ends the execution with a failure, without running more of its code.
func (x *Execution) End(failure *sandbox.Failure) { x.end = &sandbox.Result{Failure: failure} }
