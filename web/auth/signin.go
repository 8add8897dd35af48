package auth

import (
	"croft/oauth/account"
	"croft/web/request"
)

func (h *Handlers) showSignIn(rc *request.Context) error {
	unclaimed, err := h.Accounts.AwaitsClaim()
	if err != nil {
		return err
	}
	return rc.Render(signInPage(rc, unclaimed))
}

func (h *Handlers) requestSignIn(rc *request.Context) error {
	email, err := account.NormalizeEmail(rc.GetValue("email"))
	if err != nil {
		return err
	}
	if err := h.Accounts.RequestSignIn(email, request.SanitizeRedirectPath(rc.GetValue("next"))); err != nil {
		return err
	}
	return rc.Redirect(request.BuildSignInPath("/signin/code", email, rc.GetValue("next")))
}

func (h *Handlers) showCode(rc *request.Context) error {
	email, err := account.NormalizeEmail(rc.GetValue("email"))
	if err != nil {
		return rc.Redirect(request.BuildSignInPath("/signin", "", rc.GetValue("next")))
	}
	return rc.Render(codePage(rc, email, h.Accounts.MailOnConsole()))
}

func (h *Handlers) signInWithCode(rc *request.Context) error {
	session, err := h.Accounts.SignInWithCode(rc.GetValue("email"), rc.GetValue("code"))
	if err != nil {
		return err
	}
	return rc.StartSession(session, rc.GetValue("next"))
}

// showLink asks for a click, because mail scanners follow links. It skips that for a user already signed in with the link's
// address.
func (h *Handlers) showLink(rc *request.Context) error {
	email, err := h.Accounts.GetLinkEmail(rc.Request.PathValue("secret"))
	if err != nil {
		return err
	}
	if rc.GetEmail() == email {
		return h.signInWithLink(rc)
	}
	return rc.Render(linkPage(email))
}

func (h *Handlers) signInWithLink(rc *request.Context) error {
	session, next, err := h.Accounts.SignInWithLink(rc.Request.PathValue("secret"))
	if err != nil {
		return err
	}
	return rc.StartSession(session, next)
}

func (h *Handlers) signOut(rc *request.Context) error {
	if err := h.Accounts.SignOut(rc.GetCookie(request.SessionCookie)); err != nil {
		return err
	}
	rc.ClearCookie(request.SessionCookie)
	return rc.Redirect("/signin")
}

func (h *Handlers) showClaim(rc *request.Context) error {
	if err := h.Accounts.CheckClaim(rc.Request.PathValue("secret")); err != nil {
		return err
	}
	return rc.Render(claimPage(rc))
}

func (h *Handlers) claimServer(rc *request.Context) error {
	session, err := h.Accounts.Claim(rc.Request.PathValue("secret"), rc.GetValue("email"))
	if err != nil {
		return err
	}
	return rc.StartSession(session, "/")
}

func (h *Handlers) showInvitation(rc *request.Context) error {
	invitation, hasAccount, err := h.Accounts.ReadInvitation(rc.Request.PathValue("secret"))
	if err != nil {
		return err
	}
	return rc.Render(invitationPage(rc, invitation, hasAccount && rc.GetEmail() != invitation.Email))
}

func (h *Handlers) acceptInvitation(rc *request.Context) error {
	session, org, err := h.Accounts.AcceptInvitation(rc.Identity, rc.Request.PathValue("secret"))
	if err != nil {
		return err
	}
	if session.Secret == "" {
		return rc.Redirect("/" + org)
	}
	return rc.StartSession(session, "/"+org)
}
