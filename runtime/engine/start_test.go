package engine_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"croft/app"
	"croft/app/apptest"
)

func TestAnIdempotencyKeyStartsOneRun(t *testing.T) {
	s := apptest.New(t)
	s.Write("flow", "", `return ctx.data.increment("n");`)
	start := args{"workflow": "flow", "idempotency_key": "order-7"}
	first := s.Call("workflow_run", start)
	s.Restart(0)
	second := s.Call("workflow_run", start)
	assert.JSONEq(t, `[false,1]`, first.Get("[duplicate,output]").Raw)
	assert.JSONEq(t, `[true,1]`, second.Get("[duplicate,output]").Raw)
	assert.Equal(t, first.Get("run_id").Str, second.Get("run_id").Str)
}

func TestInputIsCheckedBeforeARunStarts(t *testing.T) {
	s := apptest.New(t)
	s.Write("flow", `input: {type: "object", properties: {n: {type: "integer"}}, required: ["n"]}`, `return input.n;`)
	assert.Contains(t, s.RequireError("invalid_input", "workflow_run", args{"workflow": "flow"}).Get("message").Str, "missing property 'n'")
	assert.Contains(t, s.RequireError("invalid_input", "workflow_run", args{"workflow": "flow", "input": args{"n": 1.5}}).Get("message").Str, "n: got number, want integer")
	assert.Empty(t, s.ListRuns("flow"))
	assert.EqualValues(t, 3, s.Call("workflow_run", args{"workflow": "flow", "input": `{"n": 3}`}).Get("output").Int())
}

func TestRunsOverAConcurrencyLimitQueueInOrder(t *testing.T) {
	s := apptest.New(t)
	s.Write("flow", `concurrency: {limit: 1, key: (input) => input.customer}`, `await ctx.hook("go"); return ctx.data.increment(input.customer);`)
	var ids []string
	for range 4 {
		ids = append(ids, s.Run("flow", args{"customer": "a"}))
	}
	s.WaitForStatus(s.Run("flow", args{"customer": "b"}), "waiting")
	s.RequireError("invalid_input", "workflow_run", args{"workflow": "flow"})
	require.NoError(t, s.Engine.Cancel(s.Access, ids[1]))
	assert.Zero(t, s.WaitForStatus(ids[1], "cancelled").Get("step_count").Int())

	for i, id := range []string{ids[0], ids[2], ids[3]} {
		s.WaitForStatus(id, "waiting")
		s.Restart(0)
		assert.Len(t, s.Read("/runs?status=queued").Get("runs").Array(), 2-i)
		assert.EqualValues(t, i+1, s.Call("hook_resume", args{"run_id": id, "hook": "go", "value": true}).Get("output").Int())
	}
}

func TestChildRuns(t *testing.T) {
	s := apptest.New(t)
	s.Write("child", `on_failure: "ignore"`, `await ctx.data.increment("children");
if (input.fail) throw new Error("no luck");
await ctx.sleep(input.ms ?? 0);
return new Date(5);`)
	s.Write("flow", "", `const {run_id} = await ctx.workflows.start("child");
const failure = await ctx.workflows.run("child", {fail: true}).catch((e) => [e.code, e.details.error.message]);
const absent = await ctx.workflows.run("absent").catch((e) => e.code);
return [run_id, failure, absent, (await ctx.workflows.run("child", {ms: "1 day"})).getTime()];`)
	id := s.Run("flow", nil)
	apptest.WaitUntil(t, "the last child", func() bool {
		return len(s.Read("/runs?status=sleeping").Get(`runs.#(sleeps_until%"2027-01-05*")#`).Array()) == 1
	})
	s.Restart(24 * time.Hour)
	output := s.WaitForStatus(id, "completed").Get("output")
	assert.JSONEq(t, `[["child_failed","no luck"],"not_found",5]`, output.Get("[1,2,3]").Raw)
	assert.JSONEq(t, `["child","`+id+`"]`, s.WaitForStatus(output.Get("0").Str, "completed").Get("[trigger.type,parent_run_id]").Raw)
	assert.EqualValues(t, 3, s.Read("/data/children").Get("value").Int())
}

