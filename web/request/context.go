// Package request holds what every page handler needs: the request context, the route and handler types,
// cookies, responses, security policies and the paths of pages.
package request

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/google/uuid"

	"croft/internal/apierror"
	"croft/kv"
	"croft/oauth/account"
)

// Site is the server-wide state that every page needs for its session and its layout.
type Site struct {
	URL      *url.URL // the server's public origin
	DB       *kv.DB
	Accounts *account.Service
	// Stopped is closed when the server shuts down. Streams and long polls end then.
	Stopped <-chan struct{}
}

// Context is one HTTP request with its response writer and authentication state.
type Context struct {
	Site    *Site
	Writer  http.ResponseWriter
	Request *http.Request

	Identity account.Identity
	Access   account.Access  // set on workspace routes
	Error    *apierror.Error // the error to display; it also sets the response status
	Notice   string          // the message left by the form before the last redirect
}

// IsSignedIn reports whether the request has a valid session.
func (rc *Context) IsSignedIn() bool { return rc.Identity.IsPerson() }

// GetEmail returns the signed-in user's address, or "".
func (rc *Context) GetEmail() string { return rc.Identity.Actor().Email }

// GetValue returns the named form field, or else the query parameter.
func (rc *Context) GetValue(name string) string { return rc.Request.Form.Get(name) }

// GetInt returns the named path value or form field as a non-negative integer, or 0 if it is not one.
func (rc *Context) GetInt(name string) int {
	n, err := strconv.ParseUint(cmp.Or(rc.Request.PathValue(name), rc.GetValue(name)), 10, 30)
	if err != nil {
		return 0
	}
	return int(n)
}

// IsFormRejected reports whether the request submitted a form with this field and failed.
func (rc *Context) IsFormRejected(field string) bool {
	return rc.Error != nil && rc.Request.PostForm.Has(field)
}

// IsChecked returns a checkbox's state: the submitted state if its form was rejected, otherwise initial.
func (rc *Context) IsChecked(name, value string, initial bool) bool {
	if rc.Error == nil || !rc.Request.PostForm.Has(name) {
		return initial
	}
	return slices.Contains(rc.Request.PostForm[name], value)
}

// GetID returns the path's {id}, or uuid.Nil if it is malformed.
func (rc *Context) GetID() uuid.UUID { return ParseID(rc.Request.PathValue("id")) }

// ParseID parses a UUID, and returns uuid.Nil if text is malformed.
func ParseID(text string) uuid.UUID {
	id, err := uuid.Parse(text)
	if err != nil {
		return uuid.Nil
	}
	return id
}

// CheckConfirmation returns an error unless the "confirm" field equals expected, ignoring case.
func (rc *Context) CheckConfirmation(expected string) error {
	if !strings.EqualFold(strings.TrimSpace(rc.GetValue("confirm")), expected) {
		return apierror.Invalid("nothing was deleted, because the confirmation did not match").WithHint("Type %s to confirm.", expected)
	}
	return nil
}
