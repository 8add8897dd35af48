package e2e

import (
	"io/fs"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"croft/app/apptest"
)

// sendForm posts form, follows redirects, and returns the final status and path.
func sendForm(t *testing.T, browser *http.Client, address string, form url.Values) (status int, path string) {
	t.Helper()
	response, err := browser.PostForm(address, form)
	require.NoError(t, err)
	defer response.Body.Close()
	return response.StatusCode, response.Request.URL.Path
}

func newCookieClient() *http.Client {
	jar, _ := cookiejar.New(nil) // New never returns an error
	return &http.Client{Jar: jar, Transport: &http.Transport{DisableKeepAlives: true}}
}

func (s *server) createSignInLink(email string) string {
	s.t.Helper()
	return strings.TrimSuffix(s.runCommand("", "admin", "login", "--email", email), "\n")
}

func TestAdminLoginOnlineAndOffline(t *testing.T) {
	s := startServer(t, "--signup", "invite")
	online := s.createSignInLink("online@example.com")
	s.stop()
	offline := s.createSignInLink(" Offline@Example.com")
	s.start()
	for home, link := range map[string]string{"/online/personal": online, "/offline/personal": offline} {
		require.True(t, strings.HasPrefix(link, s.url+"/signin/"), link)
		status, path := sendForm(t, newCookieClient(), link, nil)
		assert.Equal(t, http.StatusOK, status)
		assert.Equal(t, home, path)
		status, _ = sendForm(t, newCookieClient(), link, nil)
		assert.Equal(t, http.StatusGone, status, "a link works once")
	}
}

func listDataFiles(t *testing.T, s *server) (paths []string) {
	t.Helper()
	require.NoError(t, filepath.WalkDir(s.dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			paths = append(paths, path)
		}
		return err
	}))
	return paths
}

func TestDeletingAWorkspaceThatIsInUse(t *testing.T) {
	s := startServer(t).login()
	spare := s.Call("workspace_create", apptest.Args{"name": "Spare"})
	before := listDataFiles(t, s)
	webhook := s.Write("busy", "triggers: [{ webhook: true }]", `
		await ctx.records.append("orders", [{ total: 1 }]);
		await ctx.records.query("SELECT * FROM orders");
		await ctx.files.put("report.txt", "private");
		await ctx.data.put("state", 1);
		await ctx.sleep("1 hour");`).Get("triggers.0.url").Str
	run := s.Run("busy", nil)
	s.WaitForStatus(run, "sleeping")
	require.Greater(t, len(listDataFiles(t, s)), len(before))

	browser := newCookieClient()
	sendForm(t, browser, s.createSignInLink(apptest.Owner), nil)
	_, path := sendForm(t, browser, s.url+"/"+apptest.Scope+"/settings/delete-workspace", url.Values{"confirm": {apptest.Scope}})
	require.Equal(t, "/"+spare.Get("scope").Str, path)

	assert.Subset(t, before, listDataFiles(t, s), "its records and files are gone from the disk")
	status, _ := apptest.Post(t, webhook, "{}")
	assert.Equal(t, http.StatusNotFound, status)
	status, _ = apptest.Post(t, s.url+"/mcp", "{}", "Authorization", "Bearer "+s.key)
	assert.Equal(t, http.StatusUnauthorized, status)

	s.kill()
	s.start()
	s.login() // which makes a workspace of the same name
	for _, uri := range []string{"/runs/" + run, "/workflows/busy", "/records/orders", "/files/report.txt", "/data/state"} {
		_, code := s.TryRead(uri)
		assert.Equal(t, "not_found", code, uri)
	}
	assert.NotContains(t, s.stderr.String(), "ERROR")
}
