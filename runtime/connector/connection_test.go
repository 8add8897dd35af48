package connector_test

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"croft/internal/apierror"
	"croft/internal/egress"
	"croft/internal/mail/mailtest"
	"croft/internal/secret"
	"croft/oauth/account"
	"croft/oauth/account/accounttest"
	"croft/runtime/connector"
	"croft/runtime/connector/connectortest"
	"croft/runtime/connector/provider"
)

func requireCode(t *testing.T, code string, err error) apierror.Error {
	t.Helper()
	require.Equal(t, code, apierror.GetCode(err), "%v", err)
	return *apierror.ToPublic(err)
}

// signInAs returns the access to acme/main of a person who is not the operator.
func signInAs(t *testing.T, fixture *connectortest.Fixture, role account.Role) account.Access {
	accounts, email := account.New(fixture.Options.DB, fixture.Clock, account.Options{}), string(role)+"@example.com"
	joined, err := accounts.AdminAccess(email, "acme/main")
	require.NoError(t, err)
	require.NoError(t, accounts.SetMember(fixture.Operator, joined.Actor().Person, role, []uuid.UUID{joined.Workspace()}))
	access, err := accounts.Open(accounttest.SignedIn(t, accounts, email), "acme/main")
	require.NoError(t, err)
	return access
}

func startServer(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func newShopRequest(t *testing.T, name string) connector.CreateRequest {
	address := startServer(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte(name)) })
	return connector.CreateRequest{Provider: "http", Alias: "shop", Settings: json.RawMessage(`{"base_url":"` + address + `"}`)}
}

func mustConnect(t *testing.T, fixture *connectortest.Fixture, access account.Access, request connector.CreateRequest) {
	t.Helper()
	_, err := fixture.Connect(t.Context(), access, request)
	require.NoError(t, err)
}

func TestInvalidSettingErrorNamesField(t *testing.T) {
	fixture := connectortest.New(t)
	const base = `{"base_url":"https://api.example.com",`
	for _, c := range [][3]string{
		{"http", `{}`, "base_url"}, {"http", `{"base_url":"api.example.com"}`, "base_url"}, {"http", `{"baseurl":"x"}`, "baseurl"},
		{"http", `{"base_url":"https://me:SECRET@example.com"}`, "base_url"}, {"http", base + `"headers":"SECRET"}`, "headers"},
		{"http", base + `"headers":{"A":"SECRET\nB: c"}}`, "headers"}, {"http", base + `"idempotency_header":"a b"}`, "idempotency_header"},
		{"http", base + `"webhook_secret":"whsec_SECRET!"}`, "webhook_secret"},
		{"email", `{}`, "host"}, {"email", `{"host":"smtp.example.com"}`, "from"}, {"email", `{"host":"localhost","port":"x"}`, "port"},
		{"email", `{"url":"http://me:SECRET@x"}`, "url"}, {"email", `{"host":"smtp.example.com:587"}`, "host"},
		{"ai", `{"api":"claude","model":"m"}`, "api"}, {"ai", `{"api":"openai","api_key":"SECRET"}`, "model"}, {"ai", `{"api":"anthropic","model":"m"}`, "api_key"},
		{"web", `{"allowed_domains":["a.com, b.com"]}`, "allowed_domains"}, {"web_search", ``, "api_key"},
		{"stripe", `{"api_key":" "}`, "api_key"}, {"stripe", `{"api_key":"pk_SECRET"}`, "api_key"}, {"github", `{"token":"SECRET\nmore"}`, "token"},
		{"google", `{}`, "refresh_token"}, {"google", `{"refresh_token":"SECRET","token_url":"https://example.com"}`, "token_url"},
		{"mcp", `{}`, "url"}, {"gmail", `{}`, "provider"},
	} {
		_, err := fixture.Connect(t.Context(), fixture.Operator, connector.CreateRequest{Provider: c[0], Settings: json.RawMessage(c[1])})
		failure := requireCode(t, apierror.InvalidArgument, err)
		require.Equal(t, c[2], failure.Details["field"], c)
		require.True(t, strings.HasPrefix(failure.Message, c[2]), failure.Message)
		require.NotContains(t, failure.Message, "SECRET")
	}
	for _, alias := range []string{"data", "then", "constructor", "__proto__", "my shop", "1st"} {
		_, err := fixture.Connect(t.Context(), fixture.Operator, connector.CreateRequest{Provider: "web", Alias: alias})
		require.Equal(t, "alias", requireCode(t, apierror.InvalidArgument, err).Details["field"])
	}
	listed, err := fixture.List(fixture.Operator)
	require.NoError(t, err)
	require.Empty(t, listed)

	mustConnect(t, fixture, fixture.Operator, connector.CreateRequest{Provider: "github", Settings: json.RawMessage("\ufeff{\r\n\"token\": \" pasted \\n\", \"base_url\": \"\"}\r\n")})
}

