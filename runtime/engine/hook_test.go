package engine_test

import (
	"encoding/json"
	"path"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"croft/app/apptest"
	"croft/internal/apierror"
	"croft/oauth/account"
)

func TestAHookIsAnsweredOnceAndOnlyAsItsSchemaSays(t *testing.T) {
	s := apptest.New(t)
	s.Write("flow", "", `const hook = ctx.hook("approve", {
  prompt: "Refund?", notify: "ME@example.com", schema: {type: "object", properties: {ok: {type: "boolean"}}, required: ["ok"]},
});
await ctx.sleep("1 hour");
return [await hook, hook.answered_by, hook.url];`)
	waiting := s.Call("workflow_run", args{"workflow": "flow"})
	id, hook := waiting.Get("run_id").Str, waiting.Get("pending_hooks.0")
	assert.JSONEq(t, `["approve","Refund?",["ok"]]`, hook.Get("[name,prompt,schema.required]").Raw)
	assert.Contains(t, waitForMails(s, 1)[0].Get("text").Str, hook.Get("url").Str)

	resume := args{"run_id": id, "hook": "approve", "value": args{"ok": "yes"}}
	assert.Contains(t, s.RequireError("invalid_answer", "hook_resume", resume).Get("message").Str, "ok: got string, want boolean")
	s.RequireError("hook_not_pending", "hook_resume", args{"run_id": id, "hook": "other", "value": 1})
	resume["value"] = `{"ok": true}`
	assert.Equal(t, "sleeping", s.Call("hook_resume", resume).Get("status").Str, "an answer before the await is kept")
	s.RequireError("hook_not_pending", "hook_resume", resume)

	s.Restart(time.Hour)
	ended := s.WaitForStatus(id, "completed")
	assert.True(t, ended.Get("output.0.ok").Bool())
	assert.Contains(t, ended.Get("output.1").Str, "key:")
	assert.Equal(t, ended.Get("output.1").Str, ended.Get("steps.0.answered_by").Str)
	assert.Equal(t, hook.Get("url").Str, ended.Get("output.2").Str)
}

func TestOfManyAnswersAtOnceOneCounts(t *testing.T) {
	s := apptest.New(t)
	waiting := writeAndRun(s, "waiting", `return ctx.hook("h");`)
	hook, err := s.Engine.FindHookByToken(path.Base(waiting.Get("pending_hooks.0.url").Str))
	require.NoError(t, err)
	var winner, winners atomic.Int64
	var group sync.WaitGroup
	for i := range int64(20) {
		group.Go(func() {
			value, _ := json.Marshal(i)
			if err := s.Engine.AnswerHook(hook, nil, value); err == nil {
				winner.Store(i)
				winners.Add(1)
			} else {
				assert.Equal(t, "hook_not_pending", apierror.GetCode(err))
			}
		})
	}
	group.Wait()
	assert.EqualValues(t, 1, winners.Load())
	assert.Equal(t, winner.Load(), s.WaitForStatus(waiting.Get("run_id").Str, "completed").Get("output").Int())
}

func TestAHookRacedInALoopGivesTheAnswerToTheCurrentRound(t *testing.T) {
	s := apptest.New(t)
	id := writeAndRun(s, "waiting", `for (let round = 1; ; round++) {
  const answer = await Promise.race([ctx.hook("ok"), ctx.sleep("1 day")]);
  if (answer) return [round, answer];
}`).Get("run_id").Str
	for round := range 2 {
		s.Restart(24 * time.Hour)
		apptest.WaitUntil(t, "the next round", func() bool { return s.Read("/runs/"+id).Get("pending_hooks.0.step").Int() == int64(3+2*round) })
	}
	assert.Len(t, s.Read("/runs/"+id).Get("pending_hooks").Array(), 1)
	assert.JSONEq(t, `[3,"yes"]`, s.Call("hook_resume", args{"run_id": id, "hook": "ok", "value": "yes"}).Get("output").Raw)
}

