// Package runtime puts together what executes and reports runs. Its sub-packages do the work:
//
//   - engine executes runs, store holds their rows, and query reads them.
//   - notify sends Croft's own mail, and replay resumes, forks and tests recorded runs.
//   - workflow, compile and schedule own definitions, and trigger starts runs from them.
//   - sandbox runs workflow code, and effect is the contract for what a step does, which builtin and connector fulfil.
package runtime

import (
	"croft/runtime/engine"
	"croft/runtime/query"
	"croft/runtime/replay"
)

// Engine offers every operation on runs, for the adapters.
type Engine struct {
	*engine.Engine
	*query.Service
	*replay.Resumer
}

// New returns an engine that does nothing before Start.
func New(options engine.Options) *Engine {
	core := engine.New(options)
	return &Engine{Engine: core, Service: query.New(core), Resumer: replay.NewResumer(core)}
}

// Start upgrades stored runs if need be, and then continues every run that was open.
func (e *Engine) Start(runDrivers ...engine.RunDriver) error {
	if err := replay.SealStoredRequests(e.Engine); err != nil {
		return err
	}
	return e.Engine.Start(e.LoadSource, runDrivers...)
}