func TestOnlyAdminsManageConnections(t *testing.T) {
	fixture, request, shop := connectortest.New(t), newShopRequest(t, "a"), connector.Ref{Alias: "shop"}
	mustConnect(t, fixture, fixture.Operator, request)
	for _, access := range []account.Access{fixture.Workflow, signInAs(t, fixture, account.Member), accounttest.Limited(t, fixture.Options.DB, "acme/main", account.AllScopes...)} {
		_, connectErr := fixture.Connect(t.Context(), access, request)
		_, beginErr := fixture.BeginOAuth(t.Context(), access, connector.CreateRequest{Provider: "google"})
		_, listed := fixture.ListOrg(access)
		for _, err := range []error{
			connectErr, beginErr, listed, fixture.Revoke(access, shop), fixture.Test(t.Context(), access, shop), fixture.SetExposed(access, "shop", true),
			fixture.SetSwitch(t.Context(), access, "web", true, nil), fixture.SetWebhookSecret(access, shop, "secret"), fixture.SetOAuthClient(access.Identity(), "google", "a", "b"),
		} {
			requireCode(t, apierror.Forbidden, err)
		}
		seen, err := fixture.List(access)
		require.NoError(t, err)
		require.Len(t, seen, 1)
	}
	_, err := fixture.Connect(t.Context(), fixture.Operator, request)
	requireCode(t, apierror.Conflict, err)
}

func TestOperatorOnlyPrivileges(t *testing.T) {
	fixture := connectortest.New(t)
	admin := signInAs(t, fixture, account.Admin)
	mustConnect(t, fixture, admin, newShopRequest(t, "a"))
	_, err := fixture.Call("shop.get", `"/"`)
	requireCode(t, egress.AddressNotAllowed, err)
	mustConnect(t, fixture, fixture.Operator, connector.CreateRequest{Provider: "http", Alias: "shop", Replace: true, KeepHiddenSettings: true})
	_, err = fixture.Call("shop.get", `"/"`)
	requireCode(t, egress.AddressNotAllowed, err) // the address was copied, not entered by the operator

	mailServer := mailtest.Start(t)
	mustConnect(t, fixture, admin, connector.CreateRequest{Provider: "email", Settings: json.RawMessage(`{"url":"` + mailServer.URL + `"}`)})
	_, err = fixture.Call("email.send", `{"to":"a@example.com","subject":"Hi"}`)
	requireCode(t, egress.AddressNotAllowed, err)

	_, err = fixture.Connect(t.Context(), admin, connector.CreateRequest{Provider: "mcp", Settings: json.RawMessage(`{"command":"true"}`)})
	requireCode(t, apierror.Forbidden, err)

	fixture.Env["BRAVE_API_KEY"] = "of-the-server"
	require.NoError(t, fixture.SetSwitch(t.Context(), admin, "web_search", true, nil))
	err = fixture.SetSwitch(t.Context(), admin, "web_search", true, json.RawMessage(`{"base_url":"https://example.com"}`))
	require.Equal(t, "api_key", requireCode(t, apierror.InvalidArgument, err).Details["field"], "the server's key goes only to Brave")
}

