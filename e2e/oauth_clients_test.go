package e2e

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"croft/app/apptest"
	"croft/internal/browsertest"
	"croft/internal/testtool"
)

var protocolVersions = []string{"2025-11-25", "2026-07-28"}

// Without -v, go test hides a passing package's output, so the list of missing tools is written directly to the terminal.
func init() {
	if terminal, err := os.OpenFile("/dev/tty", os.O_WRONLY, 0); err == nil {
		defer terminal.Close()
		if os.Getenv("CROFT_BINARY") == "" { // make test prints it itself
			report := exec.Command("../scripts/install-test-tools", "--missing")
			report.Stdout = terminal
			_ = report.Run()
		}
	}
}

// nodeProgram is a client that runs beside the test.
type nodeProgram struct {
	t              *testing.T
	stdout, stderr outputBuffer
	exited         chan error
}

// startNode runs node, or a program of the npm packages, with the server's address and key in its environment.
func startNode(t *testing.T, s *server, name string, args ...string) *nodeProgram {
	t.Helper()
	testtool.Find(t, "conformance") // it is installed with the other npm packages
	p := &nodeProgram{t: t, exited: make(chan error, 1)}
	command := exec.CommandContext(t.Context(), testtool.Find(t, name), args...)
	command.Env = []string{"CROFT_URL=" + s.url, "CROFT_KEY=" + s.key, "PATH=" + os.Getenv("PATH")}
	command.Stdout, command.Stderr = &p.stdout, &p.stderr
	require.NoError(t, command.Start())
	go func() { p.exited <- command.Wait() }()
	return p
}

// waitForOutput waits for a process to print a match, and returns its first group.
func waitForOutput(t *testing.T, printed *outputBuffer, pattern string, check func()) string {
	t.Helper()
	var match []string
	apptest.WaitUntil(t, pattern, func() bool {
		check()
		match = regexp.MustCompile(pattern).FindStringSubmatch(printed.String())
		return match != nil
	})
	return match[1]
}

func (p *nodeProgram) waitForAuthorizationURL() string {
	p.t.Helper()
	return waitForOutput(p.t, &p.stdout, `(http\S+/oauth/authorize\S+)\s`, func() { require.Empty(p.t, p.exited, "%s%s", &p.stdout, &p.stderr) })
}

// waitForExit requires a clean exit, and returns the last line printed.
func (p *nodeProgram) waitForExit() string {
	p.t.Helper()
	apptest.WaitUntil(p.t, "the client to end", func() bool { return len(p.exited) > 0 })
	require.NoError(p.t, <-p.exited, "%s%s", &p.stdout, &p.stderr)
	printed := strings.TrimSpace(p.stdout.String())
	return printed[strings.LastIndex(printed, "\n")+1:]
}

// approveInBrowser signs a new user in with the code from the server's console, and approves the client.
func approveInBrowser(t *testing.T, s *server, browser *browsertest.Browser, address string) {
	t.Helper()
	browser.Visit(address)
	browser.Type("[name=email]", "owner@example.com")
	browser.Follow("button.primary")
	browser.Type("[name=code]", waitForOutput(t, s.stderr, `(?m)^\s+(\d{6})$`, func() {}))
	browser.Follow("button.primary")
	assert.Equal(t, "Connect Test client?", browser.Text("h1"))
	browser.Follow("[value=approve]")
}

// checkClientReport checks the output of clients/requests.ts.
func checkClientReport(t *testing.T, report, protocol, scope string) {
	t.Helper()
	seen := gjson.Parse(report)
	assert.Equal(t, protocol, seen.Get("protocol").Str)
	assert.Equal(t, []any{scope}, seen.Get("workspaces.#.scope").Value())
	assert.Contains(t, seen.Get("tools").Value(), "workflow_write")
	assert.Contains(t, seen.Get("resources").Value(), "croft://"+scope)
	assert.Contains(t, seen.Get("templates").Value(), "croft://{org}/{workspace}")
	assert.EqualValues(t, 7, seen.Get("prompts").Int())
	assert.Contains(t, seen.Get("prompt.text").Str, scope)
	assert.Equal(t, []any{scope}, seen.Get("completion").Value())
	assert.JSONEq(t, seen.Get("put.content.0.text").Str, seen.Get("put.structuredContent").Raw)
	assert.EqualValues(t, 1, gjson.Get(seen.Get("got.text").Str, "value").Int())
	assert.True(t, seen.Get("refused.isError").Bool())
	assert.Equal(t, "not_found", seen.Get("refused.structuredContent.error.code").Str)
}

func TestOfficialClientsConnectFromTheURLAlone(t *testing.T) {
	for _, c := range []struct{ library, protocol, host, path string }{
		{"client", "2026-07-28", "127.0.0.1", "/mcp"},
		{"client", "2025-11-25", "localhost", "/mcp/tools"},
		{"sdk", "2025-11-25", "127.0.0.1", "/mcp"},
	} {
		t.Run(c.library+" "+c.protocol, func(t *testing.T) {
			s := startServer(t)
			client := startNode(t, s, "node", "clients/oauth.ts", strings.Replace(s.url, "127.0.0.1", c.host, 1)+c.path, c.library, c.protocol)
			approveInBrowser(t, s, browsertest.Open(t), client.waitForAuthorizationURL())
			checkClientReport(t, client.waitForExit(), c.protocol, "owner/personal")
		})
	}
}
