// Package settings serves the settings pages: workspaces, members, API keys, usage, activity and the server's configuration.
package settings

import (
	"net/http"

	"croft/assets/artifact"
	"croft/kv"
	"croft/oauth/account"
	"croft/runtime/connector"
	"croft/web/request"
)

// Handlers holds the services that this package's pages call.
type Handlers struct {
	DB         *kv.DB
	Accounts   *account.Service
	Connectors *connector.Service
	Artifacts  *artifact.Service
}

// ListRoutes returns the routes of this package.
func (h *Handlers) ListRoutes() []request.Route {
	const get, post = http.MethodGet, http.MethodPost
	return []request.Route{
		request.NewWorkspaceRoute(get, "/settings", h.showGeneral),
		request.NewWorkspaceRoute(post, "/settings/workspaces", request.HandleForm(h.createWorkspace, h.showGeneral)),
		request.NewWorkspaceRoute(post, "/settings/delete-workspace", request.HandleForm(h.deleteWorkspace, h.showGeneral)),
		request.NewWorkspaceRoute(post, "/settings/delete-org", request.HandleForm(h.deleteOrg, h.showGeneral)),
		request.NewWorkspaceRoute(get, "/settings/members", h.showMembers).WithQuery(),
		request.NewWorkspaceRoute(post, "/settings/members", request.HandleForm(h.inviteMember, h.showMembers)),
		request.NewWorkspaceRoute(post, "/settings/members/withdraw", request.HandleForm(h.withdrawInvitation, h.showMembers)),
		request.NewWorkspaceRoute(get, "/settings/members/{id}", h.showMember),
		request.NewWorkspaceRoute(post, "/settings/members/{id}", request.HandleForm(h.setMember, h.showMember)),
		request.NewWorkspaceRoute(post, "/settings/members/{id}/remove", request.HandleForm(h.removeMember, h.showMember)),
		request.NewWorkspaceRoute(get, "/settings/usage", h.showUsage).WithQuery(),
		request.NewWorkspaceRoute(get, "/settings/activity", h.showActivity).WithQuery(),
		request.NewWorkspaceRoute(get, "/settings/mail", h.showServerSettings),
		request.NewWorkspaceRoute(get, "/settings/keys", h.showKeys).WithQuery(),
		request.NewWorkspaceRoute(post, "/settings/keys", request.HandleForm(h.createKey, h.showKeys)),
		request.NewWorkspaceRoute(post, "/settings/keys/{id}/revoke", request.HandleForm(h.revokeKey, h.showKeys)),
	}
}
