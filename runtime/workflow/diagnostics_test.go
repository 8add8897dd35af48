package workflow_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"croft/app/apptest"
)

// newServerWithOrders starts a server with the stream orders and the http connection api.
func newServerWithOrders(t testing.TB) *apptest.Server {
	s := apptest.New(t)
	s.Call("records_append", apptest.Args{"stream": "orders", "rows": []apptest.Args{{"id": 1, "item": "tea", "total": 9.5, "date": "2027-01-03"}}})
	s.CreateConnection("http", "api", apptest.Args{"base_url": "http://127.0.0.1:9"})
	return s
}

// splitFiles splits source at lines of the form "--- path", starting with index.ts. It replaces ´ with a backtick.
func splitFiles(source string) map[string]string {
	files, path := map[string]string{}, "index.ts"
	for line := range strings.Lines(strings.ReplaceAll(source, "´", "`")) {
		if next, starts := strings.CutPrefix(line, "--- "); starts {
			path = strings.TrimSpace(next)
		} else {
			files[path] += line
		}
	}
	return files
}

func dryRunWrite(s *apptest.Server, source string) gjson.Result {
	s.T.Helper()
	return s.Call("workflow_write", apptest.Args{"workflow": "flow", "files": splitFiles(source), "dry_run": true})
}

// listDiagnostics omits the mail_to_outbox lint, which concerns the server and not the source.
func listDiagnostics(envelope gjson.Result) []gjson.Result {
	return append(envelope.Get("errors").Array(), envelope.Get(`lints.#(code!="mail_to_outbox")#`).Array()...)
}

// diagnosticCase is source that marks the expected line with "//!".
type diagnosticCase struct{ code, expectedHint, source string }

func wrapBody(text string) string { return apptest.BuildSource("", text) }

func wrapWithConnection(alias, text string) string {
	return apptest.BuildSource(`connections: ["`+alias+`"]`, text)
}

func assertDiagnostics(t *testing.T, ok bool, cases []diagnosticCase) {
	s := newServerWithOrders(t)
	for _, c := range cases {
		envelope := dryRunWrite(s, c.source)
		found := listDiagnostics(envelope)
		if !assert.Len(t, found, 1, "%s\n%s", c.source, envelope.Get("[errors,lints]")) {
			continue
		}
		var location string
		for path, text := range splitFiles(c.source) {
			if before, _, marked := strings.Cut(text, "//!"); marked {
				location = fmt.Sprintf("%s:%d", path, strings.Count(before, "\n")+1)
			}
		}
		d := found[0]
		t.Log(d.Raw)
		assert.Equal(t, []any{ok, c.code, location}, []any{envelope.Get("ok").Bool(), d.Get("code").Str, d.Get("file").Str + ":" + d.Get("line").Raw}, "%s\n%s", c.source, d)
		assert.Contains(t, d.Get("hint").Str, c.expectedHint, "%s\n%s", c.source, d)
	}
}

