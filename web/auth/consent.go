package auth

import (
	"croft/internal/apierror"
	"croft/oauth"
	"croft/web/request"
)

// withAuthorization calls next if the authorization request is valid and the user is signed in.
func (h *Handlers) withAuthorization(rc *request.Context, next func(*oauth.Authorization) error) error {
	authorization, err := h.OAuth.ReadAuthorization(rc.Request.Context(), rc.Request.URL.Query())
	switch {
	case err == nil && rc.IsSignedIn():
		return next(authorization)
	case err == nil:
		return rc.Redirect(request.BuildSignInPath("/signin", "", rc.Request.URL.RequestURI()))
	case authorization != nil && (rc.IsSignedIn() || authorization.Local):
		return rc.Redirect(authorization.GetErrorURL(err))
	}
	// Anyone can register a redirect URI, so anonymous users are not redirected on errors (RFC 9700, section 4.11.2).
	rc.Error = apierror.ToPublic(err)
	return rc.Render(badAuthorizationPage(rc.Error))
}

func (h *Handlers) showConsent(rc *request.Context) error {
	return h.withAuthorization(rc, func(authorization *oauth.Authorization) error {
		// Browsers apply form-action to every redirect after a submission, and the client's callback may redirect anywhere.
		rc.Writer.Header().Set("Content-Security-Policy", request.PolicyWithoutFormAction)
		return rc.Render(consentPage(rc, authorization))
	})
}

func (h *Handlers) answerConsent(rc *request.Context) error {
	return h.withAuthorization(rc, func(authorization *oauth.Authorization) error {
		if rc.Request.PostForm.Get("decision") != "approve" {
			return rc.Redirect(authorization.GetDenialURL())
		}
		location, err := h.OAuth.Approve(rc.Identity, authorization, ReadCheckedScopes(rc))
		if err != nil {
			return err
		}
		return rc.Redirect(location)
	})
}
