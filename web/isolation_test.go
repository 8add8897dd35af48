package web_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"croft/oauth/account"
	"croft/oauth/account/accounttest"
	"croft/web/request"
	"croft/web/webtest"
)

func TestWorkspaceRoutesReturnIdentical404ToNonMembers(t *testing.T) {
	s := webtest.NewSite(t, account.Options{})
	admin := accounttest.Workspace(t, s.DB, "acme/main")
	member, id := s.SignIn(webtest.OwnerEmail), admin.Actor().Person.String()
	otherWorkspaceUser, _ := s.AddMember("sibling@example.com", "acme/other")
	removed, removedID := s.AddMember("removed@example.com", "acme/main")
	require.NoError(t, s.Accounts.RemoveMember(admin, removedID))
	nonMembers := map[string]*webtest.Client{"another org": s.SignIn("rival@example.com"), "another workspace": otherWorkspaceUser, "removed": removed}
	keyHolder := s.NewAnonymousClient()
	keyHolder.Header.Set("Authorization", "Bearer "+accounttest.Key(t, s.DB, "acme/main", account.AllScopes...))

	notFound := member.Get("/no/such/page/at/all")
	require.Equal(t, http.StatusNotFound, notFound.Status)
	for _, route := range s.ListRoutes() {
		if route.Audience == request.Anyone {
			continue
		}
		path := webtest.ExpandPattern(route, "acme/main", id)
		assert.True(t, strings.HasPrefix(keyHolder.Send(route.Method, path).Location, "/signin"), "%s needs a session", path)
		if route.Audience != request.WorkspaceMembers {
			continue
		}
		for name, nonMember := range nonMembers {
			assert.Equal(t, notFound, nonMember.Send(route.Method, path), "%s at %s", name, path)
		}
		assert.Equal(t, notFound, member.Send(route.Method, webtest.ExpandPattern(route, "acme/absent", id)))
		if route.Method == http.MethodGet && path == webtest.ExpandPattern(route, "acme/main", "") {
			assert.Equal(t, http.StatusOK, member.Get(path).Status, path)
		}
	}
	assert.Equal(t, notFound, nonMembers["another org"].Get("/acme"))
}

func TestIDsFromAnotherOrgReturn404(t *testing.T) {
	s := webtest.NewSite(t, account.Options{})
	key := accounttest.Key(t, s.DB, "acme/main", account.DataRead)
	admin := accounttest.Workspace(t, s.DB, "acme/main")
	otherOrgUser := s.SignIn("rival@example.com")
	for _, route := range s.ListRoutes() {
		if !strings.Contains(route.Pattern, "{id}") {
			continue
		}
		for _, id := range []string{admin.Actor().Person.String(), webtest.Must(s.Accounts.ListKeys(admin))[0].ID.String(), "malformed"} {
			assert.Equal(t, http.StatusNotFound, otherOrgUser.Send(route.Method, webtest.ExpandPattern(route, "rival/personal", id), "role", "admin").Status, route.Pattern)
		}
	}
	assert.True(t, webtest.Must(s.Accounts.AuthenticateKey(key)).Can(account.DataRead))
}

func TestEveryRouteHasCSRFProtectionAndCSP(t *testing.T) {
	s := webtest.NewSite(t, account.Options{})
	accounttest.Workspace(t, s.DB, "acme/main")
	user := s.SignIn(webtest.OwnerEmail)
	user.Header.Set("Sec-Fetch-Site", "cross-site")
	for _, route := range s.ListRoutes() {
		if first := strings.Split(route.Pattern, "/")[1]; !strings.HasPrefix(first, "{") {
			assert.True(t, account.IsReserved(first), "an org could be called %s", first)
		}
		response := user.Send(route.Method, webtest.ExpandPattern(route, "acme/main", "x"))
		assert.Equal(t, route.Method != http.MethodGet, response.Status == http.StatusForbidden, "%s %s from another site", route.Method, route.Pattern)
		assert.Contains(t, response.Header.Get("Content-Security-Policy"), "script-src 'self';")
		assert.Contains(t, response.Header.Get("Content-Security-Policy"), "frame-ancestors 'none'")
	}
}
