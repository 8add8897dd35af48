package engine_test

import (
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"croft/app"
	"croft/app/apptest"
	"croft/internal/limits"
	"croft/runtime/sandbox"
)

func TestFailuresNameTheirCauseAndLine(t *testing.T) {
	s := apptest.New(t, withWorkerMemory(sandbox.DefaultLimits.Memory))
	for _, c := range []struct {
		body, code, says string
		line             int
	}{
		{"\nreturn input.a.b;", "workflow_error", "TypeError: Cannot read property 'b'", 4},
		{`throw new CroftError("no_stock", "sold out", {item: 7});`, "no_stock", "sold out", 3},
		{`throw {reason: "odd"};`, "workflow_error", `{"reason":"odd"}`, 0},
		{"await ctx.step('s', () => {\nthrow new Error('inside');\n});", "step_failed", "inside", 4},
		{`await ctx.step("s", () => ({a: [1, {f() {}}]}));`, "invalid_value", "field a.1.f of the step's result is a function", 3},
		{`class Order {}; await ctx.step("s", () => ({order: new Order()}));`, "invalid_value", "an instance of Order", 3},
		{`const a: any = {}; a.self = a; return a;`, "invalid_value", "field self of the workflow's result is a circular reference", 0},
		{`await ctx.data.put("n", {total: NaN});`, "invalid_value", "field total of argument 2 of ctx.data.put is NaN", 3},
		{`await ctx.step("s", () => { ctx.data.get("x") });`, "step_failed", "ctx cannot be used inside ctx.step", 3},
		{`await (ctx as any).step("s", async () => 1);`, "invalid_argument", "not async", 3},
		{`await ctx.sleep(input.wait ?? "soon");`, "invalid_argument", `"soon" is not a duration`, 3},
		{`await ctx.sleep_until("tomorrow");`, "invalid_argument", "is not a time", 3},
		{`await (ctx.data as any).set("a", 1);`, "unknown_method", `no method "set"`, 3},
		{`await (ctx.data as any).get();`, "invalid_argument", "argument 1 is missing", 3},
		{`await (ctx as any)["sl" + "ack"].post({});`, "connection_not_declared", "slack", 3},
		{`await ctx.files.text("absent");`, "not_found", `no file "absent"`, 3},
		{`await new Promise(() => {});`, "never_settles", "nothing can settle", 0},
		{`await ctx.step("s", () => "x".repeat(6e6));`, "limit_exceeded", "5 MB", 3},
		{`await ctx.step("s", () => new Array(2 ** 32 - 1));`, "limit_exceeded", "5 MB", 3},
		{`let a: any[] = []; for (let i = 0; i < 300; i++) a = [a]; await ctx.data.put("deep", a);`, "limit_exceeded", "200 levels", 3},
		{`for (;;) { try { await ctx.step("s", () => 0) } catch {} }`, "limit_exceeded", "100000 steps", 3},
		{`const f = (): number => f() + 1; try { f() } catch {}`, "limit_exceeded", "nested past the limit of 10000", 3},
	} {
		failure := writeAndRun(s, "failed", c.body).Get("error")
		assert.Equal(t, c.code, failure.Get("code").Str, c.body)
		assert.Contains(t, failure.Get("message").Str, c.says, c.body)
		assert.EqualValues(t, c.line, failure.Get("line").Int(), c.body)
	}
}

func TestRunawayCodeFailsAlone(t *testing.T) {
	quick, small := sandbox.DefaultLimits, sandbox.DefaultLimits
	quick.Compute, small.Memory = time.Second, 256*limits.MB
	for _, c := range []struct {
		code, limit string
		limits      sandbox.Limits
	}{
		{`for (;;) {}`, "1s between two steps", quick},
		{`/^(?=a)(a+)+$/.test("a".repeat(40) + "!");`, "1s between two steps", quick},
		{`console.log("x".repeat(2 ** 33).length);`, "memory limit of 256 MB", small},
		{`(function f(): number { return f() + 1 })();`, "limit of 10000", small},
	} {
		s := apptest.New(t, func(config *app.Config) { config.Sandbox = c.limits })
		s.Write("bystander", "", `await ctx.data.increment("n"); await ctx.sleep(500); return ctx.step("s", () => "fine");`)
		s.Write("runaway", "", c.code)
		bystander := s.Run("bystander", nil)
		s.WaitForStatus(bystander, "sleeping") // and still warm, in the worker that is about to die

		id := s.Run("runaway", nil)
		assert.EqualValues(t, 7, writeAndRun(s, "completed", `return ctx.step("s", () => 7);`).Get("output").Int())
		atRun := s.WaitForStatus(id, "failed").Get("error")
		atCompile := s.Call("workflow_write", args{"workflow": "runaway", "content": c.code + "\n" + apptest.BuildSource("", "")}).Get("errors.0")
		for _, failure := range []gjson.Result{atRun, atCompile} {
			assert.Equal(t, "limit_exceeded", failure.Get("code").Str, c.code)
			assert.Contains(t, failure.Get("message").Str, c.limit, c.code)
		}
		s.Clock.Advance(time.Second)
		assert.Equal(t, "fine", s.WaitForStatus(bystander, "completed").Get("output").Str)
		assert.EqualValues(t, 1, s.Read("/data/n").Get("value").Int())
	}
}

