// Package artifact serves the pages that manage artifacts, and the shell: the trusted page that hosts
// an artifact in a sandboxed frame and performs its calls.
package artifact

import (
	"net/http"

	"github.com/jonboulle/clockwork"

	"croft/assets/artifact"
	"croft/assets/file"
	"croft/internal/limits"
	"croft/kv"
	"croft/oauth/account"
	"croft/records"
	"croft/runtime"
	"croft/web/request"
)

// Handlers holds the services that this package's pages call.
type Handlers struct {
	DB        *kv.DB
	Clock     clockwork.Clock
	Accounts  *account.Service
	Artifacts *artifact.Service
	Files     *file.Store
	Records   *records.Store
	Engine    *runtime.Engine
}

// ListRoutes returns the routes of this package.
func (h *Handlers) ListRoutes() []request.Route {
	const get, post = http.MethodGet, http.MethodPost
	return []request.Route{
		request.NewPublicRoute(get, sharedPattern, h.showArtifact),
		request.NewPublicRoute(post, sharedPattern, h.handleShellCall).WithMaxBody(limits.MB),
		request.NewWorkspaceRoute(get, "/artifacts", h.showArtifacts).WithQuery("after"),
		request.NewWorkspaceRoute(get, "/artifacts/{id}/versions", h.showVersionInfos),
		request.NewWorkspaceRoute(get, "/artifacts/{id}/versions/{n}/preview", h.sendPreview),
		request.NewWorkspaceRoute(post, "/artifacts/{id}/versions/{n}/restore", request.HandleForm(h.restoreArtifact, h.showVersionInfos)),
		request.NewWorkspaceRoute(post, "/artifacts/{id}/share", request.HandleForm(h.shareArtifact, h.showVersionInfos)),
		request.NewWorkspaceRoute(post, "/artifacts/{id}/rotate", request.HandleForm(h.rotateArtifactLink, h.showVersionInfos)),
		request.NewWorkspaceRoute(post, "/artifacts/{id}/delete", request.HandleForm(h.deleteArtifact, h.showVersionInfos)),
		request.NewWorkspaceRoute(get, memberPattern, h.showArtifact),
		request.NewWorkspaceRoute(post, memberPattern, h.handleShellCall).WithMaxBody(limits.MB),
	}
}
