package oauth

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"

	"croft/oauth/account"
	"croft/oauth/account/accounttest"
)

func TestDiscovery(t *testing.T) {
	f := newFixture(t, Options{})
	for _, path := range []string{"/mcp", "/mcp/tools"} {
		document := issuer + "/.well-known/oauth-protected-resource" + path
		denied := f.send(http.MethodPost, path, "")
		assert.Equal(t, http.StatusUnauthorized, denied.Code)
		assert.Equal(t, `Bearer resource_metadata="`+document+`"`, denied.Header().Get("WWW-Authenticate"))
		assert.Subset(t, f.send(http.MethodGet, document, "").body, object{"resource": issuer + path, "authorization_servers": []any{issuer}})
	}
	assert.Equal(t, issuer+"/mcp", f.send(http.MethodGet, "/.well-known/oauth-protected-resource", "").getString("resource"))
	metadata := f.send(http.MethodGet, "/.well-known/oauth-authorization-server", "").body
	assert.Subset(t, metadata, object{"issuer": issuer, "code_challenge_methods_supported": []any{"S256"}})
	assert.Len(t, metadata["scopes_supported"], 9)

	key := accounttest.Key(t, f.db, "acme/main", account.DataRead)
	assert.Equal(t, "data:read", f.send(http.MethodPost, "/mcp", "", "Authorization", "Bearer "+key).getString("scope"))
}

func TestLocalhostEqualsLoopbackAddress(t *testing.T) {
	f := newFixture(t, Options{URL: "http://127.0.0.1:4455"})
	assert.Subset(t, f.send(http.MethodGet, "http://localhost:4455/.well-known/oauth-protected-resource/mcp", "").body,
		object{"resource": "http://localhost:4455/mcp", "authorization_servers": []any{"http://127.0.0.1:4455"}})
	f.requireOK(f.callMCP(f.exchange(f.approve("resource", "http://localhost:4455/mcp"))))
	f.assertError("invalid_target", f.exchange(f.approve(), "resource", "http://localhost:4456/mcp"))
}

func TestPreflights(t *testing.T) {
	f := newFixture(t, Options{})
	for _, path := range []string{"/.well-known/oauth-authorization-server", "/.well-known/oauth-protected-resource/mcp", "/oauth/register", "/oauth/token", "/mcp"} {
		recorder := f.send(http.MethodOptions, path, "", "Origin", "https://app.example",
			"Access-Control-Request-Method", "POST", "Access-Control-Request-Headers", "authorization,mcp-protocol-version")
		assert.Equal(t, http.StatusNoContent, recorder.Code)
		assert.Equal(t, "*", recorder.Header().Get("Access-Control-Allow-Origin"))
		assert.Equal(t, "authorization,mcp-protocol-version", recorder.Header().Get("Access-Control-Allow-Headers"))
		assert.Empty(t, recorder.Header().Get("Access-Control-Allow-Credentials"))
	}
	denied := f.send(http.MethodPost, "/mcp", "", "Origin", "https://app.example")
	assert.Contains(t, denied.Header().Get("Access-Control-Expose-Headers"), "Www-Authenticate")
}

func TestGuardHost(t *testing.T) {
	f := newFixture(t, Options{})
	for host, status := range map[string]int{
		"croft.example": 200, "CROFT.example:443": 200, "127.0.0.1:4455": 200, "[::1]:4455": 200,
		"other.example": 403, "croft.example.other.example": 403, "localhost.other.example": 403,
	} {
		recorder := httptest.NewRecorder()
		f.GuardHost(f.mux).ServeHTTP(recorder, httptest.NewRequest(http.MethodGet, "http://"+host+resourceMetadataPath, nil))
		assert.Equal(t, status, recorder.Code, host)
	}
}
