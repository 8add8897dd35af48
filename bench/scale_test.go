//go:build unix

package main

import (
	"encoding/json"
	"fmt"
	goruntime "runtime"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/jonboulle/clockwork"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"croft/app"
	"croft/app/apptest"
	"croft/kv"
	"croft/runtime/engine"
	"croft/runtime/query"
	"croft/runtime/store"
	"croft/runtime/workflow"
)

// These benchmarks each time one large job: run them with -benchtime 1x.

func TestMain(m *testing.M) { apptest.Main(m) }

func useRealClock(c *app.Config) { c.Clock = clockwork.NewRealClock() }

func runInParallel(b *testing.B, count int, work func(i int) error) {
	b.Helper()
	var group errgroup.Group
	group.SetLimit(64)
	for i := range count {
		group.Go(func() error { return work(i) })
	}
	require.NoError(b, group.Wait())
}

func startRuns(b *testing.B, s *apptest.Server, name string, count int, input func(i int) any) {
	b.Helper()
	w, err := kv.Read(s.DB, func(tx *kv.Tx) (workflow.Workflow, error) { return workflow.Find(tx, s.Access, name) })
	require.NoError(b, err)
	runInParallel(b, count, func(i int) error {
		encoded, _ := json.Marshal(input(i))
		draft, err := s.Engine.Prepare(b.Context(), s.Access, engine.Launch{Workflow: w, Trigger: store.Trigger{Type: store.TriggerManual}, Input: encoded})
		if err == nil {
			_, err = draft.StartBeforeCommit()
		}
		return err
	})
}

func waitUntilNoRuns(s *apptest.Server, statuses ...string) {
	for _, status := range statuses {
		apptest.WaitUntil(s.T, "no run to be "+status, func() bool { return s.Read("/runs?status="+status).Get("runs.#").Int() == 0 })
	}
}

func listAllRuns(b *testing.B, s *apptest.Server) []query.RunReport {
	runs, err := kv.Read(s.DB, func(tx *kv.Tx) ([]query.RunReport, error) {
		return s.Engine.ListRuns(tx, s.Access, query.RunFilter{}, 0)
	})
	require.NoError(b, err)
	return runs
}

func getHeapMegabytes() float64 {
	goruntime.GC()
	var stats goruntime.MemStats
	goruntime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc+stats.StackInuse) / (1 << 20)
}

func getCPUTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	require.NoError(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func measureMilliseconds(work func()) float64 {
	startTime := time.Now()
	work()
	return float64(time.Since(startTime).Microseconds()) / 1000
}

func BenchmarkParkedRuns(b *testing.B) {
	s := apptest.New(b)
	source, err := sources.ReadFile("workflows/sleeper.ts")
	require.NoError(b, err)
	s.Call("workflow_write", apptest.Args{"workflow": "sleeper", "content": string(source)})
	s.Stop()
	b.ReportMetric(measureMilliseconds(s.Open), "start-empty-ms")
	before := getHeapMegabytes()
	b.ReportMetric(measureMilliseconds(func() {
		startRuns(b, s, "sleeper", 100_000, func(int) any { return nil })
		waitUntilNoRuns(s, "queued", "running")
	}), "park-all-ms")
	b.ReportMetric(getHeapMegabytes()-before, "added-heap-MB")
	s.Stop()
	b.ReportMetric(measureMilliseconds(s.Open), "start-full-ms")
	s.Clock.Advance(8 * 24 * time.Hour)
	b.ReportMetric(measureMilliseconds(func() { waitUntilNoRuns(s, "sleeping", "running") }), "wake-all-ms")
}

func BenchmarkArmedSchedules(b *testing.B) {
	s := apptest.New(b, useRealClock)
	// Ten schedules a workflow, none of which fires within the hour.
	hour := (time.Now().UTC().Hour() + 12) % 24
	runInParallel(b, 1000, func(i int) error {
		triggers := ""
		for day := range 10 {
			triggers += fmt.Sprintf(`{schedule: "%d %d %d * *"},`, i%60, hour, day+1)
		}
		_, err := s.Workflows.WriteFile(b.Context(), s.Access, workflow.Change{Workflow: fmt.Sprint("w", i)}, "", apptest.BuildSource("triggers: ["+triggers+"]", ""))
		return err
	})
	s.Restart(0)
	goruntime.GC()
	const idle = 10 * time.Second
	used := getCPUTime(b)
	time.Sleep(idle)
	b.ReportMetric(100*float64(getCPUTime(b)-used)/float64(idle), "idle-%core")

	// Then 100 one-off triggers and 1,000 parked sleeps, spread over five seconds.
	first := time.Now().Add(5 * time.Second).Truncate(time.Millisecond)
	triggers := ""
	for i := range 100 {
		triggers += fmt.Sprintf(`{at: %q},`, first.Add(time.Duration(i)*50*time.Millisecond).Format(time.RFC3339Nano))
	}
	s.Write("timed", "triggers: ["+triggers+"]", `if (input.at) await ctx.sleep_until(input.at);
return Date.now() - (input.at ?? ctx.trigger.scheduled_at!.getTime());`)
	startRuns(b, s, "timed", 1000, func(i int) any { return apptest.Args{"at": first.UnixMilli() + int64(5*i)} })
	time.Sleep(time.Until(first) + 6*time.Second)
	var lateness []float64
	for _, run := range listAllRuns(b, s) {
		lateness = append(lateness, s.WaitForStatus(run.ID.String(), "completed").Get("output").Float())
	}
	require.Len(b, lateness, 1100)
	slices.Sort(lateness)
	b.ReportMetric(lateness[len(lateness)*99/100], "p99-late-ms")
}

func BenchmarkLongLog(b *testing.B) {
	s := apptest.New(b, useRealClock)
	for name, step := range map[string]string{"read": `ctx.data.get("n")`, "write": `ctx.data.increment("n")`} {
		s.Write("long", "", `for (let i = 0; i < 5000; i++) await `+step+`;`)
		id := s.Call("workflow_run", apptest.Args{"workflow": "long", "wait_seconds": 300}).Get("run_id").Str
		at := func(n int) time.Time { return s.Read(fmt.Sprint("/runs/", id, "/steps/", n)).Get("ended_at").Time() }
		b.ReportMetric(float64(at(501).Sub(at(1)).Milliseconds()), name+"-first-500-ms")
		b.ReportMetric(float64(at(5000).Sub(at(4500)).Milliseconds()), name+"-last-500-ms")
	}
}

func BenchmarkLargeWork(b *testing.B) {
	s := apptest.New(b, useRealClock)
	for name, body := range map[string]string{
		"result-5MB": `return (await ctx.step("s", () => "x".repeat(5_000_000))).length;`,
		"steps-100k": `for (let i = 0; i < 100_000; i++) await ctx.step("s", () => i);`,
		"replay-99k": `for (let i = 0; i < 99_000; i++) await ctx.step("s", () => i); await ctx.hook("h");`,
		"group-100k": `const rows = await ctx.step("s", () => Array.from({length: 100_000}, (_, i) => ({id: i, key: "k" + i % 97, n: i * 7919 % 1000})));
const totals: Record<string, number> = {};
for (const row of rows.sort((a, b) => a.n - b.n)) totals[row.key] = (totals[row.key] ?? 0) + row.n;
return totals;`,
	} {
		s.Write("large", "", body)
		tool, args := "workflow_run", apptest.Args{"workflow": "large"}
		if name == "replay-99k" {
			tool, args = "hook_resume", apptest.Args{"run_id": s.Call(tool, args).Get("run_id").Str, "hook": "h", "value": 1}
		}
		b.ReportMetric(measureMilliseconds(func() { require.Equal(b, "completed", s.Call(tool, args).Get("status").Str) }), name+"-ms")
	}
}
