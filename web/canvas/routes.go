// Package canvas serves a workspace's home page: its action items, workflow cards and recent runs.
package canvas

import (
	"net/http"

	"croft/kv"
	"croft/runtime"
	"croft/runtime/connector"
	"croft/runtime/workflow"
	"croft/web/request"
)

// Handlers holds the services that this package's pages call.
type Handlers struct {
	DB         *kv.DB
	Engine     *runtime.Engine
	Workflows  *workflow.Service
	Connectors *connector.Service
}

// ListRoutes returns the routes of this package.
func (h *Handlers) ListRoutes() []request.Route {
	const get, post = http.MethodGet, http.MethodPost
	return []request.Route{
		request.NewWorkspaceRoute(get, "", h.showCanvas).WithQuery("q", "from", "run"),
		request.NewWorkspaceRoute(post, "/example", request.HandleForm(h.runExample, h.showCanvas)),
	}
}
