package connector_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/oauth2"

	"croft/internal/testtool"
	"croft/oauth/account"
	"croft/runtime/connector"
	"croft/runtime/connector/connectortest"
	"croft/runtime/connector/provider"
	"croft/runtime/effect"
)

// issuer is a mock API with an authorization server whose refresh tokens are single-use.
type issuer struct {
	url string
	mux *http.ServeMux

	mu                       sync.Mutex
	grantCount, requestCount int
	// errorStatus and errorCode, if set, are the token endpoint's next response.
	errorStatus int
	errorCode   string
	lastForm    url.Values
}

func newIssuer(t *testing.T, fixture *connectortest.Fixture) *issuer {
	i := &issuer{mux: http.NewServeMux()}
	i.url = startServer(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		i.mux.ServeHTTP(w, r)
	})
	i.mux.HandleFunc("POST /token", func(w http.ResponseWriter, r *http.Request) {
		i.mu.Lock()
		defer i.mu.Unlock()
		assert.NoError(t, r.ParseForm())
		i.requestCount, i.lastForm = i.requestCount+1, r.PostForm
		if r.FormValue("code") != "the-code" && r.FormValue("refresh_token") != fmt.Sprint("refresh-SECRET-", i.grantCount) {
			i.errorStatus, i.errorCode = 400, "invalid_grant"
		}
		if i.errorStatus != 0 {
			w.WriteHeader(i.errorStatus)
			fmt.Fprintf(w, `{"error":%q}`, cmp.Or(i.errorCode, r.PostForm.Encode()))
			i.errorStatus, i.errorCode = 0, ""
			return
		}
		i.grantCount++
		fmt.Fprintf(w, `{"access_token":"access-SECRET-%[1]d","refresh_token":"refresh-SECRET-%[1]d","expires_in":3600}`, i.grantCount)
	})
	i.mux.Handle("GET /me", i.requireToken(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `{"id":%q}`, r.Header.Get("Authorization"))
	})))
	fixture.Env["MICROSOFT_OAUTH_TOKEN_URL"] = i.url + "/token"
	return i
}

func (i *issuer) requireToken(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		i.mu.Lock()
		current := fmt.Sprint("Bearer access-SECRET-", i.grantCount)
		i.mu.Unlock()
		if r.Header.Get("Authorization") == current {
			next.ServeHTTP(w, r)
			return
		}
		w.Header().Set("WWW-Authenticate", `Bearer resource_metadata="`+i.url+`/about", scope="tools"`)
		w.WriteHeader(http.StatusUnauthorized)
	})
}

func beginFlow(t *testing.T, fixture *connectortest.Fixture, request connector.CreateRequest) url.Values {
	t.Helper()
	address, err := fixture.BeginOAuth(t.Context(), fixture.Operator, request)
	require.NoError(t, err)
	consent, _ := url.Parse(address)
	require.Equal(t, "https://croft.example.com/oauth/connections/callback", consent.Query().Get("redirect_uri"))
	return consent.Query()
}

func newMicrosoftRequest(address string) connector.CreateRequest {
	return connector.CreateRequest{Provider: "microsoft", Settings: json.RawMessage(`{"base_url":"` + address + `"}`)}
}

func newConnectedFixture(t *testing.T) (*connectortest.Fixture, *issuer) {
	fixture := connectortest.New(t)
	i := newIssuer(t, fixture)
	require.NoError(t, fixture.SetOAuthClient(fixture.Operator.Identity(), "microsoft", "croft", "client-SECRET"))
	consent := beginFlow(t, fixture, newMicrosoftRequest(i.url))
	_, err := fixture.FinishOAuth(t.Context(), fixture.Operator, consent.Get("state"), "the-code")
	require.NoError(t, err)
	require.Equal(t, consent.Get("code_challenge"), oauth2.S256ChallengeFromVerifier(i.lastForm.Get("code_verifier")))
	return fixture, i
}

const getMeRequest = `{"method":"GET","path":"/me"}`

func getStatus(t *testing.T, fixture *connectortest.Fixture) string {
	listed, err := fixture.List(fixture.Operator)
	require.NoError(t, err)
	return listed[0].Status
}

