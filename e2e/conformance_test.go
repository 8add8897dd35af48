package e2e

import (
	"bytes"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"croft/app/apptest"
	"croft/internal/browsertest"
	"croft/internal/testtool"
)

// These checks call tools that only the suite's own example server has.
const expectedFailures = `server:
  - server-stateless:sep-2575-server-rejects-undeclared-capability
  - server-stateless:sep-2575-missing-capability-http-400
  - server-stateless:sep-2575-http-server-no-independent-requests-on-stream
  - server-stateless:sep-2575-server-no-log-without-loglevel
`

// listPassedChecks lists the checks that succeeded, since the suite also exits cleanly when it skips.
func listPassedChecks(t *testing.T, results string) (ids []string) {
	t.Helper()
	reports, err := filepath.Glob(filepath.Join(results, "*", "checks.json"))
	require.NoError(t, err)
	for _, report := range reports {
		checks, err := os.ReadFile(report)
		require.NoError(t, err)
		for _, id := range gjson.GetBytes(checks, `#(status=="SUCCESS")#.id`).Array() {
			ids = append(ids, id.Str)
		}
	}
	return ids
}

func TestOfficialServerScenarios(t *testing.T) {
	s := startServer(t).login()
	target, err := url.Parse(s.url)
	require.NoError(t, err)
	// The suite cannot send a key. The proxy adds it, and forwards Host and Origin unchanged.
	forward := httputil.NewSingleHostReverseProxy(target)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.Header.Set("Authorization", "Bearer "+s.key)
		// Go's server closes the request body once the response starts, which would truncate the response of a proxy still reading it.
		body, err := io.ReadAll(r.Body)
		assert.NoError(t, err)
		r.Body = io.NopCloser(bytes.NewReader(body))
		forward.ServeHTTP(w, r)
	}))
	t.Cleanup(proxy.Close)
	baseline := filepath.Join(t.TempDir(), "expected.yaml")
	require.NoError(t, os.WriteFile(baseline, []byte(expectedFailures), 0o600))

	for protocol, scenarios := range map[string][]string{
		"2025-11-25": {"server-initialize", "ping", "tools-list", "resources-list", "prompts-list", "completion-complete", "dns-rebinding-protection"},
		"2026-07-28": {"tools-list", "caching", "http-header-validation", "sep-2164-resource-not-found", "server-stateless"},
	} {
		for _, scenario := range scenarios {
			t.Run(protocol+" "+scenario, func(t *testing.T) {
				t.Parallel()
				results := t.TempDir()
				startNode(t, s, "conformance", "server", "--url", proxy.URL+"/mcp", "--scenario", scenario, "--spec-version", protocol,
					"--expected-failures", baseline, "--output-dir", results).waitForExit()
				assert.NotEmpty(t, listPassedChecks(t, results))
			})
		}
	}
}

func TestOfficialAuthorizationScenarios(t *testing.T) {
	s, callback, results := startServer(t), testtool.GetFreeAddress(t), t.TempDir()
	status, client := apptest.Post(t, s.url+"/oauth/register",
		`{"client_name": "Test client", "token_endpoint_auth_method": "none", "redirect_uris": ["http://`+callback+`/callback"]}`)
	require.Equal(t, http.StatusCreated, status)
	_, port, _ := net.SplitHostPort(callback)
	suite := startNode(t, s, "conformance", "authorization", "--url", s.url, "--client-id", client.Get("client_id").Str,
		"--resource", s.url+"/mcp", "--port", port, "--output-dir", results)
	approveInBrowser(t, s, browsertest.Open(t), suite.waitForAuthorizationURL())
	suite.waitForExit()
	assert.Subset(t, listPassedChecks(t, results), []string{"authorization-server-metadata", "authorization-code-grant"})
}
