package e2e

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"croft/app/apptest"
	"croft/examples"
	"croft/internal/mail/mailtest"
)

// runMainScenario appends rows, writes a scheduled workflow, runs it and reads the run's steps.
func runMainScenario(t *testing.T, s *server) (summary string, envelope, run gjson.Result) {
	t.Helper()
	// The workflow reports on yesterday, which can change while the test runs.
	for _, daysAgo := range []int{0, 1} {
		day := time.Now().UTC().AddDate(0, 0, -daysAgo).Format(time.DateOnly)
		appended := s.Call("records_append", apptest.Args{"stream": "orders", "rows": []apptest.Args{
			{"date": day, "total": 10}, {"date": day, "total": 20.5}, {"date": day, "total": 30},
		}})
		assert.JSONEq(t, `{"appended":3,"columns":["date","total"]}`, appended.Raw)
	}
	source, err := examples.Files.ReadFile("daily-report/index.ts")
	require.NoError(t, err)
	envelope = s.Call("workflow_write", apptest.Args{"workflow": "report", "content": string(source)})
	assert.JSONEq(t, `[true,true,[],"schedule",5]`, envelope.Get("[ok,live,errors,triggers.0.type,triggers.0.next.#]").Raw)
	next := envelope.Get("triggers.0.next.0").Time()
	assert.Equal(t, 8, next.Hour())
	assert.WithinRange(t, next, time.Now().Add(-time.Minute), time.Now().Add(72*time.Hour))

	ended := s.Call("workflow_run", apptest.Args{"workflow": "report"})
	require.Equal(t, "completed", ended.Get("status").Str, ended.Raw)
	summary = ended.Get("started_at").Time().AddDate(0, 0, -1).Format(time.DateOnly) + ": 3 orders, 60.5 in total"
	assert.Equal(t, summary, ended.Get("output").Str)

	uri := "/runs/" + ended.Get("run_id").Str
	run = s.Read(uri)
	assert.JSONEq(t, `[["records.query","email.send"],["completed","completed"]]`, run.Get("[steps.#.call,steps.#.status]").Raw)
	assert.JSONEq(t, `[{"orders":3,"total":60.5}]`, s.Read(uri+"/steps/1").Get("output.rows").Raw)
	assert.Equal(t, summary, s.Read(uri+"/steps/2").Get("input.text").Str)
	return summary, envelope, run
}

func TestMainScenarioWithAMailServer(t *testing.T) {
	smtp := mailtest.Start(t)
	summary, envelope, _ := runMainScenario(t, startServer(t, "--smtp", smtp.URL).login())
	assert.Empty(t, envelope.Get("lints").Array())
	mails := smtp.Messages()
	require.Len(t, mails, 1)
	assert.Equal(t, []string{"me@example.com", "Orders", summary}, append(mails[0].To, mails[0].Subject, mails[0].Text))
}

func TestMainScenarioWithTheOutbox(t *testing.T) {
	s := startServer(t).login()
	summary, envelope, run := runMainScenario(t, s)
	assert.Equal(t, "mail_to_outbox", envelope.Get("lints.0.code").Str)
	assert.Equal(t, "outbox", run.Get("steps.1.output.delivered").Str)
	s.stop()
	s.start()
	assert.JSONEq(t, `["`+summary+`"]`, s.Read("/outbox").Get("mails.#.text").Raw)
}

func TestTheDemoPrintsItsRunAndCanBeRepeated(t *testing.T) {
	s := startServer(t, "--demo")
	for range 2 {
		apptest.WaitUntil(t, "the run", func() bool { return gjson.Valid(s.stdout.String()) })
		assert.Contains(t, gjson.Get(s.stdout.String(), "output").Str, "3 orders, 94 in total")
		s.stop()
		s.start()
	}
}

func TestTheCommandLine(t *testing.T) {
	s := startServer(t)
	s.stop()
	s.key = strings.TrimSpace(s.runCommand("", "admin", "key", "--email", apptest.Owner, "--scope", apptest.Scope))
	assertFails := func(expectedMessage string, args ...string) {
		t.Helper()
		_, stderr, err := s.tryCommand("", args...)
		require.Error(t, err, args)
		assert.Contains(t, stderr, expectedMessage)
		assert.Equal(t, 1, strings.Count(stderr, "\n"), stderr)
	}
	assertFails("no server answers", "read", "croft://workspaces")
	s.start()

	s.runCommand(`{"scope": "acme/main", "name": "my notes/å", "value": {"n": 9007199254740993}}`, "call", "data_put", "-")
	assert.Equal(t, "9007199254740993", gjson.Get(s.runCommand("", "read", "croft://acme/main/data/my notes/å"), "value.n").Raw)
	assert.True(t, gjson.Get(s.runCommand("", "call", "data_delete", `{"scope": "acme/main", "name": "my notes/å"}`), "deleted").Bool())
	assert.Contains(t, s.runCommand("", "read", "croft://sdk/reference"), "# The workflow SDK")
	assert.EqualValues(t, 2, gjson.Get(s.runCommand("", "version"), "data_format").Int())

	assertFails("not_found", "read", "croft://acme/main/data/my notes/å")
	assertFails("sql_not_allowed", "call", "records_query", `{"scope": "acme/main", "sql": "DROP TABLE x"}`)
	assertFails("sql is missing", "call", "records_query", `{"scope": "acme/main"}`)
	assertFails("not JSON", "call", "records_query", `{scope}`)
	assertFails("does not accept this key", "read", "--key", "wrong", "croft://workspaces")
	assertFails("address", "admin", "key", "--email", "nobody", "--scope", apptest.Scope)
	assertFails("another Croft is using the data directory", "serve", "--listen", "127.0.0.1:0")
	assertFails("another Croft is using the data directory", s.flags...)
	assertFails("not a duration", "serve", "--retain", "a while")

	info, err := os.Stat(s.dir)
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o700), info.Mode().Perm())
}

func TestShutdownWaitsForAMailInProgress(t *testing.T) {
	smtp := mailtest.Start(t)
	arrived, release := make(chan struct{}), make(chan struct{})
	smtp.OnData(func(mailtest.Message) mailtest.Answer {
		close(arrived)
		<-release
		return mailtest.Accept
	})
	s := startServer(t, "--smtp", smtp.URL).login()
	s.Write("flow", `connections: ["email"]`, `await ctx.email.send({to: "me@example.com", subject: "s", text: "t"}); return ctx.data.increment("n");`)
	id := s.Run("flow", nil)
	<-arrived
	go func() {
		defer close(release)
		apptest.WaitUntil(t, "the shutdown to begin", func() bool { return strings.Contains(s.stderr.String(), "Stopping") })
	}()
	s.stop()
	s.start()
	assert.EqualValues(t, 1, s.WaitForStatus(id, "completed").Get("output").Int())
	assert.Len(t, smtp.Messages(), 1)
}