func TestTwentyCallsShareOneRefresh(t *testing.T) {
	fixture, i := newConnectedFixture(t)
	fixture.Clock.Advance(2 * time.Hour)
	var calls sync.WaitGroup
	for range 20 {
		planned := fixture.NewStep("microsoft.request", getMeRequest).MustPlan()
		calls.Go(func() {
			result, err := planned.Perform(t.Context(), effect.Attempt{})
			assert.NoError(t, err)
			assert.Contains(t, fmt.Sprintf("%s", result), `"Bearer [redacted]"`)
		})
	}
	calls.Wait()
	require.Equal(t, 2, i.requestCount, "the code, and one refresh")

	fixture.Restart()
	fixture.Clock.Advance(2 * time.Hour)
	fixture.MustCall("microsoft.request", getMeRequest)
	fixture.RequireNotStored("SECRET")
}

func TestAFailedRefreshKeepsTheCredential(t *testing.T) {
	fixture, i := newConnectedFixture(t)
	fixture.Clock.Advance(2 * time.Hour)
	i.errorStatus = 500
	_, err := fixture.Call("microsoft.request", `{"method":"POST","path":"/me"}`)
	require.IsType(t, &effect.Retry{}, err)
	require.NotContains(t, err.Error(), "SECRET")
	i.errorStatus, i.errorCode = 401, "invalid_client"
	_, err = fixture.Call("microsoft.request", getMeRequest)
	requireCode(t, provider.ProviderError, err)
	require.Equal(t, connector.StatusOK, getStatus(t, fixture))
	fixture.MustCall("microsoft.request", getMeRequest)
}

func TestNonStandardTokenResponseIsAccepted(t *testing.T) {
	fixture := connectortest.New(t)
	var tokenRequests []string
	address := startServer(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/token" {
			tokenRequests = append(tokenRequests, r.FormValue("refresh_token")+" "+r.Header.Get("Accept"))
		}
		w.Header().Set("Content-Type", "text/plain")
		fmt.Fprint(w, `{"access_token":"access-SECRET","expires_in":3599.5}`)
	})
	fixture.AddConnection("microsoft", map[string]any{"base_url": address, "token_url": address + "/token", "client_id": "croft", "refresh_token": "refresh-SECRET"})
	for range 3 {
		fixture.MustCall("microsoft.request", getMeRequest)
		fixture.Clock.Advance(40 * time.Minute)
	}
	require.Equal(t, []string{"refresh-SECRET application/json", "refresh-SECRET application/json"}, tokenRequests)
}

func TestARevokedGrantNeedsReauth(t *testing.T) {
	fixture, i := newConnectedFixture(t)
	i.grantCount++
	_, err := fixture.Call("microsoft.request", getMeRequest)
	requireCode(t, provider.NeedsReauth, err)
	require.Equal(t, connector.StatusNeedsReauth, getStatus(t, fixture))

	state := beginFlow(t, fixture, connector.CreateRequest{Provider: "microsoft", Replace: true}).Get("state")
	_, err = fixture.FinishOAuth(t.Context(), fixture.Operator, state, "the-code")
	require.NoError(t, err)
	require.Equal(t, connector.StatusOK, getStatus(t, fixture))
	fixture.MustCall("microsoft.request", getMeRequest) // base_url was kept
}