func TestErrorDiagnostics(t *testing.T) {
	const typeError, config = "type_error", "invalid_config"
	assertDiagnostics(t, false, []diagnosticCase{
		{typeError, "ctx.sleep?", wrapBody(`await ctx.slep("1s"); //!`)},
		{typeError, "ctx.records?", wrapBody(`await ctx.record.append("orders", []); //!`)},
		{typeError, "console.log", wrapBody(`ctx.log("hello"); //!`)},
		{typeError, "second parameter", wrapBody(`return ctx.input.name; //!`)},
		{typeError, "get, put, delete, list, increment", wrapBody(`await ctx.data.set("a", 1); //!`)},
		{typeError, "Did you mean post_message? The signature is post_message(args: { channel: string;", wrapWithConnection("slack", `await ctx.slack.postMessage({ channel: "#a" }); //!`)},
		{typeError, "It has send", wrapWithConnection("email", `await ctx.email.sendMail({}); //!`)},
		{typeError, "text?: string; html?: string", wrapWithConnection("email", "await ctx.email.send({\nto: 'me@example.com',\nsubject: 'Hi',\nbody: 'x', //!\n});")},
		{typeError, "subject: string", wrapWithConnection("email", `await ctx.email.send({ to: "me@example.com", text: "x" }); //!`)},
		{typeError, "send(args: {", wrapWithConnection("email", `await ctx.email.send("me@example.com", "Hi", "x"); //!`)},
		{typeError, "put(name: string, value: unknown)", wrapBody(`await ctx.data.put("a"); //!`)},
		{typeError, "step<T>(name: string, fn: () => T)", wrapBody(`await ctx.step(() => 1); //!`)},
		{typeError, "rows: readonly object[]", wrapBody(`await ctx.records.append("orders", { id: 1 }); //!`)},
		{typeError, "Params = readonly unknown[]", wrapBody(`await ctx.records.query("SELECT ?", 1); //!`)},
		{typeError, `"csv" | "jsonl"`, wrapBody(`await ctx.records.export("SELECT 1", { name: "a", format: "xlsx" }); //!`)},
		{typeError, "prompt?: string", wrapBody(`await ctx.hook("ok", { message: "Fine?" }); //!`)},
		{typeError, "attempts?: number", wrapWithConnection("api", `await ctx.api.get("/a", {}, { retry: 3 }); //!`)},
		{typeError, "issue_number: number", wrapWithConnection("github", `await ctx.github.get_issue({ owner: "a", repo: "b", issue_number: "1" }); //!`)},
		{typeError, "status, headers, body", wrapWithConnection("api", "const reply = await ctx.api.get('/a');\nreturn reply.json(); //!")},
		{typeError, "columns, rows", wrapBody("const orders = await ctx.records.query('FROM orders');\nfor (const order of orders) console.log(order); //!")},
		{typeError, "columns, rows", wrapBody("const orders = await ctx.records.query('FROM orders');\nreturn orders.length; //!")},
		{typeError, "Did you mean rows?", wrapBody("const { row } = await ctx.records.query('FROM orders'); //!\nreturn row;")},
		{typeError, "scheduled_at?", wrapBody(`return ctx.trigger.scheduledAt.getTime(); //!`)},
		{typeError, "id, workflow, url", wrapBody(`await ctx.run("other"); //!`)},
		{typeError, "Write await ctx.records.query(…)", wrapBody("const { rows } = ctx.records.query('FROM orders'); //!\nreturn rows;")},
		{typeError, "Write await ctx.records.query(…)", wrapBody("const result = ctx.records.query('FROM orders'); //!\nconsole.log(result.columns);\nreturn result.rows;")},
		{typeError, "(await ctx.records.query(…)).rows", wrapBody(`return await ctx.records.query("FROM orders").rows; //!`)},
		{typeError, "Write await ctx.data.get(…)", wrapBody("if (ctx.data.get('seen')) return 1; //!")},
		{typeError, "Write await ctx.data.get(…)", wrapBody("const count = ctx.data.get('n') ?? 0; //!\nreturn count;")},
		{typeError, "Write await ctx.data.increment(…)", wrapBody("return ´Order ${ctx.data.increment('n')}´; //!")},
		{typeError, "Write await ctx.files.text(…)", wrapWithConnection("email", "const text = ctx.files.text('a'); //!\nawait ctx.email.send({ to: 'me@example.com', subject: 'A', text });")},
		{typeError, "Write await load(…)", "async function load(ctx) { return await ctx.data.get('a'); }\n" + wrapBody("await ctx.data.put('b', { value: load(ctx) }); //!")},
		{typeError, "Did you mean total?", wrapBody("const total = 1;\nreturn totl; //!")},
		{typeError, `import { CroftError } from "croft"`, "import { workflow } from 'croft';\nexport default workflow(() => {\nthrow new CroftError('a', 'b'); //!\n});"},
		{typeError, `import { workflow } from "croft"`, "\nexport default workflow({}, () => 1); //!"},
		{typeError, "pass it on", "async function save() {\nawait ctx.data.put('a', 1); //!\n}\n" + wrapBody("await save();")},
		{typeError, "Did you mean length?", wrapBody(`return [1, 2].lengh; //!`)},
		{typeError, "of type Date", wrapBody(`return new Date().format("YYYY"); //!`)},
		{typeError, "Did you mean customer?", wrapBody("const order = { customer: 'a' };\nreturn order.custmer; //!")},
		{typeError, "above its first use", wrapBody("const a = b + 1; //!\nconst b = 1;\nreturn a;")},
		{typeError, "Write new Map", wrapBody(`return Map(); //!`)},
		{typeError, "function price(cents: number, currency: string)", "import { price } from './lib/price';\n" + wrapBody(`return price(1); //!`) +
			"--- lib/price.ts\nexport function price(cents: number, currency: string) { return cents + currency; }"},
		{typeError, "Did you mean toUpperCase?", "import { shout } from './lib/shout.js';\n" + wrapBody(`return shout("a");`) +
			"--- lib/shout.ts\nexport function shout(text: string) {\n  return text.toUppercase(); //!\n}"},
		{typeError, "items: […]", apptest.BuildSource("triggers: [{ poll: {\nevery: '1 minute',\nfetch: async (ctx) => [1], //!\nkey: (n) => n } }]", "")},
		{config, "The fields here are", apptest.BuildSource("\ndescription: 'a',\ntrigger: [], //!\n", "await ctx.sleep(1);")},
		{config, "five fields", apptest.BuildSource("triggers: [\n{ schedule: '@daily' },\n{ schedule: '8am' }, //!\n{ schedule: '@hourly' }]", "")},
		{config, "timezone", apptest.BuildSource("triggers: [\n{ schedule: '@daily' },\n{ schedule: '@daily', tz: 'UTC' }, //!\n{ webhook: true }]", "")},
		{config, "IANA", "import { base } from './base';\n" + apptest.BuildSource("...base", "") +
			"--- base.ts\n// timezone: 'Stockholm'\nconst timezone = 'Stockholm'; //!\nexport const base = { triggers: [{ schedule: '@daily', timezone }] };"},
		{"import_not_found", "no Node modules", "import { readFileSync } from 'node:fs'; //!\n" + wrapBody(`return readFileSync("a");`)},
	})
}

