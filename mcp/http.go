package mcp

import (
	"net/http"
	"net/url"
	"slices"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"croft/internal/apierror"
	"croft/internal/httpjson"
	"croft/internal/limits"
	"croft/internal/loopback"
)

const (
	// Path is the MCP endpoint.
	Path = "/mcp"
	// ToolsPath adds resource_read, for clients that cannot let a model read resources.
	ToolsPath = "/mcp/tools"

	// MaxRequest is the request size limit in bytes. It fits the largest file as base64.
	MaxRequest = limits.File/3*4 + limits.MB
)

func getEndpointTools(path string) []*tool {
	if path == ToolsPath {
		return append(slices.Clip(tools), resourceRead)
	}
	return tools
}

// Mount serves both endpoints.
func (s *Server) Mount(mux *http.ServeMux) {
	bodies := newBodyLimiter()
	for _, path := range []string{Path, ToolsPath} {
		server := s.newProtocolServer(getEndpointTools(path))
		handler := extractRows(sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, &sdk.StreamableHTTPOptions{
			Stateless: true, JSONResponse: true, MaxRequestBodyBytes: MaxRequest, PropagateRequestCancellation: true,
			DisableLocalhostProtection: true, // it refuses a proxy on the same host; OAuth.GuardHost does not
		}))
		mux.Handle(path, s.guardOrigin(s.OAuth.Protect(bodies.wrapHandler(handler))))
	}
}

// guardOrigin rejects requests from origins other than this server and loopback. Preflight requests carry no credentials, and
// pass.
func (s *Server) guardOrigin(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if origin := r.Header.Get("Origin"); origin != "" && origin != s.BaseURL && r.Method != http.MethodOptions {
			if parsed, err := url.Parse(origin); err != nil || !loopback.IsHost(parsed.Hostname()) {
				httpjson.Error(w, http.StatusForbidden, apierror.New(apierror.Forbidden, "pages from %.100q may not call this server", origin))
				return
			}
		}
		next.ServeHTTP(w, r)
	})
}
