package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"croft/app/apptest"
	"croft/internal/testtool"
)

// workflowDirectory is a local directory for push and pull.
type workflowDirectory struct {
	t    *testing.T
	path string
}

func newWorkflowDirectory(t *testing.T, name string) workflowDirectory {
	return workflowDirectory{t, filepath.Join(t.TempDir(), name)}
}

func (f workflowDirectory) getPath(name string) string { return filepath.Join(f.path, name) }

func (f workflowDirectory) writeFile(name, text string) {
	f.t.Helper()
	require.NoError(f.t, os.MkdirAll(filepath.Dir(f.getPath(name)), 0o700))
	require.NoError(f.t, os.WriteFile(f.getPath(name), []byte(text), 0o600))
}

func (f workflowDirectory) readFile(name string) string {
	f.t.Helper()
	text, err := os.ReadFile(f.getPath(name))
	require.NoError(f.t, err)
	return string(text)
}

// runFailingCommand runs a command that must fail with that message, and returns its standard output.
func (s *server) runFailingCommand(message string, args ...string) string {
	s.t.Helper()
	stdout, stderr, err := s.tryCommand("", args...)
	require.Error(s.t, err)
	require.Contains(s.t, stderr, message)
	return stdout
}

func TestPush(t *testing.T) {
	s, dir := startServer(t).login(), newWorkflowDirectory(t, "greeter")
	remoteFiles := func() string { return s.Read("/workflows/greeter").Get("files").Raw }
	dir.writeFile("index.ts", `import text from "./lib/text.md";`+apptest.BuildSource(`triggers: [{ schedule: "0 8 * * *" }, { webhook: true }]`, "return text;"))
	for _, name := range []string{"lib/text.md", "lib/spare.ts", "keys.json", "notes.md", ".env", ".git/hook.js", "node_modules/a/index.js"} {
		dir.writeFile(name, "// hello")
	}

	assert.Contains(t, s.runCommand("", "push", dir.path, "--dry-run"), "nothing was saved")
	assert.Empty(t, s.Read("/workflows").Get("workflows").Array())
	printed := s.runCommand("", "push", dir.path)
	assert.Contains(t, printed, "trigger: schedule 0 8 * * * (next at ")
	assert.Contains(t, printed, "trigger: webhook "+s.url)
	assert.Contains(t, printed, "greeter is live")
	assert.JSONEq(t, `["index.ts", "lib/spare.ts", "lib/text.md"]`, remoteFiles())
	run := s.Call("workflow_run", apptest.Args{"workflow": "greeter"})
	assert.Equal(t, "// hello", run.Get("output").Str)
	s.Call("run_pin_as_test", apptest.Args{"run_id": run.Get("run_id").Str, "name": "greets"})

	require.NoError(t, os.RemoveAll(dir.getPath("lib")))
	dir.writeFile("index.ts", apptest.BuildSource("", "await ctx.data.fetch(\"a\");\nctx.sleep(1);"))
	printed = s.runFailingCommand("saved, but is not live", "push", dir.path)
	assert.Contains(t, printed, dir.getPath("index.ts")+":3:16: error: ")
	assert.Contains(t, printed, dir.getPath("index.ts")+":4:1: warning: ")
	assert.JSONEq(t, `["index.ts"]`, remoteFiles())

	dir.writeFile("index.ts", apptest.BuildSource("", `return "bye";`))
	assert.Contains(t, s.runFailingCommand("a pinned test fails", "push", dir.path), `error: the test "greets" fails`)

	s.Write("greeter", "", `return "theirs";`)
	dir.writeFile("index.ts", apptest.BuildSource("", `return "// hello";`))
	s.runFailingCommand("has changed on the server", "push", dir.path)
	assert.Contains(t, s.runCommand("", "read", apptest.Root+"/workflows/greeter/files/index.ts"), "theirs")
	s.runCommand("", "push", dir.path, "--force")

	anonymous := newWorkflowDirectory(t, "greeter")
	anonymous.writeFile("notes.md", "")
	s.runFailingCommand("has no index.ts", "push", anonymous.path, "--force")
	anonymous.writeFile("index.ts", apptest.BuildSource("", "return 2;"))
	s.runFailingCommand("was not pulled from it", "push", anonymous.path)
	s.runFailingCommand("no workspace acme/other", "push", anonymous.path, "--scope", "acme/other")
	assert.Contains(t, s.runCommand("", "push", anonymous.path, "--workflow", "second"), "second is live")
}

func TestPull(t *testing.T) {
	s, dir := startServer(t).login(), newWorkflowDirectory(t, "work")
	s.runCommand(`{"base_url": "https://api.example.com"}`, "admin", "connect", "--scope", apptest.Scope, "--provider", "http", "--alias", "shop")
	change := func(files apptest.Args) { s.Call("workflow_write", apptest.Args{"workflow": "flow", "files": files}) }
	large := strings.Repeat("Grüße, 世界\n", 12_000)
	index := `import { sha256 } from "croft/std"; import text from "./large.txt"; import { one } from "./lib/one";` +
		apptest.BuildSource(`connections: ["shop"]`, `console.log(one); return ctx.shop.get(new URL(sha256(text), "https://example.com").pathname);`)
	change(apptest.Args{"index.ts": index, "large.txt": large, "lib/one.ts": "export const one = 1;", "old.json": "{}", ".git/config.txt": "x"})

	s.runFailingCommand(`no workflow "missing"`, "pull", "missing", dir.path)
	assert.NoDirExists(t, dir.path)
	s.runCommand("", "pull", "flow", dir.path)
	assert.Equal(t, large, dir.readFile("large.txt"))
	assert.NoDirExists(t, dir.getPath(".git"))

	t.Run("tsc knows the types", func(t *testing.T) {
		tsc := func() ([]byte, error) {
			return exec.CommandContext(t.Context(), testtool.Find(t, "tsc"), "--project", dir.path).CombinedOutput()
		}
		printed, err := tsc()
		require.NoError(t, err, string(printed))
		dir.writeFile("index.ts", strings.Replace(index, "shop.get", "shop.grab", 1))
		printed, _ = tsc()
		assert.Contains(t, string(printed), "'grab' does not exist on type 'HttpConnection'")
	})

	dir.writeFile("index.ts", index+"// mine")
	change(apptest.Args{"lib/one.ts": "export const one = 2;", "old.json": nil})
	assert.Contains(t, s.runCommand("", "pull", "flow", dir.path), "Kept your change")
	assert.Equal(t, "export const one = 2;", dir.readFile("lib/one.ts"))
	assert.NoFileExists(t, dir.getPath("old.json"))
	assert.Contains(t, s.runCommand("", "push", dir.path), "flow is live")
	assert.JSONEq(t, `[".git/config.txt", "index.ts", "large.txt", "lib/one.ts"]`, s.Read("/workflows/flow").Get("files").Raw)

	dir.writeFile("index.ts", index+"// mine again")
	change(apptest.Args{"index.ts": index + "// theirs", "lib/one.ts": "export const one = 3;"})
	s.runFailingCommand("would overwrite local changes to index.ts", "pull", "flow", dir.path)
	assert.Equal(t, index+"// mine again", dir.readFile("index.ts"))
	assert.Equal(t, "export const one = 2;", dir.readFile("lib/one.ts"))
	s.runCommand("", "pull", "flow", dir.path, "--force")
	assert.Equal(t, index+"// theirs", dir.readFile("index.ts"))
}
