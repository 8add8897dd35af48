// Package auth serves sign-in, invitations, OAuth consent and the account page.
package auth

import (
	"net/http"

	"croft/oauth"
	"croft/oauth/account"
	"croft/web/request"
)

// Handlers holds the services that this package's pages call.
type Handlers struct {
	Accounts *account.Service
	OAuth    *oauth.Server
}

// ListRoutes returns the routes of this package.
func (h *Handlers) ListRoutes() []request.Route {
	const get, post = http.MethodGet, http.MethodPost
	return []request.Route{
		request.NewPublicRoute(get, "/signin", h.showSignIn),
		request.NewPublicRoute(post, "/signin", request.HandleForm(h.requestSignIn, h.showSignIn)),
		request.NewPublicRoute(get, "/signin/code", h.showCode),
		request.NewPublicRoute(post, "/signin/code", request.HandleForm(h.signInWithCode, h.showCode)),
		request.NewPublicRoute(get, "/signin/link/{secret}", h.showLink),
		request.NewPublicRoute(post, "/signin/link/{secret}", h.signInWithLink),
		request.NewPublicRoute(post, "/signout", h.signOut),
		request.NewPublicRoute(get, "/claim/{secret}", h.showClaim),
		request.NewPublicRoute(post, "/claim/{secret}", request.HandleForm(h.claimServer, h.showClaim)),
		request.NewPublicRoute(get, "/invite/{secret}", h.showInvitation),
		request.NewPublicRoute(post, "/invite/{secret}", request.HandleForm(h.acceptInvitation, h.showInvitation)),
		request.NewPublicRoute(get, "/oauth/authorize", h.showConsent),
		request.NewPublicRoute(post, "/oauth/authorize", request.HandleForm(h.answerConsent, h.showConsent)),
		request.NewSignedInRoute(get, "/account", h.showAccount),
		request.NewSignedInRoute(post, "/account/grants/{id}/revoke", request.HandleForm(h.revokeGrant, h.showAccount)),
		request.NewSignedInRoute(post, "/account/orgs", request.HandleForm(h.createOrg, h.showAccount)),
		request.NewSignedInRoute(post, "/account/orgs/{slug}/leave", request.HandleForm(h.leaveOrg, h.showAccount)),
		request.NewSignedInRoute(post, "/account/delete", request.HandleForm(h.deleteAccount, h.showAccount)),
	}
}
