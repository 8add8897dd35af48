//go:build linux

package main

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"croft/app/apptest"
)

// BenchmarkSurface calls every tool and resource with three input sizes, to reveal superlinear costs. Run it with
// -benchtime 3x.
func BenchmarkSurface(b *testing.B) {
	for _, size := range []int{20, 2000, 20_000} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			s := surfaceFixture{apptest.New(b, useRealClock), b, size}
			s.benchmarkAuthoring()
			s.benchmarkRuns()
			s.benchmarkData()
			s.benchmarkTool("workspace_create", func(i int) args { return args{"name": fmt.Sprint("Team ", i)} })
			s.benchmarkResources("", "/types", "/workflows", "/runs", "/outbox", "/search?q=kettle", "croft://workspaces", "croft://sdk/reference", "croft://providers")
		})
	}
}

type args = apptest.Args

// surfaceFixture has an input size, in lines, steps or rows of about 100 bytes.
type surfaceFixture struct {
	*apptest.Server
	b    *testing.B
	size int
}

// benchmarkTool times a tool. buildArgs receives the number of earlier calls.
func (s surfaceFixture) benchmarkTool(tool string, buildArgs func(i int) args) {
	s.b.Run(tool, func(b *testing.B) {
		i := 0
		runTimedLoop(b, func() { s.Call(tool, buildArgs(i)); i++ })
	})
}

func (s surfaceFixture) benchmarkResources(uris ...string) {
	for _, uri := range uris {
		name := strings.ReplaceAll(idPattern.ReplaceAllString(strings.TrimPrefix(uri, "croft:/"), "id"), "/", "_")
		s.b.Run("read"+name, func(b *testing.B) {
			runTimedLoop(b, func() { _, code := s.TryRead(uri); require.Empty(b, code) })
		})
	}
}

var idPattern = regexp.MustCompile(`[0-9a-f-]{36}|[0-9]+$`)

// preparedItemCount is how many items are created for a tool that consumes one per call. It is enough for -benchtime 3x.
const preparedItemCount = 6

func (s surfaceFixture) benchmarkAuthoring() {
	var code strings.Builder
	for i := range s.size {
		fmt.Fprintf(&code, "export function price%d(order: { total: number }) { return Math.round(order.total * %d) / 100; }\n", i, i)
	}
	source := func(i int) string {
		return apptest.BuildSource("", fmt.Sprintf("return price%d({ total: %d });", s.size-1, i)) + code.String()
	}
	s.benchmarkTool("workflow_write", func(i int) args {
		return args{"workflow": fmt.Sprint("source", i), "content": source(i)}
	})
	require.True(s.b, s.Read("/workflows/source0").Get("live_version").Int() > 0, "it did not compile")
	s.benchmarkTool("workflow_edit", func(i int) args {
		return args{"workflow": "source0", "old_string": fmt.Sprintf("total: %d }", i), "new_string": fmt.Sprintf("total: %d }", i+1)}
	})
	s.benchmarkResources("/workflows/source0", "/workflows/source0/files/index.ts")
	s.benchmarkTool("workflow_delete", func(i int) args {
		name := fmt.Sprint("source", i)
		require.NoError(s.b, s.Workflows.SetPaused(s.Access, name, true))
		return args{"workflow": name}
	})
}

func (s surfaceFixture) benchmarkRuns() {
	s.Write("loop", `on_failure: "ignore"`, fmt.Sprintf(`for (let i = 0; i < %d; i++) console.log(await ctx.step("s", () => ({ i, note: "kettle" })));
if (input.ask) await ctx.hook("go");
await ctx.step("last", () => 1);`, s.size))
	start := func(input args) string {
		return s.Call("workflow_run", args{"workflow": "loop", "input": input}).Get("run_id").Str
	}
	run := start(nil)
	var waiting, ended []string
	for range preparedItemCount {
		waiting, ended = append(waiting, start(args{"ask": true})), append(ended, start(nil))
	}
	s.benchmarkTool("workflow_run", func(int) args { return args{"workflow": "loop"} })
	s.benchmarkTool("hook_resume", func(i int) args { return args{"run_id": waiting[i], "hook": "go", "value": 1} })
	s.benchmarkTool("run_resume", func(i int) args { return args{"run_id": ended[i], "step": s.size + 1} })
	s.benchmarkTool("run_fork", func(int) args { return args{"run_id": run} })
	s.benchmarkTool("run_pin_as_test", func(int) args { return args{"run_id": run, "name": "pinned"} })
	s.benchmarkTool("test_run", func(int) args { return args{"workflow": "loop"} })
	s.benchmarkResources("/runs/"+run, "/runs/"+run+"/steps", fmt.Sprint("/runs/", run, "/steps/", s.size), "/runs/"+run+"/logs", "/workflows/loop/runs")
}

func (s surfaceFixture) benchmarkData() {
	rows := buildSalesRows(s.size)
	page := strings.Repeat("<p>Kettles sold in March, by the day and by the shop, with the total for each of them.</p>\n", s.size)
	s.benchmarkTool("records_append", func(int) args { return args{"stream": "sales", "rows": rows} })
	s.benchmarkTool("records_query", func(int) args { return args{"sql": "SELECT item, sum(total) FROM sales GROUP BY 1 ORDER BY 2"} })
	s.benchmarkTool("data_put", func(i int) args { return args{"name": fmt.Sprint("d", i), "value": rows} })
	s.benchmarkTool("file_put", func(i int) args { return args{"name": "page.html", "text": fmt.Sprint(page, i)} })
	var artifacts []string
	for range preparedItemCount {
		artifacts = append(artifacts, s.Call("artifact_create", args{"title": "Sales", "html": page}).Get("artifact_id").Str)
	}
	s.benchmarkTool("artifact_create", func(int) args { return args{"title": "Sales", "html": page} })
	s.benchmarkTool("artifact_update", func(i int) args { return args{"artifact_id": artifacts[0], "html": fmt.Sprint(page, i)} })
	s.benchmarkResources("/data", "/data/d0", "/records", "/records/sales", "/files", "/files/page.html", "/artifacts", "/artifacts/"+artifacts[0])
	s.benchmarkTool("data_delete", func(i int) args { return args{"name": fmt.Sprint("d", i)} })
	s.benchmarkTool("artifact_delete", func(i int) args { return args{"artifact_id": artifacts[i]} })
}
