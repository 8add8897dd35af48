package workflow_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"croft/app/apptest"
	"croft/internal/duration"
	"croft/runtime/workflow"
)

func findNode(graph gjson.Result, id string) gjson.Result {
	return graph.Get(`nodes.#(id=="` + id + `")`)
}

// listEdges formats a graph's edges with their nodes' labels, as "A -label> B".
func listEdges(graph gjson.Result) (list []string) {
	for _, edge := range graph.Get("edges").Array() {
		list = append(list, fmt.Sprintf("%s -%s> %s", findNode(graph, edge.Get("from").Str).Get("label"), edge.Get("label"), findNode(graph, edge.Get("to").Str).Get("label")))
	}
	return list
}

func TestTheGraphFollowsTheCode(t *testing.T) {
	s := newServerWithOrders(t)
	for source, expected := range map[string]string{
		apptest.BuildSource(`triggers: [{schedule: "30 8 * * 1-5"}, {webhook: true}]`, `
			const { rows } = await ctx.records.query("SELECT extract(day FROM date::DATE) FROM orders");
			if (rows.length === 0) return;
			for (const row of rows) row.seen = true;
			await ctx.email.send({ to: input.to, subject: ´Order ${await ctx.data.increment("n")}´.trim() }, { label: "Tell the team" });`): `
			Weekdays at 08:30 UTC -> Query orders
			Webhook -> Query orders
			Query orders -> rows.length = 0?
			rows.length = 0? -no> Add to counter n
			rows.length = 0? -yes> Done
			Add to counter n -> Tell the team
			Tell the team -> Done`,
		wrapBody(`
			all: for (const id of input.ids) {
				if (!id) continue;
				while (true) {
					if (await ctx.data.get(´job-${id}´)) continue all;
					if (input.stop) break all;
					await ctx.sleep(5000);
				}
			}`): `
			On demand -> For each id of input.ids
			For each id of input.ids -each> not id?
			not id? -yes> For each id of input.ids
			not id? -no> Repeat
			Repeat -each> Read document job-{id}
			Read document job-{id} -> data.get(´job-${id}´)?
			data.get(´job-${id}´)? -yes> For each id of input.ids
			data.get(´job-${id}´)? -no> input.stop?
			input.stop? -yes> Done
			input.stop? -no> Sleep 5s
			Sleep 5s -next> Repeat
			For each id of input.ids -done> Done`,
		wrapBody(`
			await Promise.race([ctx.hook("approve"), ctx.sleep("1 day")]);
			await Promise.all(input.ids.map((id) => ctx.api.get("/items/" + id)));`): `
			On demand -> Whichever is first
			Whichever is first -> Wait for approve
			Whichever is first -> Sleep 1 day
			Wait for approve -> For each id of input.ids, at once
			Sleep 1 day -> For each id of input.ids, at once
			For each id of input.ids, at once -each> API: get /items/{id}
			API: get /items/{id} -> Done`,
		wrapBody(`
			try { await ctx.step("Work", () => 1); } catch (e) { await ctx.step("Undo", () => 1); throw e; } finally { await ctx.step("Tidy", () => 1); }`): `
			On demand -> Try
			Try -> Work
			Try -on error> Undo
			Work -> Tidy
			Undo -> Tidy
			Tidy -> Done
			Tidy -> Fail`,
		wrapBody(`
			switch (input.kind) { case "a": case "b": await ctx.workflows.run("letters"); break; case "c": return; }
			await ctx.files.put("out.txt", "");`): `
			On demand -> input.kind?
			input.kind? -a> Run workflow letters
			input.kind? -b> Run workflow letters
			input.kind? -c> Done
			input.kind? -otherwise> Save file out.txt
			Run workflow letters -> Save file out.txt
			Save file out.txt -> Done`,
		"import { load, tell } from './lib';\n" + wrapBody(`await tell(ctx, "begun"); await load(ctx); await tell(ctx, "ended");`) + `--- lib.ts
			export const load = async (c) => { if (await c.data.get("a")) return; await c.data.put("a", 1); };
			export function tell(c, text) { return c.slack.post_message({ channel: "#ops", text }); }
			export function unused(ctx) { return ctx.sleep(1); }`: `
			On demand -> tell “begun”
			tell “begun” -calls> tell
			tell -> Slack: post message “#ops”
			tell “begun” -> Read document a
			Read document a -> c.data.get("a")?
			c.data.get("a")? -no> Save document a
			c.data.get("a")? -yes> tell “ended”
			Save document a -> tell “ended”
			tell “ended” -calls> tell
			tell “ended” -> Done`,
		"async function down(ctx, n) { await ctx.sleep(1); await down(ctx, n - 1); }\n" + wrapBody(`await down(ctx, 3);`): `
			On demand -> down
			down -calls> down
			down -> Sleep 1ms
			Sleep 1ms -> down
			down -calls> down
			down -> Done`,
		"const on = { paid: (ctx) => ctx.data.increment('paid') };\n" + apptest.BuildSource(
			`triggers: [{poll: {every: "5 minutes", key: String, fetch: async (ctx) => ({items: await ctx.data.list()})}}]`, `await on[input](ctx);`): `
			Poll every 5 minutes -> Done
			Poll every 5 minutes -may call> paid
			paid -> Add to counter paid`,
	} {
		envelope := dryRunWrite(s, source)
		require.True(t, envelope.Get("ok").Bool(), envelope.Get("errors").Raw)
		assert.ElementsMatch(t, strings.Split(strings.ReplaceAll(expected, "´", "`"), "\n\t\t\t")[1:], listEdges(envelope.Get("graph")), source)
	}
}

