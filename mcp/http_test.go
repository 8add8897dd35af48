package mcp_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"croft/app"
	"croft/app/apptest"
	"croft/mcp"
	"croft/oauth/account"
)

const listToolsBody = `{"jsonrpc": "2.0", "id": 1, "method": "tools/list"}`

// serveRequest sends request to handler as if from loopback. headers alternates names and values.
func serveRequest(handler http.Handler, request *http.Request, headers ...string) *httptest.ResponseRecorder {
	request.RemoteAddr = "127.0.0.1:50000"
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Accept", "application/json, text/event-stream")
	for pair := range slices.Chunk(headers, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	recorder := httptest.NewRecorder()
	handler.ServeHTTP(recorder, request)
	return recorder
}

func TestHostAndOriginBehindAProxy(t *testing.T) {
	const public = "https://croft.example.com"
	croft, err := app.Open(app.Config{DataDir: t.TempDir(), URL: public})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, croft.Close(context.Background())) })
	key, err := croft.Accounts.AdminKey(apptest.Owner, apptest.Scope)
	require.NoError(t, err)
	proxied := httptest.NewServer(croft.Handler)
	defer proxied.Close()

	for _, c := range []struct {
		host, origin string
		expected     int
	}{
		{"croft.example.com", "", http.StatusOK},
		{"croft.example.com", public, http.StatusOK},
		{"127.0.0.1:4455", "", http.StatusOK},
		{"localhost:4455", "http://localhost:6274", http.StatusOK},
		{"other.example.com", "", http.StatusForbidden},
		{"croft.example.com", "https://other.example.com", http.StatusForbidden},
		{"croft.example.com", "http://localhost.example.com", http.StatusForbidden},
		{"croft.example.com", "null", http.StatusForbidden},
	} {
		for _, path := range []string{mcp.Path, mcp.ToolsPath} {
			request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, proxied.URL+path, strings.NewReader(listToolsBody))
			require.NoError(t, err)
			request.Host, request.Header = c.host, http.Header{
				"Authorization": {"Bearer " + key}, "Origin": {c.origin},
				"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"},
			}
			response, err := proxied.Client().Do(request)
			require.NoError(t, err)
			require.NoError(t, response.Body.Close())
			assert.Equal(t, c.expected, response.StatusCode, "%+v", c)
		}
	}
	for _, path := range []string{"/signin", "/.well-known/oauth-authorization-server"} {
		assert.Equal(t, http.StatusOK, serveRequest(croft.Handler, httptest.NewRequest(http.MethodGet, public+path, nil)).Code)
		assert.Equal(t, http.StatusForbidden, serveRequest(croft.Handler, httptest.NewRequest(http.MethodGet, "https://other.example.com"+path, nil)).Code)
	}
}

func TestPreflightsAllowNoCredentials(t *testing.T) {
	s := apptest.New(t)
	for _, path := range []string{mcp.Path, mcp.ToolsPath, "/oauth/token", "/oauth/register", "/.well-known/oauth-protected-resource/mcp"} {
		response := serveRequest(s.Handler, httptest.NewRequest(http.MethodOptions, s.URL+path, nil), "Origin", "https://app.example.com",
			"Access-Control-Request-Method", http.MethodPost, "Access-Control-Request-Headers", "authorization,mcp-method")
		assert.Equal(t, http.StatusNoContent, response.Code, path)
		assert.Equal(t, "*", response.Header().Get("Access-Control-Allow-Origin"), path)
		assert.Equal(t, "authorization,mcp-method", response.Header().Get("Access-Control-Allow-Headers"), path)
		assert.Empty(t, response.Header().Get("Access-Control-Allow-Credentials"), path)
	}
}

func TestRequestsAreRejectedBeforeTheBodyIsRead(t *testing.T) {
	s := apptest.New(t)
	expired := createAccessToken(t, s, apptest.Owner, account.DataRead)
	s.Clock.Advance(time.Hour)
	for bearer, expected := range map[string]int{"": http.StatusUnauthorized, expired: http.StatusUnauthorized, s.APIKey: http.StatusRequestEntityTooLarge} {
		body := strings.NewReader(listToolsBody)
		request := httptest.NewRequest(http.MethodPost, s.URL+mcp.Path, body)
		request.ContentLength = mcp.MaxRequest + 1
		response := serveRequest(s.Handler, request, "Authorization", "Bearer "+bearer)
		assert.Equal(t, expected, response.Code)
		assert.Equal(t, expected == http.StatusUnauthorized, strings.HasPrefix(response.Header().Get("WWW-Authenticate"), "Bearer resource_metadata="))
		assert.Equal(t, len(listToolsBody), body.Len())
	}
}

func TestLargeBodiesReleaseTheDecodingLimit(t *testing.T) {
	s := apptest.New(t)
	for range 2 {
		s.Call("data_put", apptest.Args{"name": "large", "value": strings.Repeat("x", 4_900_000)})
	}
	assert.True(t, s.Read("/data/large").Get("value.truncated").Bool())
}

func TestEveryResponseHasPrivateCacheScope(t *testing.T) {
	s := apptest.New(t)
	tools, err := s.Session.ListTools(t.Context(), nil)
	require.NoError(t, err)
	resources, err := s.Session.ListResources(t.Context(), nil)
	require.NoError(t, err)
	workspaces, err := s.Session.ReadResource(t.Context(), &sdk.ReadResourceParams{URI: "croft://workspaces"})
	require.NoError(t, err)
	for _, cacheable := range []sdk.Cacheable{tools.Cacheable, resources.Cacheable, workspaces.Cacheable} {
		assert.EqualValues(t, "private", cacheable.CacheScope)
	}
}
