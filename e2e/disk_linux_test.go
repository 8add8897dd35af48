package e2e

import (
	"errors"
	"flag"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"croft/app/apptest"
)

var smallDisk = flag.Bool("small-disk", false, "TMPDIR is a small file system of its own, which TestAFullDisk may fill")

// fillDisk makes the server's writes fail with the error text cause, until freeSpace is called.
func (s *server) fillDisk() (cause string, freeSpace func()) {
	if *smallDisk {
		filler, err := os.Create(filepath.Join(s.t.TempDir(), "ballast"))
		for written := 0; err == nil && written < 256; written++ {
			_, err = filler.Write(make([]byte, 1<<20))
		}
		require.ErrorIs(s.t, err, unix.ENOSPC)
		return unix.ENOSPC.Error(), func() { require.NoError(s.t, errors.Join(filler.Close(), os.Remove(filler.Name()))) }
	}
	limitFiles := func(size uint64) {
		limit := &unix.Rlimit{Cur: size, Max: unix.RLIM_INFINITY}
		require.NoError(s.t, unix.Prlimit(s.process.Process.Pid, unix.RLIMIT_FSIZE, limit, nil))
		for _, worker := range s.listWorkers() {
			_ = unix.Prlimit(int(worker.Pid), unix.RLIMIT_FSIZE, limit, nil) // it may have exited
		}
	}
	limitFiles(0)
	return unix.EFBIG.Error(), func() { limitFiles(unix.RLIM_INFINITY) }
}

func TestAFullDiskRejectsWritesUntilSpaceIsFreed(t *testing.T) {
	s, api := startServer(t).login(), newRemoteAPI(t)
	filled := make(chan struct{})
	api.HandleFunc("/", func(http.ResponseWriter, *http.Request) { <-filled })
	s.adminConnect("http", "shop", apptest.Args{"base_url": api.url})
	// A full disk still accepts writes that fit in the database's free pages, so every write here is large.
	large := strings.Repeat("x", 900_000)
	webhook := s.Write("order", `triggers: [{webhook: true}], connections: ["shop"]`, `if (input.name === "early") await ctx.shop.get("/slow");
await ctx.shop.post("/" + input.name, {json: "x".repeat(900_000)});`).Get("triggers.0.url").Str
	s.Write("ask", "", `return (await ctx.hook<string>("h")).length;`)
	waitingRun, owner := s.Run("ask", nil), s.newPageClient(apptest.Owner)
	s.WaitForStatus(waitingRun, "waiting")
	writes := map[string]apptest.Args{
		"data_put":       {"name": "document", "value": large},
		"file_put":       {"name": "file.txt", "text": large},
		"records_append": {"stream": "marks", "rows": []any{apptest.Args{"text": large}}},
		"workflow_run":   {"workflow": "order", "input": apptest.Args{"name": "manual", "pad": large}},
		"hook_resume":    {"run_id": waitingRun, "hook": "h", "value": large},
	}
	count := apptest.Args{"sql": "SELECT count(*) AS n FROM marks"}
	s.Call("records_append", apptest.Args{"stream": "marks", "rows": []any{apptest.Args{"text": "applied"}}})
	s.Call("records_query", count)
	s.Call("records_append", apptest.Args{"stream": "marks", "rows": []any{apptest.Args{"text": large}}}) // and left in the journal
	const read = "GET /slow []\n"
	early := s.Run("order", apptest.Args{"name": "early"})
	apptest.WaitUntil(t, "the early run's read", func() bool { return api.requestLog.String() == read })

	cause, freeSpace := s.fillDisk()
	close(filled)
	apptest.WaitUntil(t, "the early run to try to go on", func() bool { return strings.Contains(s.stderr.String(), "a run was interrupted") })
	for tool, args := range writes {
		assert.Contains(t, s.RequireError("storage_failed", tool, args).Get("message").Str, cause, tool)
	}
	for _, url := range []string{webhook, webhook + "?wait=true"} {
		status, reply := apptest.Post(t, url, fmt.Sprintf(`{"name": "refused", "pad": %q}`, large))
		assert.Equal(t, http.StatusServiceUnavailable, status)
		assert.Equal(t, "storage_failed", reply.Get("error.code").Str)
	}
	page := owner.post("/"+apptest.Scope+"/data/documents", "name", "typed", "value", `"`+large+`"`)
	assert.Equal(t, http.StatusServiceUnavailable, page.StatusCode)
	assert.Contains(t, page.text, cause)
	_, stderr, err := s.tryCommand("text\nimported\n", "import", "marks", "-")
	require.Error(t, err)
	assert.Contains(t, stderr, cause)
	if reply, failed := s.Try("records_query", count); failed { // unless the journal was applied in time
		assert.Equal(t, "storage_failed", reply.Get("error.code").Str, reply.Raw)
	}
	health := owner.get("/healthz")
	assert.Equal(t, http.StatusServiceUnavailable, health.StatusCode)
	assert.Contains(t, health.text, cause)
	assert.Equal(t, http.StatusOK, owner.get("/"+apptest.Scope+"/runs").StatusCode)
	assert.NotContains(t, api.requestLog.String(), "POST")

	freeSpace()
	assert.Equal(t, http.StatusOK, owner.get("/healthz").StatusCode)
	s.WaitForStatus(early, "completed")
	for _, refused := range []string{"/data/document", "/data/typed", "/files/file.txt"} {
		_, code := s.TryRead(refused)
		assert.Equal(t, "not_found", code, refused)
	}
	assert.EqualValues(t, 2, s.Call("records_query", count).Get("rows.0.n").Int())
	for tool, args := range writes {
		s.Call(tool, args)
	}
	s.kill()
	s.start()
	assert.Equal(t, "POST /early []\nPOST /manual []\n", strings.ReplaceAll(api.requestLog.String(), read, ""))
	assert.Len(t, s.ListRuns("order"), 2)
	assert.EqualValues(t, len(large), s.WaitForStatus(waitingRun, "completed").Get("output").Int())
	assert.EqualValues(t, 3, s.Call("records_query", count).Get("rows.0.n").Int())
}

func TestAFullDiskLeavesQueriesWorkingInANewWorker(t *testing.T) {
	s := startServer(t).login()
	s.Call("records_append", apptest.Args{"stream": "marks", "rows": []any{apptest.Args{"text": strings.Repeat("x", 900_000)}}})
	require.EqualValues(t, 1, s.queryCount("count(*) AS n FROM marks"))
	_, freeSpace := s.fillDisk()
	for _, worker := range s.listWorkers() {
		require.NoError(t, worker.Kill())
	}
	assert.EqualValues(t, 1, s.queryCount("count(*) AS n FROM marks"))

	freeSpace()
	s.Call("records_append", apptest.Args{"stream": "marks", "rows": []any{apptest.Args{"text": "later"}}})
	assert.EqualValues(t, 2, s.queryCount("count(*) AS n FROM marks"))
}
