package replay_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/tidwall/gjson"

	"croft/app"
	"croft/app/apptest"
)

// runUntilFailed writes the workflow "flow", runs it with failingPath answering 400, and then repairs the provider.
func (s *shop) runUntilFailed(failingPath, body string) (id string) {
	s.T.Helper()
	s.fail(failingPath, "")
	s.Write("flow", config, body)
	id = s.Run("flow", nil)
	s.WaitForStatus(id, "failed")
	s.fail("", "")
	s.sent()
	s.Clock.Advance(time.Hour)
	return id
}

func (s *shop) resume(id string, step int) gjson.Result {
	s.T.Helper()
	return s.Call("run_resume", args{"run_id": id, "step": step})
}

func (s *shop) answerDoubt(id string, value args) gjson.Result {
	s.T.Helper()
	return s.Call("hook_resume", args{"run_id": id, "hook": s.WaitForStatus(id, "in_doubt").Get(`pending_hooks.#(name%"in_doubt:*").name`).Str, "value": value})
}

func TestAResumeAsksAboutAWriteWhoseArgumentsChanged(t *testing.T) {
	s := newShop(t)
	firstTime := s.Clock.Now().Unix()
	id := s.runUntilFailed("/read", `await ctx.api.get("/read").catch(() => {});
const charge = await ctx.api.post("/charge", {json: {at: Math.floor(Date.now() / 1000)}});
await ctx.api.get("/read");
await ctx.api.post("/next", {json: {}});
return charge.body.price;`)
	resumed := s.resume(id, 1)
	assert.JSONEq(t, `["in_doubt","in_doubt:2","resume"]`, resumed.Get("[status,pending_hooks.0.name,pending_hooks.0.reason]").Raw)
	for _, at := range []int64{firstTime, s.Clock.Now().Unix()} {
		assert.Contains(t, resumed.Get("pending_hooks.0.prompt").Str, fmt.Sprintf(`{"at":%d}`, at))
	}
	s.Restart(time.Minute)
	assert.EqualValues(t, 10, s.answerDoubt(resumed.Get("run_id").Str, args{"action": "reuse"}).Get("output").Int())
	assert.Equal(t, []string{"GET /read", "GET /read", "POST /next"}, s.sent())

	assert.Equal(t, "completed", s.resume(resumed.Get("run_id").Str, 3).Get("status").Str, "the two forms count as one write")
	assert.Equal(t, []string{"GET /read"}, s.sent())
}

const payroll = `for (const who of ["a", "b", "c"]) {
  try {
    await ctx.api.get("/read/" + who);
    await ctx.api.post("/pay/" + who, {json: {id: crypto.randomUUID()}});
  } catch {}
}
await ctx.api.get("/read/a");`

func TestAResumePaysEachPersonOnce(t *testing.T) {
	s := newShop(t)
	id := s.resume(s.runUntilFailed("/read/a", payroll), 1).Get("run_id").Str
	s.answerDoubt(id, args{"action": "retry"})
	s.answerDoubt(id, args{"action": "skip"})
	assert.Equal(t, "completed", s.answerDoubt(id, args{"action": "reuse"}).Get("status").Str)
	assert.Equal(t, []string{"GET /read/a", "POST /pay/a", "GET /read/b", "GET /read/c", "GET /read/a"}, s.sent())
}

func TestOneAnswerCanSettleEveryQuestionOfAResume(t *testing.T) {
	s := newShop(t)
	id := s.runUntilFailed("/read", `await ctx.api.get("/read").catch(() => {});
await ctx.api.post("/older"); await ctx.api.post("/old", {json: {}});
await ctx.api.get("/read");`)
	s.edit(`await ctx.api.post("/older"); await ctx.api.post("/old", {json: {}});`, `await Promise.all([1, 2].map((n) => ctx.api.post("/new" + n))); await ctx.api.post("/new3");`)
	resumed := s.resume(id, 1)
	assert.Equal(t, "completed", s.answerDoubt(resumed.Get("run_id").Str, args{"action": "retry", "all": true, "stop_asking": true}).Get("status").Str)
	assert.ElementsMatch(t, []string{"GET /read", "POST /new1", "POST /new2", "POST /new3", "GET /read"}, s.sent())
}