func TestConnectionVisibility(t *testing.T) {
	fixture, shared := connectortest.New(t), newShopRequest(t, "org")
	answer := func() string {
		result, err := fixture.Call("shop.get", `"/"`)
		return provider.ParseObject([]byte(result)).String("body") + apierror.GetCode(err)
	}
	shared.Org = true
	mustConnect(t, fixture, fixture.Operator, shared)
	require.Equal(t, "org", answer())

	undeclared := fixture.NewRequest("shop.get", `"/"`)
	undeclared.Connections = []string{"email"}
	_, err := fixture.Plan(undeclared)
	requireCode(t, connector.ConnectionNotDeclared, err)
	_, err = fixture.Call("shop.fetch", `"/"`)
	require.Contains(t, requireCode(t, apierror.InvalidArgument, err).Hint, "get, post")

	fixture.SwitchWorkspace("rival/main")
	require.Equal(t, connector.ConnectionNotFound, answer())
	requireCode(t, apierror.NotFound, fixture.SetExposed(fixture.Operator, "shop", true))

	fixture.SwitchWorkspace("acme/second")
	require.Equal(t, connector.ConnectionNotFound, answer())
	require.NoError(t, fixture.SetExposed(fixture.Operator, "shop", true))
	require.Equal(t, "org", answer())
	orgConnections, _ := fixture.ListOrg(fixture.Operator)
	require.Len(t, orgConnections[0].Exposed, 2)

	mustConnect(t, fixture, fixture.Operator, newShopRequest(t, "own"))
	require.Equal(t, "own", answer())
	listed, _ := fixture.List(fixture.Workflow)
	require.Len(t, listed, 1)
	require.NoError(t, fixture.Revoke(fixture.Operator, connector.Ref{Alias: "shop"}))
	require.Equal(t, "org", answer())
	require.NoError(t, fixture.SetExposed(fixture.Operator, "shop", false))
	require.Equal(t, connector.ConnectionNotFound, answer())
}

func TestRevokingStopsTheVeryNextCallUnderLoad(t *testing.T) {
	fixture, request := connectortest.New(t), newShopRequest(t, "a")
	call := fixture.NewRequest("shop.get", `"/"`)
	var planners sync.WaitGroup
	ctx, stop := context.WithCancel(t.Context())
	defer planners.Wait()
	defer stop()
	planners.Go(func() {
		for ctx.Err() == nil {
			_, _ = fixture.Plan(call)
		}
	})
	for range 30 {
		mustConnect(t, fixture, fixture.Operator, request)
		require.NoError(t, fixture.Revoke(fixture.Operator, connector.Ref{Alias: "shop"}))
		_, err := fixture.Plan(call)
		requireCode(t, connector.ConnectionNotFound, err)
	}
}

func TestIssues(t *testing.T) {
	fixture := connectortest.New(t)
	issues := func() (all []string) {
		found, err := fixture.ListIssues(fixture.Workflow, []string{"email", "web", "shop", "shop"})
		require.NoError(t, err)
		for _, issue := range found {
			require.Equal(t, "https://croft.example.com/acme/main/connections?alias="+issue.Alias, issue.URL)
			all = append(all, issue.Alias+" "+issue.Status)
		}
		return all
	}
	require.Equal(t, []string{"web disabled", "shop not_found"}, issues())
	mustConnect(t, fixture, fixture.Operator, newShopRequest(t, "a"))
	require.NoError(t, fixture.SetSwitch(t.Context(), fixture.Operator, "web", true, nil))
	require.Empty(t, issues())
	require.NoError(t, fixture.SetSwitch(t.Context(), fixture.Operator, "web", false, nil))

	// Simulate restoring a backup without its key.
	fixture.Options.Key, _ = secret.Load(t.TempDir())
	fixture.Restart()
	require.Equal(t, []string{"web disabled", "shop needs_reauth"}, issues())
	_, err := fixture.Call("shop.get", `"/"`)
	requireCode(t, provider.NeedsReauth, err)
	require.NoError(t, fixture.Revoke(fixture.Operator, connector.Ref{Alias: "shop"}))
}
