package engine_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"croft/app/apptest"
)

func TestCancellingLetsAWriteSettleAndTheCodeUndoIt(t *testing.T) {
	s := apptest.New(t)
	release := make(chan struct{})
	api := newProvider(s, nil, func(_ http.ResponseWriter, _ *http.Request, _ int) bool {
		<-release
		return false
	})
	s.Write("flow", usesAPI, `let charged = false;
try {
  await ctx.api.post("/charge", {json: {}});
  charged = true;
  await ctx.api.post("/ship", {json: {}});
} catch (e: any) {
  await ctx.sleep("1 hour");
  if (charged && e.code === "cancelled") await ctx.api.post("/refund", {json: {}});
  throw e;
}`)
	id := s.Run("flow", nil)
	api.waitForRequests(t, 1)
	require.NoError(t, s.Engine.Cancel(s.Access, id))
	apptest.WaitUntil(t, "the request to arrive", func() bool { return s.Read("/runs/" + id).Get("cancelling").Bool() })
	close(release)
	s.WaitForStatus(id, "sleeping")
	s.Restart(time.Hour)
	assert.JSONEq(t, `["completed","cancelled","completed","completed"]`, s.WaitForStatus(id, "cancelled").Get("steps.#.status").Raw)
	assert.Equal(t, []request{{path: "/charge"}, {path: "/refund"}}, api.listRequests())
	assert.ErrorContains(t, s.Engine.Cancel(s.Access, id), "run_ended")
}

func TestASecondCancelEndsTheRunOutright(t *testing.T) {
	s := apptest.New(t)
	s.Write("flow", "", `for (;;) await ctx.hook("stubborn").catch(() => {});`)
	id := s.Run("flow", nil)
	s.WaitForStatus(id, "waiting")
	require.NoError(t, s.Engine.Cancel(s.Access, id))
	apptest.WaitUntil(t, "the second hook", func() bool { return s.Read("/runs/"+id).Get("pending_hooks.0.step").Int() == 2 })
	require.NoError(t, s.Engine.Cancel(s.Access, id))
	s.WaitForStatus(id, "cancelled")
	s.RequireError("hook_not_pending", "hook_resume", args{"run_id": id, "hook": "stubborn", "value": 1})
}

func TestCancellingReachesALoopOfPureSteps(t *testing.T) {
	s := apptest.New(t)
	s.Write("flow", "", `try { for (;;) await ctx.step("spin", () => { for (let i = 0; i < 1e5; i++); }) }
finally { await ctx.sleep("1 day"); await ctx.data.put("cleaned", true) }`)
	id := s.Run("flow", nil)
	s.WaitForStatus(id, "running")
	require.NoError(t, s.Engine.Cancel(s.Access, id))
	advanceToWakeTime(s, id)
	assert.Equal(t, "cancelled", s.WaitForStatus(id, "cancelled").Get("error.code").Str)
	assert.True(t, s.Read("/data/cleaned").Get("value").Bool())
}

func TestATimeoutCountsParkedTimeAndIsReported(t *testing.T) {
	s := apptest.New(t)
	s.Write("flow", `timeout: "1 hour"`, `await ctx.hook("never").catch((e) => ctx.data.put("saw", e.code));`)
	id := s.Run("flow", nil)
	s.WaitForStatus(id, "waiting")
	s.Restart(2 * time.Hour)
	assert.Equal(t, "timeout", s.WaitForStatus(id, "cancelled").Get("error.code").Str)
	assert.Equal(t, "cancelled", s.Read("/data/saw").Get("value").Str)
	assert.Contains(t, waitForMails(s, 1)[0].Get("text").Str, "timeout of 1h")
}

func TestCodeThatSwallowsItsTimeoutIsStopped(t *testing.T) {
	s := apptest.New(t)
	s.Write("flow", `timeout: "1 hour"`, `for (;;) await ctx.sleep("7 days").catch(() => {});`)
	id := s.Run("flow", nil)
	advanceToWakeTime(s, id)
	advanceToWakeTime(s, id)
	ended := s.WaitForStatus(id, "cancelled")
	assert.JSONEq(t, `["timeout","2027-01-04T08:01:00Z",["cancelled","dropped"]]`, ended.Get("[error.code,ended_at,steps.#.status]").Raw)
}
