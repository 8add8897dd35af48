package workflow_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"

	"croft/app/apptest"
)

func runAndGetOutput(s *apptest.Server, workflow string) string {
	s.T.Helper()
	return s.Call("workflow_run", apptest.Args{"workflow": workflow}).Get("output").String()
}

func TestAWorkflowOfSeveralFiles(t *testing.T) {
	s := apptest.New(t)
	envelope := s.Call("workflow_write", apptest.Args{"workflow": "flow", "files": apptest.Args{
		"./index.ts":   "import { greet } from './lib/greet.js';\nimport names from './names.json';\n" + apptest.BuildSource("", "return greet(names[0]);"),
		"lib/greet.ts": "export function greet(name: string) {\n  if (!name) throw new Error('nobody');\n  return 'Hello, ' + name;\n}",
		"names.json":   `["world"]`,
	}})
	assert.JSONEq(t, `[true,true,[]]`, envelope.Get("[ok,live,errors]").Raw)
	assert.Equal(t, "Hello, world", runAndGetOutput(s, envelope.Get("workflow_id").Str))

	s.Call("workflow_write", apptest.Args{"workflow": "FLOW", "path": "names.json", "content": `[""]`})
	assert.JSONEq(t, `["lib/greet.ts",2]`, s.Call("workflow_run", apptest.Args{"workflow": "flow"}).Get("error.[file,line]").Raw)

	envelope = s.Call("workflow_write", apptest.Args{"workflow": "flow", "files": apptest.Args{"names.json": nil}})
	assert.JSONEq(t, `["import_not_found","index.ts",2]`, envelope.Get("errors.0.[code,file,line]").Raw)
	assert.JSONEq(t, `["index.ts","lib/greet.ts"]`, s.Read("/workflows/flow").Get("files").Raw)
}

func TestABrokenWriteIsSavedAndTheLastGoodOneKeepsRunning(t *testing.T) {
	s := apptest.New(t)
	broken := apptest.BuildSource("", "return 2 +;")
	envelope := s.Call("workflow_write", apptest.Args{"workflow": "flow", "content": broken, "path": "main.ts"})
	assert.JSONEq(t, `[false,false,"syntax_error","index.ts",3,11,"saved_as_index"]`, envelope.Get("[ok,live,errors.0.code,errors.0.file,errors.0.line,errors.0.column,lints.0.code]").Raw)
	s.RequireError("not_compiled", "workflow_run", apptest.Args{"workflow": "flow"})

	good := s.Write("flow", `triggers: [{schedule: "@daily"}]`, "return 1;").Get("hash").Str
	envelope = s.Call("workflow_write", apptest.Args{"workflow": "flow", "content": broken})
	assert.JSONEq(t, `[false,false,"`+good+`","schedule"]`, envelope.Get("[ok,live,live_hash,triggers.0.type]").Raw)
	assert.Equal(t, "1", runAndGetOutput(s, "flow"))
	saved, _ := s.TryRead("/workflows/flow/files/index.ts")
	assert.Equal(t, broken, saved)

	s.Call("workflow_edit", apptest.Args{"workflow": "flow", "old_string": "+;", "new_string": "+ 3;", "expected_hash": envelope.Get("hash").Str})
	assert.Equal(t, "5", runAndGetOutput(s, "flow"))
}

func TestARefusedChangeAndADryRunChangeNothing(t *testing.T) {
	s := apptest.New(t)
	hash := s.Write("flow", "", "return 7 + 7;").Get("hash").Str
	many := apptest.Args{}
	for i := range 200 {
		many[fmt.Sprint(i, ".ts")] = ""
	}
	for _, c := range []struct {
		code, expectedMessage, tool string
		args                        apptest.Args
	}{
		{"match_count", "2 times", "workflow_edit", apptest.Args{"old_string": "7", "new_string": "8"}},
		{"match_count", "0 times", "workflow_edit", apptest.Args{"old_string": "9", "new_string": "8", "replace_all": true}},
		{"invalid_argument", "no file", "workflow_edit", apptest.Args{"old_string": "7", "new_string": "8", "path": "x.ts"}},
		{"not_found", "not found", "workflow_edit", apptest.Args{"old_string": "7", "new_string": "8", "workflow": "other"}},
		{"conflict", "no longer", "workflow_write", apptest.Args{"content": "", "expected_hash": "stale"}},
		{"invalid_argument", "either", "workflow_write", apptest.Args{}},
		{"invalid_argument", "path", "workflow_write", apptest.Args{"content": "", "path": "../x.ts"}},
		{"invalid_argument", "name", "workflow_write", apptest.Args{"content": "", "workflow": "a/b"}},
		{"limit_exceeded", "2 MB", "workflow_write", apptest.Args{"content": strings.Repeat(" ", 2<<20+1)}},
		{"limit_exceeded", "200", "workflow_write", apptest.Args{"files": many}},
	} {
		if c.args["workflow"] == nil {
			c.args["workflow"] = "flow"
		}
		assert.Contains(t, s.RequireError(c.code, c.tool, c.args).Get("message").Str, c.expectedMessage)
	}
	edit := apptest.Args{"workflow": "flow", "old_string": "7", "new_string": "8", "replace_all": true, "dry_run": true}
	assert.JSONEq(t, `[true,false]`, s.Call("workflow_edit", edit).Get("[ok,live]").Raw)
	s.Call("workflow_write", apptest.Args{"workflow": "new", "content": apptest.BuildSource("", ""), "dry_run": true})
	assert.JSONEq(t, `["flow"]`, s.Read("").Get("workflows.#.name").Raw)
	assert.Equal(t, hash, s.Read("/workflows/flow").Get("hash").Str)

	delete(edit, "dry_run")
	s.Call("workflow_edit", edit)
	assert.Equal(t, "16", runAndGetOutput(s, "flow"))
}