func TestEachQuestionShowsAnEarlierWriteOfItsOwn(t *testing.T) {
	s := newShop(t)
	id := s.runUntilFailed("/pay/a", `await ctx.api.get("/read");
const results = await Promise.allSettled(["a", "b", "c"].map((who) => ctx.api.post("/pay/" + who, {json: {at: Date.now(), id: String(Date.now())}})));
if (results.some((result) => result.status === "rejected")) throw new Error("someone is unpaid");`)
	resumed := s.resume(id, 1)
	assert.JSONEq(t, `[3,4]`, resumed.Get("pending_hooks.#.step").Raw)
	assert.Contains(t, resumed.Get("pending_hooks.1.prompt").Str, `Earlier: ["/pay/c"`)
	assert.Contains(t, resumed.Get("pending_hooks.1.prompt").Str, "argument 2.json.at: ")
	s.Restart(time.Minute)
	assert.Equal(t, "completed", s.answerDoubt(resumed.Get("run_id").Str, args{"action": "reuse", "all": true}).Get("status").Str)
	assert.Equal(t, []string{"GET /read", "POST /pay/a"}, s.sent())
}

func TestAMistakenReuseDoesNotRepeatTheEarlierWrite(t *testing.T) {
	for _, pause := range []string{"", `await ctx.hook("continue");`} {
		s := newShop(t)
		id := s.runUntilFailed("/read", `await ctx.api.get("/read").catch(() => {}); await ctx.api.post("/charge"); await ctx.api.get("/read");`)
		s.edit(`await ctx.api.post("/charge");`, `await ctx.api.post("/other"); `+pause+` await ctx.api.post("/charge");`)
		resumed := s.resume(id, 1).Get("run_id").Str
		if s.answerDoubt(resumed, args{"action": "reuse"}); pause != "" {
			s.Restart(0)
			s.Call("hook_resume", args{"run_id": resumed, "hook": "continue", "value": true})
		}
		s.WaitForStatus(resumed, "completed")
		assert.Equal(t, []string{"GET /read", "GET /read"}, s.sent())
	}
}

func TestACopiedFailureDoesNotClearAWriteThatAnotherResumeCompleted(t *testing.T) {
	s := newShop(t)
	first := s.runUntilFailed("/charge", `await ctx.api.get("/read"); await ctx.api.post("/charge", {json: {at: Date.now()}});`)
	assert.Equal(t, "completed", s.resume(first, 1).Get("status").Str)
	assert.Equal(t, "failed", s.resume(first, 3).Get("status").Str)
	assert.Equal(t, "in_doubt", s.resume(first, 2).Get("status").Str)
	assert.Equal(t, []string{"GET /read", "POST /charge"}, s.sent())
}

func TestAFailedChildThatAResumeReplacedIsNotContinued(t *testing.T) {
	s := newShop(t)
	s.Write("child", config, `await ctx.api.post("/charge");`)
	first := s.runUntilFailed("/charge", `await ctx.api.get("/read"); await ctx.workflows.run("child", {at: Date.now()});`)
	assert.Equal(t, "completed", s.answerDoubt(s.resume(first, 1).Get("run_id").Str, args{"action": "retry"}).Get("status").Str)
	s.RequireError("conflict", "run_resume", args{"run_id": first, "step": 2})
	s.Clock.Advance(time.Hour)
	assert.Equal(t, "completed", s.answerDoubt(s.resume(first, 1).Get("run_id").Str, args{"action": "reuse"}).Get("status").Str)
	assert.Equal(t, []string{"GET /read", "POST /charge", "GET /read"}, s.sent())
}

func TestNamingAFailedWriteTwiceSendsItOnce(t *testing.T) {
	s := newShop(t)
	id := s.runUntilFailed("/charge", `await ctx.api.post("/charge");`)
	for range 2 {
		assert.Equal(t, "completed", s.resume(id, 1).Get("status").Str)
	}
	assert.Equal(t, []string{"POST /charge"}, s.sent())
}

