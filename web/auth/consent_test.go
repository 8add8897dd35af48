package auth_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/oauth2"

	"croft/internal/browsertest"
	"croft/oauth/account"
	"croft/web/webtest"
)

func TestAuthorizationErrorRedirects(t *testing.T) {
	s := webtest.NewSite(t, account.Options{})
	app, user := s.RegisterOAuthClient("App", "https://app.example/cb"), s.SignIn(webtest.OwnerEmail)
	withoutPKCE := app.AuthCodeURL("state")
	assert.Contains(t, user.Get(withoutPKCE).Location, "https://app.example/cb?error=invalid_request")
	assert.Equal(t, http.StatusBadRequest, s.NewAnonymousClient().Get(withoutPKCE).Status)

	validURL := app.AuthCodeURL("state", oauth2.S256ChallengeOption(oauth2.GenerateVerifier()))
	assert.Contains(t, user.Post(validURL, "decision", "deny", "allow", "data").Location, "https://app.example/cb?error=access_denied")
	assert.Contains(t, user.Post(validURL, "decision", "approve", "allow", "").Body, "Nothing is ticked")
	assert.Contains(t, s.NewAnonymousClient().Post(validURL, "decision", "approve", "allow", "data").Location, "/signin?next=")

	app.RedirectURL = "https://other.example/cb"
	response := user.Get(app.AuthCodeURL("state"))
	assert.Equal(t, http.StatusBadRequest, response.Status)
	assert.Empty(t, response.Location)
}

func TestSignInAndConsentInChromium(t *testing.T) {
	browser := browsertest.Open(t)
	s := webtest.NewSite(t, account.Options{OpenSignup: true, MailOnConsole: true})
	// The callback sends the browser on to a third origin, which form-action would also block.
	landing := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "Connected") }))
	defer landing.Close()
	callback := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, landing.URL+"?"+r.URL.RawQuery, http.StatusFound)
	}))
	defer callback.Close()
	app, verifier := s.RegisterOAuthClient("Claude <b>Code</b>", callback.URL), oauth2.GenerateVerifier()

	browser.Visit(app.AuthCodeURL("state", oauth2.S256ChallengeOption(verifier), oauth2.SetAuthURLParam("resource", s.URL+"/mcp")))
	browser.CheckAccessibility("signin")
	browser.Type("[name=email]", webtest.OwnerEmail)
	browser.Follow("button.primary")
	browser.Type("[name=code]", "12345")
	browser.Follow("button.primary")
	assert.Contains(t, browser.Text("#problem"), "six digits")
	browser.CheckAccessibility("code")
	browser.Type("[name=code]", s.GetLatestMail(webtest.OwnerEmail).Code)
	browser.Follow("button.primary")

	assert.Equal(t, "Connect Claude <b>Code</b>?", browser.Text("h1"))
	assert.Contains(t, browser.Text("main"), callback.Listener.Addr().String())
	browser.CheckAccessibility("consent")
	browser.Click("[value=data]")
	browser.Follow("[value=approve]")
	assert.Equal(t, "Connected", browser.Text("body"))

	query := webtest.Must(url.Parse(browser.URL())).Query()
	assert.Equal(t, s.URL, query.Get("iss"))
	token := webtest.Must(app.Exchange(t.Context(), query.Get("code"), oauth2.VerifierOption(verifier)))
	token = webtest.Must(app.TokenSource(t.Context(), &oauth2.Token{RefreshToken: token.RefreshToken}).Token())
	identity := webtest.Must(s.OAuth.Authenticate(token.AccessToken))
	assert.True(t, identity.Can(account.WorkflowsWrite))
	assert.False(t, identity.Can(account.DataRead), "it was unticked")
	assert.Equal(t, []account.WorkspaceListing{{Name: "Personal", Org: "owner", Scope: "owner/personal"}}, webtest.Must(s.Accounts.ListWorkspaces(identity)))

	derivedKeys := map[string]string{}
	for _, name := range []string{"kept", "revoked"} {
		_, secret, err := s.Accounts.CreateWorkspace(webtest.Must(s.Accounts.Open(identity, "owner/personal")), name)
		require.NoError(t, err)
		derivedKeys[name] = secret
	}
	browser.Visit(s.URL + "/account")
	browser.CheckAccessibility("account")
	browser.Click("#apps .button.danger")
	assert.Regexp(t, `(?s)owner/kept.*owner/revoked`, browser.Text("#apps .dialog"))
	browser.Click("#apps [name=keep]")
	browser.CheckAccessibility("revoke-app")
	browser.Follow("#apps .dialog .primary")
	_, err := s.OAuth.Authenticate(token.AccessToken)
	require.Error(t, err)
	_, err = s.OAuth.Authenticate(derivedKeys["revoked"])
	require.Error(t, err)
	_, err = s.OAuth.Authenticate(derivedKeys["kept"])
	require.NoError(t, err)
}
