package web

import (
	"net/http"
	"slices"

	"croft/web/artifact"
	"croft/web/auth"
	"croft/web/canvas"
	"croft/web/chat"
	"croft/web/connection"
	"croft/web/data"
	"croft/web/request"
	"croft/web/run"
	"croft/web/search"
	"croft/web/settings"
	"croft/web/workflow"
)

// ListRoutes returns the routes of every page and form. The isolation tests iterate over this list,
// so they cover each new route.
func (s *Server) ListRoutes() []request.Route {
	const get, post = http.MethodGet, http.MethodPost
	chats := &chat.Handlers{DB: s.DB, Chats: s.Chats, ChatSearch: s.ChatSearch}
	return slices.Concat(
		[]request.Route{
			request.NewSignedInRoute(get, "/{$}", s.redirectHome),
			request.NewSignedInRoute(get, "/{org}", s.redirectHome),
			request.NewSignedInRoute(post, request.ReleaseHoldPath, s.releaseHold),
			request.NewWorkspaceRoute(get, "/live", s.streamChanges),
		},
		(&auth.Handlers{Accounts: s.Accounts, OAuth: s.OAuth}).ListRoutes(),
		(&canvas.Handlers{DB: s.DB, Engine: s.Engine, Workflows: s.Workflows, Connectors: s.Connectors}).ListRoutes(),
		(&workflow.Handlers{DB: s.DB, Engine: s.Engine, Workflows: s.Workflows, Triggers: s.Triggers, Replay: s.Replay}).ListRoutes(),
		(&run.Handlers{DB: s.DB, Clock: s.Clock, Accounts: s.Accounts, Engine: s.Engine, Replay: s.Replay}).ListRoutes(),
		(&data.Handlers{DB: s.DB, Clock: s.Clock, Records: s.Records, Files: s.Files, Connectors: s.Connectors}).ListRoutes(),
		(&search.Handlers{Search: s.Search, ChatSearch: s.ChatSearch, Connectors: s.Connectors}).ListRoutes(),
		(&artifact.Handlers{DB: s.DB, Clock: s.Clock, Accounts: s.Accounts, Artifacts: s.Artifacts, Files: s.Files, Records: s.Records, Engine: s.Engine}).ListRoutes(),
		(&connection.Handlers{DB: s.DB, Clock: s.Clock, Accounts: s.Accounts, Connectors: s.Connectors, ReturnToChat: chats.ReturnToChat}).ListRoutes(),
		(&settings.Handlers{DB: s.DB, Accounts: s.Accounts, Connectors: s.Connectors, Artifacts: s.Artifacts}).ListRoutes(),
		chats.ListRoutes(),
	)
}
