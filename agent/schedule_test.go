package agent_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"croft/agent"
	"croft/app/apptest"
	"croft/kv"
)

func TestAScheduleStartsOneChatAtATime(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "anthropic", agent.Ask, callWriteFile("report", "ok"))
	newSchedule := agent.Schedule{Setup: f.getChat().Setup, Prompt: "Write the report", Cron: "0 25 * * *", Timezone: "Europe/Stockholm"}
	_, err := f.Chats.SaveSchedule(f.Access, newSchedule)
	require.ErrorContains(t, err, "cannot be read")
	newSchedule.Cron = "0 9 * * *"
	saved, err := f.Chats.SaveSchedule(f.Access, newSchedule)
	require.NoError(t, err)
	getSchedule := func() agent.Schedule {
		return mustRead(f, func(tx *kv.Tx) (agent.Schedule, error) { return agent.FindSchedule(tx, f.Access, saved.ID) })
	}
	advanceDays := func(days int) (chats int) {
		before := getSchedule().Next
		f.Restart(time.Duration(days) * 24 * time.Hour)
		f.waitUntil("the tick", func() bool { return getSchedule().Next != before })
		return len(mustRead(f, func(tx *kv.Tx) ([]agent.Chat, error) { return agent.List(tx, f.Access) }))
	}
	assert.Equal(t, apptest.Start.Add(time.Hour), getSchedule().Next.Time())

	assert.Equal(t, 2, advanceDays(3), "missed ticks come as one")
	f.chatID = getSchedule().LastChatID.String()
	assert.True(t, f.waitForIdle().Turn.AwaitingApproval)
	assert.Equal(t, 2, advanceDays(1), "the last chat still waits for its answer")
	f.answer(agent.Once)
	assert.Equal(t, "ok", f.readFile("report"))
	assert.Equal(t, 3, advanceDays(1))

	saved.Paused = true
	_, err = f.Chats.SaveSchedule(f.Access, saved)
	require.NoError(t, err)
	assert.Zero(t, getSchedule().Next)
}