func TestFlowIsSingleUseAndBoundToInitiator(t *testing.T) {
	fixture := connectortest.New(t)
	i := newIssuer(t, fixture)
	_, err := fixture.BeginOAuth(t.Context(), fixture.Operator, newMicrosoftRequest(i.url))
	require.Contains(t, requireCode(t, connector.OAuthNotConfigured, err).Hint, "MICROSOFT_OAUTH_CLIENT_ID")
	fixture.Env["MICROSOFT_OAUTH_CLIENT_ID"] = "croft"
	clients, _ := fixture.ListOAuthClients()
	require.True(t, clients[len(clients)-1].FromEnv)
	finish := func(access account.Access, state, code string) error {
		_, err := fixture.FinishOAuth(t.Context(), access, state, code)
		return err
	}
	fresh := func() string { return beginFlow(t, fixture, newMicrosoftRequest(i.url)).Get("state") }

	stale := fresh()
	fixture.Clock.Advance(16 * time.Minute)
	requireCode(t, connector.OAuthFailed, finish(fixture.Operator, stale, "the-code"))
	requireCode(t, connector.OAuthFailed, finish(fixture.Operator, fresh(), ""))
	state := fresh()
	requireCode(t, connector.OAuthFailed, finish(signInAs(t, fixture, account.Admin), state, "the-code"))
	require.Zero(t, i.requestCount)

	i.errorStatus = 500
	requireCode(t, connector.OAuthFailed, finish(fixture.Operator, state, "the-code"))
	requireCode(t, connector.OAuthFailed, finish(fixture.Operator, state, "the-code"))
	require.Equal(t, 1, i.requestCount, "a code is never sent twice")
	_, err = fixture.Call("microsoft.request", getMeRequest)
	requireCode(t, connector.ConnectionNotFound, err)

	path, err := fixture.GetOAuthWorkspace(fresh())
	require.NoError(t, err)
	require.Equal(t, "acme/main", path)
}

func TestMCPServerOAuthDiscovery(t *testing.T) {
	fixture := connectortest.New(t)
	i := newIssuer(t, fixture)
	server := mcp.NewServer(&mcp.Implementation{Name: "shop"}, nil)
	i.mux.Handle("/mcp", i.requireToken(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil)))
	for path, document := range map[string]string{
		"/about":    `{"resource":"URL/mcp","authorization_servers":["URL"]}`,
		"/register": `{"client_id":"registered"}`,
		"/.well-known/oauth-authorization-server": `{"issuer":"URL","authorization_endpoint":"URL/consent","token_endpoint":"URL/token",
			"registration_endpoint":"URL/register","code_challenge_methods_supported":["S256"],"response_types_supported":["code"]}`,
	} {
		i.mux.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprint(w, strings.ReplaceAll(document, "URL", i.url))
		})
	}
	consent := beginFlow(t, fixture, connector.CreateRequest{Provider: "mcp", Settings: json.RawMessage(`{"url":"` + i.url + `/mcp"}`)})
	require.Equal(t, []string{"registered", "tools", i.url + "/mcp"}, []string{consent.Get("client_id"), consent.Get("scope"), consent.Get("resource")})
	_, err := fixture.FinishOAuth(t.Context(), fixture.Operator, consent.Get("state"), "the-code")
	require.NoError(t, err)
	fixture.Clock.Advance(2 * time.Hour)
	require.JSONEq(t, `{"items":[],"next_cursor":null}`, fixture.MustCall("mcp.tools", ``))
	require.Equal(t, []string{"refresh_token", i.url + "/mcp"}, []string{i.lastForm.Get("grant_type"), i.lastForm.Get("resource")})
}

func TestAgainstAMockOIDCServer(t *testing.T) {
	t.Parallel()
	fixture, address := connectortest.New(t), "http://"+testtool.Serve(t, "oauth2-mock-server", "-a", "127.0.0.1", "-p", "{port}")
	for name, value := range map[string]string{"CLIENT_ID": "croft", "CLIENT_SECRET": "secret", "AUTH_URL": address + "/authorize", "TOKEN_URL": address + "/token"} {
		fixture.Env["GOOGLE_OAUTH_"+name] = value
	}
	consent, err := fixture.BeginOAuth(t.Context(), fixture.Operator, connector.CreateRequest{Provider: "google", Settings: json.RawMessage(`{"base_url":"` + address + `"}`)})
	require.NoError(t, err)
	require.Contains(t, consent, "access_type=offline")
	browser := &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := browser.Get(consent)
	require.NoError(t, err)
	defer response.Body.Close()
	callback, err := response.Location()
	require.NoError(t, err)
	_, err = fixture.FinishOAuth(t.Context(), fixture.Operator, callback.Query().Get("state"), callback.Query().Get("code"))
	require.NoError(t, err)
	fixture.Clock.Advance(2 * time.Hour)
	require.Contains(t, fixture.MustCall("google.request", `{"method":"GET","path":"/userinfo"}`), `"sub"`)
}
