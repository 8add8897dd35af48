// Package engine executes runs: it decides when each step starts, when it is retried, and when a run commits.
//
// The scheduler (scheduler.go) loads due runs into memory. Each becomes an Execution (execution.go), a state
// machine on one goroutine, whose commit rule is mustCommit (commit.go). Three interfaces vary an execution:
//
//   - driver says what asks for its steps: workflow code in the sandbox, or a RunDriver such as a chat's turn.
//   - ResultSource says where step results come from: live calls, a recording, or an earlier run.
//   - committer says where its commits go: the store, or nowhere for a dry run.
//
// What a step does comes from an effect.Planner, so the engine knows no provider.
package engine

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/google/uuid"
	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/jonboulle/clockwork"

	"croft/internal/alarm"
	"croft/internal/instant"
	"croft/internal/secret"
	"croft/kv"
	"croft/oauth/account"
	"croft/runtime/effect"
	"croft/runtime/notify"
	"croft/runtime/sandbox"
	"croft/runtime/store"
	"croft/runtime/workflow"
)

// Options are an engine's dependencies and limits.
type Options struct {
	DB      *kv.DB
	Clock   clockwork.Clock
	Sandbox *sandbox.Pool
	// Key signs hook URLs and seals webhook headers.
	Key *secret.Key
	// Plan says what a call on ctx would do, other than sleeps, hooks and child runs.
	Plan     effect.Planner
	PlanMail notify.MailPlanner
	// BaseURL is the server's public address.
	BaseURL string
	// Retain is how long finished runs are kept; zero means for ever.
	Retain time.Duration
	// MaxActive bounds the runs that are in memory at once; the rest wait on disk. Zero means 2,000.
	MaxActive int
	// MaxQueued bounds a workspace's runs that have yet to start. Zero means 100,000.
	MaxQueued int
	// TimeSlice is how long a run's code may go from step to step before other runs get the sandbox. Zero means 10 ms.
	TimeSlice time.Duration
}

// ResumeSourceLoader returns the ResultSource of a run that has an Origin.
type ResumeSourceLoader func(tx *kv.Tx, run store.Ref) ResultSource

// Engine executes runs. It is safe for concurrent use.
type Engine struct {
	Options
	scheduler *scheduler
	notifier  *notify.Notifier
	watchers  watchers
	programs  *lru.Cache[string, *workflow.Program]
	// queues is used only by the database's writer.
	queues map[uuid.UUID]queueCapacity

	runDrivers       map[string]RunDriver
	loadResumeSource ResumeSourceLoader
	// committer is that of every stored run.
	committer committer

	// stopping ends when Close is called, and aborted when Close's context ends.
	stopping, aborted context.Context
	stop, abort       context.CancelFunc
	goroutines        sync.WaitGroup
}

// New returns an engine that does nothing before Start.
func New(options Options) *Engine {
	options.MaxActive, options.MaxQueued = cmp.Or(options.MaxActive, 2000), cmp.Or(options.MaxQueued, 100_000)
	options.TimeSlice = cmp.Or(options.TimeSlice, 10*time.Millisecond)
	e := &Engine{
		Options: options, notifier: notify.New(options.DB, options.Clock, options.PlanMail),
		queues: map[uuid.UUID]queueCapacity{}, runDrivers: map[string]RunDriver{}, committer: storeCommitter{},
	}
	e.scheduler = newScheduler(e)
	e.programs, _ = lru.New[string, *workflow.Program](128)
	e.aborted, e.abort = context.WithCancel(context.Background())
	e.stopping, e.stop = context.WithCancel(e.aborted)
	return e
}

// Start begins the background loops, which continue every run that was open.
func (e *Engine) Start(loadResumeSource ResumeSourceLoader, runDrivers ...RunDriver) error {
	e.loadResumeSource = loadResumeSource
	for _, runDriver := range runDrivers {
		e.runDrivers[runDriver.Name()] = runDriver
	}
	if err := e.scheduler.start(); err != nil {
		return err
	}
	e.goroutines.Go(func() { e.notifier.Run(e.stopping, e.aborted) })
	if e.Retain > 0 {
		e.goroutines.Go(func() { alarm.New(e.Clock).Run(e.stopping, "removing old runs", e.removeExpiredRuns) })
	}
	return nil
}

func (e *Engine) removeExpiredRuns(now instant.Instant) (next instant.Instant, err error) {
	return now.Add(min(e.Retain, time.Minute)), store.RemoveRunsEndedBy(e.stopping, e.DB, instant.Of(now.Time().Add(-e.Retain)))
}

// Close starts nothing new, and lets outside writes that are under way settle
// until ctx ends. Every open run goes on in the next engine.
func (e *Engine) Close(ctx context.Context) {
	e.scheduler.mu.Lock() // so that no execution is added to goroutines from now on
	e.stop()
	e.scheduler.mu.Unlock()
	defer context.AfterFunc(ctx, e.abort)()
	e.goroutines.Wait()
	e.abort()
}

// Stopping is closed once Close has been called.
func (e *Engine) Stopping() <-chan struct{} { return e.stopping.Done() }

func (e *Engine) isStopping() bool { return e.stopping.Err() != nil }

func (e *Engine) now() instant.Instant { return instant.Of(e.Clock.Now()) }

// GetRunURL returns the address of a run's page.
func (e *Engine) GetRunURL(access account.Access, id uuid.UUID) string {
	return e.BaseURL + "/" + access.Path() + "/runs/" + id.String()
}

// LoadProgram returns a compiled workflow version, which the caller must not change.
func (e *Engine) LoadProgram(workspace uuid.UUID, hash string) (*workflow.Program, error) {
	// A config can depend on the time when it was read, so one hash may mean another config in another workspace.
	key := string(workspace[:]) + hash
	if program, cached := e.programs.Get(key); cached {
		return program, nil
	}
	program, err := kv.Read(e.DB, func(tx *kv.Tx) (workflow.Program, error) { return workflow.LoadProgram(tx, workspace, hash) })
	if err != nil {
		return nil, err
	}
	e.programs.Add(key, &program)
	return &program, nil
}
