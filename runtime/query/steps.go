package query

import (
	"encoding/json"

	"github.com/google/uuid"

	"croft/internal/apierror"
	"croft/internal/instant"
	"croft/kv"
	"croft/oauth/account"
	"croft/runtime/sandbox"
	"croft/runtime/store"
	"croft/runtime/workflow"
)

// StepReport is a step as its callers see it.
type StepReport struct {
	N      int          `json:"step"`
	Call   string       `json:"call"`
	Label  string       `json:"label,omitempty"`
	Status store.Status `json:"status"`
	// Node is the step's node in the graph of the run's program.
	Node string `json:"node,omitempty"`
	// Input is the call's one argument, or the array of them if it has several.
	Input  json.RawMessage `json:"input,omitempty"`
	Output json.RawMessage `json:"output,omitempty"`
	// Error is the step's failure or, while it is open, that of its last attempt.
	Error      *sandbox.Failure `json:"error,omitempty"`
	Attempts   int              `json:"attempts,omitempty"`
	File       string           `json:"file,omitempty"`
	Line       int              `json:"line,omitempty"`
	StartedAt  instant.Instant  `json:"started_at"`
	EndedAt    instant.Instant  `json:"ended_at,omitempty"`
	WakeAt     instant.Instant  `json:"wake_at,omitempty"`
	Child      *uuid.UUID       `json:"child_run_id,omitempty"`
	AnsweredBy string           `json:"answered_by,omitempty"`
	// Reused means that the result is an earlier run's, and nothing was sent for it.
	Reused bool `json:"reused,omitempty"`
}

// ReportStep describes a step without its graph node.
func ReportStep(s *store.Step) StepReport {
	report := StepReport{
		N: s.N, Call: s.Call, Label: s.Label, Status: s.Status, Input: s.Args, Output: s.Result.Value.JSON, Error: s.Result.Failure,
		File: s.Site.File, Line: s.Site.Line, StartedAt: s.StartedAt, EndedAt: s.Result.At.Add(s.Duration), WakeAt: s.WakeAt,
		Child: s.Child, AnsweredBy: s.AnsweredBy, Reused: s.Reused,
	}
	if s.Attempts != nil {
		report.Attempts = s.Attempts.Total
	}
	args := s.SplitArguments()
	for len(args) > 1 && string(args[len(args)-1]) == "null" {
		args = args[:len(args)-1]
	}
	if len(args) == 1 {
		report.Input = args[0]
	}
	if s.Call == sandbox.CallStep {
		_ = json.Unmarshal(report.Input, &report.Label) // the sandbox checked that it is text
		report.Input = nil
	}
	if s.Call == sandbox.CallHook && s.Status == store.Completed {
		var given store.Answer
		_ = json.Unmarshal(report.Output, &given) // the engine wrote it
		report.Output = given.Value
	}
	return report
}

func reportStepInGraph(s *store.Step, graph workflow.Graph) StepReport {
	report := ReportStep(s)
	report.Node = graph.FindStepAt(s.Site.File, s.Site.Line, s.Site.Column)
	return report
}

// ScanSteps yields a run's steps in order, from the given number on, until yield returns false.
func ScanSteps(tx *kv.Tx, access account.Access, runID string, from int, yield func(StepReport) bool) error {
	run, err := readRun(tx, access, runID)
	if err != nil {
		return err
	}
	graph := workflow.GetGraph(tx, access.Workspace(), run.Program)
	for _, step := range store.Steps.ScanFrom(tx, run.Ref.Key(), run.Ref.StepKey(max(from, 0))) {
		if !yield(reportStepInGraph(&step, graph)) {
			break
		}
	}
	return nil
}

// GetStep returns one step, or a not_found error.
func GetStep(tx *kv.Tx, access account.Access, runID string, n int) (StepReport, error) {
	run, err := readRun(tx, access, runID)
	if err != nil {
		return StepReport{}, err
	}
	step, found := store.Steps.Get(tx, run.Ref.StepKey(n))
	if !found {
		return StepReport{}, apierror.NewNotFound()
	}
	return reportStepInGraph(&step, workflow.GetGraph(tx, access.Workspace(), run.Program)), nil
}

// ScanLogs is ScanSteps for console lines, which are numbered from 1 too.
func ScanLogs(tx *kv.Tx, access account.Access, runID string, from int, yield func(sandbox.Log) bool) error {
	run, err := readRun(tx, access, runID)
	if err != nil {
		return err
	}
	for _, line := range store.Logs.ScanFrom(tx, run.Ref.Key(), run.Ref.StepKey(max(from, 0))) {
		if !yield(line) {
			break
		}
	}
	return nil
}
