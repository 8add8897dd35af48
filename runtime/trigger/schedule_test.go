package trigger_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"croft/app/apptest"
)

// The clock starts at 07:00 UTC.
const tellsItsTick = `return ctx.trigger.scheduled_at!.toISOString().slice(11, 16);`

func TestFiveEditsLeaveOneSchedule(t *testing.T) {
	s := apptest.New(t)
	for i := range 5 {
		envelope := s.Write("flow", fmt.Sprintf(`triggers: [{schedule: "%d 9 * * 1-5", timezone: "Europe/Stockholm"}]`, max(3-i, 0)), fmt.Sprint("// ", i, "\n", tellsItsTick))
		assert.Len(t, envelope.Get("triggers.0.next").Array(), 5)
	}
	assert.JSONEq(t, `["2027-01-04T08:00:00Z","2027-01-08T08:00:00Z"]`, getTrigger(s).Get("next.[0,4]").Raw)
	s.Clock.Advance(time.Hour + 5*time.Minute)
	waitForOutputs(s, 1)
	s.Clock.Advance(24 * time.Hour)
	assert.Equal(t, []string{"08:00", "08:00"}, waitForOutputs(s, 2))
}

func TestCatchingUpAfterThreeMissedTicks(t *testing.T) {
	for catchUp, expected := range map[string][]string{
		"latest": {"10:00", "11:00"},
		"all":    {"08:00", "09:00", "10:00", "11:00"},
		"none":   {"11:00"},
	} {
		s := apptest.New(t)
		s.Write("flow", `triggers: [{schedule: "@hourly", catch_up: "`+catchUp+`"}]`, tellsItsTick)
		s.Restart(3*time.Hour + 30*time.Minute)
		if waitForOutputs(s, len(expected)-1); catchUp != "all" {
			apptest.WaitUntil(t, "the missed ticks to be shown", func() bool { return getTrigger(s).Get("skipped.0.at").Str == "2027-01-04T08:00:00Z" })
		}
		s.Clock.Advance(30 * time.Minute)
		assert.Equal(t, expected, waitForOutputs(s, len(expected)), catchUp)
	}
}

func TestAnOverlappingTickIsSkippedAndShown(t *testing.T) {
	s := apptest.New(t)
	s.Write("flow", `triggers: [{schedule: "@hourly", overlap: "skip"}]`, `if (new Date().getHours() === 8) await ctx.hook("h");`+tellsItsTick)
	s.Clock.Advance(time.Hour)
	apptest.WaitUntil(t, "a run", func() bool { return len(s.ListRuns("flow")) == 1 })
	id := s.WaitForStatus(s.ListRuns("flow")[0].Get("run_id").Str, "waiting").Get("run_id").Str
	s.Clock.Advance(time.Hour)
	apptest.WaitUntil(t, "the skip", func() bool { return getTrigger(s).Get("skipped.0.at").Str == "2027-01-04T09:00:00Z" })
	s.Call("hook_resume", args{"run_id": id, "hook": "h", "value": 1})
	s.Clock.Advance(time.Hour)
	assert.Equal(t, []string{"08:00", "10:00"}, waitForOutputs(s, 2))
}

func TestAClockThatJumpsNeitherRepeatsNorSilencesTicks(t *testing.T) {
	s := apptest.New(t)
	s.Write("flow", `triggers: [{schedule: "@hourly"}]`, `return ctx.trigger.scheduled_at!.toISOString().slice(0, 16);`)
	s.Clock.Advance(time.Hour)
	waitForOutputs(s, 1)
	s.Clock.Advance(365 * 24 * time.Hour)
	waitForOutputs(s, 2)

	// Back to just before the first tick, which must not run again. A write makes the triggers look at the clock.
	s.Clock.Advance(apptest.Start.Add(50 * time.Minute).Sub(s.Clock.Now()))
	s.Write("probe", `triggers: [{poll: {every: "1 day", fetch: async () => ({items: [1]}), key: String, initial: "run"}}]`, "")
	apptest.WaitUntil(t, "the probe", func() bool { return len(s.ListRuns("probe")) == 1 })
	s.Clock.Advance(10 * time.Minute)
	s.Restart(time.Hour)
	assert.Equal(t, []string{"2027-01-04T08:00", "2028-01-04T08:00", "2027-01-04T09:00"}, waitForOutputs(s, 3))
}

func TestAtFiresOnceAndTheWorkflowIsDone(t *testing.T) {
	s := apptest.New(t)
	const config = `triggers: [{at: "2027-01-04T10:30:00+01:00"}]`
	assert.JSONEq(t, `["2027-01-04T09:30:00Z"]`, s.Write("flow", config, tellsItsTick).Get("triggers.0.next").Raw)
	s.RequireError("workflow_active", "workflow_delete", args{"workflow": "flow"})
	s.Restart(48 * time.Hour)
	assert.Equal(t, []string{"09:30"}, waitForOutputs(s, 1))
	assert.Equal(t, "done", s.Read("/workflows/flow").Get("state").Str)

	edited := s.Write("flow", config, "// edited\n"+tellsItsTick)
	assert.JSONEq(t, `["done",["time_has_passed"]]`, edited.Get("[state,lints.#.code]").Raw)
	assert.Equal(t, "active", s.Write("flow", `triggers: [{at: "2027-01-07T00:00:00Z"}]`, tellsItsTick).Get("state").Str)
	s.Clock.Advance(24 * time.Hour)
	assert.Equal(t, []string{"09:30", "00:00"}, waitForOutputs(s, 2))

	assert.True(t, s.Call("workflow_delete", args{"workflow": "flow"}).Get("deleted").Bool())
	s.RequireError("not_found", "workflow_run", args{"workflow": "flow"})
	assert.Len(t, s.Read("/runs").Get("runs").Array(), 2)
}

func TestAPausedWorkflowStartsNothingButItsRunsFinish(t *testing.T) {
	s := apptest.New(t)
	url := s.Write("flow", `triggers: [{webhook: true}, {schedule: "@hourly"}]`,
		`if (input.ms) await ctx.sleep(input.ms); return ctx.trigger.scheduled_at?.getHours() ?? "manual";`).Get("triggers.0.url").Str
	id := s.Run("flow", args{"ms": "2 hours"})
	s.WaitForStatus(id, "sleeping")
	require.NoError(t, s.Workflows.SetPaused(s.Access, "flow", true))
	s.RequireError("workflow_paused", "workflow_run", args{"workflow": "flow"})
	status, _ := apptest.Post(t, url, "{}")
	assert.Equal(t, 503, status)

	s.Restart(150 * time.Minute)
	s.WaitForStatus(id, "completed")
	require.NoError(t, s.Workflows.SetPaused(s.Access, "flow", false))
	s.Clock.Advance(30 * time.Minute)
	assert.Equal(t, []string{"manual", "10"}, waitForOutputs(s, 2))
}
