package request

import (
	"bytes"
	"context"
	"net/http"

	"github.com/a-h/templ"

	"croft/internal/apierror"
	"croft/oauth/account"
)

// SendBytes sends content with the given content type.
func (rc *Context) SendBytes(contentType string, content []byte) error {
	rc.Writer.Header().Set("Content-Type", contentType)
	_, _ = rc.Writer.Write(content) // fails only if the client disconnected
	return nil
}

// Render buffers page and sends it. If rendering fails, it sends nothing.
func (rc *Context) Render(page templ.Component) error {
	if !rc.IsRefresh() { // a refresh from another tab must not consume the notice
		rc.Notice = rc.consumeNotice()
	}
	var html bytes.Buffer
	if err := page.Render(context.WithoutCancel(rc.Request.Context()), &html); err != nil { // a client disconnect is not an error
		return err
	}
	rc.Writer.Header().Set("Content-Type", "text/html; charset=utf-8")
	if rc.Error != nil {
		rc.Writer.WriteHeader(GetHTTPStatus(rc.Error))
	}
	_, _ = html.WriteTo(rc.Writer) // fails only if the client disconnected
	return nil
}

// Redirect sends a 303 response to location.
func (rc *Context) Redirect(location string) error {
	rc.Writer.Header().Set("Location", location)
	rc.Writer.WriteHeader(http.StatusSeeOther)
	return nil
}

// FinishForm returns err if it is set. Otherwise it redirects to path, which shows notice once.
func (rc *Context) FinishForm(err error, path, notice string) error {
	if err != nil {
		return err
	}
	rc.setNotice(notice)
	return rc.Redirect(path)
}

// RedirectToSignIn redirects to the sign-in page, which returns to this page after a GET.
func (rc *Context) RedirectToSignIn() error {
	next := ""
	if rc.Request.Method == http.MethodGet {
		next = rc.Request.URL.RequestURI()
	}
	return rc.Redirect(BuildSignInPath("/signin", "", next))
}

// GetHTTPStatus returns the HTTP status for an error's code.
func GetHTTPStatus(apiErr *apierror.Error) int {
	switch apiErr.Code {
	case apierror.NotFound:
		return http.StatusNotFound
	case apierror.Forbidden, account.InsufficientScope:
		return http.StatusForbidden
	case apierror.Conflict:
		return http.StatusConflict
	case apierror.LimitExceeded:
		return http.StatusTooManyRequests
	case account.Expired:
		return http.StatusGone
	case apierror.StorageFailed:
		return http.StatusServiceUnavailable
	case apierror.Internal, account.MailFailed:
		return http.StatusInternalServerError
	}
	return http.StatusBadRequest
}

// StripHint returns err's code and message without its hint, for errors whose hint is written for a model.
func StripHint(err error) *apierror.Error {
	apiErr := apierror.ToPublic(err)
	return apierror.New(apiErr.Code, "%s", apiErr.Message)
}
