package engine_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"

	"croft/app/apptest"
	"croft/internal/limits"
)

// Together the runs need 2.4 GB, and each holds its share while a call is in progress.
func TestRunsAreAdmittedToWorkersByMemory(t *testing.T) {
	const runCount = 60
	s := apptest.New(t, withWorkerMemory(512*limits.MB))
	release := make(chan struct{})
	api := newProvider(s, nil, func(_ http.ResponseWriter, r *http.Request, _ int) bool {
		select {
		case <-release:
		case <-r.Context().Done():
		}
		return false
	})
	s.Write("large", usesAPI, `const text = "x".repeat(40_000_000); await ctx.api.post("/once"); return text.length;`)
	var ids []string
	for range runCount {
		ids = append(ids, s.Run("large", nil))
	}
	api.waitForRequests(t, runCount/3) // more than fit in the workers, so idle runs have been evicted
	assert.Equal(t, "completed", addOtherWorkspace(s, `return 1;`)())
	close(release)
	for _, id := range ids {
		assert.EqualValues(t, 40_000_000, s.WaitForStatus(id, "completed").Get("output").Int())
	}
	assert.Len(t, api.listRequests(), runCount)
	if raceOverhead == 1 { // the pool does not measure the race detector's memory
		assert.Zero(t, s.Engine.Sandbox.GetStats().KilledWorkers)
	}
}
