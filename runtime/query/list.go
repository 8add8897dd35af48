package query

import (
	"iter"
	"slices"

	"github.com/google/uuid"

	"croft/internal/apierror"
	"croft/internal/instant"
	"croft/kv"
	"croft/oauth/account"
	"croft/runtime/store"
	"croft/runtime/workflow"
)

// RunFilter selects runs. Its zero value selects all.
type RunFilter struct {
	// Workflow is a name or an id.
	Workflow string
	Status   store.Status
	// Since leaves out the runs that were created earlier.
	Since instant.Instant
	// Before is the id of the last run on the previous page.
	Before string
}

// ListRuns returns up to limit runs, newest first, without their outputs.
func (s *Service) ListRuns(tx *kv.Tx, access account.Access, filter RunFilter, limit int) ([]RunReport, error) {
	if err := access.Require(account.RunsRead); err != nil {
		return nil, err
	}
	if filter.Status != "" && !slices.Contains(store.RunStatuses, filter.Status) {
		return nil, apierror.Invalid("%.40q is not a status", filter.Status).WithHint("A run's status is one of %v.", store.RunStatuses)
	}
	var workflowID uuid.UUID
	if filter.Workflow != "" {
		w, err := workflow.Find(tx, access, filter.Workflow)
		if err != nil {
			return nil, err
		}
		workflowID = w.ID
	}
	before := uuid.Max
	if filter.Before != "" && before.UnmarshalText([]byte(filter.Before)) != nil {
		return nil, apierror.Invalid("the cursor must be the id of a run, got %.60q", filter.Before)
	}
	list := []RunReport{}
	for run := range scanCandidates(tx, kv.ID(access.Workspace()), workflowID, filter.Status, before) {
		if run.CreatedAt < filter.Since {
			break
		}
		if (filter.Status == "" || run.Status == filter.Status) && (filter.Workflow == "" || run.WorkflowID == workflowID) {
			if list = append(list, s.summarizeRun(tx, access, run)); len(list) == limit {
				break
			}
		}
	}
	return list, nil
}

// scanCandidates yields runs, newest first, from the narrowest index that holds all the matches.
func scanCandidates(tx *kv.Tx, workspace kv.Key, workflowID uuid.UUID, status store.Status, before uuid.UUID) iter.Seq[store.Run] {
	return func(yield func(store.Run) bool) {
		index, prefix := store.RunsByStatus, workspace.Text(string(status))
		if status == "" || status == store.Completed {
			index, prefix = store.RunsByWorkflow, workspace.ID(workflowID)
			if workflowID == uuid.Nil {
				store.Runs.ScanBack(tx, workspace, workspace.ID(before))(func(_ kv.Key, run store.Run) bool { return !run.IsWorkflowRun() || yield(run) })
				return
			}
		}
		ids := index.ScanBack(tx, prefix, prefix.ID(before))
		if index == store.RunsByStatus && workflowID != uuid.Nil {
			ids = scanIntersection(tx, workspace.ID(workflowID), prefix, before)
		}
		for _, id := range ids {
			if run, _ := store.Runs.Get(tx, workspace.ID(id)); !yield(run) {
				return
			}
		}
	}
}

// scanIntersection yields the runs that are in both indexes, newest first. Each index
// skips ahead to the other's next run, so the work is that of the shorter one.
func scanIntersection(tx *kv.Tx, workflowPrefix, statusPrefix kv.Key, before uuid.UUID) iter.Seq2[kv.Key, uuid.UUID] {
	findLast := func(index kv.Table[uuid.UUID], prefix, before kv.Key) uuid.UUID {
		for _, id := range index.ScanBack(tx, prefix, before) {
			return id
		}
		return uuid.Nil
	}
	return func(yield func(kv.Key, uuid.UUID) bool) {
		for bound := statusPrefix.ID(before); ; {
			id := findLast(store.RunsByStatus, statusPrefix, bound)
			workflowRunID := findLast(store.RunsByWorkflow, workflowPrefix, workflowPrefix.ID(id).Int(0)) // just past id, so that id itself counts
			if bound = statusPrefix.ID(workflowRunID); workflowRunID == uuid.Nil || workflowRunID == id && !yield(bound, id) {
				return
			} else if workflowRunID != id {
				bound = bound.Int(0)
			}
		}
	}
}
