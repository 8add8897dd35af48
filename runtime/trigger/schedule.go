package trigger

import (
	"fmt"
	"time"

	"croft/internal/apierror"
	"croft/internal/instant"
	"croft/kv"
	"croft/runtime/engine"
	"croft/runtime/sandbox"
	"croft/runtime/store"
	"croft/runtime/workflow"
)

// maxTickDelay is when a tick counts as missed rather than delayed.
const maxTickDelay = time.Minute

// fireTick fires a schedule or an at trigger once, and moves it on.
func (s *Service) fireTick(f dueTrigger) error {
	trigger, now := f.state.Trigger, s.clock.Now()
	next, err := trigger.NewNextTimeFunc()
	if err != nil {
		return err
	}
	at, missed := f.state.Due.Time(), 0
	following := next(at)
	for trigger.CatchUp != workflow.CatchUpAll && !following.IsZero() && !following.After(now) {
		at, following, missed = following, next(following), missed+1
	}
	var prepared *engine.PreparedRun
	var failure *sandbox.Failure
	report := func(*kv.Tx) {}
	if trigger.CatchUp == workflow.CatchUpNone && now.Sub(at) > maxTickDelay {
		missed++
	} else {
		prepared, err = s.engine.Prepare(s.ctx, f.access, engine.Launch{
			Workflow: f.workflow, Trigger: store.Trigger{Type: trigger.Type, ScheduledAt: at}, Key: fmt.Sprint("tick ", at.UnixMilli()),
		})
		if apierror.GetCode(err) != "" {
			failure = sandbox.Fail(err)
			report = s.engine.PrepareTriggerReport(s.ctx, f.access, f.workflow, failure)
		} else if err != nil {
			return err
		}
	}
	return s.commitState(f, func(tx *kv.Tx, t *state) {
		if missed > 0 {
			t.recordSkippedTick(t.Due, fmt.Sprintf("Croft was not running; ticks missed from here on: %d", missed))
		}
		switch {
		case failure != nil:
			t.recordSkippedTick(instant.Of(at), failure.Message)
			report(tx)
		case prepared == nil:
		case trigger.SkipOverlap && store.IsRunOpen(tx, f.access, t.LastRun):
			t.recordSkippedTick(instant.Of(at), fmt.Sprintf("run %s had not ended", t.LastRun))
		default:
			t.LastRun = prepared.Enqueue(tx).ID
		}
		t.Due = toDueTime(following)
	})
}
