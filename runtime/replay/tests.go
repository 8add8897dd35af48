// Package replay owns the operations that use a recorded run. Pinned tests and forks are dry runs against a
// recording, and send nothing. A resume is a new run that reuses the writes of earlier runs.
// The replay of a run's own log after a restart is in engine/replay_log.go.
package replay

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"

	"croft/internal/apierror"
	"croft/internal/instant"
	"croft/kv"
	"croft/oauth/account"
	"croft/runtime/engine"
	"croft/runtime/store"
	"croft/runtime/workflow"
)

// Service carries out the operations on tests, and forks.
type Service struct {
	DB        *kv.DB
	Engine    *engine.Engine
	Workflows *workflow.Service
}

// Test is a run that a workflow must go on matching. Its recordings are stored apart.
type Test struct {
	workflow.TestResult
	Workflow string `json:"workflow"`
	Pin
	// History holds the earlier pins of this name, oldest first.
	History []Pin `json:"history,omitempty"`
}

// Pin is one recording of a test.
type Pin struct {
	Run      uuid.UUID       `json:"run_id"`
	PinnedAt instant.Instant `json:"pinned_at"`
	PinnedBy string          `json:"pinned_by"`
}

var (
	tests      = kv.NewWorkspaceTable[Test]("workflow_tests")
	recordings = kv.NewWorkspaceTable[store.Recording]("workflow_test_recordings")
)

const maxTests = 100

func workflowKey(w workflow.Workflow) kv.Key { return kv.ID(w.Workspace).ID(w.ID) }

func (t Test) key(w workflow.Workflow) kv.Key { return workflowKey(w).Text(t.Name) }

func (t Test) recordingKey(w workflow.Workflow) kv.Key { return t.key(w).Int(int64(len(t.History))) }

// PinRun makes a run that has completed or failed a test of its workflow, and tries it against the live version.
func (s *Service) PinRun(ctx context.Context, access account.Access, runID, name string) (Test, error) {
	if err := access.Require(account.WorkflowsWrite); err != nil {
		return Test{}, err
	}
	recorded, w, err := s.recordRun(access, runID)
	if err != nil {
		return Test{}, err
	}
	if name = strings.TrimSpace(name); name == "" || len(name) > 200 {
		return Test{}, apierror.Invalid("name must be 1 to 200 bytes, got %d", len(name)).WithHint(`Say which case it covers, such as "refund over the limit".`)
	}
	return s.pinRecording(ctx, access, w, name, recorded)
}

func (s *Service) recordRun(access account.Access, runID string) (recorded store.Recording, w workflow.Workflow, err error) {
	err = s.DB.View(func(tx *kv.Tx) (err error) {
		if recorded, err = store.RecordRun(tx, access, runID); err != nil {
			return err
		}
		if w, err = workflow.FindByID(tx, access, recorded.WorkflowID); err != nil {
			return apierror.New(apierror.NotFound, "the run's workflow has been deleted")
		}
		return nil
	})
	return recorded, w, err
}

func (s *Service) pinRecording(ctx context.Context, access account.Access, w workflow.Workflow, name string, recorded store.Recording) (Test, error) {
	if recorded.Status != store.Completed && recorded.Status != store.Failed {
		return Test{}, apierror.Invalid("only a run that has completed or failed can be a test, and this one is %s", recorded.Status)
	}
	program, err := s.loadLiveProgram(w)
	if err != nil {
		return Test{}, err
	}
	result, err := s.runTest(ctx, access, name, &recorded, dryRunOptions{program: program})
	if err != nil {
		return Test{}, err
	}
	return kv.Write(s.DB, func(tx *kv.Tx) (Test, error) {
		if _, err := workflow.FindByID(tx, access, w.ID); err != nil {
			return Test{}, err
		}
		test, repinned := tests.Get(tx, workflowKey(w).Text(name))
		if repinned {
			test.History = append(test.History, test.Pin)
		} else if len(tests.ListRows(tx, workflowKey(w))) >= maxTests {
			return test, apierror.Limit("the workflow has reached the limit of %d tests", maxTests)
		}
		test.TestResult, test.Workflow = result, w.Name
		test.Pin = Pin{Run: recorded.Run, PinnedAt: instant.Of(s.Engine.Clock.Now()), PinnedBy: access.Actor().Email}
		tx.RequireSpace(w.Workspace)
		tests.Put(tx, test.key(w), test)
		recordings.Put(tx, test.recordingKey(w), recorded)
		return test, nil
	})
}

func (s *Service) loadLiveProgram(w workflow.Workflow) (workflow.Program, error) {
	if w.Live == 0 {
		return workflow.Program{}, w.CheckRunnable()
	}
	return kv.Read(s.DB, func(tx *kv.Tx) (workflow.Program, error) { return workflow.LoadProgram(tx, w.Workspace, w.Program) })
}

