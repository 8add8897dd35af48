package engine_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"

	"croft/app/apptest"
	"croft/kv"
	"croft/kv/kvtest"
	"croft/runtime/query"
	"croft/runtime/store"
)

// holdCommits keeps each commit from the disk for many round trips, so whatever does not wait for it arrives first.
func holdCommits(t *testing.T, s *apptest.Server) {
	kvtest.DelayCommits(t, s.DB, func() {
		if response, err := http.Get(s.URL + "/healthz"); assert.NoError(t, err) {
			_ = response.Body.Close()
		}
	})
}

// countStoredSteps reads a snapshot, which holds only what a crash at this moment would leave.
func countStoredSteps(t *testing.T, s *apptest.Server, run string) (statuses []store.Status) {
	assert.NoError(t, s.DB.View(func(tx *kv.Tx) error {
		return query.ScanSteps(tx, s.Access, run, 1, func(step query.StepReport) bool {
			statuses = append(statuses, step.Status)
			return true
		})
	}))
	return statuses
}

func TestNoCallLeavesBeforeItsCommit(t *testing.T) {
	s := apptest.New(t)
	stored := make(chan []store.Status, 2)
	newProvider(s, nil, func(_ http.ResponseWriter, r *http.Request, _ int) bool {
		stored <- countStoredSteps(t, s, r.URL.Path[1:])
		return false
	})
	s.Write("flow", usesAPI, `await ctx.step("a", () => 1);
await ctx.api.post("/" + ctx.run.id, {json: {}});
await ctx.api.get("/" + ctx.run.id);`)
	holdCommits(t, s)
	s.Call("workflow_run", args{"workflow": "flow"})
	assert.Equal(t, []store.Status{store.Completed, store.Running}, <-stored)
	assert.Equal(t, []store.Status{store.Completed, store.Completed, store.Running}, <-stored)
}

func TestNoReplyLeavesBeforeItsCommit(t *testing.T) {
	for name, body := range map[string]string{
		"one commit":      `await ctx.step("a", () => 1); await ctx.step("b", () => 2); return ctx.run.id;`,
		"several commits": `await ctx.data.increment("n"); await ctx.step("b", () => 2); return ctx.run.id;`,
	} {
		t.Run(name, func(t *testing.T) {
			s := apptest.New(t)
			url := s.Write("flow", `triggers: [{webhook: true}]`, body).Get("triggers.0.url").Str
			s.Call("workflow_run", args{"workflow": "flow"}) // so that no run below waits for a worker to start
			holdCommits(t, s)
			whole := []store.Status{store.Completed, store.Completed}

			_, output := apptest.Post(t, url+"?wait=true", "")
			assert.Equal(t, whole, countStoredSteps(t, s, output.Str))
			assert.Equal(t, whole, countStoredSteps(t, s, s.Call("workflow_run", args{"workflow": "flow"}).Get("output").Str))
			_, accepted := apptest.Post(t, url, "")
			countStoredSteps(t, s, accepted.Get("run_id").Str) // it fails for a run that is not stored
		})
	}
}
