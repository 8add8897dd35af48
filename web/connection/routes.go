// Package connection serves the pages that create, test and revoke connections, and configure their OAuth clients.
package connection

import (
	"net/http"

	"github.com/jonboulle/clockwork"

	"croft/kv"
	"croft/oauth/account"
	"croft/runtime/connector"
	"croft/web/request"
)

// Handlers holds the services that this package's pages call.
type Handlers struct {
	DB         *kv.DB
	Clock      clockwork.Clock
	Accounts   *account.Service
	Connectors *connector.Service
	// ReturnToChat completes a connection form that was opened from the chat chatID.
	// If that chat no longer exists, it redirects to fallbackPath.
	ReturnToChat func(rc *request.Context, chatID string, created connector.Connection, fallbackPath string) error
}

// ListRoutes returns the routes of this package.
func (h *Handlers) ListRoutes() []request.Route {
	const get, post = http.MethodGet, http.MethodPost
	return []request.Route{
		request.NewSignedInRoute(get, connector.CallbackPath, h.finishOAuthFlow),
		request.NewWorkspaceRoute(get, "/connections", h.showConnections).WithQuery("alias", "org", "chat"),
		request.NewWorkspaceRoute(get, "/connections/new", h.showConnect),
		request.NewWorkspaceRoute(post, "/connections/new", request.HandleForm(h.createConnection, h.showConnect)),
		request.NewWorkspaceRoute(post, "/connections/test", request.HandleForm(h.testConnection, h.showConnections)),
		request.NewWorkspaceRoute(post, "/connections/reconnect", request.HandleForm(h.reconnect, h.showConnections)),
		request.NewWorkspaceRoute(post, "/connections/revoke", request.HandleForm(h.revokeConnection, h.showConnections)),
		request.NewWorkspaceRoute(post, "/connections/off", request.HandleForm(h.switchOff, h.showConnections)),
		request.NewWorkspaceRoute(post, "/connections/webhook-secret", request.HandleForm(h.setWebhookSecret, h.showConnections)),
		request.NewWorkspaceRoute(post, "/connections/expose", request.HandleForm(h.exposeConnection, h.showConnections)),
		request.NewWorkspaceRoute(get, "/settings/oauth", h.showOAuthClients),
		request.NewWorkspaceRoute(post, "/settings/oauth", request.HandleForm(h.setOAuthClient, h.showOAuthClients)),
		request.NewWorkspaceRoute(post, "/settings/oauth/remove", request.HandleForm(h.removeOAuthClient, h.showOAuthClients)),
	}
}
