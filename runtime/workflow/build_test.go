package workflow_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"croft/app/apptest"
)

// generateLongWorkflow returns source with ten lines per section.
func generateLongWorkflow(sections int) string {
	var helpers, calls strings.Builder
	for i := range sections {
		fmt.Fprintf(&helpers, `async function section%d(ctx: Context, day: string) {
  const { rows } = await ctx.records.query("SELECT item, total FROM orders WHERE date = ? LIMIT %d", [day]);
  const lines = rows.filter((row) => row.total > %[1]d).map((row) => row.item + ": " + row.total.toFixed(2));
  if (lines.length === 0) return 0;
  for (const line of lines) await ctx.api.post("/lines", { json: { line, day } }, { retry: { attempts: 3 } });
  await ctx.slack.post_message({ channel: "#sales", text: lines.join("\n") });
  return await ctx.step("count", () => new Set(lines).size);
}

`, i, 1+i%5)
		fmt.Fprintf(&calls, "  await section%d(ctx, input.day);\n", i)
	}
	return "import type { Context } from 'croft';\n" + helpers.String() + apptest.BuildSource(`connections: ["api", "slack"], triggers: [{schedule: "@daily"}]`, calls.String())
}

func BenchmarkWrite(b *testing.B) {
	for name, sections := range map[string]int{"200 lines": 20, "200 kB": 340, "2 MB": 3400} {
		b.Run(name, func(b *testing.B) {
			s, source, n := newServerWithOrders(b), generateLongWorkflow(sections), 0
			write := func() {
				n++
				envelope := s.Call("workflow_write", apptest.Args{"workflow": "flow", "content": fmt.Sprintf("console.log(%d);\n%s", n, source)})
				require.Equal(b, `[[],[],[]]`, envelope.Get("[errors,lints,tests.#(passed==false)#]").Raw)
			}
			write()
			for i := 0; i < 5 && name == "200 lines"; i++ { // each of its pinned tests has twenty steps
				day := fmt.Sprint("2001-01-0", i+1)
				run := s.Call("workflow_run", apptest.Args{"workflow": "flow", "input": apptest.Args{"day": day}})
				require.Equal(b, "completed", run.Get("status").Str, run.Raw)
				s.Call("run_pin_as_test", apptest.Args{"run_id": run.Get("run_id").Str, "name": day})
			}
			for b.Loop() {
				write()
			}
		})
	}
}

func TestCheckerTimeoutAffectsOnlyThatSource(t *testing.T) {
	s := apptest.New(t)
	var source strings.Builder
	source.WriteString("type D = '0'|'1'|'2'|'3'|'4'|'5'|'6'|'7'|'8';\n")
	for i := range 1000 { // each is a union of 59,049 texts
		fmt.Fprintf(&source, "let v%d: ´%[1]d-${D}${D}${D}${D}${D}´;\n", i)
	}
	failure := dryRunWrite(s, source.String()+wrapBody("")).Get("errors.0")
	assert.Equal(t, "limit_exceeded", failure.Get("code").Str)
	assert.Contains(t, failure.Get("message").Str, "3s and 1024 MB")
	s.Write("flow", "", "return 1;")
}
