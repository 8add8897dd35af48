package effect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime/debug"
	"time"

	"croft/internal/apierror"
	"croft/internal/instant"
)

// CodeTimeout is the code of a call, or a whole run, that took too long.
const CodeTimeout = "timeout"

const (
	defaultTimeout     = time.Minute
	defaultMaxAttempts = 5
	defaultBackoff     = time.Second
	maxBackoff         = time.Hour
	// maxRateLimitCount stops a provider that always answers "retry later" from holding a run for ever.
	maxRateLimitCount = 100
)

// History is the stored record of the attempts at an effect that has Perform. A caller
// runs RecordIntent, commits the history, runs Effect.Try, and then runs RecordOutcome.
type History struct {
	// Total counts every attempt, and Counted those that count against the limit.
	Total   int `cbor:"1,keyasint,omitempty"`
	Counted int `cbor:"2,keyasint,omitempty"`
	// Unsettled is the intent record: a write may have been sent, and its outcome is not known.
	Unsettled bool `cbor:"3,keyasint,omitempty"`
	// Key is the idempotency key. It changes only when a person has the write sent again.
	Key       string          `cbor:"4,keyasint,omitempty"`
	FirstSent instant.Instant `cbor:"5,keyasint,omitempty"`
	Note      string          `cbor:"6,keyasint,omitempty"`
	// ResendCount counts the times that a person has had the write sent again.
	ResendCount int `cbor:"7,keyasint,omitempty"`
	// AllowedAfterRestore is the time of the restore after which a person allowed the write.
	AllowedAfterRestore instant.Instant `cbor:"8,keyasint,omitempty"`
}

// RecordIntent counts a new attempt, and calls createKey for the first one. It
// reports whether an earlier attempt may have happened, so that this one must resolve it.
func (h *History) RecordIntent(plan Effect, now instant.Instant, createKey func() string) (isResolving bool) {
	isResolving = h.Unsettled
	h.Total++
	h.Counted++
	if h.Key == "" {
		h.Key, h.FirstSent = createKey(), now
	}
	if plan.Write {
		h.Unsettled = true
	}
	return isResolving
}

// Try makes one attempt within the effect's timeout. An error that the
// effect has not classified says nothing about what happened, so it becomes an *Unknown.
func (e Effect) Try(ctx context.Context, attempt Attempt, isResolving bool) (value any, err error) {
	timeout := cmp.Or(time.Duration(e.Options.Timeout), e.Timeout, defaultTimeout)
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
		_, isRetry := errors.AsType[*Retry](err)
		_, isDoubt := errors.AsType[*Doubt](err)
		switch {
		case err == nil || isRetry || isDoubt || apierror.GetCode(err) != "":
		case ctx.Err() != nil:
			err = &Unknown{Err: apierror.New(CodeTimeout, "the call took longer than %v", timeout)}
		default:
			err = &Unknown{Err: err}
		}
	}()
	if isResolving {
		return e.Resolve(ctx, attempt)
	}
	return e.Perform(ctx, attempt)
}

// Decision is what follows an attempt.
type Decision int

const (
	// Settle means that the attempt's value or error is final.
	Settle Decision = iota
	// TryAgain means another attempt after a delay.
	TryAgain
	// InDoubt means that the write may or may not have happened, and that no further attempt can find out.
	InDoubt
)

// RecordOutcome updates the intent record with the error of an attempt, and decides what follows. delay is for TryAgain.
func (h *History) RecordOutcome(plan Effect, wasResolving bool, err error) (_ Decision, delay time.Duration) {
	retry, isRetry := errors.AsType[*Retry](err)
	unknown, isUnknown := errors.AsType[*Unknown](err)
	_, isDoubt := errors.AsType[*Doubt](err)
	// That this attempt changed nothing says nothing about an earlier one.
	h.Unsettled = plan.Write && (isUnknown || isDoubt || isRetry && wasResolving)
	canTry := !isDoubt && (!h.Unsettled || plan.Resolve != nil)

	switch {
	case !isRetry && !isUnknown && !isDoubt:
		return Settle, 0
	case canTry && isRetry && retry.After > 0 && h.Total-h.Counted < maxRateLimitCount:
		h.Counted--
		return TryAgain, retry.After
	case canTry && h.HasAttemptsLeft(plan.Options) && isUnknown:
		return TryAgain, max(h.GetRetryDelay(plan.Options), unknown.After)
	case canTry && h.HasAttemptsLeft(plan.Options):
		return TryAgain, h.GetRetryDelay(plan.Options)
	case h.Unsettled:
		return InDoubt, 0
	}
	return Settle, 0
}

// HasAttemptsLeft reports whether the call's retry limit allows another attempt.
func (h *History) HasAttemptsLeft(options Options) bool {
	return h.Counted < cmp.Or(options.Retry.Attempts, defaultMaxAttempts)
}

// GetRetryDelay returns the backoff before the next attempt. It doubles with each
// attempt, and has up to 25% of jitter so that runs do not retry at the same moment.
func (h *History) GetRetryDelay(options Options) time.Duration {
	delay := cmp.Or(time.Duration(options.Retry.Backoff), defaultBackoff)
	for i := 1; i < h.Counted && delay < maxBackoff; i++ {
		delay = min(2*delay, maxBackoff)
	}
	return delay + rand.N(delay/4+1)
}