func TestEachStepNamesItsNodeInTheGraphThatItsRunBeganWith(t *testing.T) {
	s := apptest.New(t)
	source := "import { count } from './lib';\n" + wrapBody(`
		const wide = "😀😀😀😀😀😀😀😀"; await ctx.data.put("a", await ctx.data.get("b")); await ctx.data.list();
		await Promise.all([ctx.step("one", () => 1), ctx.step(("two" as string), () => 2)]);
		await ctx.data
			.put(
				"c",
				wide,
			);
		const { delete: remove } = ctx.data;
		await remove("d"); await (ctx as any)["files"]["list"]();
		for (const name of ["x", "y"]) await count(ctx, name);
		await ctx.data.get(await ctx.step("key", () => "k")); await ctx.data?.get?.("e");
		await new Promise((resolve) => setTimeout(resolve, 0));
		await ctx.hook("go");`) + "--- lib.ts\r\nexport async function count(ctx, name) {\r\n  await ctx.data.increment(name);\r\n}"
	graph := s.Call("workflow_write", apptest.Args{"workflow": "flow", "files": splitFiles(source)}).Get("graph")
	assert.JSONEq(t, graph.Raw, s.Read("/workflows/flow").Get("envelope.graph").Raw)
	id := s.Run("flow", nil)
	s.WaitForStatus(id, "waiting")
	s.Write("flow", "", "await ctx.sleep(1);")

	var labels []string
	for _, step := range s.Read("/runs/" + id).Get("steps").Array() {
		graphNode := findNode(graph, step.Get("node").Str)
		assert.Equal(t, step.Get("[call,file]").Raw, graphNode.Get("[call,file]").Raw, step.Raw)
		labels = append(labels, graphNode.Get("label").Str)
	}
	assert.Equal(t, []string{
		"Read document b", "Save document a", "List documents", "one", "two", "Save document c", "Delete document d", "List files",
		"Add to counter {name}", "Add to counter {name}", "key", `Read document {await ctx.step("key", ()…}`, "Read document e", "Sleep 0s", "Wait for go",
	}, labels)
	assert.Equal(t, "Save document a", findNode(graph, s.Read("/runs/"+id+"/steps/2").Get("node").Str).Get("label").Str)
}

func TestBranchLabelsTranslateOnlyOperators(t *testing.T) {
	s := apptest.New(t)
	for condition, expected := range map[string]string{
		`input.x?.length!==14`:          `input.x?.length ≠ 14?`,
		`input.a==1&&!input.b||input.c`: `input.a = 1 and not input.b or input.c?`,
		`input.a!.b === "Hi! a==b"`:     `input.a!.b = "Hi! a==b"?`,
	} {
		graph := dryRunWrite(s, wrapBody("if ("+condition+") await ctx.sleep(1);")).Get("graph")
		assert.Equal(t, expected, graph.Get(`nodes.#(kind=="branch").label`).Str)
	}
}

func TestAGraphStaysBounded(t *testing.T) {
	s := apptest.New(t)
	var doubling strings.Builder
	doubling.WriteString("async function f0(ctx) { await ctx.sleep(1); }\n")
	for i := 1; i <= 40; i++ {
		fmt.Fprintf(&doubling, "async function f%d(ctx) { await f%d(ctx); await f%[2]d(ctx); }\n", i, i-1)
	}
	graph := dryRunWrite(s, doubling.String()+wrapBody("await f40(ctx);")).Get("graph")
	assert.JSONEq(t, `[["sleep"]]`, graph.Get(`[nodes.#(kind=="step")#.call,truncated]`).Raw)

	graph = dryRunWrite(s, wrapBody(strings.Repeat("if (input.a) await ctx.sleep(1);\n", 1000))).Get("graph")
	assert.JSONEq(t, `[200,true]`, graph.Get("[nodes.#,truncated]").Raw)
	for _, id := range graph.Get("edges.#.[from,to]|@flatten").Array() {
		require.True(t, findNode(graph, id.Str).Exists(), id)
	}
}

func TestTriggerDescriptions(t *testing.T) {
	for line, words := range map[string]string{
		"@daily": "Every day at 00:00 Asia/Tokyo", "5 9 * * MON": "Mondays at 09:05 Asia/Tokyo", "0 9 * * 7": "Sundays at 09:00 Asia/Tokyo",
		"0 6 1 * *": "Day 1 of each month at 06:00 Asia/Tokyo", "*/15 * * * *": "Every 15 minutes", "@hourly": "Every hour",
		"*/7 * * * *": "Schedule */7 * * * * (Asia/Tokyo)", "0 6 1 * 1": "Schedule 0 6 1 * 1 (Asia/Tokyo)",
	} {
		assert.Equal(t, words, workflow.Trigger{Type: workflow.TriggerSchedule, Schedule: line, Timezone: "Asia/Tokyo"}.Describe())
	}
	assert.Equal(t, "Poll every 90 seconds", workflow.Trigger{Type: workflow.TriggerPoll, Every: duration.Duration(90 * time.Second)}.Describe())
	assert.Equal(t, "Once, on 4 January 2027 at 07:00 UTC", workflow.Trigger{Type: workflow.TriggerAt, At: apptest.Start}.Describe())
}
