package e2e

import (
	"flag"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/shirou/gopsutil/v4/process"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"croft/internal/testtool"
)

var soak = flag.Duration("soak", 30*time.Minute, "how long BenchmarkSoak goes on")

// BenchmarkSoak fails if any metric's median in the last quarter is well above its median in the second quarter.
func BenchmarkSoak(b *testing.B) {
	const clients, samples = 4, 120
	metrics := testtool.GetFreeAddress(b)
	l := newWorkload(startServer(b, "--metrics", metrics, "--retain", max(*soak/20, 10*time.Second).String()).login())
	end := time.Now().Add(*soak)
	var lastID atomic.Int64
	var working sync.WaitGroup
	for client := range clients {
		working.Go(func() {
			for ticks := time.Tick(500 * time.Millisecond); (<-ticks).Before(end) && l.ctx.Err() == nil; {
				l.checkOrder(l.placeOrder(int(lastID.Add(1)), strconv.Itoa(client)))
			}
		})
	}
	b.Cleanup(working.Wait)

	series := map[string][]float64{}
	for i, ticks := 0, time.Tick(*soak/samples); i < samples; i++ {
		<-ticks
		values := l.collectMetrics("http://" + metrics + "/metrics")
		for name, value := range values {
			series[name] = append(series[name], value)
		}
		if i%4 == 3 {
			fmt.Printf("%s %d orders%v\n", time.Now().Format(time.TimeOnly), lastID.Load(), metricValues(values))
		}
	}
	working.Wait()
	l.checkTotals(int(lastID.Load()))
	assert.Empty(b, l.violations)
	median := func(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }
	for _, name := range slices.Sorted(maps.Keys(series)) {
		early, late := median(series[name][samples/4:samples/2]), median(series[name][samples*3/4:])
		fmt.Printf("%-20s %6.1f, then %6.1f\n", name, early, late)
		assert.LessOrEqual(b, late, 1.1*early+5, "%s grew", name)
	}
}

type metricValues map[string]float64

func (p metricValues) Format(out fmt.State, _ rune) {
	for _, name := range slices.Sorted(maps.Keys(p)) {
		fmt.Fprintf(out, " %s=%.0f", name, p[name])
	}
}

// collectMetrics reports the maximum over the workers, because idle workers start and exit. Memory excludes mapped files, which
// the kernel can evict at any time.
func (l *workload) collectMetrics(metricsURL string) map[string]float64 {
	workers := l.listWorkers()
	values := map[string]float64{"workers": float64(len(workers)), "worker-MB": 0, "worker-files": 0, "worker-threads": 0}
	recordProcess := func(who string, p *process.Process) {
		memory, err := p.MemoryInfoEx()
		if err != nil { // it has just exited
			return
		}
		files, _ := p.NumFDs()
		threads, _ := p.NumThreads()
		for name, value := range map[string]float64{"-MB": float64(memory.RSS-memory.Shared) / (1 << 20), "-files": float64(files), "-threads": float64(threads)} {
			values[who+name] = max(values[who+name], value)
		}
	}
	recordProcess("server", &process.Process{Pid: int32(l.process.Process.Pid)})
	for _, worker := range workers {
		recordProcess("worker", worker)
	}
	page := l.newPageClient("").readResponse(http.Get(metricsURL)).source
	metric := func(name string) float64 {
		found := regexp.MustCompile(`(?m)^` + name + ` (\S+)$`).FindStringSubmatch(page)
		require.NotNil(l.t, found, name)
		value, err := strconv.ParseFloat(found[1], 64)
		require.NoError(l.t, err)
		return value
	}
	values["goroutines"], values["heap-goal-MB"] = metric("go_goroutines"), metric("go_memstats_next_gc_bytes")/(1<<20)
	values["database-MB"] = metric("croft_database_bytes") / (1 << 20)
	return values
}
