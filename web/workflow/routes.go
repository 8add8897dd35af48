// Package workflow serves a workflow's pages: overview, source, versions, tests and the form that starts a run.
package workflow

import (
	"net/http"

	"croft/internal/limits"
	"croft/kv"
	"croft/runtime"
	"croft/runtime/replay"
	"croft/runtime/trigger"
	"croft/runtime/workflow"
	"croft/web/request"
)

// Handlers holds the services that this package's pages call.
type Handlers struct {
	DB        *kv.DB
	Engine    *runtime.Engine
	Workflows *workflow.Service
	Triggers  *trigger.Service
	Replay    *replay.Service
}

// ListRoutes returns the routes of this package.
func (h *Handlers) ListRoutes() []request.Route {
	const get, post = http.MethodGet, http.MethodPost
	overview, tests := h.newTabHandler("", h.loadOverviewTab), h.newTabHandler("/tests", loadTestsTab)
	version := h.newTabHandler("/versions", loadVersionTab)
	return []request.Route{
		request.NewWorkspaceRoute(get, "/workflows/{name}", overview),
		request.NewWorkspaceRoute(get, "/workflows/{name}/source", h.newTabHandler("/source", loadSourceTab)),
		request.NewWorkspaceRoute(get, "/workflows/{name}/versions", h.newTabHandler("/versions", loadVersionsTab)),
		request.NewWorkspaceRoute(get, "/workflows/{name}/versions/{n}", version),
		request.NewWorkspaceRoute(post, "/workflows/{name}/versions/{n}/restore", request.HandleForm(withWorkflowName("/versions", h.restoreVersion), version)),
		request.NewWorkspaceRoute(get, "/workflows/{name}/tests", tests),
		request.NewWorkspaceRoute(post, "/workflows/{name}/tests/accept", request.HandleForm(withWorkflowName("/tests", h.acceptTest), tests)),
		request.NewWorkspaceRoute(post, "/workflows/{name}/tests/delete", request.HandleForm(withWorkflowName("/tests", h.deleteTest), tests)),
		request.NewWorkspaceRoute(get, "/workflows/{name}/run", h.showStart),
		request.NewWorkspaceRoute(post, "/workflows/{name}/run", h.startRun).WithMaxBody(limits.MB),
		request.NewWorkspaceRoute(post, "/workflows/{name}/pause", request.HandleForm(withWorkflowName("", h.pauseWorkflow), overview)),
		request.NewWorkspaceRoute(post, "/workflows/{name}/resume", request.HandleForm(withWorkflowName("", h.resumeWorkflow), overview)),
		request.NewWorkspaceRoute(post, "/workflows/{name}/held-items/{action}", request.HandleForm(withWorkflowName("", h.releaseHeldItems), overview)),
		request.NewWorkspaceRoute(post, "/workflows/{name}/webhook", request.HandleForm(withWorkflowName("", h.rotateWebhook), overview)),
		request.NewWorkspaceRoute(post, "/workflows/{name}/delete", request.HandleForm(h.deleteWorkflow, overview)),
	}
}
