package e2e

import (
	"bytes"
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"croft/app/apptest"
)

const (
	fixtureHeaderSecret = "header-secret-of-the-fixture"
	fixtureQuerySecret  = "query-secret-of-the-fixture"
)

// parkResumedRun leaves a resumed run that has yet to reach a write of its first attempt.
func (s *server) parkResumedRun() string {
	s.Write("resumed", `on_failure: "ignore"`, `const fixed = await ctx.data.get("fixed");
if (fixed) await ctx.hook("continue");
const chargeCount = await ctx.data.increment("charges");
if (!fixed) throw new Error("first attempt");
return chargeCount;`)
	first := s.Run("resumed", nil)
	s.WaitForStatus(first, "failed")
	s.Call("data_put", apptest.Args{"name": "fixed", "value": true})
	id := s.Call("run_resume", apptest.Args{"run_id": first, "step": 1}).Get("run_id").Str
	s.WaitForStatus(id, "waiting")
	return id
}

func (s *server) finishResumedRun(id string) {
	s.Call("hook_resume", apptest.Args{"run_id": id, "hook": "continue", "value": true})
	assert.EqualValues(s.t, 1, s.WaitForStatus(id, "completed").Get("output").Int())
	assert.EqualValues(s.t, 1, s.Read("/data/charges").Get("value").Int())
}

// parkWebhookRun leaves a run, and a pinned test, whose request carried credentials.
func (s *server) parkWebhookRun() string {
	url := s.Write("credentials", `triggers: [{webhook: true}]`, `if (input.wait) await ctx.hook("continue");
return [ctx.trigger.headers!["x-api-key"].length, ctx.trigger.query!.token.length];`).Get("triggers.0.url").Str
	deliver := func(body string) string {
		status, reply := apptest.Post(s.t, url+"?token="+fixtureQuerySecret, body, "X-Api-Key", fixtureHeaderSecret)
		require.Equal(s.t, http.StatusAccepted, status)
		return reply.Get("run_id").Str
	}
	pinned, parked := deliver(`{}`), deliver(`{"wait": true}`)
	s.WaitForStatus(pinned, "completed")
	s.Call("run_pin_as_test", apptest.Args{"run_id": pinned, "name": "lengths"})
	s.WaitForStatus(parked, "waiting")
	return parked
}

func (s *server) finishWebhookRun(id string) {
	stored, err := os.ReadFile(filepath.Join(s.dir, "croft.db"))
	require.NoError(s.t, err)
	for _, credential := range []string{fixtureHeaderSecret, fixtureQuerySecret} {
		assert.False(s.t, bytes.Contains(stored, []byte(credential)), "%s is on disk", credential)
	}
	s.Call("hook_resume", apptest.Args{"run_id": id, "hook": "continue", "value": true})
	assert.JSONEq(s.t, `[28,27]`, s.WaitForStatus(id, "completed").Get("output").Raw)
	assert.True(s.t, s.Call("test_run", apptest.Args{"workflow": "credentials"}).Get("tests.0.passed").Bool())
}

// armPoll leaves a poll that has run one item, whose key is an integer past 2^53.
func armPoll(t *testing.T, s *apptest.Server) {
	s.Call("data_put", apptest.Args{"name": "feed", "value": json.RawMessage(`[{"id": 7311234567890123457}]`)})
	s.Write("polled", `on_failure: "ignore", triggers: [{poll: {every: "1 day", initial: "run", key: (item: any) => item.id,
  fetch: async (ctx) => ({items: await ctx.data.get("feed")})}}]`, `await ctx.data.increment("polled");`)
	apptest.WaitUntil(t, "the item's run", func() bool { return len(s.ListRuns("polled")) == 1 })
	s.WaitForStatus(s.ListRuns("polled")[0].Get("run_id").Str, "completed")
}

func (s *server) checkPoll() {
	apptest.WaitUntil(s.t, "a poll", func() bool {
		return s.Read("/workflows/polled").Get("envelope.triggers.0.last_poll").Time().After(fixtureTime)
	})
	assert.Len(s.t, s.ListRuns("polled"), 1, "the item does not run again")
}
