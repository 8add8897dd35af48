package engine_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"croft/app/apptest"
)

func TestHangingCallsOnOneConnectionHoldUpNoOtherRun(t *testing.T) {
	const runCount, leaseCount = 1600, 500
	s := apptest.New(t)
	respond := make(chan struct{})
	hanging := newProvider(s, nil, func(_ http.ResponseWriter, r *http.Request, _ int) bool {
		select {
		case <-respond:
		case <-r.Context().Done():
		}
		return false
	})
	s.Write("hangs", usesAPI, `await ctx.api.get("/", {}, {timeout: "1 hour"}); await ctx.data.increment("finished");`)
	s.Write("starter", "", `await Promise.all(Array.from({length: input.count}, () => ctx.workflows.start("hangs")));`)
	s.Write("other", "", `await ctx.records.query("SELECT 1");`)
	s.WaitForStatus(s.Run("starter", args{"count": runCount}), "completed")
	hanging.waitForRequests(t, leaseCount)
	s.WaitForStatus(s.Run("other", nil), "completed")

	last, cancelled := s.Run("hangs", nil), s.Run("hangs", nil)
	for _, id := range []string{last, cancelled} {
		apptest.WaitUntil(t, "the reason", func() bool {
			return s.Read("/runs/"+id).Get("waiting_for").Str == "ctx.api, on which 500 other runs have calls under way"
		})
	}
	assert.Len(t, hanging.listRequests(), leaseCount)
	require.NoError(t, s.Engine.Cancel(s.Access, cancelled))
	s.WaitForStatus(cancelled, "cancelled")

	s.Restart(0)
	hanging.waitForRequests(t, 2*leaseCount)
	close(respond)
	apptest.WaitUntil(t, "every run to finish", func() bool {
		text, _ := s.TryRead("/data/finished")
		return text != "" && s.Read("/data/finished").Get("value").Int() == runCount+1
	})
}

func TestAQueuedRunSaysWhatItWaitsFor(t *testing.T) {
	s := apptest.New(t)
	s.Write("flow", `concurrency: {limit: 1}`, `await ctx.hook("h");`)
	s.WaitForStatus(s.Run("flow", nil), "waiting")
	assert.Equal(t, "a slot under the workflow's concurrency limit of 1", s.Read("/runs/"+s.Run("flow", nil)).Get("waiting_for").Str)
}
