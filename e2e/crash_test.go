package e2e

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"testing"

	"github.com/shirou/gopsutil/v4/process"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"croft/app/apptest"
	"croft/internal/mail/mailtest"
)

func (s *server) listWorkers() []*process.Process {
	workers, _ := (&process.Process{Pid: int32(s.process.Process.Pid)}).Children() // it fails when there are none
	return workers
}

func TestNoEffectIsLostOrRepeatedWhenProcessesAreKilled(t *testing.T) {
	const rounds, runsPerRound, loops = 10, 8, 3
	smtp := mailtest.Start(t)
	s := startServer(t, "--smtp", smtp.URL).login()
	url := s.Write("flow", `triggers: [{webhook: true}], connections: ["email"], on_failure: "ignore"`, fmt.Sprintf(`let total = 0;
for (let i = 0; i < %d; i++) {
  total += await ctx.data.increment("count/" + input.id);
  await Promise.all([ctx.records.append("marks", [{id: input.id, i}]), ctx.sleep(i === 1 ? 1200 : 15)]);
  await ctx.email.send({to: "me@example.com", subject: input.id + "/" + i, text: "x"});
  total += await ctx.step("double", () => 2 * i);
}
return total;`, loops)).Get("triggers.0.url").Str

	random := rand.New(rand.NewPCG(1, 2))
	var ids []string
	for round := range rounds {
		target := s.Read("").Get("usage.steps").Int() + random.Int64N(6*runsPerRound)
		for range runsPerRound {
			status, reply := apptest.Post(t, url, fmt.Sprintf(`{"id": %d}`, len(ids)))
			require.Equal(t, http.StatusAccepted, status)
			ids = append(ids, reply.Get("run_id").Str)
		}
		apptest.WaitUntil(t, "some progress", func() bool { return s.Read("").Get("usage.steps").Int() >= target })
		if round%3 == 2 {
			for _, worker := range s.listWorkers() {
				_ = worker.Kill()
			}
			continue
		}
		s.kill()
		s.start()
	}

	inDoubtSubjects := map[string]bool{}
	for _, id := range ids {
		var run gjson.Result
		apptest.WaitUntil(t, "run "+id+" to end", func() bool {
			run = s.Read("/runs/" + id)
			if hook := run.Get("pending_hooks.0"); hook.Exists() {
				inDoubtSubjects[s.Read(fmt.Sprint("/runs/", id, "/steps/", hook.Get("step"))).Get("input.subject").Str] = true
				s.Call("hook_resume", apptest.Args{"run_id": id, "hook": hook.Get("name").Str, "value": apptest.Args{"action": "skip"}, "wait_seconds": 0})
			}
			return run.Get("ended_at").Exists()
		})
		assert.JSONEq(t, `["completed",12]`, run.Get("[status,output]").Raw)
	}

	sent := map[string]int{}
	for _, mail := range smtp.Messages() {
		sent[mail.Subject]++
	}
	for id := range ids {
		assert.EqualValues(t, loops, s.Read(fmt.Sprint("/data/count/", id)).Get("value").Int())
		for i := range loops {
			subject := fmt.Sprint(id, "/", i)
			assert.True(t, sent[subject] == 1 || sent[subject] == 0 && inDoubtSubjects[subject], "mail %s was sent %d times", subject, sent[subject])
		}
	}
	marks := s.Call("records_query", apptest.Args{"sql": "SELECT count(*) AS n, count(DISTINCT (id, i)) AS different FROM marks"})
	assert.JSONEq(t, fmt.Sprintf(`[{"n":%d,"different":%[1]d}]`, len(ids)*loops), marks.Get("rows").Raw)
}

func TestAKillDuringAMailLeavesTheRunInDoubt(t *testing.T) {
	smtp := mailtest.Start(t)
	arrived, killed := make(chan struct{}), make(chan struct{})
	smtp.OnData(func(mailtest.Message) mailtest.Answer {
		close(arrived)
		<-killed
		return mailtest.Accept
	})
	s := startServer(t, "--smtp", smtp.URL).login()
	s.Write("flow", `connections: ["email"], on_failure: "ignore"`, `await ctx.email.send({to: "me@example.com", subject: "s", text: "t"});`)
	id := s.Run("flow", nil)
	<-arrived
	s.kill()
	close(killed)
	s.start()
	assert.Equal(t, "in_doubt:1", s.WaitForStatus(id, "in_doubt").Get("pending_hooks.0.name").Str)
	apptest.WaitUntil(t, "the one mail", func() bool { return len(smtp.Messages()) == 1 })
}

func TestHooksPollsAndQueuesSurviveAKill(t *testing.T) {
	s := startServer(t).login()
	s.Call("data_put", apptest.Args{"name": "feed", "value": []string{"A", "C"}})
	s.Write("flow", `concurrency: {limit: 1}, triggers: [{poll: {every: "1s", initial: "run", key: String, fetch: async (ctx) => ({items: await ctx.data.get("feed")})}}]`,
		`return input + await ctx.hook("h");`)
	apptest.WaitUntil(t, "two runs", func() bool { return len(s.ListRuns("flow")) == 2 })
	s.Call("data_put", apptest.Args{"name": "feed", "value": []string{"A", "B", "C"}})
	s.kill()
	s.start()
	apptest.WaitUntil(t, "the third run", func() bool { return len(s.ListRuns("flow")) == 3 })
	runs := s.ListRuns("flow")
	for i, expected := range []string{"A!", "C!", "B!"} {
		id := runs[2-i].Get("run_id").Str
		s.WaitForStatus(id, "waiting")
		s.Call("hook_resume", apptest.Args{"run_id": id, "hook": "h", "value": "!", "wait_seconds": 0})
		s.kill()
		s.start()
		assert.Equal(t, expected, s.WaitForStatus(id, "completed").Get("output").Str)
	}
	assert.Len(t, s.ListRuns("flow"), 3)
}

func TestWorkersGetNoEnvironmentAndDieWithTheServer(t *testing.T) {
	s := startServer(t).login()
	s.Write("flow", "", `for (;;) {}`)
	s.Run("flow", nil)
	workers := s.listWorkers()
	require.NotEmpty(t, workers)
	for _, worker := range workers {
		environment, err := worker.Environ()
		require.NoError(t, err)
		assert.Contains(t, environment, "TZ=UTC")
		assert.NotContains(t, environment, canaryVariable)
	}
	s.kill()
	for _, worker := range workers {
		apptest.WaitUntil(t, "a worker to exit", func() bool {
			status, err := worker.Status()
			return err != nil || status[0] == process.Zombie
		})
	}
}
