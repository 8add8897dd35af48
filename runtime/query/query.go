// Package query is the read side of runs: reports, lists, step pages, execution paths and statistics. It changes nothing.
package query

import (
	"context"
	"encoding/json"
	"time"

	"github.com/google/uuid"

	"croft/internal/instant"
	"croft/kv"
	"croft/oauth/account"
	"croft/runtime/engine"
	"croft/runtime/sandbox"
	"croft/runtime/store"
)

// Service answers the queries that need the engine's links or its state in memory. The others are functions.
type Service struct{ engine *engine.Engine }

// New returns the read side of an engine.
func New(e *engine.Engine) *Service { return &Service{engine: e} }

// RunReport is a run as its callers see it.
type RunReport struct {
	ID           uuid.UUID        `json:"run_id"`
	Status       store.Status     `json:"status"`
	PendingHooks []store.Hook     `json:"pending_hooks"`
	Output       json.RawMessage  `json:"output,omitempty"`
	Error        *sandbox.Failure `json:"error,omitempty"`
	URL          string           `json:"url"`

	Workflow    string          `json:"workflow"`
	Version     int             `json:"version"`
	TriggerType string          `json:"trigger_type"`
	StepCount   int             `json:"step_count"`
	LogCount    int             `json:"log_count,omitempty"`
	CreatedAt   instant.Instant `json:"created_at"`
	StartedAt   instant.Instant `json:"started_at,omitempty"`
	EndedAt     instant.Instant `json:"ended_at,omitempty"`
	SleepsUntil instant.Instant `json:"sleeps_until,omitempty"`
	WaitingFor  string          `json:"waiting_for,omitempty"`
	Cancelling  bool            `json:"cancelling,omitempty"`
	Held        bool            `json:"held_after_restore,omitempty"`
	Parent      uuid.UUID       `json:"parent_run_id,omitzero"`
	ResumedFrom uuid.UUID       `json:"resumed_from,omitzero"`
	ResumedAs   []uuid.UUID     `json:"resumed_as,omitempty"`
}

// RunDetails is a RunReport with the run's input and trigger.
type RunDetails struct {
	RunReport
	Input   json.RawMessage `json:"input"`
	Trigger store.Trigger   `json:"trigger"`
}

// readRun is store.FindRun for a caller who must have runs:read.
func readRun(tx *kv.Tx, access account.Access, id string) (store.Run, error) {
	if err := access.Require(account.RunsRead); err != nil {
		return store.Run{}, err
	}
	return store.FindRun(tx, access, id)
}

// summarizeRun omits the output, which can be large.
func (s *Service) summarizeRun(tx *kv.Tx, access account.Access, run store.Run) RunReport {
	report := RunReport{
		ID: run.Ref.ID, Status: run.Status, PendingHooks: store.ListPendingHooks(tx, run), Error: run.Error, URL: s.engine.GetRunURL(access, run.Ref.ID),
		Workflow: run.Workflow, Version: run.Version, TriggerType: run.Trigger, StepCount: run.StepCount, LogCount: run.LogCount,
		CreatedAt: run.CreatedAt, StartedAt: run.StartedAt, EndedAt: run.EndedAt, SleepsUntil: run.SleepsUntil, ResumedAs: run.Resumes,
		WaitingFor: s.engine.DescribeWait(tx, run), Cancelling: run.Cancel != nil && !run.HasEnded(),
		Held: !run.HasEnded() && store.GetRestoreHold(tx).AppliesTo(run),
	}
	for i := 0; i < len(report.PendingHooks) && access.Can(account.RunsWrite); i++ {
		report.PendingHooks[i].URL = s.engine.GetHookLinks(run.Ref).GetHookURL(report.PendingHooks[i].Step)
	}
	if run.Origin != nil {
		report.ResumedFrom = run.Origin.ID
	}
	if run.Parent != nil {
		report.Parent = run.Parent.ID
	}
	return report
}

// GetRun returns a run of the caller's workspace, or a not_found error.
func (s *Service) GetRun(tx *kv.Tx, access account.Access, id string) (RunDetails, error) {
	run, err := readRun(tx, access, id)
	if err != nil {
		return RunDetails{}, err
	}
	payload, _ := store.Payloads.Get(tx, run.Ref.Key())
	var runContext store.RunContext
	err = json.Unmarshal(payload.Context, &runContext)
	details := RunDetails{RunReport: s.summarizeRun(tx, access, run), Input: payload.Input, Trigger: runContext.Trigger}
	details.Output = payload.Output.JSON
	return details, err
}

// GetRunSummary returns a run without its input and output, which can be large.
func (s *Service) GetRunSummary(tx *kv.Tx, access account.Access, id string) (RunReport, error) {
	run, err := readRun(tx, access, id)
	if err != nil {
		return RunReport{}, err
	}
	return s.summarizeRun(tx, access, run), nil
}

// WaitUntilIdle returns a run once it has ended, needs an answer, or sleeps for longer than timeout;
// or as it stands when timeout or ctx runs out. It is for a caller who has just acted on the run, so it needs runs:write.
func (s *Service) WaitUntilIdle(ctx context.Context, access account.Access, id string, timeout time.Duration) (RunReport, error) {
	deadline := instant.Of(s.engine.Clock.Now()).Add(timeout)
	return s.waitForReport(ctx, access, id, timeout, func(tx *kv.Tx, run store.Run) bool {
		if run.Status == store.Queued || run.Status == store.Running || store.Signals.HasPrefix(tx, run.Ref.Key()) {
			return false
		}
		return run.Status != store.Sleeping || run.SleepsUntil > deadline
	})
}

// WaitForEnd is WaitUntilIdle, but waits through hooks and sleeps too.
func (s *Service) WaitForEnd(ctx context.Context, access account.Access, id string, timeout time.Duration) (RunReport, error) {
	return s.waitForReport(ctx, access, id, timeout, nil)
}

func (s *Service) waitForReport(ctx context.Context, access account.Access, id string, timeout time.Duration, condition engine.RunCondition) (report RunReport, err error) {
	err = s.engine.WaitForRun(ctx, access, id, timeout, condition, func(tx *kv.Tx, run store.Run) {
		if report = s.summarizeRun(tx, access, run); run.HasEnded() {
			payload, _ := store.Payloads.Get(tx, run.Ref.Key())
			report.Output = payload.Output.JSON
		}
	})
	return report, err
}
