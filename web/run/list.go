package run

import (
	"net/url"
	"time"

	"croft/internal/apierror"
	"croft/internal/instant"
	"croft/kv"
	"croft/runtime/query"
	"croft/runtime/store"
	"croft/runtime/workflow"
	"croft/web/request"
	"croft/web/ui"
)

const runsPerPage = 50

var periods = []struct {
	value, label string
	duration     time.Duration
}{
	{"hour", "Last hour", time.Hour}, {"day", "Last 24 hours", 24 * time.Hour},
	{"week", "Last 7 days", 7 * 24 * time.Hour}, {"month", "Last 30 days", 30 * 24 * time.Hour},
}

type runList struct {
	runs      []query.RunReport
	workflows []workflow.Workflow
	filter    query.RunFilter
	hasMore   bool
	// isUnknownWorkflow means that no workflow has the filter's name.
	isUnknownWorkflow bool
}

func (h *Handlers) showRuns(rc *request.Context) error {
	list := runList{filter: query.RunFilter{Workflow: rc.GetValue("workflow"), Status: store.Status(rc.GetValue("status")), Before: rc.GetValue("before")}}
	for _, period := range periods {
		if period.value == rc.GetValue("within") {
			list.filter.Since = instant.Of(h.Clock.Now().Add(-period.duration))
		}
	}
	if rc.GetValue("within") != "" && list.filter.Since == 0 {
		return apierror.Invalid("%.40q is not a period", rc.GetValue("within")).WithHint("Use hour, day, week or month.")
	}
	err := h.DB.View(func(tx *kv.Tx) (err error) {
		if list.workflows, err = workflow.List(tx, rc.Access, "", 0); err == nil {
			list.runs, err = h.Engine.ListRuns(tx, rc.Access, list.filter, runsPerPage+1)
		}
		return err
	})
	list.isUnknownWorkflow = apierror.GetCode(err) == apierror.NotFound && list.filter.Workflow != ""
	if err != nil && !list.isUnknownWorkflow {
		return err
	}
	list.hasMore, list.runs = len(list.runs) > runsPerPage, list.runs[:min(len(list.runs), runsPerPage)]
	return ui.RenderPage(rc, "Runs", runsPage(rc, list))
}

// buildRunListPath returns the path of the page of runs before id, with the current filters.
func buildRunListPath(rc *request.Context, id string) string {
	query := url.Values{"workflow": {rc.GetValue("workflow")}, "status": {rc.GetValue("status")}, "within": {rc.GetValue("within")}, "before": {id}}
	return rc.BuildPath("/runs?" + query.Encode())
}
