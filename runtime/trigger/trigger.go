// Package trigger starts runs: on schedules, at set times, for the items of
// polls, and on webhooks. A trigger's own progress commits with the runs that it
// starts, so each starts once. It executes nothing itself.
package trigger

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/jonboulle/clockwork"

	"croft/internal/alarm"
	"croft/internal/apierror"
	"croft/internal/instant"
	"croft/kv"
	"croft/oauth/account"
	"croft/runtime/connector"
	"croft/runtime/engine"
	"croft/runtime/store"
	"croft/runtime/workflow"
)

// How many triggers fire at once. Polls are counted apart, so that slow ones hold up no schedule.
const (
	maxTicks = 256
	maxPolls = 256
)

// Service fires the triggers of every workspace.
type Service struct {
	db         *kv.DB
	clock      clockwork.Clock
	engine     *engine.Engine
	connectors *connector.Service
	jobs       map[string]Job

	alarm      *alarm.Alarm
	ctx        context.Context
	stop       context.CancelFunc
	goroutines sync.WaitGroup
	// lastScan tells when the clock has been set back.
	lastScan instant.Instant

	mu           sync.Mutex
	isFiring     map[string]bool
	ticks, polls int
}

// New returns a service that fires nothing before Start.
func New(db *kv.DB, clock clockwork.Clock, engine *engine.Engine, connectors *connector.Service) *Service {
	s := &Service{db: db, clock: clock, engine: engine, connectors: connectors, alarm: alarm.New(clock), isFiring: map[string]bool{}}
	s.ctx, s.stop = context.WithCancel(context.Background())
	return s
}

// Start first catches up on what was missed.
func (s *Service) Start(jobs ...Job) {
	s.jobs = map[string]Job{}
	for _, job := range jobs {
		s.jobs[job.Name()] = job
	}
	s.goroutines.Go(func() { s.alarm.Run(s.ctx, "dueTrigger triggers", s.fireDueTriggers) })
}

// Close abandons the polls that are under way; they run again after a restart.
func (s *Service) Close() {
	s.stop()
	s.goroutines.Wait()
}

func (s *Service) now() instant.Instant { return instant.Of(s.clock.Now()) }

func (s *Service) fireDueTriggers(now instant.Instant) (next instant.Instant, err error) {
	if hold, err := store.ReadRestoreHold(s.db); hold.IsActive() || err != nil {
		return hold.LimitWait(now, 0), err
	}
	if s.lastScan == 0 || now < s.lastScan {
		if err := s.rearmAfterClockReset(now); err != nil {
			return 0, err
		}
	}
	s.lastScan = now
	err = s.db.View(func(tx *kv.Tx) error {
		for _, entry := range dueIndex.SkipDamaged().Scan(tx, nil) {
			if entry.Due > now {
				next = entry.Due
				break
			}
			if isFull := s.startFiring(entry); isFull {
				break // the next that ends schedules another scan
			}
		}
		return nil
	})
	return next, err
}

func (s *Service) startFiring(entry dueIndexEntry) (isFull bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	count, limit := &s.ticks, maxTicks
	if entry.IsPoll {
		count, limit = &s.polls, maxPolls
	}
	if s.isFiring[string(entry.State)] || *count >= limit {
		return s.ticks >= maxTicks
	}
	s.isFiring[string(entry.State)] = true
	*count++
	s.goroutines.Go(func() {
		if err := s.fireTrigger(entry); err != nil && s.ctx.Err() == nil {
			slog.Error("a trigger could not fire and will be tried again", "error", err)
			select {
			case <-time.After(time.Second):
			case <-s.ctx.Done():
			}
		}
		s.mu.Lock()
		delete(s.isFiring, string(entry.State))
		*count--
		s.mu.Unlock()
		s.alarm.RunBy(0)
	})
	return false
}

// dueTrigger is a trigger that is due, with all that is needed to fire it.
type dueTrigger struct {
	access   account.Access
	workflow workflow.Workflow
	state    state
}

func (s *Service) fireTrigger(entry dueIndexEntry) error {
	f, err := kv.Read(s.db, func(tx *kv.Tx) (f dueTrigger, err error) {
		f.state, _ = states.Get(tx, entry.State)
		if f.access, err = account.ForWorkflow(tx, f.state.Workspace); err == nil && f.state.Job == "" {
			f.workflow, err = workflow.FindByID(tx, f.access, f.state.Workflow)
		}
		return f, err
	})
	switch {
	case apierror.GetCode(err) == apierror.NotFound: // its workspace has been deleted
		return s.db.Update(func(tx *kv.Tx) error { dueIndex.Delete(tx, entry.key()); return nil })
	case err != nil || f.state.Due != entry.Due: // it has fired or changed since the scan
		return err
	case entry.IsPoll:
		return s.runPoll(f)
	case f.state.Job != "":
		return s.fireJobTick(f.state)
	}
	return s.fireTick(f)
}

// commitState runs work and stores the state that it leaves, unless the workflow has
// been paused or rewritten meanwhile: then the trigger fires afresh if it is still due.
func (s *Service) commitState(f dueTrigger, work func(*kv.Tx, *state)) error {
	return s.db.Update(func(tx *kv.Tx) error {
		current, _ := states.Get(tx, f.state.key())
		w, _ := workflow.FindByID(tx, f.access, f.workflow.ID)
		if current.Due != f.state.Due || w.Live != f.workflow.Live {
			return nil
		}
		work(tx, &current)
		s.saveState(tx, current)
		if current.Due == 0 && hasFiredLast(tx, w) {
			workflow.MarkDone(tx, w)
		}
		return nil
	})
}
