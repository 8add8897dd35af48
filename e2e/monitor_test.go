package e2e

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"croft/app/apptest"
	"croft/internal/testtool"
)

func fetchText(t *testing.T, client *http.Client, url string) string {
	t.Helper()
	response, err := client.Get(url)
	require.NoError(t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return string(text)
}

func TestMetricsAndLogsHoldNoSecret(t *testing.T) {
	address := testtool.GetFreeAddress(t)
	s := startServer(t, "--metrics", address, "--log-requests", "--log-format", "json").login()
	webhook := s.Write("flow", `triggers: [{webhook: true}]`, `await ctx.hook("h");`).Get("triggers.0.url").Str
	_, started := apptest.Post(t, webhook, "{}")
	hook := s.WaitForStatus(started.Get("run_id").Str, "waiting").Get("pending_hooks.0.url").Str
	s.Call("data_put", apptest.Args{"name": "large", "value": strings.Repeat("x", 100_000)})
	signIn := s.createSignInLink(apptest.Owner)
	fetchText(t, http.DefaultClient, hook)
	fetchText(t, http.DefaultClient, signIn)
	assert.NotContains(t, fetchText(t, http.DefaultClient, s.url+"/metrics"), "croft_runs")

	metrics := fetchText(t, http.DefaultClient, "http://"+address+"/metrics")
	for _, line := range []string{
		`croft_runs{status="waiting"} 1`, "croft_runs_started_total 1", "croft_held 0", "go_goroutines",
		`croft_http_request_duration_seconds_count{code="202",route="/webhooks/"} 1`,
	} {
		assert.Contains(t, metrics, "\n"+line)
	}
	assert.NotContains(t, metrics, `code="200",route="/"`, "a large call to /mcp keeps its route")
	s.stop()
	assert.Contains(t, s.stderr.String(), `"msg":"request","route":"GET /signin/link/{secret}","status":200`)
	for _, url := range []string{webhook, hook, signIn, s.key} {
		assert.NotContains(t, metrics+s.stderr.String(), url[len(url)-16:])
	}
}

func TestAForwardedAddressCountsOnlyFromATrustedProxy(t *testing.T) {
	limited := func(s *server) bool {
		for i := range 200 {
			if status, _ := apptest.Post(t, s.url+"/oauth/register", "{}", "X-Forwarded-For", fmt.Sprint("192.0.2.", i)); status == http.StatusTooManyRequests {
				return true
			}
		}
		return false
	}
	assert.True(t, limited(startServer(t)))
	assert.False(t, limited(startServer(t, "--trusted-proxy", "127.0.0.1,10.0.0.0/8")))
}
