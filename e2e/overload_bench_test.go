package e2e

import (
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/shirou/gopsutil/v4/process"
	"github.com/stretchr/testify/require"

	"croft/app/apptest"
	"croft/internal/testtool"
)

// measureCPUSeconds sums the processor time of the server and its workers, and returns the workers' process ids.
func (s *server) measureCPUSeconds() (seconds float64, workerIDs []int32) {
	for _, worker := range s.listWorkers() {
		workerIDs = append(workerIDs, worker.Pid)
	}
	for _, id := range append(slices.Clone(workerIDs), int32(s.process.Process.Pid)) {
		times, err := (&process.Process{Pid: id}).Times()
		require.NoError(s.t, err)
		seconds += times.User + times.System
	}
	return seconds, workerIDs
}

// runLargeDocumentLoad starts runCount runs that each read a 1 MB document and take six steps, on a new server.
// It calls whileRunning until all have completed, and returns the processor time that the server and its workers used.
func runLargeDocumentLoad(b *testing.B, runCount int, whileRunning func(runOtherWorkspace func())) (cpuSeconds float64) {
	const otherScope = "other/main"
	metricsAddress := testtool.GetFreeAddress(b)
	s := startServer(b, "--metrics", metricsAddress).login()
	defer s.kill()
	other := apptest.Connect(b, s.url+"/mcp", strings.TrimSpace(s.runCommand("", "admin", "key", "--email", "other@example.com", "--scope", otherScope)))
	other.Call("workflow_write", apptest.Args{
		"scope": otherScope, "workflow": "small", "content": apptest.BuildSource("", `for (let i = 0; i < 3; i++) await ctx.data.increment("n");`),
	})
	var items []apptest.Args
	for index := range 16_000 {
		items = append(items, apptest.Args{"id": index, "name": fmt.Sprint("item ", index), "price": 12.5, "tags": []string{"a", "b"}})
	}
	s.Call("data_put", apptest.Args{"name": "catalog", "value": items})
	s.Call("data_put", apptest.Args{"name": "completed", "value": 0})
	webhook := s.Write("large", `triggers: [{webhook: true}]`, `const items = await ctx.data.get<unknown[]>("catalog");
for (let i = 0; i < 4; i++) await ctx.data.increment("steps");
await ctx.data.increment("completed");
return items?.length;`).Get("triggers.0.url").Str

	secondsBefore, workerIDs := s.measureCPUSeconds()
	statuses := make(chan int, runCount)
	for range runCount {
		go func() { status, _ := apptest.Post(b, webhook, "{}"); statuses <- status }()
	}
	for range runCount {
		require.Equal(b, http.StatusAccepted, <-statuses)
	}
	for start := time.Now(); s.Read("/data/completed").Get("value").Int() < int64(runCount); {
		require.Less(b, time.Since(start), 45*time.Second, "the runs did not complete")
		whileRunning(func() {
			require.Equal(b, "completed", other.Call("workflow_run", apptest.Args{"scope": otherScope, "workflow": "small"}).Get("status").Str)
		})
		for _, worker := range s.listWorkers() {
			workerIDs = append(workerIDs, worker.Pid)
		}
	}
	secondsAfter, survivingIDs := s.measureCPUSeconds()
	response, err := http.Get("http://" + metricsAddress + "/metrics")
	require.NoError(b, err)
	defer response.Body.Close()
	metrics, err := io.ReadAll(response.Body)
	require.NoError(b, err)
	b.Logf("%d runs: %.2f CPU-s, %s", runCount, secondsAfter-secondsBefore, regexp.MustCompile(`(?m)^croft_sandbox_.*`).FindAll(metrics, -1))
	require.Subset(b, survivingIDs, workerIDs, "a worker was killed")
	return secondsAfter - secondsBefore
}

// BenchmarkLargeRuns compares the processor time of 15 and 150 memory-intensive runs, and then times
// another workspace's three-step run beside 150 of them.
func BenchmarkLargeRuns(b *testing.B) {
	const pollInterval = 50 * time.Millisecond
	var smallSeconds, largeSeconds float64
	var latencies []float64
	for b.Loop() {
		smallSeconds += runLargeDocumentLoad(b, 15, func(func()) { time.Sleep(pollInterval) })
		largeSeconds += runLargeDocumentLoad(b, 150, func(func()) { time.Sleep(pollInterval) })
		runLargeDocumentLoad(b, 150, func(runOtherWorkspace func()) {
			start := time.Now()
			runOtherWorkspace()
			latencies = append(latencies, time.Since(start).Seconds()*1000)
			time.Sleep(pollInterval)
		})
	}
	slices.Sort(latencies)
	medianLatency := latencies[len(latencies)/2]
	b.ReportMetric(smallSeconds/float64(b.N), "cpu-s/15-runs")
	b.ReportMetric(largeSeconds/float64(b.N), "cpu-s/150-runs")
	b.ReportMetric(medianLatency, "other-p50-ms")
	b.ReportMetric(latencies[len(latencies)*99/100], "other-p99-ms")
	require.LessOrEqual(b, largeSeconds/smallSeconds, 12.0, "CPU seconds: %.2f for 15 runs, %.2f for 150", smallSeconds, largeSeconds)
	require.Less(b, medianLatency, 100.0)
}
