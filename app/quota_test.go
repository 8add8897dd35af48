package app_test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"croft/app"
	"croft/app/apptest"
	"croft/kv"
	"croft/mcp"
	"croft/records"
)

// startWaitingRun starts a run that stores a document, a file and a row once its hook is answered. It also returns the workflow's webhook.
func startWaitingRun(s *apptest.Server) (runID, webhookURL string) {
	webhookURL = s.Write("flow", `triggers: [{webhook: true}]`, `await ctx.hook("go");
await ctx.data.put("result", 1); await ctx.files.put("result.txt", "done"); await ctx.records.append("results", [{n: 1}]);`).Get("triggers.0.url").Str
	runID = s.Run("flow", nil)
	s.WaitForStatus(runID, "waiting")
	return runID, webhookURL
}

func assertNewDataIsRefused(t *testing.T, s *apptest.Server, code, message string) {
	for tool, args := range map[string]apptest.Args{
		"data_put":        {"name": "refused", "value": 1},
		"file_put":        {"name": "refused.txt", "text": "x"},
		"records_append":  {"stream": "refused", "rows": []any{apptest.Args{"n": 1}}},
		"workflow_run":    {"workflow": "flow"},
		"workflow_write":  {"workflow": "refused", "content": apptest.BuildSource("", "")},
		"artifact_create": {"title": "Refused", "html": "<p>x</p>"},
	} {
		assert.Contains(t, s.RequireError(code, tool, args).Get("message").Str, message, tool)
	}
	_, reply := apptest.Post(t, s.URL+mcp.TransferPath+apptest.Scope+"/refused", "n\n1\n", "Authorization", "Bearer "+s.APIKey)
	assert.Contains(t, reply.Get("error.message").Str, message, "import")
}

func TestAWorkspacePastItsQuotaFinishesRunsAndDeletes(t *testing.T) {
	s := apptest.New(t, func(c *app.Config) { c.WorkspaceQuota = 2 << 20 })
	runID, webhookURL := startWaitingRun(s)
	s.Call("data_put", apptest.Args{"name": "large", "value": strings.Repeat("x", 3<<20)})
	assertNewDataIsRefused(t, s, "limit_exceeded", "its disk quota is 2.0 MiB")
	status, _ := apptest.Post(t, webhookURL, "{}")
	assert.Equal(t, http.StatusTooManyRequests, status)

	key, err := s.Accounts.AdminKey("other@example.com", "other/main")
	require.NoError(t, err)
	other := apptest.Connect(t, s.URL+mcp.Path, key)
	other.Call("data_put", apptest.Args{"scope": "other/main", "name": "accepted", "value": 1})
	other.RequireError("limit_exceeded", "file_put", apptest.Args{"scope": "other/main", "name": "large.txt", "text": strings.Repeat("x", 4<<20)})

	s.Call("hook_resume", apptest.Args{"run_id": runID, "hook": "go", "value": 1})
	s.WaitForStatus(runID, "completed")
	s.Call("data_delete", apptest.Args{"name": "large"})
	s.Call("data_put", apptest.Args{"name": "accepted", "value": 1})
}

func TestTheDiskReserveIsForOpenRunsAndDeletions(t *testing.T) {
	var config *app.Config
	s := apptest.New(t, func(c *app.Config) { config = c })
	runID, webhookURL := startWaitingRun(s)
	s.Call("data_put", apptest.Args{"name": "old", "value": 1})
	config.DiskReserve = 1 << 60
	s.Restart(0)
	assertNewDataIsRefused(t, s, "storage_failed", "except the reserve")
	status, _ := apptest.Post(t, webhookURL, "{}")
	assert.Equal(t, http.StatusServiceUnavailable, status)
	s.Call("hook_resume", apptest.Args{"run_id": runID, "hook": "go", "value": 1})
	s.WaitForStatus(runID, "completed")
	assert.True(t, s.Call("data_delete", apptest.Args{"name": "old"}).Get("deleted").Bool())
}

func TestARunThatKeepsGrowingPastTheQuotaFails(t *testing.T) {
	s := apptest.New(t, func(c *app.Config) { c.WorkspaceQuota = 2 << 20 })
	s.Write("flow", `on_failure: "ignore"`, fmt.Sprintf(`const text = "x".repeat(%d); for (let i = 0; i < 40; i++) await ctx.data.put("copy/" + i, text);`, 2<<20))
	assert.Contains(t, s.WaitForStatus(s.Run("flow", nil), "failed").Get("error.message").Str, "its disk quota is 2.0 MiB")
}

func TestDeletingAStreamFreesItsQuota(t *testing.T) {
	var config *app.Config
	s := apptest.New(t, func(c *app.Config) { config = c })
	var rows strings.Builder
	random := rand.New(rand.NewPCG(1, 1))
	for range 130_000 { // more than a row group, so that the blocks of "kept" follow them and the file cannot be truncated
		fmt.Fprintf(&rows, "{\"text\": \"x%x%x%x%x\"}\n", random.Uint64(), random.Uint64(), random.Uint64(), random.Uint64())
	}
	status, _ := apptest.Post(t, s.URL+mcp.TransferPath+apptest.Scope+"/large?format=jsonl", rows.String(), "Authorization", "Bearer "+s.APIKey)
	require.Equal(t, http.StatusOK, status)
	s.Call("records_append", apptest.Args{"stream": "kept", "rows": []any{apptest.Args{"n": 1}}})
	config.WorkspaceQuota = 2 << 20
	s.Restart(0)
	isRefused := func() bool {
		s.Call("records_query", apptest.Args{"sql": "SELECT count(*) FROM kept"})
		s.Clock.Advance(time.Second) // which trims the journal
		_, isRefused := s.Try("data_put", apptest.Args{"name": "document", "value": 1})
		return isRefused
	}
	apptest.WaitUntil(t, "a refusal", isRefused)
	require.NoError(t, s.DB.Update(func(tx *kv.Tx) error { _, err := s.Records.DeleteStream(tx, s.Access, "large"); return err }))
	apptest.WaitUntil(t, "the quota to be freed", func() bool { return !isRefused() })
	assert.Greater(t, records.ReadFreeBytes(filepath.Join(s.DataDir, "records"), s.Access.Workspace()), config.WorkspaceQuota)
}
