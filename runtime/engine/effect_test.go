package engine_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"croft/app/apptest"
	"croft/internal/limits"
	"croft/runtime/connector"
)

const pays = `return (await ctx.api.post("/pay", {json: {n: 1}}, input.options)).status;`

func TestAReadIsRetriedWithBackoff(t *testing.T) {
	s := apptest.New(t)
	api := newProvider(s, nil, func(w http.ResponseWriter, _ *http.Request, _ int) bool {
		w.WriteHeader(http.StatusInternalServerError)
		return true
	})
	s.Write("flow", usesAPI, `await ctx.api.get("/x");`)
	id := s.Run("flow", nil)
	for attempt := range 4 {
		before := s.Clock.Now()
		advanceToWakeTime(s, id)
		assert.InDelta(t, 1.125, float64(s.Clock.Since(before))/float64(time.Second<<attempt), 0.127)
	}
	assert.JSONEq(t, `["http_error",5]`, s.WaitForStatus(id, "failed").Get("[error.code,steps.0.attempts]").Raw)
	assert.Len(t, api.listRequests(), 5)
}

func TestARateLimitParksTheRunAndCostsNoAttempt(t *testing.T) {
	s := apptest.New(t)
	api := newProvider(s, nil, func(w http.ResponseWriter, _ *http.Request, nth int) bool {
		if nth == 1 {
			w.Header().Set("Retry-After", "600")
			w.WriteHeader(http.StatusTooManyRequests)
		}
		return nth == 1
	})
	s.Write("flow", usesAPI, pays)
	id := s.Run("flow", args{"options": args{"retry": args{"attempts": 1}}})
	assert.Equal(t, apptest.Start.Add(10*time.Minute), s.WaitForStatus(id, "sleeping").Get("sleeps_until").Time())
	s.Restart(10 * time.Minute)
	s.WaitForStatus(id, "completed")
	assert.Len(t, api.listRequests(), 2)
}

func TestAnUnavailableProviderIsLeftAloneAndGetsNoBlindRepeat(t *testing.T) {
	unavailable := func(settings args, code string) (*apptest.Server, *provider, string) {
		s := apptest.New(t)
		api := newProvider(s, settings, func(w http.ResponseWriter, _ *http.Request, nth int) bool {
			if nth == 1 {
				w.Header().Set("Retry-After", "600")
				w.WriteHeader(http.StatusServiceUnavailable)
			}
			return nth == 1
		})
		s.Write("flow", usesAPI, code)
		return s, api, s.Run("flow", nil)
	}
	for _, code := range []string{pays, `await ctx.api.get("/x");`} {
		s, _, id := unavailable(args{"idempotency_header": "Idempotency-Key"}, code)
		assert.Equal(t, apptest.Start.Add(10*time.Minute), s.WaitForStatus(id, "sleeping").Get("sleeps_until").Time())
		advanceToWakeTime(s, id)
		s.WaitForStatus(id, "completed")
	}
	s, api, id := unavailable(nil, pays)
	s.WaitForStatus(id, "in_doubt")
	assert.Len(t, api.listRequests(), 1)
}

func TestAWriteThatACrashInterruptsIsNeverSentBlindly(t *testing.T) {
	interrupted := func(settings args) (*apptest.Server, *provider, string) {
		s := apptest.New(t)
		api := newProvider(s, settings, func(_ http.ResponseWriter, r *http.Request, nth int) bool {
			if nth == 1 {
				<-r.Context().Done()
			}
			return false
		})
		s.Write("flow", usesAPI, pays)
		id := s.Run("flow", nil)
		api.waitForRequests(t, 1)
		s.Restart(0)
		return s, api, id
	}

	s, api, id := interrupted(args{"idempotency_header": "Idempotency-Key"})
	s.WaitForStatus(id, "completed")
	seen := api.listRequests()
	require.Len(t, seen, 2)
	assert.NotEmpty(t, seen[0].key)
	assert.Equal(t, seen[0], seen[1])

	s, api, id = interrupted(nil)
	assert.Equal(t, "in_doubt:1", s.WaitForStatus(id, "in_doubt").Get("pending_hooks.0.name").Str)
	assert.Equal(t, "flow needs your decision", waitForMails(s, 1)[0].Get("subject").Str)
	s.Restart(time.Hour)
	s.WaitForStatus(id, "in_doubt")
	assert.Len(t, api.listRequests(), 1)
}

