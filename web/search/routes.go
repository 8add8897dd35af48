// Package search serves the page that searches a workspace's workflows, data, artifacts, connections and chats.
package search

import (
	"net/http"

	"croft/assets/search"
	"croft/runtime/connector"
	"croft/web/request"
)

// Handlers holds the services that this package's pages call.
type Handlers struct {
	Search     *search.Index
	ChatSearch *search.Index
	Connectors *connector.Service
}

// ListRoutes returns the routes of this package.
func (h *Handlers) ListRoutes() []request.Route {
	return []request.Route{
		request.NewWorkspaceRoute(http.MethodGet, "/search", h.showSearch).WithQuery("q"),
	}
}