// executeWithTimeout bounds the time that a dry run takes.
func (s *Service) executeWithTimeout(ctx context.Context, access account.Access, recorded *store.Recording, dryRun dryRunOptions) (dryRunResult, error) {
	limit := 30 * time.Second
	if dryRun.liveReads {
		limit = 10 * time.Minute
	}
	ctx, cancel := context.WithTimeoutCause(ctx, limit, apierror.Limit("the replay took longer than the limit of %v", limit))
	defer cancel()
	return executeDryRun(ctx, s.Engine, access, recorded, dryRun)
}

func (s *Service) runTest(ctx context.Context, access account.Access, name string, recorded *store.Recording, dryRun dryRunOptions) (workflow.TestResult, error) {
	outcome, err := s.executeWithTimeout(ctx, access, recorded, dryRun)
	result := workflow.TestResult{Name: name, Passed: err == nil && outcome.divergence == nil}
	if coded, ok := errors.AsType[*apierror.Error](err); ok && coded.Code == apierror.LimitExceeded {
		result.Diff, err = coded.Message, nil
	} else if d := outcome.divergence; d != nil {
		result.Step, result.File, result.Line, result.Diff = d.Step, d.File, d.Line, fmt.Sprintf("%.1000s\n%s", d.Message, d.Diff)
	}
	return result, err
}

// Run tries a workflow's tests, or the one of that name, against its live version.
func (s *Service) Run(ctx context.Context, access account.Access, nameOrID, name string, liveReads bool) ([]workflow.TestResult, error) {
	if err := access.Require(account.RunsWrite); err != nil {
		return nil, err
	}
	w, err := kv.Read(s.DB, func(tx *kv.Tx) (workflow.Workflow, error) { return workflow.Find(tx, access, nameOrID) })
	if err != nil {
		return nil, err
	}
	program, err := s.loadLiveProgram(w)
	if err != nil {
		return nil, err
	}
	prefix := workflowKey(w)
	if name != "" {
		prefix = prefix.Text(name)
	}
	results, err := s.runTests(ctx, access, w, prefix, dryRunOptions{program: program, liveReads: liveReads}, !liveReads)
	if err == nil && name != "" && len(results) == 0 {
		err = apierror.New(apierror.NotFound, "the workflow has no test %.200q", name).WithHint("Leave name out to run them all.")
	}
	return results, err
}

// Try implements workflow.Tests.
func (s *Service) Try(ctx context.Context, access account.Access, w workflow.Workflow, program workflow.Program, storeResults bool) ([]workflow.TestResult, error) {
	return s.runTests(ctx, access, w, workflowKey(w), dryRunOptions{program: program}, storeResults)
}

// runTests stores the results, if asked to and if the program is still the live one.
func (s *Service) runTests(ctx context.Context, access account.Access, w workflow.Workflow, prefix kv.Key, dryRun dryRunOptions, storeResults bool) ([]workflow.TestResult, error) {
	selected, err := kv.Read(s.DB, func(tx *kv.Tx) ([]Test, error) { return tests.ListRows(tx, prefix), nil })
	if err != nil {
		return nil, err
	}
	results := make([]workflow.TestResult, len(selected))
	var group errgroup.Group
	group.SetLimit(3) // keeps one worker busy without starting a second
	for i, test := range selected {
		group.Go(func() error {
			recorded, err := s.loadRecording(w, test)
			if err == nil {
				results[i], err = s.runTest(ctx, access, test.Name, &recorded, dryRun)
			}
			return err
		})
	}
	same := func(test Test, result workflow.TestResult) bool { return test.TestResult == result }
	if err := group.Wait(); err != nil || !storeResults || slices.EqualFunc(selected, results, same) {
		return results, err
	}
	return results, s.DB.Update(func(tx *kv.Tx) error {
		current, _ := workflow.FindByID(tx, access, w.ID)
		for i, tried := range selected {
			if test, found := tests.Get(tx, tried.key(w)); found && test.Pin == tried.Pin && current.Program == dryRun.program.Hash {
				test.TestResult = results[i]
				tests.Put(tx, test.key(w), test)
			}
		}
		return nil
	})
}

func (s *Service) loadRecording(w workflow.Workflow, test Test) (store.Recording, error) {
	return kv.Read(s.DB, func(tx *kv.Tx) (store.Recording, error) {
		recorded, found := recordings.Get(tx, test.recordingKey(w))
		if !found {
			return recorded, apierror.New(apierror.Conflict, "test %q was deleted as it ran", test.Name)
		}
		return recorded, nil
	})
}
