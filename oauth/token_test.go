package oauth

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"croft/internal/apierror"
	"croft/kv"
	"croft/oauth/account"
	"croft/oauth/account/accounttest"
)

func TestCodeExchangeRequiresMatchingParameters(t *testing.T) {
	f := newFixture(t, Options{})
	code := f.approve()
	for _, c := range [][3]string{
		{"invalid_grant", "code", "guess"},
		{"invalid_grant", "code_verifier", challenge},
		{"invalid_grant", "redirect_uri", callback + "/other"},
		{"invalid_grant", "client_id", f.registerPublic(callback).getString("client_id")},
		{"invalid_client", "client_id", "unknown"},
		{"invalid_client", "client_secret", "unasked"},
		{"invalid_target", "resource", "https://other.example/mcp"},
		{"invalid_request", "code_verifier", ""},
		{"invalid_request", "grant_type", ""},
		{"unsupported_grant_type", "grant_type", "password"},
	} {
		f.assertError(c[0], f.exchange(code, c[1], c[2]))
	}
	f.assertError("invalid_request", f.send(http.MethodPost, "/oauth/token", "{}", "Content-Type", "application/json"))
	f.assertError("invalid_request", f.send(http.MethodPost, "/oauth/token", "code=a&code=b", "Content-Type", formType))

	tokens := f.requireOK(f.exchange(code, "resource", "HTTPS://Croft.Example:443/mcp/tools"))
	assert.Equal(t, "no-store", tokens.Header().Get("Cache-Control"))
	assert.Equal(t, joinScopes(account.AllScopes), f.requireOK(f.callMCP(tokens)).getString("scope"))

	late := f.approve()
	f.fakeClock.Advance(5 * time.Minute)
	f.assertError("invalid_grant", f.exchange(late))
}

func TestReplayedCodeRevokesItsTokens(t *testing.T) {
	f := newFixture(t, Options{})
	code := f.approve()
	tokens := f.requireOK(f.exchange(code))
	f.assertError("invalid_grant", f.exchange(code, "code_verifier", challenge))
	f.requireOK(f.callMCP(tokens))
	f.assertError("invalid_grant", f.exchange(code))
	f.assertError("invalid_token", f.callMCP(tokens))
	f.assertError("invalid_grant", f.refresh(tokens))
}

func TestRefreshGraceAndReuse(t *testing.T) {
	f := newFixture(t, Options{})
	first := f.requireOK(f.exchange(f.approve()))
	a := f.requireOK(f.refresh(first))
	f.fakeClock.Advance(76 * time.Second)
	b := f.requireOK(f.refresh(first))
	assert.NotEqual(t, a.getString("refresh_token"), b.getString("refresh_token"))
	f.requireOK(f.callMCP(a))
	newest := f.requireOK(f.refresh(b))
	f.requireOK(f.refresh(a))

	f.fakeClock.Advance(45 * time.Second)
	f.assertError("invalid_grant", f.refresh(first))
	f.assertError("invalid_token", f.callMCP(newest))
	f.assertError("invalid_grant", f.refresh(newest))
}

func TestGracePeriodDoesNotForkTokenChain(t *testing.T) {
	f := newFixture(t, Options{})
	first := f.requireOK(f.exchange(f.approve()))
	legitimate, stolen := f.requireOK(f.refresh(first)), f.requireOK(f.refresh(first))
	f.fakeClock.Advance(time.Hour)
	stolen = f.requireOK(f.refresh(stolen))
	f.fakeClock.Advance(time.Hour / 2)
	f.assertError("invalid_grant", f.refresh(legitimate))
	f.assertError("invalid_token", f.callMCP(stolen))
}

func TestRefreshNeverWidens(t *testing.T) {
	f := newFixture(t, Options{})
	tokens := f.requireOK(f.exchange(f.approve("scope", "data:read runs:read offline_access")))
	f.assertError("invalid_scope", f.refresh(tokens, "scope", "data:write"))
	f.assertError("invalid_grant", f.refresh(tokens, "client_id", f.registerPublic(callback).getString("client_id")))
	narrow := f.requireOK(f.refresh(tokens, "scope", "data:read data:write"))
	assert.Equal(t, "data:read", f.callMCP(narrow).getString("scope"))
	assert.Equal(t, "runs:read data:read", f.callMCP(f.refresh(narrow)).getString("scope"))
}

