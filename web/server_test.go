package web_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"croft/oauth/account"
	"croft/oauth/account/accounttest"
	"croft/web"
	"croft/web/ui"
	"croft/web/webtest"
)

func TestBehindAnHTTPSProxy(t *testing.T) {
	s := webtest.NewSite(t, account.Options{})
	services := s.Services
	services.URL = "https://croft.example"
	httpRequest := httptest.NewRequest(http.MethodPost, webtest.Must(s.Accounts.AdminLogin(webtest.OwnerEmail)), nil) // Host is the loopback address
	httpRequest.Header.Set("Origin", services.URL)
	response := httptest.NewRecorder()
	webtest.Must(web.New(services)).ServeHTTP(response, httpRequest)
	assert.Regexp(t, `^__Host-croft_session=.*; Secure`, response.Header().Get("Set-Cookie"))
}

func TestWellKnownPathsReturn404WithoutRedirect(t *testing.T) {
	client := webtest.NewSite(t, account.Options{}).NewAnonymousClient()
	for _, path := range []string{"/.well-known/openid-configuration", "/favicon.ico", "/oauth/absent"} {
		assert.Equal(t, http.StatusNotFound, client.Get(path).Status, path)
	}
}

func TestAnonymousRequestsAreRateLimited(t *testing.T) {
	client := webtest.NewSite(t, account.Options{}).NewAnonymousClient()
	for range 120 {
		require.Equal(t, http.StatusGone, client.Get("/invite/guess").Status)
	}
	rejected := client.Get("/invite/guess")
	assert.Equal(t, http.StatusTooManyRequests, rejected.Status)
	assert.Equal(t, "1", rejected.Header.Get("Retry-After"))
}

func TestRejectedFormKeepsSubmittedValues(t *testing.T) {
	s := webtest.NewSite(t, account.Options{})
	rejected := s.SignIn(webtest.OwnerEmail).Post("/owner/personal/settings/members", "email", "nobody", "role", "admin", "workspace", "")
	assert.Equal(t, http.StatusBadRequest, rejected.Status)
	for _, expected := range []string{`"nobody" is not an email address.`, `value="nobody"`, `value="admin" checked`} {
		assert.Contains(t, rejected.Body, expected)
	}
	assert.Equal(t, 1, strings.Count(rejected.Body, " checked"))
}

func TestListPagesRefuseUnknownFilters(t *testing.T) {
	s := webtest.NewSite(t, account.Options{})
	accounttest.Workspace(t, s.DB, "acme/main")
	member := s.SignIn(webtest.OwnerEmail)
	for _, page := range []string{
		"/runs?q=1042", "/runs?status=failed&status=queued", "/runs?status=lost", "?status=failed", "/data/files?q=a", "/data/documents?prefix=a",
		"/data/streams/orders?where=1", "/artifacts?q=a", "/chats?status=done", "/chats/new?mode=allow-all", "/connections?q=a", "/settings/activity?by=me", "/search?kind=file",
	} {
		assert.Equal(t, http.StatusBadRequest, member.Get("/acme/main"+page).Status, page)
	}
	assert.Contains(t, member.Get("/acme/main/runs?q=1042").Body, "workflow, status, within")
	assert.Equal(t, http.StatusOK, member.Get("/acme/main/runs?workflow=&status=failed&within=day&before=").Status)
}

func TestStaticFilesAreCachedByContentHash(t *testing.T) {
	client := webtest.NewSite(t, account.Options{}).NewAnonymousClient()
	assert.Contains(t, client.Get(ui.GetStaticURL("base.css")).Header.Get("Cache-Control"), "immutable")
	assert.Equal(t, http.StatusNotFound, client.Get("/static/000000000000-base.css").Status)
}

func TestManifestIconsAreServed(t *testing.T) {
	anonymous := webtest.NewSite(t, account.Options{}).NewAnonymousClient()
	icons := gjson.Get(anonymous.Get(ui.ManifestPath).Body, "icons").Array()
	require.Len(t, icons, 2)
	for _, icon := range icons {
		assert.Equal(t, "image/png", anonymous.Get(icon.Get("src").Str).Header.Get("Content-Type"))
	}
}
