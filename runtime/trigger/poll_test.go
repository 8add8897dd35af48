package trigger_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"croft/app/apptest"
)

// buildPollConfig reads its items from the document "feed", and passes on the cursor that it was given.
func buildPollConfig(more string) string {
	return `triggers: [{poll: {every: "5 minutes", key: (item) => item.id, ` + more + ` fetch: async (ctx, cursor) => {
  const feed = await ctx.data.get("feed");
  if (feed.write) await ctx.data.put("x", 1);
  return {items: feed.items.map((id: any) => ({id, cursor})), cursor: (cursor ?? 0) + 1};
}}}]`
}

const returnsItem = `return input.id + "@" + input.cursor;`

func setFeed(s *apptest.Server, items ...any) {
	s.Call("data_put", args{"name": "feed", "value": args{"items": append([]any{}, items...)}})
}

func waitForPoll(s *apptest.Server) {
	s.T.Helper()
	apptest.WaitUntil(s.T, "a poll", func() bool { return getTrigger(s).Get("last_poll").Time().Equal(s.Clock.Now()) })
}

func TestAPollRunsEachNewKeyOnce(t *testing.T) {
	s := apptest.New(t)
	setFeed(s, "A", "C")
	s.Write("flow", buildPollConfig(`initial: "run",`), returnsItem)
	assert.Equal(t, []string{"A@undefined", "C@undefined"}, waitForOutputs(s, 2))

	setFeed(s, "A", "B", "B", "C")
	s.Restart(5 * time.Minute)
	waitForPoll(s)
	s.Write("flow", buildPollConfig(""), "// edited\n"+returnsItem)
	s.Clock.Advance(5 * time.Minute)
	waitForPoll(s)
	assert.Equal(t, []string{"A@undefined", "C@undefined", "B@1"}, waitForOutputs(s, 3))
}

func TestAFirstPollOnlyLearnsWhatExists(t *testing.T) {
	s := apptest.New(t)
	setFeed(s, "old")
	s.Write("flow", buildPollConfig(""), returnsItem)
	waitForPoll(s)
	assert.Empty(t, s.Read("/runs").Get("runs").Array())
	setFeed(s, "old", "new")
	s.Clock.Advance(5 * time.Minute)
	assert.Equal(t, []string{"new@1"}, waitForOutputs(s, 1))
}

func TestAFailingPollIsShownAndMailedAndLosesNothing(t *testing.T) {
	s := apptest.New(t)
	s.Call("data_put", args{"name": "feed", "value": args{"write": true}})
	s.Write("flow", `input: {properties: {id: {type: "string"}}}, `+buildPollConfig(`initial: "run",`), returnsItem)
	waitForPoll(s)
	assert.JSONEq(t, `["read_only",4]`, getTrigger(s).Get("error.[code,line]").Raw)
	_, code := s.TryRead("/data/x")
	assert.Equal(t, "not_found", code)
	apptest.WaitUntil(t, "the mail", func() bool { return s.Read("/outbox").Get("mails.0.subject").Str == "flow failed" })

	setFeed(s, "A", 7)
	s.Clock.Advance(5 * time.Minute)
	waitForPoll(s)
	assert.Contains(t, getTrigger(s).Get("error.message").Str, `item "7" cannot run`)

	s.Write("flow", buildPollConfig(`initial: "run",`), returnsItem)
	assert.Equal(t, []string{"A@undefined", "7@undefined"}, waitForOutputs(s, 2))
	assert.False(t, getTrigger(s).Get("error").Exists())
}

func TestAPollKeepsItsKeysWhenAnotherIsAddedAboveIt(t *testing.T) {
	s := apptest.New(t)
	poll := func(item, initial string) string {
		return `{poll: {every: "1 hour", key: String, initial: "` + initial + `", fetch: async () => ({items: ["` + item + `"]})}},`
	}
	s.Write("flow", "triggers: ["+poll("a", "run")+"]", "return input;")
	waitForOutputs(s, 1)
	s.Write("flow", "triggers: ["+poll("b", "skip")+poll("a", "run")+"]", "return input;")
	waitForPoll(s)
	s.Clock.Advance(time.Hour)
	apptest.WaitUntil(t, "both polls", func() bool {
		return s.Read("/workflows/flow").Get(`envelope.triggers.#(last_poll=="2027-01-04T08:00:00Z")#|#`).Int() == 2
	})
	assert.Equal(t, []string{"a"}, waitForOutputs(s, 1))
}
