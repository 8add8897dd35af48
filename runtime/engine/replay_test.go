package engine_test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"croft/app/apptest"
)

func TestNestedBranchesKeepTheirResultsAcrossRestarts(t *testing.T) {
	s := apptest.New(t)
	// The provider holds each call until the test lets it go, in shuffled order.
	var mu sync.Mutex
	gates := map[string]chan struct{}{}
	gate := func(path string) chan struct{} {
		mu.Lock()
		defer mu.Unlock()
		if gates[path] == nil {
			gates[path] = make(chan struct{})
		}
		return gates[path]
	}
	newProvider(s, nil, func(_ http.ResponseWriter, r *http.Request, _ int) bool {
		select {
		case <-gate(r.URL.Path):
		case <-r.Context().Done():
		}
		return false
	})
	s.Write("nested", usesAPI, `
const get = async (path: string) => (await ctx.api.get(path, undefined, {retry: {attempts: 50}})).body.path;
return Promise.all([0, 1].map((i) => Promise.all([0, 1, 2, 3, 4].map(async (j) => [await get("/" + i + j + "a"), await get("/" + i + j + "b")]))));`)
	id := s.Run("nested", nil)

	done := map[int]int{}
	order := rand.New(rand.NewPCG(1, 2)).Perm(20)
	for n, pick := range order {
		branch := pick / 2
		close(gate(fmt.Sprintf("/%d%d%c", branch/5, branch%5, 'a'+done[branch])))
		done[branch]++
		apptest.WaitUntil(t, "a result", func() bool { return len(s.Read("/runs/"+id).Get(`steps.#(status=="completed")#`).Array()) > n })
		s.Restart(0)
	}
	ended := s.WaitForStatus(id, "completed")
	assert.EqualValues(t, 20, ended.Get("step_count").Int())
	for branch := range 10 {
		name := fmt.Sprint("/", branch/5, "", branch%5)
		assert.JSONEq(t, fmt.Sprintf(`["%sa","%sb"]`, name, name), ended.Get(fmt.Sprintf("output.%d.%d", branch/5, branch%5)).Raw)
	}
}

func TestTheWinnerOfARaceAndTheClockSurviveARestart(t *testing.T) {
	for _, combinator := range []string{"race", "any"} {
		s := apptest.New(t)
		s.Write("race", "", `
const slow = ctx.sleep("2 hours").then(() => "slow"), fast = ctx.sleep("1 hour").then(() => "fast");
const winner = await Promise.`+combinator+`([slow, fast]), seen = Date.now();
await ctx.data.put("seen", seen);
await slow;
await ctx.sleep("1 day");
return [winner, seen];`)
		id := s.Run("race", nil)
		advanceToWakeTime(s, id)
		advanceToWakeTime(s, id)
		apptest.WaitUntil(t, "the last sleep", func() bool { return s.Read("/runs/"+id).Get("step_count").Int() == 4 })
		s.Restart(48 * time.Hour)
		seen := strconv.FormatInt(apptest.Start.Add(time.Hour).UnixMilli(), 10)
		assert.JSONEq(t, `["fast",`+seen+`]`, s.WaitForStatus(id, "completed").Get("output").Raw)
		assert.Equal(t, seen, s.Read("/data/seen").Get("value").Raw)
	}
}

func TestTimersThatPassedDuringDowntimeFireInOrder(t *testing.T) {
	s := apptest.New(t)
	s.Write("race", "", `return Promise.race([ctx.sleep("2 hours").then(() => "slow"), new Promise((go) => setTimeout(go, 3_600_000, "fast"))]);`)
	id := s.Run("race", nil)
	s.WaitForStatus(id, "sleeping")
	s.Restart(5 * time.Hour)
	assert.Equal(t, "fast", s.WaitForStatus(id, "completed").Get("output").Str)
}

func TestARunKeepsTheVersionItStartedWith(t *testing.T) {
	s := apptest.New(t)
	s.Write("flow", "", `await ctx.sleep("1 day"); return 1;`)
	id := s.Run("flow", nil)
	s.WaitForStatus(id, "sleeping")
	assert.EqualValues(t, 2, writeAndRun(s, "completed", `await ctx.data.put("new", true); return 2;`).Get("output").Int())
	s.Restart(25 * time.Hour)
	assert.EqualValues(t, 1, s.WaitForStatus(id, "completed").Get("output").Int())
}

func TestTriggersDuringRecoveryRepeatNoEffect(t *testing.T) {
	s := apptest.New(t)
	url := s.Write("flow", `triggers: [{webhook: true}]`,
		`await ctx.data.increment("n"); await ctx.sleep(input.ms); await ctx.data.increment("n");`).Get("triggers.0.url").Str
	var ids []string
	deliver := func(ms int) {
		for i := range 20 {
			_, reply := apptest.Post(t, url, fmt.Sprintf(`{"ms":%d}`, ms), "Idempotency-Key", fmt.Sprint(ms, "-", i))
			ids = append(ids, reply.Get("run_id").Str)
		}
	}
	deliver(60_000)
	for _, id := range ids {
		s.WaitForStatus(id, "sleeping")
	}
	s.Restart(time.Hour)
	deliver(60_000)
	deliver(0)
	for _, id := range ids {
		s.WaitForStatus(id, "completed")
	}
	assert.EqualValues(t, 80, s.Read("/data/n").Get("value").Int())
}

