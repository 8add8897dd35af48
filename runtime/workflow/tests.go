package workflow

import (
	"context"

	"croft/internal/apierror"
	"croft/kv"
	"croft/oauth/account"
)

// Tests is implemented by package replay, which imports this package.
type Tests interface {
	// Try runs the workflow's pinned tests against program. If keep is true, it stores the results for Results.
	Try(ctx context.Context, access account.Access, w Workflow, program Program, keep bool) ([]TestResult, error)
	// Results returns the test results of the live version.
	Results(tx *kv.Tx, w Workflow) []TestResult
	// Forget removes a deleted workflow's tests.
	Forget(tx *kv.Tx, w Workflow)
}

// TestResult says whether a pinned test passed and, if not, where it first differed.
type TestResult struct {
	Name   string `json:"name"`
	Passed bool   `json:"passed"`
	Step   int    `json:"step,omitempty"`
	File   string `json:"file,omitempty"`
	Line   int    `json:"line,omitempty"`
	Diff   string `json:"diff,omitempty"`
}

// CompileCandidate compiles the latest source with some files changed, and saves nothing.
func (s *Service) CompileCandidate(ctx context.Context, access account.Access, nameOrID string, texts map[string]*string) (Program, error) {
	envelope, err := s.Write(ctx, access, Change{Workflow: nameOrID, DryRun: true, skipTests: true}, texts)
	if err == nil && !envelope.OK {
		first := envelope.Errors[0]
		err = apierror.New("not_compiled", "the candidate does not compile: %s:%d: %s", first.File, first.Line, first.Message).
			WithHint("%s", first.Hint).WithDetails(map[string]any{"errors": envelope.Errors})
	}
	return envelope.program, err
}
