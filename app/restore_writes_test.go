package app_test

import (
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"croft/app/apptest"
	"croft/runtime/store"
)

// connectCountingProvider connects "api", and "keyed" with an idempotency header, and counts their requests.
func connectCountingProvider(t *testing.T, s *apptest.Server) *atomic.Int64 {
	var requestCount atomic.Int64
	provider := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { requestCount.Add(1) }))
	t.Cleanup(provider.Close)
	s.CreateConnection("http", "api", apptest.Args{"base_url": provider.URL})
	s.CreateConnection("http", "keyed", apptest.Args{"base_url": provider.URL, "idempotency_header": "Idempotency-Key"})
	return &requestCount
}

func releaseHold(t *testing.T, s *apptest.Server) {
	_, err := store.ReleaseRestoreHold(s.DB)
	require.NoError(t, err)
}

func waitForRuns(s *apptest.Server, status string, count int) (runs []gjson.Result) {
	s.T.Helper()
	apptest.WaitUntil(s.T, "runs that are "+status, func() bool {
		s.Clock.Advance(time.Second)
		runs = s.Read("/runs?status=" + status).Get("runs").Array()
		return len(runs) == count
	})
	return runs
}

func TestARestoredServerAsksBeforeEachWriteThatMayBeARepeat(t *testing.T) {
	s := apptest.New(t)
	requestCount := connectCountingProvider(t, s)
	const config, pay = `connections: ["api"], on_failure: "ignore", `, `await ctx.api.post("/pay", {json: input});`
	s.Write("child", config, pay)
	s.Write("open", config, `await ctx.sleep("10m");`+pay)
	s.Write("parent", config, `await ctx.sleep("10m"); await ctx.workflows.start("child");`)
	s.Write("later", config, `await ctx.sleep("2 days");`+pay)
	s.Write("polled", config+`triggers: [{poll: {every: "10m", initial: "run", key: (n: any) => n, fetch: async (ctx) => ({items: Date.now() > `+
		`Date.parse("`+s.Clock.Now().Format(time.RFC3339)+`") ? [1] : []})}}]`, pay)
	webhook := s.Write("hooked", config+`triggers: [{webhook: true}]`, pay).Get("triggers.0.url").Str
	later := s.Run("later", nil)
	for _, id := range []string{later, s.Run("open", nil), s.Run("parent", nil)} {
		s.WaitForStatus(id, "sleeping")
	}
	deliver := func(id string) string {
		_, reply := apptest.Post(t, webhook, "{}", "Idempotency-Key", id)
		return reply.Get("run_id").Str
	}
	archive := takeBackup(t, s)
	deliver("first")
	s.Clock.Advance(10 * time.Minute)
	waitForRuns(s, "completed", 5)
	require.EqualValues(t, 4, requestCount.Load())

	restore(t, s, archive, time.Hour)
	releaseHold(t, s)
	deliver("first")
	question := s.WaitForStatus(waitForRuns(s, "in_doubt", 4)[0].Get("run_id").Str, "in_doubt")
	assert.Equal(t, "restore", question.Get("pending_hooks.0.reason").Str)
	assert.Contains(t, question.Get("pending_hooks.0.prompt").Str, `"/pay"`)
	answer := func(run gjson.Result, value apptest.Args) {
		s.Call("hook_resume", apptest.Args{"run_id": run.Get("run_id").Str, "hook": run.Get("pending_hooks.0.name").Str, "value": value})
	}
	answer(question, apptest.Args{"action": "skip", "all": true})
	waitForRuns(s, "completed", 5)
	assert.EqualValues(t, 4, requestCount.Load())

	s.WaitForStatus(s.Run("hooked", nil), "completed")
	s.Clock.Advance(48 * time.Hour)
	s.WaitForStatus(later, "completed")
	answer(s.WaitForStatus(deliver("second"), "in_doubt"), apptest.Args{"action": "retry", "stop_asking": true})
	s.WaitForStatus(deliver("third"), "completed")
	assert.EqualValues(t, 8, requestCount.Load(), "a manual run, a run that slept through the restore, and two new deliveries")
}

func TestResumingARunFromTheBackupAsksBeforeItsWrites(t *testing.T) {
	s := apptest.New(t)
	requestCount := connectCountingProvider(t, s)
	s.Write("pay", `connections: ["api"]`, `await ctx.files.text("fixed"); await ctx.api.post("/pay");`)
	failed := s.Run("pay", nil)
	s.WaitForStatus(failed, "failed")
	restore(t, s, takeBackup(t, s), time.Hour)
	s.Call("file_put", apptest.Args{"name": "fixed", "text": "yes"})
	assert.Equal(t, "restore", s.Call("run_resume", apptest.Args{"run_id": failed, "step": 1}).Get("pending_hooks.0.reason").Str)
	assert.Zero(t, requestCount.Load())
}

func TestARestoredRunTrustsAKeyOnlyIfItIsLiveAndTheSame(t *testing.T) {
	for _, c := range []struct {
		name, body string
		downtime   time.Duration
		expected   string
	}{
		{"same key", `{}`, time.Hour, "completed"},
		{"expired key", `{}`, 48 * time.Hour, "in_doubt"},
		{"the clock", `{at: Date.now()}`, time.Hour, "in_doubt"},
		{"parallel steps", `await Promise.all([ctx.sleep(1), ctx.sleep(2)])`, time.Hour, "in_doubt"},
		{"a read", `await ctx.data.get("order")`, time.Hour, "in_doubt"},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := apptest.New(t)
			connectCountingProvider(t, s)
			s.Write("pay", `connections: ["keyed"]`, `const id = crypto.randomUUID() + Date.now(); await ctx.sleep("10m");
await ctx.keyed.post("/pay", {json: [id, `+c.body+`]});`)
			s.WaitForStatus(s.Run("pay", nil), "sleeping")
			restore(t, s, takeBackup(t, s), c.downtime)
			releaseHold(t, s)
			waitForRuns(s, c.expected, 1)
		})
	}
}