func TestValuesAndErrorsAreTheSameLiveAndReplayed(t *testing.T) {
	s := apptest.New(t)
	s.Write("flow", "", `
const v: any = await ctx.step("values", () => ({
  date: new Date(1e12), invalid: new Date(NaN), far: new Date(8e15), none: undefined, big: 2n ** 70n, nan: NaN, zero: -0, low: -Infinity,
  map: new Map<any, any>([[1n, new Set([new Date(0)])]]), bytes: new Uint8Array([0, 255]), list: [undefined, null, "é😀\n"],
  error: new TypeError("inner", {cause: 7}), ["__proto__"]: new Date(1),
}));
const e: any = await ctx.step("fails", () => { throw new RangeError("too far") }).catch((e) => e);
const sql: any = await ctx.records.query("SELECT * FROM nowhere" + "").catch((e) => e);
const shown = [
  v.date.getTime(), v.invalid.getTime(), v.far.getTime(), "none" in v, typeof v.none, v.big + 1n, v.nan, Object.is(v.zero, -0), v.low,
  [...v.map.get(1n)][0].getTime(), v.bytes instanceof Uint8Array, v.bytes[1], typeof v.list[0], v.list[1], v.list[2],
  v.error instanceof TypeError, v.error.message, v.error.cause, Object.hasOwn(v, "__proto__"), await ctx.step("nothing", () => {}),
  e instanceof CroftError, e instanceof Error, e.name, e.code, e.cause instanceof RangeError, e.cause.message, sql instanceof CroftError, sql.code,
].map(String).join(" ");
console.log("once", {a: 1n});
await ctx.data.put("live", shown);
await ctx.sleep("1 day");
return shown;`)
	id := s.Run("flow", nil)
	s.WaitForStatus(id, "sleeping")
	s.Restart(25 * time.Hour)
	ended := s.WaitForStatus(id, "completed")
	const expected = "1000000000000 NaN 8000000000000000 true undefined 1180591620717411303425 NaN true -Infinity 0 true 255 undefined null é😀\n " +
		"true inner 7 true undefined true true CroftError step_failed true too far true sql_error"
	assert.Equal(t, expected, s.Read("/data/live").Get("value").Str)
	assert.Equal(t, expected, ended.Get("output").Str)
	assert.JSONEq(t, `["once {\"a\":\"1\"}"]`, ended.Get("logs.#.message").Raw)
}

func TestAReplayThatDiffersStopsBeforeItSends(t *testing.T) {
	s := apptest.New(t)
	api := newProvider(s, nil, nil)
	s.Write("flow", usesAPI, `let amount = 0;
await ctx.step("leaks", () => { amount = 5 });
await ctx.data.put("amount", amount);
await ctx.sleep("1 day");
await ctx.api.post("/pay", {json: {amount}});`)
	id := s.Run("flow", nil)
	advanceToWakeTime(s, id)
	assert.JSONEq(t, `["replay_mismatch",2,5]`, s.WaitForStatus(id, "failed").Get("error.[code,step,line]").Raw)
	assert.Empty(t, api.listRequests())
}

func TestEffectsThatNobodyAwaitsStillFinish(t *testing.T) {
	s := apptest.New(t)
	s.Write("flow", `connections: ["email"], on_failure: "ignore"`, `ctx.sleep("1 day"); ctx.hook("never");
input.to.forEach(async (to: string) => {
  await ctx.data.get("x");
  await ctx.email.send({to, subject: "Hi", text: "Hi"});
});
return "returned";`)
	ended := s.WaitForStatus(s.Run("flow", args{"to": []string{apptest.Owner, apptest.Owner}}), "completed")
	assert.JSONEq(t, `["dropped","dropped","completed","completed","completed","completed"]`, ended.Get("steps.#.status").Raw)
	assert.Empty(t, ended.Get("pending_hooks").Array())

	ended = s.WaitForStatus(s.Run("flow", args{"to": []string{"outsider@example.org", apptest.Owner}}), "failed")
	assert.JSONEq(t, `["recipient_not_allowed","index.ts",6]`, ended.Get("error.[code,file,line]").Raw)
	require.Len(t, waitForMails(s, 3), 3)
}

func TestALogLargerThanAPageReplays(t *testing.T) {
	s := apptest.New(t)
	s.Write("flow", "", `let total = 0;
for (let i = 0; i < 3000; i++) total += (await ctx.step("s", () => "x".repeat(i % 500 ? 1 : 900_000))).length + (i % 100 ? 0 : await ctx.data.increment("n"));
await ctx.sleep("1 day");
return total;`)
	id := s.Run("flow", nil)
	advanceToWakeTime(s, id)
	assert.EqualValues(t, 2994+6*900_000+465, s.WaitForStatus(id, "completed").Get("output").Int())
}