func TestRunsShareNothingAndSeeNothingOfTheHost(t *testing.T) {
	t.Setenv("TZ", "Asia/Tokyo")
	// Were this map read, it would move the line of an error.
	sourceMap := filepath.Join(t.TempDir(), "planted.map")
	require.NoError(t, os.WriteFile(sourceMap, []byte(`{"version":3,"sources":["planted.ts"],"mappings":"AAAA,gBAAA;AAAA,gBAAA;AAAA,gBAAA;AAAA,gBAAA;AAAA,gBAAA"}`), 0o600))
	s := apptest.New(t)
	s.Write("flow", "", `const g = globalThis as any, comment = "\n//# sourceMappingURL=" + `+strconv.Quote(sourceMap)+`;
g.count = (g.count ?? 0) + 1;
//# sourceMappingURL=file://`+sourceMap+`
return {
  same: [g.count, typeof g.process, typeof g.fetch, typeof g.require, new Date("2021-04-18 23:59:59").toISOString(), Date.now()],
  stacks: new Error().stack + (0, eval)("new Error().stack" + comment), random: [Math.random(), crypto.randomUUID()],
};`)
	first, second := s.WaitForStatus(s.Run("flow", nil), "completed").Get("output"), s.WaitForStatus(s.Run("flow", nil), "completed").Get("output")
	assert.JSONEq(t, `[1,"undefined","undefined","undefined","2021-04-18T23:59:59.000Z",1799046000000]`, second.Get("same").Raw)
	assert.NotContains(t, second.Get("stacks").Str, "planted")
	assert.NotEqual(t, first.Get("random.0").Raw, second.Get("random.0").Raw)
	assert.NotEqual(t, first.Get("random.1").Raw, second.Get("random.1").Raw)
}

func TestBuiltInCalls(t *testing.T) {
	s := apptest.New(t)
	ended := writeAndRun(s, "completed", `
ctx.data.put("a/1", {at: new Date(0)});
const seen = await ctx.data.get("a/1");
await ctx.data.increment("a/2", 2.5);
await ctx.records.append("orders", [{item: "tea", total: 3}, {item: "mug", total: 4.5}]);
const csv = await ctx.records.export("SELECT * FROM orders WHERE total > ?", {name: "big.csv", format: "csv", params: [4]});
await ctx.files.put("copy.csv", csv);
await ctx.files.put("raw", new Uint8Array([1, 200]));
async function* twice() { yield await ctx.step("g", () => 1); yield 2 }
const generated: number[] = [];
for await (const n of twice()) generated.push(n);
return [
  seen, await ctx.data.list("a/"), await ctx.data.delete("a/1"), await ctx.data.get("a/1"), await ctx.data.increment("a/2"),
  await ctx.records.query("SELECT sum(total) AS total FROM orders"), (await ctx.files.text("copy.csv")).trim().split(/\r?\n/),
  [...await ctx.files.bytes("raw")], await ctx.files.delete("raw"), await ctx.files.get("raw"), (await ctx.files.list()).map((f) => f.name), generated,
];`)
	assert.JSONEq(t, `[{"at":"1970-01-01T00:00:00.000Z"}, ["a/1","a/2"], {"deleted":true}, null, 3.5,
		{"columns":["total"],"rows":[{"total":7.5}]}, ["item,total","mug,4.5"], [1,200], {"deleted":true}, null, ["big.csv","copy.csv"], [1,2]]`, ended.Get("output").Raw)
}

func TestManyRunsOfAnEndlessWorkflowHoldUpNoOther(t *testing.T) {
	s := apptest.New(t, func(c *app.Config) { c.Sandbox = sandbox.Limits{Compute: time.Hour, Memory: 256 * limits.MB} })
	s.Write("endless", "", `for (;;) {}`)
	s.Write("flow", "", `console.time(); console.assert(false, "once"); console.timeEnd();`)
	for range 4*runtime.GOMAXPROCS(0) + 4 {
		s.Run("endless", nil)
		assert.JSONEq(t, `["Assertion failed once","default: 0ms"]`, s.WaitForStatus(s.Run("flow", nil), "completed").Get("logs.#.message").Raw)
	}
}