func TestLintDiagnostics(t *testing.T) {
	const doubtful = "doubtful_type"
	assertDiagnostics(t, true, []diagnosticCase{
		{"unawaited_effect", "await ctx.data.put(…)", wrapBody(`ctx.data.put("a", 1); //!`)},
		{"unawaited_effect", "await ctx.sleep(…)", wrapBody(`const pause = ctx.sleep(5); //!`)},
		{"unawaited_effect", "await save(…)", "async function save(c) { await c.data.put('a', 1); }\n" + wrapBody("save(ctx); //!")},
		{"unawaited_effect", "await Promise.all(…)", wrapBody(`Promise.all([ctx.sleep(1), ctx.sleep(2)]); //!`)},
		{"unawaited_effect", "Promise.all(items.map", wrapBody(`await input.ids.map((id) => ctx.data.delete(id)); //!`)},
		{"async_callback", "for (const item of items)", wrapBody("input.ids.forEach(async (id) => { //!\nawait ctx.data.delete(id);\n});")},
		{"async_callback", "then filter", wrapBody(`return ["a"].filter(async (id) => await ctx.data.get(id)); //!`)},
		{"no_fetch", "ctx.web.get(url)", wrapBody(`await fetch("https://example.com"); //!`)},
		{"no_node", "connections", wrapBody(`return process.env.KEY; //!`)},
		{"no_node", "btoa", wrapBody(`return Buffer.from("a").toString("base64"); //!`)},
		{"no_node", "Remove the import", "import path from 'node:path'; //!\n" + wrapBody("")},
		{"no_such_global", "sandbox", wrapBody(`return new WeakRef({}); //!`)},
		{"outer_assignment", "Return the value", wrapBody("let total = 0;\nawait ctx.step('sum', () => {\ntotal += 1; //!\n});\nreturn total;")},
		{"outer_assignment", "Return the value", wrapBody("const all = [];\nawait ctx.step('sum', () => {\nall.push(1); //!\n});\nreturn all;")},
		{"ctx_in_step", "await it outside", wrapBody("await ctx.step('read', () =>\nctx.data.get('a')); //!")},
		{"async_step", "Remove async", wrapBody(`await ctx.step("one", async () => 1); //!`)},
		{"undeclared_alias", `connections: ["slack"]`, wrapBody(`await ctx.slack.post_message({ channel: "#a", text: "b" }); //!`)},
		{"undeclared_alias", `connections: ["crm"]`, wrapBody(`await ctx.crm.anything(1); //!`)},
		{"unused_alias", "Remove it", apptest.BuildSource("connections: [\n'stripe', //!\n]", "")},
		{"secret_in_source", "connection", wrapBody(`return "sk_` + `live_` + strings.Repeat("a1", 12) + `"; //!`)},
		{"secret_in_source", "connection", wrapBody("") + "--- settings.json\n{\n\"api_key\": \"" + strings.Repeat("f0", 12) + "\" //!\n}"},
		{"sql_from_strings", "Put ?", wrapBody("await ctx.records.query(´SELECT * FROM orders\nWHERE item = '${input.item}'´); //!")},
		{"sql_from_strings", "Put ?", wrapBody("let sql = 'SELECT * FROM orders';\nsql += ' WHERE id = ' + input.id; //!\nawait ctx.records.query(sql);")},
		{"unknown_stream", "orders(", wrapBody(`await ctx.records.query("SELECT * FROM order_lines"); //!`)},
		{"invalid_sql", "total DOUBLE", wrapBody(`await ctx.records.query("SELECT sum(amount) FROM orders"); //!`)},
		{"invalid_sql", "total DOUBLE", wrapBody("await ctx.records.append('orders', [{ total: 1 }]);\nawait ctx.records.query('SELECT id, totl, item FROM orders'); //!")},
		{"invalid_sql", "orders(", "const sql = 'SELECT * FORM orders'; //!\n" + wrapBody(`await ctx.records.query(sql);`)},
		{"invalid_sql", "", wrapBody(`await ctx.records.query("DELETE FROM orders"); //!`)},
		{doubtful, "status, headers, body", wrapWithConnection("api", "const reply = await ctx.api.get('/a');\nif (!reply.ok) throw new Error('no'); //!")},
		{doubtful, `"schedule"`, wrapBody(`return ctx.trigger.type === "cron"; //!`)},
		{doubtful, "Change the value", wrapBody("const count: number = 'three'; //!\nreturn count;")},
		{doubtful, "import { Context }", "function f(ctx: Context) {} //!\n" + wrapBody("f(ctx);")},
		{doubtful, "Did you mean increment?", "const count = (ctx) => ctx.data.incremnt('a'); //!\n" + wrapBody("await count(ctx);")},
		{"time_has_passed", "", apptest.BuildSource("triggers: [\n{ webhook: true },\n{ at: '2020-01-01T00:00:00Z' }, //!\n]", "")},
	})
}

