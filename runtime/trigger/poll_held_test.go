package trigger_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"croft/app/apptest"
	"croft/oauth/account"
)

func TestAMissingStreamCountsAsAnEmptyFirstPoll(t *testing.T) {
	s := apptest.New(t)
	s.Write("flow", `triggers: [{poll: {every: "5 minutes", key: (row: any) => row.id,
  fetch: async (ctx) => ({items: (await ctx.records.query("SELECT id FROM orders ORDER BY id")).rows})}}]`, `return input.id;`)
	waitForPoll(s)
	assert.Contains(t, getTrigger(s).Get("error.message").Str, "orders")
	s.Call("records_append", args{"stream": "orders", "rows": []args{{"id": 1}, {"id": 2}, {"id": 3}}})
	s.Clock.Advance(5 * time.Minute)
	assert.Equal(t, []string{"1", "2", "3"}, waitForOutputs(s, 3))
	assert.Empty(t, s.Read("/outbox").Get("mails").Array())
}

func TestAPollHoldsItsFirstItemsAfterAFailure(t *testing.T) {
	s := apptest.New(t)
	s.Write("flow", buildPollConfig(""), returnsItem)
	waitForPoll(s)
	setFeed(s, "old", "new", "newer")
	s.Restart(time.Hour)
	waitForPoll(s)
	assert.JSONEq(t, `{"count":3,"keys":["old","new","newer"]}`, getTrigger(s).Get("held_items").Raw)
	apptest.WaitUntil(t, "the mail", func() bool { return s.Read("/outbox").Get(`mails.#(text%"*items_held*")`).Exists() })
	assert.Empty(t, s.ListRuns("flow"))

	s.ConnectWithScopes(account.WorkflowsRead).RequireError("insufficient_scope", "workflow_run", args{"workflow": "flow", "held_items": "run"})
	s.RequireError("not_found", "workflow_run", args{"workflow": "flow", "held_items": "run", "keys": []string{"new", "other"}})
	s.RequireError("invalid_argument", "workflow_run", args{"workflow": "flow", "keys": []string{"new"}})
	assert.JSONEq(t, `{"started":0,"skipped":1,"held":2}`, s.Call("workflow_run", args{"workflow": "flow", "held_items": "skip", "keys": []string{"old"}}).Raw)
	assert.JSONEq(t, `{"started":2,"skipped":0,"held":0}`, s.Call("workflow_run", args{"workflow": "flow", "held_items": "run"}).Raw)
	setFeed(s, "old", "new", "newer", "newest")
	s.Clock.Advance(5 * time.Minute)
	assert.Equal(t, []string{"new@undefined", "newer@undefined", "newest@1"}, waitForOutputs(s, 3))
	assert.False(t, getTrigger(s).Get("held_items").Exists())
}

func TestAPollHoldsItsFirstItemsAfterARetryOrACorrectedStreamName(t *testing.T) {
	s := apptest.New(t)
	var requestCount atomic.Int64
	remote := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if requestCount.Add(1) == 1 {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	defer remote.Close()
	s.CreateConnection("http", "api", args{"base_url": remote.URL})
	s.Call("records_append", args{"stream": "orders", "rows": []args{{"id": 1}, {"id": 2}}})
	writePoll := func(prefix, stream string) {
		s.Write("flow", `connections: ["api"], triggers: [{poll: {every: "1 hour", key: (row: any) => row.id,
  fetch: async (ctx) => { `+prefix+` return {items: (await ctx.records.query("SELECT id FROM `+stream+`")).rows}; }}}]`, "")
	}
	waitForHeldItems := func() {
		apptest.WaitUntil(t, "held items", func() bool {
			s.Clock.Advance(100 * time.Millisecond)
			return getTrigger(s).Get("held_items.count").Int() == 2
		})
	}
	writePoll(`await ctx.api.get("/");`, "orders")
	waitForHeldItems()

	s.Write("flow", "", "")
	writePoll("", "ordrs")
	waitForPoll(s)
	writePoll("", "orders")
	waitForHeldItems()
	assert.Empty(t, s.ListRuns("flow"))
}

func TestPollItemsWithAdjacentLargeIDsEachRun(t *testing.T) {
	s := apptest.New(t)
	setFeed(s, json.Number("7311234567890123000"), json.Number("7311234567890123457"))
	s.Write("flow", `input: {properties: {id: {type: "integer"}}}, `+buildPollConfig(`initial: "run",`), `return input.id;`)
	waitForPoll(s)
	setFeed(s, json.Number("7311234567890123458"))
	s.Clock.Advance(5 * time.Minute)
	assert.Equal(t, []string{"7311234567890123000", "7311234567890123457", "7311234567890123458"}, waitForOutputs(s, 3))
}
