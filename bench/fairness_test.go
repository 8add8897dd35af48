//go:build unix

package main

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"croft/app/apptest"
)

// BenchmarkRunBesideABacklog times a three-step run over MCP, alone and while another workspace has 20,000 runs due.
func BenchmarkRunBesideABacklog(b *testing.B) {
	const scope, backlog = "quiet/main", 20_000
	s := apptest.New(b)
	key, err := s.Accounts.AdminKey("quiet@example.com", scope)
	require.NoError(b, err)
	quiet := apptest.Connect(b, s.URL+"/mcp", key)
	quiet.Call("workflow_write", apptest.Args{
		"scope": scope, "workflow": "quiet", "content": apptest.BuildSource("", `for (let i = 0; i < 3; i++) await ctx.data.increment("n");`),
	})
	measure := func(name string, more func(done int) bool) {
		var times []float64
		for more(len(times)) {
			times = append(times, measureMilliseconds(func() {
				require.Equal(b, "completed", quiet.Call("workflow_run", apptest.Args{"scope": scope, "workflow": "quiet"}).Get("status").Str)
			}))
		}
		slices.Sort(times)
		b.ReportMetric(times[len(times)/2], name+"-p50-ms")
		b.ReportMetric(times[len(times)*99/100], name+"-p99-ms")
	}
	measure("alone", func(done int) bool { return done < 200 })

	s.Write("busy", "", `await ctx.sleep("1 hour");
await ctx.step("work", () => Array.from({length: 2000}, (_, i) => i).reduce((a, b) => a + b));
await ctx.data.increment("done");`)
	s.Call("data_put", apptest.Args{"name": "done", "value": 0})
	startRuns(b, s, "busy", backlog, func(int) any { return nil })
	waitUntilNoRuns(s, "queued", "running")
	s.Clock.Advance(2 * time.Hour)
	measure("backlogged", func(int) bool { return s.Read("/data/done").Get("value").Int() < backlog })
}
