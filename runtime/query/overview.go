package query

import (
	"github.com/google/uuid"

	"croft/kv"
	"croft/oauth/account"
	"croft/runtime/store"
	"croft/runtime/workflow"
)

// PendingHook is an open hook, with the run that asks it.
type PendingHook struct {
	store.Hook
	Run      uuid.UUID
	Workflow string
}

// ListPendingHooks returns up to limit open hooks: those of runs in doubt, and then the others, newest first.
func (s *Service) ListPendingHooks(tx *kv.Tx, access account.Access, limit int) (list []PendingHook, err error) {
	runsInDoubt, err := s.ListRuns(tx, access, RunFilter{Status: store.InDoubt}, limit)
	if err != nil {
		return nil, err
	}
	for _, run := range runsInDoubt {
		for _, hook := range run.PendingHooks {
			if hook.InDoubt() && len(list) < limit {
				list = append(list, PendingHook{hook, run.ID, run.Workflow})
			}
		}
	}
	workspace := kv.ID(access.Workspace())
	for key, hook := range store.Hooks.ScanBack(tx, workspace, nil) {
		if len(list) == limit {
			break
		}
		run, _ := store.Runs.Get(tx, store.ParseRef(key).Key())
		if run.IsWorkflowRun() && (!hook.InDoubt() || run.Status != store.InDoubt) {
			list = append(list, PendingHook{hook, run.Ref.ID, run.Workflow})
		}
	}
	return list, nil
}

// FindUnresolvedFailure returns the workflow's last run to complete or fail, if it failed and has not been resumed.
func (s *Service) FindUnresolvedFailure(tx *kv.Tx, access account.Access, w workflow.Workflow) (*RunReport, error) {
	if err := access.Require(account.RunsRead); err != nil {
		return nil, err
	}
	const maxScannedRuns = 50
	scannedCount := 0
	for run := range scanCandidates(tx, kv.ID(access.Workspace()), w.ID, "", uuid.Max) {
		if run.Status == store.Failed && len(run.Resumes) == 0 {
			return new(s.summarizeRun(tx, access, run)), nil
		}
		if scannedCount++; run.Status == store.Completed || run.Status == store.Failed || scannedCount == maxScannedRuns {
			break
		}
	}
	return nil, nil
}

// RunSource is what a run executes.
type RunSource struct {
	// Workflow is as it stands now. It is nil once deleted, and so are the Files.
	Workflow *workflow.Workflow
	Files    map[string]string
}

// GetRunSource returns the source of the version that a run is pinned to.
func GetRunSource(tx *kv.Tx, access account.Access, runID string) (RunSource, error) {
	run, err := readRun(tx, access, runID)
	if err != nil {
		return RunSource{}, err
	}
	if w, err := workflow.FindByID(tx, access, run.WorkflowID); err == nil {
		files, err := workflow.GetSource(tx, access, w, run.Version)
		return RunSource{&w, files}, err
	}
	return RunSource{}, nil
}
