package engine_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"croft/app"
	"croft/app/apptest"
)

// addOtherWorkspace returns a function that runs a workflow with that body in another org, and gives the run once it is idle.
func addOtherWorkspace(s *apptest.Server, body string) (run func() string) {
	const scope = "quiet/main"
	key, err := s.Accounts.AdminKey("quiet@example.com", scope)
	require.NoError(s.T, err)
	client := apptest.Connect(s.T, s.URL+"/mcp", key)
	client.Call("workflow_write", args{"scope": scope, "workflow": "quiet", "content": apptest.BuildSource("", body)})
	return func() string {
		return client.Call("workflow_run", args{"scope": scope, "workflow": "quiet"}).Get("status").Str
	}
}

func TestABusyWorkspaceLeavesCapacityForOthers(t *testing.T) {
	s := apptest.New(t)
	s.Engine.MaxActive = 8
	s.Write("busy", "", `while (!await ctx.data.get("done")) await ctx.sleep(500);`) // too briefly to leave memory
	quiet := addOtherWorkspace(s, `await ctx.sleep("1 hour"); await ctx.data.put("woke", true);`)
	var ids []string
	for range 20 {
		ids = append(ids, s.Run("busy", nil))
	}
	assert.Equal(t, "sleeping", quiet())
	steps := func() int64 {
		stats, err := s.Engine.GetStats()
		require.NoError(t, err)
		return stats.Steps
	}
	apptest.WaitUntil(t, "two steps of six runs, and the sleep", func() bool { return steps() == 13 })
	s.Clock.Advance(time.Hour)
	apptest.WaitUntil(t, "the other workspace's timer", func() bool { return steps() == 26 })
	assert.Len(t, s.Read("/runs?status=queued").Get("runs").Array(), 14)
	s.Call("data_put", args{"name": "done", "value": true})
	s.Clock.Advance(time.Second)
	for _, id := range ids {
		s.WaitForStatus(id, "completed")
	}
}

func TestEndlessLoopsLeaveWorkersForOtherWorkspaces(t *testing.T) {
	s := apptest.New(t, func(c *app.Config) { c.Sandbox.Compute, c.Sandbox.Memory = time.Hour, 512<<20 })
	quiet := addOtherWorkspace(s, `return 1;`)
	const loops = 9
	for i := range loops {
		s.Write(fmt.Sprint("loop", i), "", fmt.Sprintf(`for (;;) input.n = %d;`, i))
	}
	for i := range loops {
		s.Run(fmt.Sprint("loop", i), nil)
	}
	assert.Equal(t, "completed", quiet())
}

func TestAFullQueueRefusesRunsUntilSomeHaveLeft(t *testing.T) {
	s := apptest.New(t)
	s.Engine.MaxQueued = 3
	webhook := s.Write("flow", `triggers: [{webhook: true}], concurrency: {limit: 1}`, `await ctx.hook("go");`).Get("triggers.0.url").Str
	s.Write("parent", "", `await ctx.hook("go"); return ctx.workflows.start("flow").catch((e) => e.code);`)
	first, parent := s.Run("flow", nil), s.Run("parent", nil)
	s.WaitForStatus(first, "waiting")
	s.WaitForStatus(parent, "waiting")
	var queued []string
	for i := range 3 {
		status, reply := apptest.Post(t, webhook, "{}", "Idempotency-Key", fmt.Sprint(i))
		require.Equal(t, http.StatusAccepted, status)
		queued = append(queued, reply.Get("run_id").Str)
	}

	response, err := http.Post(webhook, "application/json", strings.NewReader("{}"))
	require.NoError(t, err)
	require.NoError(t, response.Body.Close())
	assert.Equal(t, http.StatusTooManyRequests, response.StatusCode)
	assert.NotEmpty(t, response.Header.Get("Retry-After"))
	assert.Contains(t, s.RequireError("limit_exceeded", "workflow_run", args{"workflow": "flow"}).Get("message").Str, "3 queued runs")
	assert.Equal(t, "limit_exceeded", s.Call("hook_resume", args{"run_id": parent, "hook": "go", "value": 1}).Get("output").Str)
	_, repeat := apptest.Post(t, webhook, "{}", "Idempotency-Key", "0")
	assert.Equal(t, queued[0], repeat.Get("run_id").Str)
	assert.Len(t, s.ListRuns("flow"), 4)
	assert.Equal(t, "completed", addOtherWorkspace(s, "")())

	s.Call("hook_resume", args{"run_id": first, "hook": "go", "value": 1})
	s.WaitForStatus(queued[0], "waiting")
	s.Clock.Advance(time.Second)
	status, _ := apptest.Post(t, webhook, "{}")
	assert.Equal(t, http.StatusAccepted, status)
}

func TestRetainRemovesOldMailAndAppendKeys(t *testing.T) {
	s := apptest.New(t, func(c *app.Config) { c.Retain = 48 * time.Hour })
	s.Write("flow", `connections: ["email"]`, `await ctx.email.send({to: "me@example.com", subject: input.subject, text: "t"});`)
	repeat := func(key string) int64 {
		s.Call("records_append", args{"stream": "marks", "rows": []any{args{"key": key}}, "idempotency_key": key})
		return s.Call("records_query", args{"sql": "SELECT count(*) AS n FROM marks WHERE key = ?", "params": []any{key}}).Get("rows.0.n").Int()
	}
	for _, age := range []string{"old", "new"} {
		s.Call("workflow_run", args{"workflow": "flow", "input": args{"subject": age}})
		repeat(age)
		s.Restart(25 * time.Hour)
	}
	apptest.WaitUntil(t, "the old key to go", func() bool { return repeat("old") == 2 })
	assert.EqualValues(t, 1, repeat("new"))
	assert.JSONEq(t, `["new"]`, s.Read("/outbox").Get("mails.#.subject").Raw)
}