func TestTokenInvalidation(t *testing.T) {
	for name, invalidate := range map[string]func(f *fixture, tokens response){
		"expired": func(f *fixture, _ response) { f.fakeClock.Advance(refreshTokenLifetime) },
		"revoked by app": func(f *fixture, tokens response) {
			f.requireOK(f.post("/oauth/revoke", "token", tokens.getString("refresh_token")))
		},
		"account deleted": func(f *fixture, _ response) { require.NoError(f.t, f.accounts.DeleteAccount(f.person)) },
		"wrong audience":  func(f *fixture, _ response) { f.url = "https://moved.example" },
		"revoked by person": func(f *fixture, _ response) {
			grants, err := f.ListGrants(f.person)
			require.NoError(f.t, err)
			assert.Equal(f.t, apierror.NewNotFound(), f.RevokeGrant(accounttest.SignedIn(f.t, f.accounts, "other@example.com"), grants[0].ID))
			require.NoError(f.t, f.RevokeGrant(f.person, grants[0].ID))
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, Options{})
			tokens := f.requireOK(f.exchange(f.approve()))
			invalidate(f, tokens)
			f.assertError("invalid_token", f.callMCP(tokens))
			assert.Contains(t, f.callMCP(tokens).Header().Get("WWW-Authenticate"), `error="invalid_token"`)
			f.assertError("invalid_grant", f.refresh(tokens))
			assert.Equal(t, object{"active": false}, f.post("/oauth/introspect", "token", tokens.getString("access_token")).body)
		})
	}
}

func TestAccessTokenExpiresWithoutGrant(t *testing.T) {
	f := newFixture(t, Options{})
	tokens := f.requireOK(f.exchange(f.approve()))
	f.fakeClock.Advance(time.Hour)
	f.assertError("invalid_token", f.callMCP(tokens))
	tokens = f.requireOK(f.refresh(tokens))
	access, otherClientID := tokens.getString("access_token"), f.registerPublic(callback).getString("client_id")

	assert.Subset(t, f.post("/oauth/introspect", "token", access).body, object{"active": true, "aud": issuer + "/mcp", "client_id": f.clientID})
	assert.Equal(t, object{"active": false}, f.post("/oauth/introspect", "token", access, "client_id", otherClientID).body)
	f.assertError("invalid_client", f.post("/oauth/introspect", "token", access, "client_id", ""))
	f.assertError("invalid_grant", f.post("/oauth/revoke", "token", access, "client_id", otherClientID))
	f.assertError("invalid_token", f.send(http.MethodPost, "/mcp", "", "Authorization", "Bearer "+tokens.getString("refresh_token")))

	f.requireOK(f.post("/oauth/revoke", "token", access))
	f.requireOK(f.post("/oauth/revoke", "token", access))
	f.assertError("invalid_token", f.callMCP(tokens))
	f.requireOK(f.refresh(tokens))
}

func TestSweep(t *testing.T) {
	f := newFixture(t, Options{})
	unused, tokens := f.registerPublic(callback).getString("client_id"), f.requireOK(f.exchange(f.approve()))
	listRemaining := func() (filled []bool) {
		require.NoError(t, f.Sweep())
		require.NoError(t, f.db.View(func(tx *kv.Tx) error {
			filled = []bool{
				codes.HasPrefix(tx, nil), accessTokens.HasPrefix(tx, nil), clients.Has(tx, kv.Text(unused)),
				refreshTokens.HasPrefix(tx, nil), grants.HasPrefix(tx, nil), clients.Has(tx, kv.Text(f.clientID)),
			}
			return nil
		}))
		return filled
	}
	assert.Equal(t, []bool{true, true, true, true, true, true}, listRemaining())
	f.fakeClock.Advance(unusedClientLifetime)
	assert.Equal(t, []bool{false, false, false, true, true, true}, listRemaining())
	f.requireOK(f.refresh(tokens))
	f.fakeClock.Advance(refreshTokenLifetime)
	assert.Equal(t, []bool{false, false, false, false, false, true}, listRemaining())
}

func BenchmarkAuthenticateAndOpen(b *testing.B) {
	f := newFixture(b, Options{})
	for name, bearer := range map[string]string{
		"token": f.exchange(f.approve()).getString("access_token"),
		"key":   accounttest.Key(b, f.db, "owner/personal", account.AllScopes...),
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				identity, err := f.Authenticate(bearer)
				if err == nil {
					_, err = f.accounts.Open(identity, "owner/personal")
				}
				if err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