func TestAnsweringARunInDoubt(t *testing.T) {
	for _, c := range []struct {
		answer   args
		expected string
		requests int
	}{
		{args{"action": "retry"}, `["completed",200]`, 2},
		{args{"action": "skip", "value": args{"status": 299}}, `["completed",299]`, 1},
		{args{"action": "fail"}, `["failed","outcome_unknown"]`, 1},
	} {
		s := apptest.New(t)
		api := newProvider(s, nil, loseFirstReply)
		s.Write("flow", usesAPI, pays)
		doubted := s.Call("workflow_run", args{"workflow": "flow"})
		require.Equal(t, "in_doubt", doubted.Get("status").Str)
		resume := args{"run_id": doubted.Get("run_id").Str, "hook": "in_doubt:1", "value": args{"action": "maybe"}}
		s.RequireError("invalid_answer", "hook_resume", resume)
		resume["value"] = c.answer
		assert.JSONEq(t, c.expected, s.Call("hook_resume", resume).Get("[status,output,error.code]").Raw)
		assert.Len(t, api.listRequests(), c.requests)
	}
}

func TestTheAuthorCanDecideAnUnknownOutcomeInAdvance(t *testing.T) {
	s := apptest.New(t)
	api := newProvider(s, nil, func(w http.ResponseWriter, r *http.Request, nth int) bool { return nth < 3 && loseFirstReply(w, r, 1) })
	s.Write("flow", usesAPI, pays)
	assert.Equal(t, "outcome_unknown", s.WaitForStatus(s.Run("flow", args{"options": args{"if_unknown": "fail"}}), "failed").Get("error.code").Str)
	id := s.Run("flow", args{"options": args{"if_unknown": "retry"}})
	advanceToWakeTime(s, id)
	s.WaitForStatus(id, "completed")
	assert.Len(t, api.listRequests(), 3)
}

func TestRevokingAConnectionStopsTheNextAttempt(t *testing.T) {
	s := apptest.New(t)
	api := newProvider(s, args{"idempotency_header": "Idempotency-Key"}, loseFirstReply)
	s.Write("flow", usesAPI, pays)
	id := s.Run("flow", nil)
	s.WaitForStatus(id, "sleeping")
	require.NoError(t, s.Connectors.Revoke(s.Access, connector.Ref{Alias: "api"}))
	advanceToWakeTime(s, id)
	s.WaitForStatus(id, "in_doubt") // not failed: the first attempt may have happened
	assert.Len(t, api.listRequests(), 1)
	assert.Equal(t, "connection_not_found", s.WaitForStatus(s.Run("flow", nil), "failed").Get("error.code").Str)
}

func TestManyCallsAtOnceAllHappenOnce(t *testing.T) {
	s := apptest.New(t)
	api := newProvider(s, nil, nil)
	s.Write("flow", usesAPI, `const replies = await Promise.all(Array.from({length: 200}, (_, i) => ctx.api.post("/" + i, {json: {}})));
await Promise.all(Array.from({length: 2500}, () => ctx.data.increment("n")));
return replies.every((reply, i) => reply.body.path === "/" + i);`)
	assert.True(t, s.WaitForStatus(s.Run("flow", nil), "completed").Get("output").Bool())
	assert.Len(t, api.listRequests(), 200)
	assert.EqualValues(t, 2500, s.Read("/data/n").Get("value").Int())
	assert.JSONEq(t, `[1,2700,200]`, s.Read("").Get("usage.[runs,steps,calls]").Raw)
}

func TestLargeResultsAreHandedOverAFewAtATime(t *testing.T) {
	s := apptest.New(t, withWorkerMemory(256*limits.MB))
	s.Write("child", "", `return "x".repeat(2e6);`)
	// Were they all delivered together, they would not fit in the worker.
	assert.EqualValues(t, 110*2e6, writeAndRun(s, "completed", `ctx.data.put("big", "x".repeat(2e6));
let total = 0;
const count = (text: string) => { total += text.length };
const reads = Array.from({length: 100}, () => ctx.data.get("big").then(count));
await Promise.all([...reads, ...Array.from({length: 10}, () => ctx.workflows.run("child").then(count))]);
return total;`).Get("output").Int())
}
