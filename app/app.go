package app

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"sync"

	"croft/agent"
	"croft/assets/artifact"
	"croft/assets/search"
	"croft/internal/bodytimeout"
	"croft/internal/egress"
	"croft/internal/limits"
	"croft/internal/memory"
	"croft/kv/sweep"
	"croft/mcp"
	"croft/oauth"
	"croft/records"
	"croft/runtime"
	"croft/runtime/builtin"
	"croft/runtime/compile"
	"croft/runtime/engine"
	"croft/runtime/replay"
	"croft/runtime/sandbox"
	"croft/runtime/trigger"
	"croft/runtime/workflow"
	"croft/web"
)

// App is a running server, without its listener.
type App struct {
	*Core
	Records    *records.Store
	Artifacts  *artifact.Service
	Search     *search.Index
	Engine     *runtime.Engine
	Workflows  *workflow.Service
	Triggers   *trigger.Service
	Replay     *replay.Service
	OAuth      *oauth.Server
	MCP        *mcp.Server
	Chats      *agent.Service
	ChatSearch *search.Index
	Web        *web.Server
	// Handler answers every request.
	Handler http.Handler

	// gcBallast is never accessed. It makes garbage collections less frequent, which on an idle server's small heap would
	// otherwise run every few requests.
	gcBallast []byte
	// draining ends when Drain is called.
	draining            context.Context
	beginDraining       context.CancelFunc
	stopBackgroundTasks context.CancelFunc
	backgroundTasks     sync.WaitGroup
}

// Open starts every service. Open runs continue, and triggers begin to fire.
func Open(config Config) (*App, error) {
	core, err := OpenCore(config)
	if err != nil {
		return nil, err
	}
	a := &App{Core: core, gcBallast: make([]byte, 16*limits.MB)}
	a.draining, a.beginDraining = context.WithCancel(context.Background())
	if err = a.recordKey(); err == nil {
		a.Records, err = a.openRecords()
	}
	if err != nil {
		return nil, errors.Join(err, core.Close())
	}
	a.Artifacts = &artifact.Service{DB: a.DB, Clock: a.Clock, BaseURL: a.URL, CheckSQL: a.Records.CheckSQL}
	a.Search = a.newSearch()
	pool := sandbox.NewPool(cmp.Or(a.Sandbox, sandbox.DefaultLimits))
	calls := &builtin.Planner{Files: a.Files, Records: a.Records, Connectors: a.Connectors.Plan}
	a.Engine = runtime.New(engine.Options{
		DB: a.DB, Clock: a.Clock, Sandbox: pool, Key: a.Key, Plan: calls.Plan, PlanMail: a.Connectors.PlanNotification, BaseURL: a.URL, Retain: a.Retain,
	})
	a.Triggers = trigger.New(a.DB, a.Clock, a.Engine.Engine, a.Connectors)
	a.Workflows = &workflow.Service{
		DB: a.DB, Clock: a.Clock, Compiler: compile.New(), Sandbox: pool, Connectors: a.Connectors, Records: a.Records, Triggers: a.Triggers, BaseURL: a.URL,
	}
	a.Replay = &replay.Service{DB: a.DB, Engine: a.Engine.Engine, Workflows: a.Workflows}
	a.Workflows.Tests = a.Replay
	a.OAuth = oauth.New(a.DB, a.Clock, a.Accounts, oauth.Options{URL: a.URL, HTTP: egress.NewClient()})
	a.stopRuns = a.Engine.StopWorkspace
	a.purgeFuncs = append(a.purgeFuncs, a.Records.DropWorkspace, a.Files.DropWorkspace, a.Search.DropWorkspace)
	a.openChats()

	var ctx context.Context
	ctx, a.stopBackgroundTasks = context.WithCancel(context.Background())
	a.backgroundTasks.Go(func() { a.Accounts.Run(ctx) })
	a.backgroundTasks.Go(func() { a.OAuth.Run(ctx) })
	a.backgroundTasks.Go(func() { memory.ReleaseWhenIdle(ctx) })
	a.backgroundTasks.Go(func() { a.Files.SweepHourly(ctx, a.FindFileReferences) })
	a.backgroundTasks.Go(func() { a.Records.VerifyDaily(ctx) })
	a.backgroundTasks.Go(func() { a.DB.CompactWhenSparse(ctx, a.Clock) })
	if a.Retain > 0 {
		a.backgroundTasks.Go(func() { sweep.RunHourly(ctx, a.Clock, a.removeExpired) })
	}
	if err = a.buildHandler(); err == nil {
		err = a.Engine.Start(a.Chats.Turns())
	}
	if err != nil {
		return nil, errors.Join(err, a.Close(ctx))
	}
	a.Triggers.Start(a.Chats.Schedules())
	return a, nil
}

func (a *App) buildHandler() (err error) {
	a.MCP = &mcp.Server{
		Version: a.Version, BaseURL: a.URL, DB: a.DB, Accounts: a.Accounts, OAuth: a.OAuth,
		Workflows: a.Workflows, Engine: a.Engine, Triggers: a.Triggers, Replay: a.Replay, Records: a.Records, Files: a.Files, Connectors: a.Connectors,
		Artifacts: a.Artifacts, Search: a.Search,
	}
	a.Chats.OpenMCPSession = a.MCP.NewInMemoryConnector()
	if a.Web, err = web.New(web.Services{
		URL: a.URL, Clock: a.Clock, Accounts: a.Accounts, OAuth: a.OAuth, Connectors: a.Connectors, Engine: a.Engine,
		DB: a.DB, Workflows: a.Workflows, Triggers: a.Triggers, Replay: a.Replay, Records: a.Records, Files: a.Files, Artifacts: a.Artifacts, Search: a.Search,
		Chats: a.Chats, ChatSearch: a.ChatSearch,
	}); err != nil {
		return err
	}
	guarded := http.NewServeMux()
	a.MCP.Mount(guarded)
	a.MCP.MountTransfers(guarded)
	a.OAuth.Mount(guarded)
	guarded.HandleFunc(mcp.UploadPath+"{token}", a.MCP.ServeUpload)
	guarded.Handle("/", a.Web)

	// These two routes skip the host check: they expose nothing to DNS rebinding, and tunnels and probes use other host names.
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", a.serveHealth)
	mux.Handle(workflow.WebhookPath, a.Triggers)
	mux.Handle("/", a.OAuth.GuardHost(guarded))
	a.Handler = bodytimeout.Wrap(a.draining, cmp.Or(a.BodyTimeout, bodytimeout.Default), mux)
	return nil
}

// Drain stops starting runs and steps, and waits for external writes to finish until ctx ends. Requests are still served,
// and the runs that they store begin at the next start.
func (a *App) Drain(ctx context.Context) {
	a.beginDraining()
	if a.Web != nil { // Open may have failed before it
		a.Web.Close()
	}
	a.Triggers.Close()
	a.Engine.Close(ctx)
}

// Close drains the app, stops its workers and releases the data directory.
func (a *App) Close(ctx context.Context) error {
	a.Drain(ctx)
	a.stopBackgroundTasks()
	a.backgroundTasks.Wait()
	a.Workflows.Sandbox.Close()
	a.Workflows.Compiler.Close()
	a.Records.Close()
	a.Search.Close()
	a.ChatSearch.Close()
	return a.Core.Close()
}
