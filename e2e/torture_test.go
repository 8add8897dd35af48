package e2e

import (
	"encoding/json"
	"flag"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"croft/app/apptest"
)

var (
	kills       = flag.Int("kills", 30, "how many processes TestTorture kills")
	seed        = flag.Uint64("seed", 1, "decides whom TestTorture kills, and when")
	breakIntent = flag.Bool("break-intent", false, "run TestTorture on a build with no intent record, and require that it finds a doubled write")
)

func TestTorture(t *testing.T) {
	if *breakIntent {
		defer func(original string) { binary = original }(binary)
		binary = buildWithoutIntent(t)
	}
	l := newWorkload(startServer(t).login())
	l.writePaymentFlows()
	var clients sync.WaitGroup
	var lastID, lastPaymentID atomic.Int64
	var isDone atomic.Bool
	var orders sync.Map
	for range 12 {
		clients.Go(func() {
			for !isDone.Load() && l.ctx.Err() == nil {
				id := int(lastID.Add(1))
				orders.Store(id, l.placeOrder(id, strconv.Itoa(id)))
			}
		})
	}
	for range 4 {
		clients.Go(func() {
			for !isDone.Load() && l.ctx.Err() == nil {
				l.payAndResume(int(lastPaymentID.Add(1)))
			}
		})
	}
	t.Cleanup(clients.Wait)
	servers := l.killAtRandom(rand.New(rand.NewPCG(*seed, 0)), *kills)
	isDone.Store(true)
	clients.Wait()
	l.kill() // so that what is checked comes from the disk
	l.start()

	repeatCount, statuses := 0, map[string]int{}
	for _, o := range orders.Range {
		repeatCount += l.checkOrder(o.(*order))
		statuses[o.(*order).status]++
	}
	l.checkTotals(int(lastID.Load()))
	for id := range int(lastPaymentID.Load()) {
		l.checkPayment(id + 1)
	}
	t.Logf("seed %d: %d kills of the server and %d of workers; %d orders %v; %d resumed payments; %d keyed writes repeated; %d requests unanswered; %d violations",
		*seed, servers, *kills-servers, lastID.Load(), statuses, lastPaymentID.Load(), repeatCount, l.unanswered.Load(), len(l.violations))
	if *breakIntent {
		assert.Contains(t, strings.Join(l.violations, "\n"), "doubled: the provider has")
	} else {
		assert.Empty(t, l.violations)
	}
}

// killAtRandom waits for workload progress between kills, so that a slow machine does the same work between two of them.
func (l *workload) killAtRandom(random *rand.Rand, count int) (servers int) {
	sleepUpTo := func(maxDelay time.Duration) { time.Sleep(time.Duration(random.Int64N(int64(maxDelay)))) }
	for killed := 0; killed < count; killed++ {
		target, action, pick := l.progress.Load()+1+random.Int64N(30), random.IntN(10), random.Int()
		apptest.WaitUntil(l.t, "progress", func() bool { return l.progress.Load() >= target })
		sleepUpTo(30 * time.Millisecond)
		require.Empty(l.t, l.exited, "the server ended by itself")
		if workers := l.listWorkers(); action < 4 && len(workers) > 0 && workers[pick%len(workers)].Kill() == nil {
			continue
		}
		l.kill()
		if servers++; action == 9 && killed+1 < count { // and again while it recovers
			l.launchProcess()
			sleepUpTo(200 * time.Millisecond)
			l.kill()
			killed, servers = killed+1, servers+1
		}
		l.start()
	}
	return servers
}

// buildWithoutIntent builds a Croft that does not record a write's intent before sending it.
func buildWithoutIntent(t *testing.T) string {
	const intent = "h.Unsettled = true"
	original, err := filepath.Abs("../runtime/effect/attempts.go")
	require.NoError(t, err)
	source, err := os.ReadFile(original)
	require.NoError(t, err)
	require.Equal(t, 1, strings.Count(string(source), intent))
	dir := t.TempDir()
	patched, overlay, built := filepath.Join(dir, "patched.go"), filepath.Join(dir, "overlay.json"), filepath.Join(dir, "croft")
	replacements, err := json.Marshal(map[string]any{"Replace": map[string]string{original: patched}})
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(overlay, replacements, 0o600))
	require.NoError(t, os.WriteFile(patched, []byte(strings.Replace(string(source), intent, "", 1)), 0o600))
	output, err := exec.CommandContext(t.Context(), "go", "build", "-ldflags=-w", "-overlay", overlay, "-o", built, "..").CombinedOutput()
	require.NoError(t, err, "%s", output)
	return built
}
