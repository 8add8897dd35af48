package engine

import (
	"context"
	"time"

	"croft/runtime/effect"
	"croft/runtime/sandbox"
	"croft/runtime/store"
)

// attempt is one try at an effect. effect.History decides whether and when another follows.
type attempt struct {
	plan effect.Effect
	// isResolving means that an earlier attempt at this write may have happened.
	isResolving bool
	cancel      context.CancelFunc
}

// prepareAttempt records the intent. The attempt begins in launchAttempts, after the commit.
func (x *Execution) prepareAttempt(step *OpenStep, plan effect.Effect) {
	if step.Attempts == nil {
		step.Attempts = &effect.History{}
	}
	isResolving := step.Attempts.RecordIntent(plan, x.engine.now(), func() string { return x.driver.createIdempotencyKey(x, step) })
	step.attempt = &attempt{plan: plan, isResolving: isResolving, cancel: func() {}}
	step.Status, step.WakeAt = store.Running, 0
	x.countAttempt(step, 1)
	if plan.Outside || plan.Write {
		x.pending.requiresCommit = true
		x.pending.usage.Calls++
	}
	x.MarkChanged(step)
	x.steps.launches = append(x.steps.launches, step)
}

func (x *Execution) countAttempt(step *OpenStep, change int) {
	x.steps.attemptCount += change
	x.leases.attemptCounts[getCallTarget(step.Call)] += change
	if step.attempt.plan.Write {
		x.steps.writeCount += change
	}
}

func (x *Execution) endAttempt(step *OpenStep) {
	step.attempt.cancel()
	x.countAttempt(step, -1)
	step.attempt = nil
}

// launchAttempts runs each prepared attempt on a goroutine of its own.
func (x *Execution) launchAttempts() {
	for _, step := range x.steps.launches {
		current := step.attempt
		if current == nil { // cancelled meanwhile
			continue
		}
		var ctx context.Context
		ctx, current.cancel = context.WithCancel(x.ctx)
		attemptInfo := effect.Attempt{
			Key: step.Attempts.Key, FirstSent: step.Attempts.FirstSent.Time(), Note: step.Attempts.Note,
			SaveNote: func(note string) error { return x.saveNote(step, note) },
		}
		go func() {
			growStack()
			value, err := current.plan.Try(ctx, attemptInfo, current.isResolving)
			x.postWork(func() {
				if step.attempt == current {
					x.endAttempt(step)
					x.handleAttemptResult(step, current, value, err)
				}
			})
		}()
	}
	x.steps.launches = nil
}

// postWork passes work from an attempt's goroutine to the execution's.
func (x *Execution) postWork(work func()) {
	select {
	case x.inbox <- work:
	case <-x.ctx.Done():
	}
}

func (x *Execution) saveNote(step *OpenStep, note string) error {
	durable := make(chan struct{})
	x.postWork(func() {
		step.Attempts.Note = note
		x.MarkChanged(step)
		x.runAfterCommit(func() { close(durable) })
	})
	select {
	case <-durable:
		return nil
	case <-x.ctx.Done():
		return x.ctx.Err()
	}
}

// handleAttemptResult carries out what follows an attempt: a result, another attempt, or a question to a person.
func (x *Execution) handleAttemptResult(step *OpenStep, ended *attempt, value any, err error) {
	plan := ended.plan
	if plan.Tokens != nil {
		x.pending.usage.Tokens += plan.Tokens()
	}
	x.pending.hasWriteOutcome = x.pending.hasWriteOutcome || plan.Write
	switch decision, delay := step.Attempts.RecordOutcome(plan, ended.isResolving, err); {
	case decision == effect.TryAgain:
		x.scheduleRetry(step, delay, err)
	case decision == effect.InDoubt:
		x.handleUnknownOutcome(step, plan.Options, err)
	case err == nil && plan.Finishes:
		x.settleInCommit(step, value.(effect.Finish))
	default:
		x.finishStep(step, value, err)
	}
}

func (x *Execution) scheduleRetry(step *OpenStep, delay time.Duration, cause error) {
	step.Status, step.WakeAt, step.Result.Failure = store.Pending, x.engine.now().Add(delay), sandbox.Fail(cause)
	x.addTimer(step)
	x.MarkChanged(step)
}