func TestCancellingAParentCancelsTheChildItAwaits(t *testing.T) {
	s := apptest.New(t)
	s.Write("child", "", `await ctx.hook("never");`)
	s.Write("flow", "", `await ctx.workflows.run("child");`)
	id := s.Run("flow", nil)
	apptest.WaitUntil(t, "the child", func() bool { return len(s.ListRuns("child")) == 1 })
	require.NoError(t, s.Engine.Cancel(s.Access, id))
	s.WaitForStatus(s.WaitForStatus(id, "cancelled").Get("steps.0.child_run_id").Str, "cancelled")
}

func TestChildrenNestOnlySoDeep(t *testing.T) {
	s := apptest.New(t)
	assert.Equal(t, "limit_exceeded", writeAndRun(s, "completed", `return ctx.workflows.run("flow").catch((e) => e.code);`).Get("output").Str)
	assert.Len(t, s.ListRuns("flow"), 21)
}

func TestFailuresAreMailedAtMostOnceAnHour(t *testing.T) {
	s := apptest.New(t)
	first := writeAndRun(s, "failed", `throw new Error("boom " + Date.now());`)
	s.Clock.Advance(time.Hour)
	last := s.WaitForStatus(s.Run("flow", nil), "failed")
	apptest.WaitUntil(t, "the last mail", func() bool {
		return strings.Contains(waitForMails(s, 1)[0].Get("text").Str, last.Get("url").Str)
	})
	mails := waitForMails(s, 2)
	require.Len(t, mails, 2)
	assert.JSONEq(t, `[["me@example.com"],"flow failed"]`, mails[1].Get("[to,subject]").Raw)
	assert.Contains(t, mails[1].Get("text").Str, "index.ts, line 3\n\n"+first.Get("url").Str)
}

func TestAFailureCanStartAnotherWorkflowButNotItself(t *testing.T) {
	s := apptest.New(t)
	s.Write("handler", `on_failure: {workflow: "handler"}`, `throw new Error([ctx.trigger.type, input.workflow, input.error.message].join(" "));`)
	s.Write("flow", `on_failure: {workflow: "handler"}`, `throw new Error("boom");`)
	s.WaitForStatus(s.Run("flow", nil), "failed")
	assert.Contains(t, waitForMails(s, 1)[0].Get("text").Str, "failure flow boom")
	assert.Len(t, s.ListRuns("handler"), 1)
}

func TestOnlyFinishedRunsExpire(t *testing.T) {
	s := apptest.New(t, func(c *app.Config) { c.Retain = 24 * time.Hour })
	s.Write("flow", "", `console.log("hi"); if (input.wait) await ctx.hook("h");`)
	start := args{"workflow": "flow", "idempotency_key": "k"}
	old, open := s.Call("workflow_run", start).Get("run_id").Str, s.Run("flow", args{"wait": true})
	s.WaitForStatus(open, "waiting")
	s.Clock.Advance(2 * time.Hour)
	s.WaitForStatus(s.Run("flow", nil), "completed")
	s.Restart(23 * time.Hour)
	apptest.WaitUntil(t, "the old run to go", func() bool { _, code := s.TryRead("/runs/" + old); return code == "not_found" })
	assert.Len(t, s.ListRuns("flow"), 2)
	assert.False(t, s.Call("workflow_run", start).Get("duplicate").Bool())
	assert.Equal(t, "completed", s.Call("hook_resume", args{"run_id": open, "hook": "h", "value": 1}).Get("status").Str)
}

func TestMoreRunsThanFitInMemoryAllFinish(t *testing.T) {
	s := apptest.New(t)
	s.Engine.MaxActive = 4
	s.Write("child", "", `await ctx.sleep("1 hour"); return ctx.data.increment("n");`)
	s.Write("flow", "", `return (await Promise.all(Array.from({length: 120}, () => ctx.workflows.run("child")))).length;`)
	id := s.Run("flow", nil)
	apptest.WaitUntil(t, "every child to sleep", func() bool { return s.Read("").Get("usage.steps").Int() == 240 })
	s.Clock.Advance(time.Hour)
	assert.EqualValues(t, 120, s.WaitForStatus(id, "completed").Get("output").Int())
}
