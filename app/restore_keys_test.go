package app_test

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"croft/app/apptest"
	"croft/runtime/replay"
	"croft/runtime/store"
)

func TestARestoredRunRepeatsOnlyTheSameWriteUnderTheSameKey(t *testing.T) {
	s := apptest.New(t)
	keys := make(chan string, 100)
	provider := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { keys <- r.Header.Get("Idempotency-Key") }))
	defer provider.Close()
	s.CreateConnection("http", "api", apptest.Args{"base_url": provider.URL, "idempotency_header": "Idempotency-Key"})
	s.Write("pay", `connections: ["api"]`, `const amount = await ctx.hook("amount");
await ctx.api.post("/pay", {json: {amount}});
await ctx.api.post("/pay", {json: {amount}});`)
	same, changed := s.Run("pay", nil), s.Run("pay", nil)
	s.WaitForStatus(same, "waiting")
	s.WaitForStatus(changed, "waiting")
	archive := takeBackup(t, s)

	keysOf := func(id string) []string {
		s.WaitForStatus(id, "completed")
		require.Len(t, keys, 2)
		return []string{<-keys, <-keys}
	}
	pay := func(id string, amount int) []string {
		s.Call("hook_resume", apptest.Args{"run_id": id, "hook": "amount", "value": amount})
		return keysOf(id)
	}
	first, other := pay(same, 5), pay(changed, 5)
	assert.NotEqual(t, first[0], first[1], "each step has its own")
	assert.NotContains(t, first, other[0], "each run has its own")

	restore(t, s, archive, time.Hour)
	_, err := store.ReleaseRestoreHold(s.DB)
	require.NoError(t, err)
	assert.Equal(t, first, pay(same, 5))
	assert.NotContains(t, other, pay(changed, 6)[0], "a different write must not get the old one's answer")

	resumed, err := s.Engine.Resume(t.Context(), s.Access, replay.ResumeOptions{RunID: same, Step: 2, RepeatWrites: true})
	require.NoError(t, err)
	assert.NotContains(t, first, keysOf(resumed.ID.String())[0], "a resume sends it again on purpose")
}