func TestEachURLBelongsToItsOwnStep(t *testing.T) {
	s := apptest.New(t)
	waiting := writeAndRun(s, "waiting", `const hooks = [ctx.hook("same"), ctx.hook("same")];
console.log(hooks[0].url);
return Promise.all(hooks);`)
	id, token := waiting.Get("run_id").Str, path.Base(waiting.Get("logs.0.message").Str)
	s.Call("hook_resume", args{"run_id": id, "hook": "same", "value": "second"})

	for _, forged := range []string{token[:len(token)-1], token[:49] + "2" + token[50:], "crhk_", ""} {
		_, err := s.Engine.FindHookByToken(forged)
		assert.Equal(t, apierror.NotFound, apierror.GetCode(err), forged)
	}
	hook, err := s.Engine.FindHookByToken(token)
	require.NoError(t, err)
	require.NoError(t, s.Engine.AnswerHook(hook, nil, []byte(`"first"`)))
	assert.JSONEq(t, `["first","second"]`, s.WaitForStatus(id, "completed").Get("output").Raw)
	_, err = s.Engine.FindHookByToken(token)
	assert.Equal(t, "hook_not_pending", apierror.GetCode(err))
}

func TestAHookTimesOut(t *testing.T) {
	s := apptest.New(t)
	id := writeAndRun(s, "waiting", `return ctx.hook("h", {timeout: "3 days"}).catch((e) => e.code);`).Get("run_id").Str
	s.Restart(72 * time.Hour)
	s.RequireError("hook_not_pending", "hook_resume", args{"run_id": id, "hook": "h", "value": 1})
	assert.Equal(t, "hook_timeout", s.WaitForStatus(id, "completed").Get("output").Str)
}

func TestOnlyApproversMayAnswer(t *testing.T) {
	s := apptest.New(t)
	assert.Equal(t, "recipient_not_allowed", writeAndRun(s, "failed", `await ctx.hook("h", {approvers: ["boss@example.com"]});`).Get("error.code").Str)
	_, err := s.Accounts.AdminAccess("boss@example.com", "acme/other")
	require.NoError(t, err)
	assert.Contains(t, s.WaitForStatus(s.Run("flow", nil), "failed").Get("error.message").Str, "cannot open this workspace")
	boss, err := s.Accounts.AdminAccess("boss@example.com", apptest.Scope)
	require.NoError(t, err)
	id := s.Run("flow", nil)
	s.WaitForStatus(id, "waiting")

	s.RequireError("not_an_approver", "hook_resume", args{"run_id": id, "hook": "h", "value": true})
	hook, err := s.Engine.FindHookByName(s.Access, id, "h")
	require.NoError(t, err)
	for _, by := range []*account.Access{nil, &s.Access} {
		assert.Equal(t, "not_an_approver", apierror.GetCode(s.Engine.AnswerHook(hook, by, nil)))
	}
	require.NoError(t, s.Engine.AnswerHook(hook, &boss, nil))
	assert.Equal(t, "boss@example.com", s.WaitForStatus(id, "completed").Get("steps.0.answered_by").Str)
}

func TestOnlyThoseWhoMayActSeeHookAndWebhookURLs(t *testing.T) {
	s := apptest.New(t)
	webhook := s.Write("flow", `triggers: [{webhook: true}], connections: ["email"]`, `const hook = ctx.hook("h");
console.log(hook.url, input.webhook);
await ctx.data.put("doc", encodeURIComponent(hook.url));
await ctx.files.put("file", hook.url);
await ctx.records.append("links", [{url: hook.url}]);
await ctx.email.send({to: "me@example.com", subject: "s", text: hook.url});
await hook;`).Get("triggers.0.url").Str
	id := s.Run("flow", args{"webhook": webhook})
	hook := s.WaitForStatus(id, "waiting").Get("pending_hooks.0.url").Str
	secrets := []string{hook[len(hook)-24:], webhook[len(webhook)-20:]}

	reader := s.ConnectWithScopes(account.RunsRead, account.DataRead, account.WorkflowsRead)
	for _, uri := range []string{"/runs", "/runs/" + id, "/runs/" + id + "/input", "/runs/" + id + "/steps/2", "/workflows/flow", "/data/doc", "/files/file", "/records/links", "/outbox"} {
		full, _ := s.TryRead(uri)
		assert.True(t, strings.Contains(full, secrets[0]) || strings.Contains(full, secrets[1]), uri)
		shown, code := reader.TryRead(uri)
		require.Empty(t, code, uri)
		for _, secret := range secrets {
			assert.NotContains(t, shown, secret, uri)
		}
	}
	assert.NotContains(t, reader.Call("records_query", args{"sql": "FROM links"}).Raw, secrets[0])
}
