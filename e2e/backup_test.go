package e2e

import (
	"context"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"croft/app/apptest"
	"croft/internal/browsertest"
)

// restoreBackup kills the server, restores archive to its data directory, and starts it again.
func (s *server) restoreBackup(archive string) (output string) {
	s.t.Helper()
	s.kill()
	require.NoError(s.t, os.Rename(s.dir, filepath.Join(s.t.TempDir(), "old")))
	_, output, err := s.tryCommand("", "restore", archive)
	require.NoError(s.t, err, output)
	s.start()
	return output
}

func (s *server) queryCount(sql string) int64 {
	s.t.Helper()
	return s.Call("records_query", apptest.Args{"sql": "SELECT " + sql}).Get("rows.0.n").Int()
}

func TestABackupUnderLoadRestoresConsistently(t *testing.T) {
	s := startServer(t).login()
	url := s.Write("flow", `triggers: [{webhook: true}]`, `const n = await ctx.data.increment("count");
await ctx.files.put("f/" + n, "content " + n);
await ctx.records.append("marks", [{n}]);
await ctx.records.query("SELECT count(*) FROM marks");
await ctx.sleep(20);
await ctx.records.append("marks", [{n: -n}]);`).Get("triggers.0.url").Str
	loading, stopLoad := context.WithCancel(t.Context())
	var load sync.WaitGroup
	for range 4 {
		load.Go(func() {
			for loading.Err() == nil {
				if response, err := http.Post(url+"?wait=true", "application/json", nil); assert.NoError(t, err) {
					assert.Equal(t, http.StatusOK, response.StatusCode)
					_ = response.Body.Close()
				}
			}
		})
	}
	started := func() int64 { return s.Read("").Get("usage.runs").Int() }
	acknowledged := map[string]int64{}
	for i := range 3 {
		archive, target := filepath.Join(t.TempDir(), "croft.tar.zst"), started()+20
		apptest.WaitUntil(t, "more runs", func() bool { return started() >= target })
		s.runCommand("", "backup", archive)
		if acknowledged[archive] = target; i == 1 {
			s.runCommand("", "admin", "compact")
		}
	}
	stopLoad()
	load.Wait()

	for archive, minRuns := range acknowledged {
		assert.Contains(t, s.restoreBackup(archive), "has no key")
		runs := started()
		assert.GreaterOrEqual(t, runs, minRuns)
		assert.Equal(t, s.Read("/records/marks").Get("count").Int(), s.queryCount("count(*) AS n FROM marks"), "kv and DuckDB agree")
		assert.Contains(t, s.runCommand("", "admin", "release"), "Released")
		apptest.WaitUntil(t, "the open runs to end", func() bool { return s.queryCount("count(*) AS n FROM marks") >= 2*runs })
		assert.Equal(t, 2*runs, s.queryCount("count(*) AS n FROM marks"))
		assert.Equal(t, 2*runs, s.queryCount("count(DISTINCT n) AS n FROM marks"))
		assert.Equal(t, runs, s.Read("/data/count").Get("value").Int())
		for n := range runs {
			content, _ := s.TryRead(fmt.Sprint("/files/f/", n+1))
			assert.Contains(t, content, fmt.Sprint("content ", n+1))
		}
	}
}

func TestBackupAndRestoreReplaceNothing(t *testing.T) {
	s := startServer(t).login()
	s.Call("records_append", apptest.Args{"stream": "rows", "rows": []apptest.Args{{"n": 1}}})
	require.EqualValues(t, 1, s.queryCount("count(*) AS n FROM rows"))
	s.kill()
	dir := t.TempDir()
	archive, keyFile := filepath.Join(dir, "whole"), filepath.Join(s.dir, "secret.key")
	key, err := os.ReadFile(keyFile)
	require.NoError(t, err)
	s.runCommand("", "backup", "--with-key", archive)
	s.runFailingCommand("exists", "backup", archive)
	s.runFailingCommand("is not empty", "restore", archive)
	s.runFailingCommand("no Croft data", "backup", "--data", filepath.Join(dir, "mistyped"), filepath.Join(dir, "empty"))
	s.runFailingCommand(keyFile+": it is damaged", "restore", "--data", t.TempDir(), keyFile)
	require.NoError(t, os.Remove(keyFile))
	s.runFailingCommand("not the one that the server last used", "backup", "--with-key", filepath.Join(dir, "wrong-key"))
	created, _ := fs.Glob(os.DirFS(dir), "*")
	assert.Equal(t, []string{"whole"}, created)

	database := filepath.Join(s.dir, "croft.db")
	for _, content := range []string{"", strings.Repeat("damage", 10_000)} {
		require.NoError(t, os.WriteFile(database, []byte(content), 0o600))
		s.runFailingCommand(database, s.flags...)
		after, _ := os.ReadFile(database)
		assert.Equal(t, content, string(after))
	}

	s.restoreBackup(archive)
	assert.EqualValues(t, 1, s.queryCount("count(*) AS n FROM rows"))
	restored, _ := os.ReadFile(keyFile)
	assert.Equal(t, key, restored)
}

func TestOnlyTheOperatorReleasesFromThePage(t *testing.T) {
	b := browsertest.Open(t)
	s := startServer(t).login()
	s.runCommand("", "admin", "key", "--email", "member@example.com", "--scope", apptest.Scope)
	archive := filepath.Join(t.TempDir(), "croft.tar.zst")
	require.NoError(t, os.WriteFile(archive, []byte(s.runCommand("", "backup", "-")), 0o600))
	s.restoreBackup(archive)
	signIn := func(email string) {
		b.Visit(s.createSignInLink(email))
		b.Follow("button.primary")
		b.Visit(s.url + "/" + apptest.Scope + "/runs")
	}
	signIn("member@example.com")
	assert.Contains(t, b.Text("#hold"), "operator can release")
	signIn(apptest.Owner)
	b.CheckAccessibility("hold")
	b.Follow("#hold button")
	assert.Equal(t, s.url+"/"+apptest.Scope+"/runs", b.URL())
	assert.NotContains(t, b.Text("main"), "on hold")
	assert.Equal(t, "Nothing was held.\n", s.runCommand("", "admin", "release"))
}

func TestOfflineCommandsDoNotCorruptTheDataDirectory(t *testing.T) {
	s := startServer(t).login()
	s.stop()
	mistyped := filepath.Join(t.TempDir(), "mistyped")
	s.runFailingCommand("no Croft data", "admin", "login", "--email", apptest.Owner, "--data", mistyped)
	assert.NoDirExists(t, mistyped)

	connect := s.newCommand("admin", "connect", "--scope", apptest.Scope, "--provider", "http")
	connect.Env, connect.Stdin = append(connect.Env, "CROFT_SECRET_KEY="+strings.Repeat("another", 5)), strings.NewReader(`{"base_url": "https://example.com"}`)
	output, err := connect.CombinedOutput()
	require.Error(t, err)
	assert.Contains(t, string(output), "not the one that the server last used")

	if os.Geteuid() == 0 { // only root can open another user's directory
		require.NoError(t, os.Chown(filepath.Join(s.dir, "croft.db"), 1, 1))
		s.runFailingCommand("run it as that user", "admin", "compact")
	}
}
