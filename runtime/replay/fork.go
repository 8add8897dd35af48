package replay

import (
	"context"
	"encoding/json"

	"croft/oauth/account"
	"croft/runtime/sandbox"
	"croft/runtime/store"
)

// ForkOptions vary a fork from its run. The zero value replays it against the live version.
type ForkOptions struct {
	// Files, if set, are laid over the latest source to make a candidate; a nil text removes its file.
	Files map[string]*string
	// Step, if set, is the first whose recorded result is not used.
	Step  int
	Input json.RawMessage
}

// Fork is what a run would do now.
type Fork struct {
	Status store.Status     `json:"status"`
	Output json.RawMessage  `json:"output,omitempty"`
	Error  *sandbox.Failure `json:"error,omitempty"`
	// WaitingFor is the hook that has no recorded answer.
	WaitingFor string        `json:"waiting_for,omitempty"`
	WouldSend  []Write       `json:"would_send"`
	Divergence *Divergence   `json:"divergence"`
	Logs       []sandbox.Log `json:"logs,omitempty"`
}

// Write is a step that was captured, not sent.
type Write struct {
	Step  int             `json:"step"`
	Call  string          `json:"call"`
	Input json.RawMessage `json:"input"`
	File  string          `json:"file,omitempty"`
	Line  int             `json:"line,omitempty"`
	// Recorded means that the run made this very write.
	Recorded bool `json:"recorded"`
}

// Fork replays a run without sending or storing anything. Reads that have no record really happen.
func (s *Service) Fork(ctx context.Context, access account.Access, runID string, options ForkOptions) (Fork, error) {
	err := access.Require(account.RunsWrite)
	if err == nil && options.Files != nil {
		err = access.Require(account.WorkflowsWrite)
	}
	if err != nil {
		return Fork{}, err
	}
	recorded, w, err := s.recordRun(access, runID)
	if err != nil {
		return Fork{}, err
	}
	dryRun := dryRunOptions{liveReads: true, explore: true, fromStep: options.Step, input: options.Input}
	if options.Files != nil {
		dryRun.program, err = s.Workflows.CompileCandidate(ctx, access, w.ID.String(), options.Files)
	} else {
		dryRun.program, err = s.loadLiveProgram(w)
	}
	if err != nil {
		return Fork{}, err
	}
	r, err := s.executeWithTimeout(ctx, access, &recorded, dryRun)
	fork := Fork{Status: r.Status, Output: r.Output, Error: r.Error, WaitingFor: r.unansweredHook, WouldSend: []Write{}, Divergence: r.divergence, Logs: r.logs}
	for _, step := range r.writes {
		fork.WouldSend = append(fork.WouldSend, Write{step.N, step.Call, step.Input, step.File, step.Line, step.Reused})
	}
	return fork, err
}
