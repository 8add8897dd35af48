package run

import (
	"slices"
	"strings"

	"croft/kv"
	"croft/runtime"
	"croft/runtime/query"
	"croft/web/request"
)

const (
	maxRecentRuns  = 15
	maxRecentSteps = 8
)

// RecentRun is a run with its latest steps.
type RecentRun struct {
	query.RunReport
	steps []query.StepOutline
}

// ListRecent returns the latest runs of workflowName, or of all workflows if it is empty. It also includes the older runs that
// the viewer has expanded.
func ListRecent(tx *kv.Tx, rc *request.Context, engine *runtime.Engine, workflowName string) (recentRuns []RecentRun, err error) {
	runs, err := engine.ListRuns(tx, rc.Access, query.RunFilter{Workflow: workflowName}, maxRecentRuns)
	if err != nil {
		return nil, err
	}
	expandedIDs := strings.Fields(rc.Request.Header.Get(request.RefreshHeader))
	if !rc.IsRefresh() {
		expandedIDs = []string{rc.GetValue("run")}
	}
	for _, id := range expandedIDs[:min(len(expandedIDs), maxRecentRuns)] {
		run, err := engine.GetRunSummary(tx, rc.Access, strings.TrimPrefix(id, "run-"))
		if err == nil && !slices.ContainsFunc(runs, func(other query.RunReport) bool { return other.ID == run.ID }) {
			runs = append(runs, run)
		}
	}
	for _, run := range runs {
		steps, err := query.ListStepOutlines(tx, rc.Access, run.ID.String(), run.StepCount-maxRecentSteps+1, maxRecentSteps)
		if err != nil {
			return nil, err
		}
		recentRuns = append(recentRuns, RecentRun{run, steps})
	}
	return recentRuns, nil
}
