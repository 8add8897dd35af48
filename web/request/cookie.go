package request

import (
	"net/http"
	"net/url"
	"time"

	"croft/internal/apierror"
	"croft/oauth/account"
)

const (
	// SessionCookie is the base name of the cookie that holds the session secret.
	SessionCookie = "croft_session"
	noticeCookie  = "croft_notice"
)

func (s *Site) getCookieName(name string) string {
	if s.URL.Scheme == "https" {
		name = "__Host-" + name // a sibling domain cannot set such a cookie
	}
	if port := s.URL.Port(); port != "" {
		name += "_" + port // cookies ignore ports, and one host may run two servers
	}
	return name
}

// GetCookie returns the named cookie's value, or "".
func (rc *Context) GetCookie(name string) string {
	cookie, err := rc.Request.Cookie(rc.Site.getCookieName(name))
	if err != nil {
		return ""
	}
	return cookie.Value
}

// SetCookie sets an HttpOnly cookie. It uses SameSite=Lax, because Strict would omit the session on links from Claude or from
// mail.
func (rc *Context) SetCookie(name, value string, lifetime time.Duration) {
	http.SetCookie(rc.Writer, &http.Cookie{
		Name: rc.Site.getCookieName(name), Value: value, Path: "/", MaxAge: int(lifetime.Seconds()),
		HttpOnly: true, Secure: rc.Site.URL.Scheme == "https", SameSite: http.SameSiteLaxMode,
	})
}

// ClearCookie makes the browser delete the named cookie.
func (rc *Context) ClearCookie(name string) { rc.SetCookie(name, "", -time.Second) }

// Authenticate sets Identity from the session cookie. A missing or expired session is not an error.
func (rc *Context) Authenticate() (err error) {
	rc.Identity, err = rc.Site.Accounts.AuthenticateSession(rc.GetCookie(SessionCookie))
	if apierror.GetCode(err) == account.Unauthenticated {
		return nil
	}
	return err
}

// StartSession sets the session cookie and redirects to next.
func (rc *Context) StartSession(session account.Session, next string) error {
	rc.SetCookie(SessionCookie, session.Secret, account.SessionLifetime)
	return rc.Redirect(SanitizeRedirectPath(next))
}

func (rc *Context) setNotice(text string) {
	rc.SetCookie(noticeCookie, url.QueryEscape(text), time.Minute)
}

func (rc *Context) consumeNotice() string {
	text, _ := url.QueryUnescape(rc.GetCookie(noticeCookie)) // a malformed cookie yields no notice
	if text != "" {
		rc.ClearCookie(noticeCookie)
	}
	return text
}
