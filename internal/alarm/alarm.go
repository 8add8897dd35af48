// Package alarm runs work at wall-clock times. It allows for clock jumps, and for time that passes while the machine is
// suspended.
package alarm

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/jonboulle/clockwork"

	"croft/internal/instant"
)

// recheckInterval limits how late work runs after a clock jump, and is the retry delay after an error.
const recheckInterval = time.Second

// Alarm calls one function whenever it is due.
type Alarm struct {
	clock clockwork.Clock
	wake  chan struct{}
	next  atomic.Int64 // zero while the work runs, or when nothing is due
}

// New returns an alarm that does nothing until Run.
func New(clock clockwork.Clock) *Alarm { return &Alarm{clock: clock, wake: make(chan struct{}, 1)} }

// RunBy ensures that the work runs no later than at, or immediately if at is zero. It never blocks.
func (a *Alarm) RunBy(at instant.Instant) {
	if next := instant.Instant(a.next.Load()); next == 0 || at < next {
		select {
		case a.wake <- struct{}{}:
		default:
		}
	}
}

// Run calls work immediately, and then at the time that it returns (never, for zero) or that By requests, until ctx
// ends.
func (a *Alarm) Run(ctx context.Context, name string, work func(now instant.Instant) (next instant.Instant, err error)) {
	for ctx.Err() == nil {
		a.next.Store(0)
		now := instant.Of(a.clock.Now())
		next, err := work(now)
		if err != nil && ctx.Err() == nil {
			slog.Error(name+" failed and will be tried again", "error", err)
			next = now.Add(recheckInterval)
		}
		a.next.Store(int64(next))
		a.wait(ctx, now, next)
	}
}

// wait also returns when the clock has been set back, which may change what is due.
func (a *Alarm) wait(ctx context.Context, last, until instant.Instant) {
	for {
		now := instant.Of(a.clock.Now())
		if now < last || until != 0 && now >= until {
			return
		}
		last = now
		fired, stop := NewTimer(a.clock, min(until, now.Add(recheckInterval)))
		select {
		case <-fired:
			continue
		case <-a.wake:
		case <-ctx.Done():
		}
		stop()
		return
	}
}

// NewTimer returns a channel that fires at the given time (never, for zero), and a function that stops the timer.
func NewTimer(clock clockwork.Clock, at instant.Instant) (fired <-chan time.Time, stop func() bool) {
	if at == 0 {
		return nil, func() bool { return false }
	}
	timer := clock.NewTimer(clock.Until(at.Time()))
	// The clock may have jumped between reading it and setting the timer.
	if !clock.Now().Before(at.Time()) {
		timer.Reset(0)
	}
	return timer.Chan(), timer.Stop
}
