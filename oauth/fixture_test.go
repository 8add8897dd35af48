package oauth

import (
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/jonboulle/clockwork"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"croft/kv/kvtest"
	"croft/oauth/account"
	"croft/oauth/account/accounttest"
)

const (
	issuer   = "https://croft.example"
	callback = "https://app.example/callback"
	// The example of RFC 7636, appendix B.
	verifier  = "dBjftJeZ4CVP-mB92K27uhbUJU1p1r_wW1gFWFOEjXk"
	challenge = "E9Melhoa2OwvFrEMTJguCHaoeK1t8URWbuGJSstw-cM"
)

// fixture calls the handlers directly, so no test connects to these hosts.
type fixture struct {
	*Server
	t         testing.TB
	mux       *http.ServeMux
	fakeClock *clockwork.FakeClock
	person    account.Identity
	clientID  string
}

type response struct {
	*httptest.ResponseRecorder
	body object
}

func (r response) getString(name string) string {
	text, _ := r.body[name].(string)
	return text
}

func newFixture(t testing.TB, options Options) *fixture {
	if options.URL == "" {
		options.URL = issuer
	}
	db, clock := kvtest.Open(t), clockwork.NewFakeClock()
	accounts := account.New(db, clock, account.Options{})
	f := &fixture{Server: New(db, clock, accounts, options), t: t, mux: http.NewServeMux(), fakeClock: clock}
	f.Mount(f.mux)
	f.mux.Handle("/", f.Protect(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		writeJSON(w, http.StatusOK, object{"scope": joinScopes(IdentityFrom(r.Context()).Scopes())})
	})))
	f.person = accounttest.SignedIn(t, accounts, accounttest.Email)
	f.clientID = f.registerPublic(callback).getString("client_id")
	return f
}

func (f *fixture) send(method, target, body string, headers ...string) response {
	if strings.HasPrefix(target, "/") {
		target = f.url + target
	}
	request := httptest.NewRequest(method, target, strings.NewReader(body))
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	r := response{ResponseRecorder: httptest.NewRecorder()}
	f.mux.ServeHTTP(r.ResponseRecorder, request)
	if r.Body.Len() > 0 {
		require.NoError(f.t, json.Unmarshal(r.Body.Bytes(), &r.body), r.Body.String())
	}
	return r
}

func (f *fixture) registerClient(metadata object) response {
	body, err := json.Marshal(metadata)
	require.NoError(f.t, err)
	return f.send(http.MethodPost, "/oauth/register", string(body))
}

func (f *fixture) registerPublic(redirects ...string) response {
	return f.registerClient(object{"client_name": "App", "redirect_uris": redirects, "token_endpoint_auth_method": "none"})
}

// withParams returns a copy of base with the name and value pairs in changes.
func withParams(base url.Values, changes ...string) url.Values {
	changed := maps.Clone(base)
	for i := 0; i < len(changes); i += 2 {
		changed.Set(changes[i], changes[i+1])
	}
	return changed
}

func (f *fixture) readAuthorization(changes ...string) (*Authorization, error) {
	return f.ReadAuthorization(f.t.Context(), withParams(url.Values{
		"response_type": {"code"}, "client_id": {f.clientID}, "redirect_uri": {callback}, "state": {"a b&c"},
		"code_challenge": {challenge}, "code_challenge_method": {"S256"}, "resource": {f.getAudience()},
	}, changes...))
}

func (f *fixture) parseQuery(location string) url.Values {
	u, err := url.Parse(location)
	require.NoError(f.t, err)
	return u.Query()
}

func (f *fixture) approve(changes ...string) (code string) {
	request, err := f.readAuthorization(changes...)
	require.NoError(f.t, err)
	location, err := f.Approve(f.person, request, account.AllScopes)
	require.NoError(f.t, err)
	return f.parseQuery(location).Get("code")
}

const formType = "application/x-www-form-urlencoded"

func (f *fixture) post(path string, fields ...string) response {
	return f.send(http.MethodPost, path, withParams(url.Values{"client_id": {f.clientID}}, fields...).Encode(), "Content-Type", formType)
}

func (f *fixture) exchange(code string, changes ...string) response {
	fields := []string{"grant_type", "authorization_code", "code", code, "code_verifier", verifier, "redirect_uri", callback}
	return f.post("/oauth/token", append(fields, changes...)...)
}

func (f *fixture) refresh(tokens response, changes ...string) response {
	return f.post("/oauth/token", append([]string{"grant_type", "refresh_token", "refresh_token", tokens.getString("refresh_token")}, changes...)...)
}

func (f *fixture) callMCP(tokens response) response {
	return f.send(http.MethodPost, "/mcp", "", "Authorization", "bearer "+tokens.getString("access_token"))
}

func (f *fixture) requireOK(r response) response {
	f.t.Helper()
	require.Equal(f.t, http.StatusOK, r.Code, r.Body.String())
	return r
}

func (f *fixture) assertError(code string, r response) {
	f.t.Helper()
	status := http.StatusBadRequest
	if code == "invalid_client" || code == "invalid_token" {
		status = http.StatusUnauthorized
	}
	assert.Equal(f.t, status, r.Code)
	assert.Equal(f.t, code, r.getString("error"))
}
