// Package run serves the run list, a run's page with its resume and fork actions, and the public page that answers a hook.
package run

import (
	"net/http"

	"github.com/jonboulle/clockwork"

	"croft/internal/limits"
	"croft/kv"
	"croft/oauth/account"
	"croft/runtime"
	"croft/runtime/replay"
	"croft/web/request"
)

// Handlers holds the services that this package's pages call.
type Handlers struct {
	DB       *kv.DB
	Clock    clockwork.Clock
	Accounts *account.Service
	Engine   *runtime.Engine
	Replay   *replay.Service
}

// ListRoutes returns the routes of this package.
func (h *Handlers) ListRoutes() []request.Route {
	const get, post = http.MethodGet, http.MethodPost
	return []request.Route{
		request.NewPublicRoute(get, hookPattern, h.showHook),
		request.NewPublicRoute(post, hookPattern, h.answerHook).WithMaxBody(limits.MB),
		request.NewWorkspaceRoute(get, "/runs", h.showRuns).WithQuery("workflow", "status", "within", "before"),
		request.NewWorkspaceRoute(get, "/runs/{id}", h.showRun),
		request.NewWorkspaceRoute(get, "/runs/{id}/values/{part}", h.sendValue),
		request.NewWorkspaceRoute(get, "/runs/{id}/steps/{n}/{part}", h.sendValue),
		request.NewWorkspaceRoute(post, "/runs/{id}/steps/{n}/answer", request.HandleForm(h.answerRunHook, h.showRun)).WithMaxBody(limits.MB),
		request.NewWorkspaceRoute(post, "/runs/{id}/cancel", request.HandleForm(h.cancelRun, h.showRun)),
		request.NewWorkspaceRoute(post, "/runs/{id}/pin", request.HandleForm(h.pinRun, h.showRun)),
		request.NewWorkspaceRoute(post, "/runs/{id}/fork", request.HandleForm(h.forkRun, h.showRun)),
		request.NewWorkspaceRoute(get, "/runs/{id}/resume", h.showResume),
		request.NewWorkspaceRoute(post, "/runs/{id}/resume", request.HandleForm(h.resumeRun, h.showResume)),
	}
}