func TestConcurrentEditsAreAllApplied(t *testing.T) {
	s := apptest.New(t)
	s.Write("flow", "", "return ['a0', 'b0', 'c0', 'd0'].join('');")
	var group sync.WaitGroup
	for _, letter := range "abcd" {
		group.Go(func() {
			s.Call("workflow_edit", apptest.Args{"workflow": "flow", "old_string": string(letter) + "0", "new_string": string(letter) + "1"})
		})
	}
	group.Wait()
	assert.Equal(t, "a1b1c1d1", runAndGetOutput(s, "flow"))
}

func TestABadConfigIsAnErrorAtItsLine(t *testing.T) {
	s := apptest.New(t)
	for config, expectedMessage := range map[string]string{
		`triggers: [{schedule: "0 25 * * *"}]`:                    "not a cron line",
		`triggers: [{schedule: "0 0 30 2 *"}]`:                    "never occurs",
		`triggers: [{schedule: "@daily", timezone: "Mars/Base"}]`: "not a time zone",
		`triggers: [{schedule: "@daily", catch_up: "some"}]`:      `must be one of "latest"`,
		`triggers: [{cron: "0 8 * * *"}]`:                         "is not a trigger",
		`triggers: [{at: "2030-01-01 09:00"}]`:                    "with a zone",
		`triggers: [{webhook: true}, {webhook: true}]`:            "only one webhook",
		`triggers: [{poll: {every: "1 minute", key: String}}]`:    "fetch: must be a function",
		`triggers: {schedule: "@daily"}`:                          "must be an array",
		`timeout: "a month"`:                                      "is not a duration",
		`input: {type: "strng"}`:                                  "not a valid JSON Schema",
		`input: {$ref: "file:///etc/hostname"}`:                   "not a valid JSON Schema",
		`concurrency: {limit: 0}`:                                 "at least 1",
		`connections: ["data"]`:                                   "data",
		`on_failure: "shout"`:                                     `must be one of "notify"`,
		`trigger: []`:                                             "no such field",
	} {
		envelope := s.Call("workflow_write", apptest.Args{"workflow": "flow", "content": apptest.BuildSource("\ndescription: 'x',\n"+config+"\n", "")})
		assert.JSONEq(t, `[false,"invalid_config",4]`, envelope.Get("[ok,errors.0.code,errors.0.line]").Raw, config)
		assert.Contains(t, envelope.Get("errors.0.message").Str, expectedMessage, config)
	}
}

func TestSourceWithoutWorkflowGetsHint(t *testing.T) {
	s := apptest.New(t)
	for source, code := range map[string]string{
		"":                                  "no_workflow",
		"export default async () => 1;":     "no_workflow",
		"export const x = 1;":               "no_workflow",
		`import fs from "node:fs"; fs.x();`: "import_not_found",
		`JSON.parse("{");` + apptest.BuildSource("", ""): "load_error",
		`await 1;` + apptest.BuildSource("", ""):         "syntax_error",
	} {
		failure := s.Call("workflow_write", apptest.Args{"workflow": "flow", "content": source}).Get("errors.0")
		assert.Equal(t, code, failure.Get("code").Str, "%s: %s", source, failure)
		assert.NotEmpty(t, failure.Get("hint").Str, source)
	}
}

func TestRuntimeErrorsAreDetectedStatically(t *testing.T) {
	s := apptest.New(t)
	for _, c := range []struct{ code, statement string }{
		{"invalid_duration", `await ctx.sleep("tomorrow");`},
		{"invalid_duration", `await ctx.hook("h", {timeout: "3 dayz"});`},
		{"invalid_duration", `await ctx.http.get("/", {}, {retry: {backoff: "soon"}});`},
		{"invalid_schema", `await ctx.hook("h", {schema: {type: "object", properties: {a: {type: "txt"}}}});`},
		{"outer_assignment", `await ctx.step("s", () => { for (const item of items) item.n++ });`},
		{"outer_assignment", `await ctx.step("s", () => items.filter(Boolean).forEach((item) => item.n = 2));`},
		{"outer_assignment", `await ctx.step("s", () => { const item = items[0]; item.n = 2 });`},
		{"outer_assignment", `await ctx.step("s", () => items.sort());`},
		{"", `await ctx.step("s", () => items.map((item) => ({...item})).map((item) => item.n++));`},
		{"", `await ctx.step("s", () => { const copy = items.slice(); copy.sort(); for (let n of copy) n = copy[0] });`},
		{"", `await ctx.data.put("settings", {timeout: "soon"}); await ctx.hook("h", {schema: {maximum: input.n}});`},
	} {
		source := apptest.BuildSource(`connections: ["http"]`, "const items = [{n: 1}]; await ctx.http.get('/');\n"+c.statement)
		found := s.Call("workflow_write", apptest.Args{"workflow": "flow", "content": source}).Get("[errors,lints]|@flatten|#.[code,line]").Raw
		if c.code == "" {
			assert.JSONEq(t, `[]`, found, c.statement)
		} else {
			assert.JSONEq(t, `[["`+c.code+`",4]]`, found, c.statement)
		}
	}
}