func TestResumingTheFirstRunAgainReusesItsResumesWrites(t *testing.T) {
	s := newShop(t)
	first := s.runUntilFailed("", `JSON.parse("bug one"); await ctx.api.post("/charge"); JSON.parse("bug two");`)
	s.edit(`"bug one"`, `"1"`)
	second := s.resume(first, 1)
	assert.Equal(t, "failed", second.Get("status").Str)
	s.edit(`"bug two"`, `"2"`)
	assert.Equal(t, "completed", s.resume(first, 1).Get("status").Str)
	s.edit(`JSON.parse("2");`, `await ctx.api.post("/ship");`)
	assert.Equal(t, "completed", s.resume(first, 1).Get("status").Str)
	assert.Equal(t, "completed", s.resume(second.Get("run_id").Str, 2).Get("status").Str, "a sibling's writes count too")
	assert.Equal(t, []string{"POST /charge", "POST /ship"}, s.sent())
}

func TestAWriteIsReusedBelowAnAddedRead(t *testing.T) {
	s := newShop(t)
	id := s.runUntilFailed("/ship", `await ctx.api.post("/charge"); await ctx.api.post("/ship");`)
	s.edit(`await ctx.api.post("/charge");`, `await ctx.api.get("/address"); await ctx.api.post("/charge");`)
	s.RequireError("replay_mismatch", "run_resume", args{"run_id": id, "step": 2})
	assert.Equal(t, "completed", s.resume(id, 1).Get("status").Str)
	assert.Equal(t, []string{"GET /address", "POST /ship"}, s.sent())
}

func TestResumingAtAFailedChildReusesItsWrites(t *testing.T) {
	for _, depth := range []int{0, 2} {
		s := newShop(t)
		s.Write("child", config, fmt.Sprintf(`if (input.depth < %d) return ctx.workflows.run("child", {depth: input.depth + 1});
await ctx.api.post("/charge", {json: {id: crypto.randomUUID(), at: Date.now(), run: ctx.run.id}});
await ctx.api.post("/ship");
return "shipped";`, depth))
		id := s.runUntilFailed("/ship", `return await ctx.workflows.run("child", {depth: 0});`)
		for range 2 {
			assert.Equal(t, "shipped", s.resume(id, 1).Get("output").Str)
		}
		assert.Equal(t, []string{"POST /ship"}, s.sent())
	}
}

func TestResumingAtAnOpenChildUndoesNothing(t *testing.T) {
	s := newShop(t)
	s.Write("child", config, `await ctx.api.post("/charge"); try { await ctx.hook("go"); } catch { await ctx.api.post("/refund"); }`)
	s.Write("flow", config, `await ctx.workflows.run("child");`)
	id := s.Run("flow", nil)
	awaitChild := func(count int) {
		apptest.WaitUntil(t, "the child", func() bool { return len(s.ListRuns("child")) == count })
		s.WaitForStatus(s.ListRuns("child")[0].Get("run_id").Str, "waiting")
	}
	awaitChild(1)
	s.Call("run_resume", args{"run_id": id, "step": 1, "wait_seconds": 0})
	awaitChild(2)
	assert.Equal(t, []string{"POST /charge"}, s.sent())
}

func TestAFailedWriteIsSentAgainUnlessTheCodeRetriedIt(t *testing.T) {
	for afterSuccess, expected := range map[string]string{"": "completed", "break;": "in_doubt"} {
		s := newShop(t)
		id := s.runUntilFailed("/pay/1", `await ctx.api.get("/read");
for (const n of [1, 2]) { try { await ctx.api.post("/pay/" + n); `+afterSuccess+` } catch {} }
await ctx.api.get("/pay/1");`)
		assert.Equal(t, expected, s.resume(id, 1).Get("status").Str)
		assert.Equal(t, expected == "completed", strings.Contains(fmt.Sprint(s.sent()), "POST"))
	}
}

func TestRetentionKeepsALineageTogether(t *testing.T) {
	s := newShop(t, func(c *app.Config) { c.Retain = 24 * time.Hour })
	s.Write("other", "", "")
	other := s.Run("other", nil)
	s.WaitForStatus(other, "completed")
	first := s.runUntilFailed("/read", `await ctx.api.get("/read");`)
	s.Clock.Advance(20 * time.Hour)
	s.resume(first, 1)
	isRemoved := func(id string) bool { _, code := s.TryRead("/runs/" + id); return code == "not_found" }
	s.Clock.Advance(5 * time.Hour)
	apptest.WaitUntil(t, "the other run's removal", func() bool { return isRemoved(other) })
	assert.False(t, isRemoved(first))
	s.Clock.Advance(20 * time.Hour)
	apptest.WaitUntil(t, "the lineage's removal", func() bool { return len(s.ListRuns("flow")) == 0 })
}
