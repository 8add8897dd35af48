// Package web routes browser requests to the pages. It authenticates each request, enforces the route's
// audience and sets the security headers. The pages are thin adapters: they turn a form into a call
// to a domain package, which does the authorization.
//
// Each group of pages is a sub-package (auth, canvas, workflow, run, data, search, artifact, connection,
// settings, chat) whose routes.go lists its routes and the services that it calls. They share request (the
// request context and routes), ui (layout, components and static files) and graph (workflow diagrams).
//
// To add a page, write its handler and template, list it in that package's routes.go, and link it in ui/nav.go.
// To update part of it live, give that element an id and data-live: see ui/static/live.js.
package web

//go:generate go tool templ generate

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"runtime/debug"
	"strings"
	"time"

	"github.com/jonboulle/clockwork"

	"croft/agent"
	"croft/assets/artifact"
	"croft/assets/file"
	"croft/assets/search"
	"croft/internal/apierror"
	"croft/internal/ratelimit"
	"croft/kv"
	"croft/oauth"
	"croft/oauth/account"
	"croft/records"
	"croft/runtime"
	"croft/runtime/connector"
	"croft/runtime/replay"
	"croft/runtime/trigger"
	"croft/runtime/workflow"
	artifactpages "croft/web/artifact"
	"croft/web/request"
	"croft/web/ui"
)

// Services are the dependencies of all pages. ListRoutes passes each page package the ones that it needs.
type Services struct {
	// URL is the server's public address, with no path.
	URL        string
	Clock      clockwork.Clock
	Accounts   *account.Service
	OAuth      *oauth.Server
	Connectors *connector.Service
	Engine     *runtime.Engine
	DB         *kv.DB
	Workflows  *workflow.Service
	Triggers   *trigger.Service
	Replay     *replay.Service
	Records    *records.Store
	Files      *file.Store
	Artifacts  *artifact.Service
	Search     *search.Index
	Chats      *agent.Service
	ChatSearch *search.Index
}

// Server serves every page. Mount it at "/", under the server's other routes.
type Server struct {
	Services
	site                  *request.Site
	crossOriginProtection *http.CrossOriginProtection
	anonymousLimiter      *ratelimit.Limiter
	// Two muxes, since "/static/{name}" and "/{org}/{ws}" patterns would conflict in one.
	reservedMux, orgMux *http.ServeMux
	stop                func()
}

// New returns the pages, or an error if the URL is not an origin.
func New(services Services) (*Server, error) {
	services.URL = strings.TrimRight(services.URL, "/")
	publicURL, err := url.Parse(services.URL)
	if err != nil {
		return nil, err
	}
	s := &Server{
		Services: services, crossOriginProtection: http.NewCrossOriginProtection(),
		anonymousLimiter: ratelimit.New(services.Clock, 120, time.Second),
		reservedMux:      http.NewServeMux(), orgMux: http.NewServeMux(),
	}
	running, stop := context.WithCancel(context.Background())
	s.stop = stop
	s.site = &request.Site{URL: publicURL, DB: services.DB, Accounts: services.Accounts, Stopped: running.Done()}
	if err := s.crossOriginProtection.AddTrustedOrigin(services.URL); err != nil { // a proxy may rewrite Host
		return nil, err
	}
	for _, route := range s.ListRoutes() {
		s.selectMux(route.Pattern).Handle(route.Method+" "+route.Pattern, s.newRouteHandler(route))
	}
	s.reservedMux.HandleFunc("GET /static/{name}", s.serveStatic)
	s.reservedMux.HandleFunc("GET "+artifactpages.FramePath, artifactpages.ServeFrame)
	s.reservedMux.HandleFunc("GET "+ui.ManifestPath, ui.ServeManifest)
	s.reservedMux.HandleFunc("/", s.serveNotFound)
	s.orgMux.HandleFunc("/", s.serveNotFound)
	return s, nil
}

// selectMux sends reserved and dotted first segments, such as /.well-known, to reservedMux. A client that probes one must get a
// 404, not the redirect to sign-in of an org route.
func (s *Server) selectMux(path string) *http.ServeMux {
	if first, _, _ := strings.Cut(strings.TrimPrefix(path, "/"), "/"); account.IsReserved(first) || strings.Contains(first, ".") {
		return s.reservedMux
	}
	return s.orgMux
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	header.Set("Content-Security-Policy", request.DefaultPolicy)
	header.Set("X-Frame-Options", "DENY")
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Referrer-Policy", "same-origin") // some of our URLs are secrets
	header.Set("Cache-Control", "no-store")
	defer func() {
		if cause := recover(); cause == http.ErrAbortHandler { //nolint:errorlint // net/http compares it the same way
			panic(cause)
		} else if cause != nil {
			renderError(s.newContext(w, r), fmt.Errorf("panic in %s: %v\n%s", r.Pattern, cause, debug.Stack()))
		}
	}()
	if s.crossOriginProtection.Check(r) != nil {
		renderError(s.newContext(w, r), apierror.New(apierror.Forbidden, "another site sent that form, so Croft did not act on it"))
		return
	}
	s.selectMux(r.URL.Path).ServeHTTP(w, r)
}

func (s *Server) serveNotFound(w http.ResponseWriter, r *http.Request) {
	if trimmed := strings.TrimRight(r.URL.EscapedPath(), "/"); r.Method == http.MethodGet && trimmed != r.URL.EscapedPath() {
		http.Redirect(w, r, request.SanitizeRedirectPath(trimmed), http.StatusSeeOther)
		return
	}
	renderError(s.newContext(w, r), apierror.NewNotFound())
}

func (s *Server) newRouteHandler(route request.Route) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.Body = http.MaxBytesReader(w, r.Body, route.MaxBodyBytes)
		rc := s.newContext(w, r)
		if err := s.serveRoute(route, rc); err != nil {
			renderError(rc, err)
		}
	})
}

func (s *Server) serveRoute(route request.Route, rc *request.Context) (err error) {
	if err := rc.Authenticate(); err != nil {
		return err
	}
	switch {
	case route.Audience == request.Anyone:
		if !s.anonymousLimiter.AllowRequest(rc.Writer, rc.Request) {
			return apierror.Limit("there have been too many requests from your network address").WithHint("Wait a moment, then try again.")
		}
	case !rc.IsSignedIn():
		return rc.RedirectToSignIn()
	case route.Audience == request.WorkspaceMembers:
		if rc.Access, err = s.Accounts.Open(rc.Identity, rc.Request.PathValue("org")+"/"+rc.Request.PathValue("ws")); err != nil {
			return err
		}
	}
	if err := rc.Request.ParseForm(); err != nil {
		return apierror.Invalid("the form cannot be read: %s", strings.TrimPrefix(err.Error(), "http: "))
	}
	return route.Handle(rc)
}

func (s *Server) serveStatic(w http.ResponseWriter, r *http.Request) {
	if !ui.ServeStaticFile(w, r) {
		s.serveNotFound(w, r)
	}
}

func (s *Server) newContext(w http.ResponseWriter, r *http.Request) *request.Context {
	return &request.Context{Site: s.site, Writer: w, Request: r}
}

// renderError renders the error page. It contains nothing about the user, so all 404 responses are identical.
func renderError(rc *request.Context, err error) {
	rc.Error = apierror.ToPublic(err)
	page := ui.ErrorPage(rc.Error)
	if rc.Error.Code == apierror.NotFound {
		page = ui.NotFoundPage()
	}
	if err := rc.Render(page); err != nil {
		slog.Warn("cannot render the error page", "error", err)
	}
}