func TestTypeErrorBlocksVersionAndLintDoesNot(t *testing.T) {
	s := apptest.New(t)
	assert.JSONEq(t, `[true,["unawaited_effect"]]`, s.Write("flow", "", "ctx.sleep(1); return 1;").Get("[live,lints.#.code]").Raw)
	envelope := s.Call("workflow_write", apptest.Args{"workflow": "flow", "content": wrapBody("return '😀' + ctx.run.idd;")})
	assert.JSONEq(t, `[false,false,3,22,{"nodes":[],"edges":[]}]`, envelope.Get("[ok,live,errors.0.line,errors.0.column,graph]").Raw)
	assert.Equal(t, "1", runAndGetOutput(s, "flow"))
}

func TestAConfigErrorHidesNoTypeError(t *testing.T) {
	envelope := dryRunWrite(apptest.New(t), apptest.BuildSource("timeout: true", "await ctx.data.put('a');"))
	assert.JSONEq(t, `["invalid_config","type_error"]`, envelope.Get("errors.#.code").Raw)
}

func TestAnAliasIsTypedAsItsConnection(t *testing.T) {
	s := apptest.New(t)
	source := apptest.BuildSource("connections: [\n'crm', 'email']", "await ctx.crm.find('a');\nawait ctx.email.send({ to: 'me@example.com', subject: 'A' });")
	assert.JSONEq(t, `[true,["crm"],[["mail_to_outbox",3]]]`, dryRunWrite(s, source).Get("[ok,connection_issues.#.alias,lints.#.[code,line]]").Raw)

	s.CreateConnection("http", "crm", apptest.Args{"base_url": "http://127.0.0.1:9"})
	envelope := dryRunWrite(s, source)
	require.False(t, envelope.Get("ok").Bool())
	assert.Contains(t, envelope.Get("errors.0.hint").Str, "get, post, put")
}
