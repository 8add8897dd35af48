package request

import (
	"croft/internal/apierror"
	"croft/internal/queryparam"
)

const (
	workspacePattern = "/{org}/{ws}"
	// MaxFormBytes is the default limit on a request body.
	MaxFormBytes = 64 << 10
)

// Audience determines who may call a route's handler.
type Audience int

// The audiences, from least to most restricted.
const (
	Anyone           Audience = iota // rate-limited by network address
	SignedIn                         // Context.Identity is set
	WorkspaceMembers                 // Context.Access is set too
)

// Route is a page, or the target of a form.
type Route struct {
	Method       string
	Pattern      string // as for http.ServeMux
	Audience     Audience
	Handle       Handler
	MaxBodyBytes int64
}

// Handler writes the response to a request, or returns an error for the error page.
type Handler func(*Context) error

// NewPublicRoute returns a route that needs no session. The first segment of pattern must be a reserved slug.
func NewPublicRoute(method, pattern string, handle Handler) Route {
	return Route{Method: method, Pattern: pattern, Audience: Anyone, Handle: handle, MaxBodyBytes: MaxFormBytes}
}

// NewSignedInRoute returns a route for any signed-in user.
func NewSignedInRoute(method, pattern string, handle Handler) Route {
	return Route{Method: method, Pattern: pattern, Audience: SignedIn, Handle: handle, MaxBodyBytes: MaxFormBytes}
}

// NewWorkspaceRoute returns a route under /{org}/{ws}, for users with access to that workspace.
func NewWorkspaceRoute(method, pattern string, handle Handler) Route {
	return Route{Method: method, Pattern: workspacePattern + pattern, Audience: WorkspaceMembers, Handle: handle, MaxBodyBytes: MaxFormBytes}
}

// WithMaxBody sets the route's body size limit. The handler must read a multipart body itself.
func (r Route) WithMaxBody(bytes int64) Route {
	r.MaxBodyBytes = bytes
	return r
}

// WithQuery makes the route refuse every query parameter that is not in names. Every list page uses it,
// because an ignored filter would present the whole list as the filtered one.
func (r Route) WithQuery(names ...string) Route {
	handle := r.Handle
	r.Handle = func(rc *Context) error {
		if err := queryparam.Check(rc.Request.URL.Query(), names...); err != nil {
			return err
		}
		return handle(rc)
	}
	return r
}

// HandleForm calls action. If that returns a coded error other than not_found, it calls page to render the form again with the
// error and the submitted values.
func HandleForm(action, page Handler) Handler {
	return func(rc *Context) error {
		err := action(rc)
		if code := apierror.GetCode(err); code == "" || code == apierror.NotFound {
			return err
		}
		rc.Error = apierror.ToPublic(err)
		return page(rc)
	}
}
