package mcp_test

import (
	"net/http"
	"net/url"
	"slices"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/require"
	"golang.org/x/oauth2"

	"croft/app/apptest"
	"croft/oauth/account"
	"croft/oauth/account/accounttest"
)

// createAccessToken returns the access token of an app to which a person has granted these scopes.
func createAccessToken(t *testing.T, s *apptest.Server, email string, scopes ...account.Scope) string {
	t.Helper()
	status, registration := apptest.Post(t, s.URL+"/oauth/register", `{"redirect_uris": ["app://callback"], "token_endpoint_auth_method": "none"}`)
	require.Equal(t, http.StatusCreated, status)
	app := oauth2.Config{ClientID: registration.Get("client_id").Str, Endpoint: oauth2.Endpoint{TokenURL: s.URL + "/oauth/token"}}
	parseQuery := func(address string) url.Values {
		parsed, err := url.Parse(address)
		require.NoError(t, err)
		return parsed.Query()
	}
	verifier := oauth2.GenerateVerifier()
	request, err := s.OAuth.ReadAuthorization(t.Context(), parseQuery(app.AuthCodeURL("", oauth2.S256ChallengeOption(verifier))))
	require.NoError(t, err)
	callback, err := s.OAuth.Approve(accounttest.SignedIn(t, s.Accounts, email), request, scopes)
	require.NoError(t, err)
	token, err := app.Exchange(t.Context(), parseQuery(callback).Get("code"), oauth2.VerifierOption(verifier))
	require.NoError(t, err)
	return token.AccessToken
}

func connectOAuthClient(t *testing.T, s *apptest.Server, email string, scopes ...account.Scope) *apptest.Client {
	t.Helper()
	return apptest.Connect(t, s.URL+"/mcp/tools", createAccessToken(t, s, email, scopes...))
}

func listScopesExcept(scope account.Scope) []account.Scope {
	return slices.DeleteFunc(slices.Clone(account.AllScopes), func(other account.Scope) bool { return other == scope })
}

func listTools(t *testing.T, client *apptest.Client) map[string]*sdk.Tool {
	t.Helper()
	listed := map[string]*sdk.Tool{}
	for tool, err := range client.Session.Tools(t.Context(), nil) {
		require.NoError(t, err)
		listed[tool.Name] = tool
	}
	return listed
}
