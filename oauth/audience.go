package oauth

import (
	"cmp"
	"net/http"
	"net/url"
	"strings"

	"croft/internal/apierror"
	"croft/internal/loopback"
)

const (
	mcpPath   = "/mcp"
	toolsPath = "/mcp/tools"
)

// getAudience returns the audience of every token. Both MCP endpoints are this one resource.
func (s *Server) getAudience() string { return s.url + mcpPath }

// checkResources rejects RFC 8707 resource parameters that name any other resource.
func (s *Server) checkResources(resources []string) error {
	for _, resource := range resources {
		if resource != "" && !s.isResource(resource) {
			return apierror.New(invalidTarget, "resource must be %s, got %.200q", s.getAudience(), resource)
		}
	}
	return nil
}

func (s *Server) isResource(resource string) bool {
	u, err := url.Parse(resource)
	if err != nil || u.User != nil || strings.ContainsAny(resource, "?#") {
		return false
	}
	path := strings.TrimSuffix(u.Path, "/")
	return s.isOwnOrigin(u) && (path == mcpPath || path == toolsPath)
}

// isOwnOrigin treats localhost and 127.0.0.1 as the same host.
func (s *Server) isOwnOrigin(u *url.URL) bool {
	own, err := url.Parse(s.url)
	return err == nil && u.Scheme == own.Scheme && getPort(u) == getPort(own) &&
		(strings.EqualFold(u.Hostname(), own.Hostname()) || isLoopback(u) && isLoopback(own))
}

// getRequestOrigin returns the server's origin as the caller wrote it, because a client rejects metadata whose resource
// differs from its configured URL.
func (s *Server) getRequestOrigin(r *http.Request) string {
	scheme, _, _ := strings.Cut(s.url, ":")
	if requested := (&url.URL{Scheme: scheme, Host: r.Host}); isLoopback(requested) && s.isOwnOrigin(requested) {
		return requested.String()
	}
	return s.url
}

func getPort(u *url.URL) string {
	if u.Scheme == "https" {
		return cmp.Or(u.Port(), "443")
	}
	return cmp.Or(u.Port(), "80")
}

func isLoopback(u *url.URL) bool { return loopback.IsHost(u.Hostname()) }

// GuardHost rejects a request whose Host is neither the server's nor a loopback name. That prevents DNS rebinding, and lets a
// proxy send either.
func (s *Server) GuardHost(next http.Handler) http.Handler {
	own, err := url.Parse(s.url)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requested := &url.URL{Host: r.Host}
		if isLoopback(requested) || err == nil && strings.EqualFold(requested.Hostname(), own.Hostname()) {
			next.ServeHTTP(w, r)
			return
		}
		http.Error(w, "Croft does not answer to this host name. Start it with --url set to the address that you use.", http.StatusForbidden)
	})
}
