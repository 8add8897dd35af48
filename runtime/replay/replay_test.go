package replay_test

import (
	"cmp"
	"net/http"
	"net/http/httptest"
	"path"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"croft/app"
	"croft/app/apptest"
	"croft/oauth/account"
)

func TestMain(m *testing.M) { apptest.Main(m) }

type args = apptest.Args

// shop is a server with a remote API that counts its requests. A path in broken gets a 400, and one in lost no reply.
type shop struct {
	*apptest.Server
	mu           sync.Mutex
	requests     []string
	broken, lost string
}

func newShop(t *testing.T, options ...func(*app.Config)) *shop {
	s := &shop{Server: apptest.New(t, options...)}
	remote := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		defer s.mu.Unlock()
		switch s.requests = append(s.requests, r.Method+" "+r.URL.Path); r.URL.Path {
		case s.broken:
			w.WriteHeader(http.StatusBadRequest)
		case s.lost:
			panic(http.ErrAbortHandler)
		default:
			w.Header().Set("Content-Type", "application/json")
			_, _ = w.Write([]byte(`{"price": 10}`))
		}
	}))
	t.Cleanup(remote.Close)
	s.CreateConnection("http", "api", args{"base_url": remote.URL})
	return s
}

// sent returns the requests since it was last called.
func (s *shop) sent() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer func() { s.requests = nil }()
	return s.requests
}

func (s *shop) fail(broken, lost string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.broken, s.lost = broken, lost
}

const config = `connections: ["api"], on_failure: "ignore"`

func (s *shop) edit(old, replacement string) gjson.Result {
	s.T.Helper()
	envelope := s.Call("workflow_edit", args{"workflow": "flow", "old_string": old, "new_string": replacement})
	require.True(s.T, envelope.Get("ok").Bool(), envelope.Get("errors").Raw)
	return envelope
}

const order = `const {price} = (await ctx.api.get("/price")).body;
const [total, nonce] = await ctx.step("total", () => [price * input.n, Math.random()]);
const approval = ctx.hook("approve");
await ctx.api.post("/ask", {json: {link: approval.url}});
const approved = await Promise.race([approval, ctx.sleep("1 day")]);
await ctx.api.post("/charge", {json: {total, nonce, at: new Date(), run: ctx.run.id, id: crypto.randomUUID()}});
await ctx.data.increment("orders");
await ctx.files.put("receipt", "paid");
return {total, approved};`

// ordered returns a run of the workflow above that has completed.
func (s *shop) ordered() string {
	s.T.Helper()
	s.Write("flow", config, order)
	id := s.Run("flow", args{"n": 3})
	s.WaitForStatus(id, "waiting")
	s.Clock.Advance(time.Hour)
	s.Call("hook_resume", args{"run_id": id, "hook": "approve", "value": true})
	s.WaitForStatus(id, "completed")
	s.Clock.Advance(time.Hour)
	s.sent()
	return id
}

func (s *shop) assertNothingHappened() {
	s.T.Helper()
	assert.Empty(s.T, s.sent())
	assert.JSONEq(s.T, `[1,["orders"],["receipt"]]`, s.Read("").Get("[usage.runs,documents.#.name,files.#.name]").Raw)
	assert.EqualValues(s.T, 1, s.Read("/data/orders").Get("value").Int())
}

func TestAPinnedTestCatchesEachKindOfChange(t *testing.T) {
	s := newShop(t)
	id := s.ordered()
	assert.JSONEq(t, `["three",true]`, s.Call("run_pin_as_test", args{"run_id": id, "name": "three"}).Get("[name,passed]").Raw)

	for _, c := range []struct{ old, replacement, says string }{
		{"const {price}", `await ctx.step("new", () => Math.random()); await ctx.sleep(5); const {price}`, ""},
		{"{total, nonce, at: new Date(), run: ctx.run.id, id: crypto.randomUUID()}})", `{nonce, total, at: new Date(), run: ctx.run.id, id: crypto.randomUUID()}}, {label: "pay"})`, ""},
		{`"1 day"`, `"2 days"`, ""},
		{"price * input.n", "price + input.n", "step 6, ctx.api.post, has other arguments"},
		{`await ctx.data.increment("orders");`, "/* gone */", "recorded step 7, ctx.data.increment, no longer happens"},
		{"return {total,", `await ctx.api.get("/more"); return {total,`, "ctx.api.get, is new"},
		{"return {total,", `await ctx.data.put("x", 1); return {total,`, "ctx.data.put, is new"},
		{"return {total,", "return {total: -total,", "-  \"total\": 30\n+  \"total\": -30"},
		{"await ctx.data.inc", "input.a.b; await ctx.data.inc", "the run now fails: TypeError"},
	} {
		envelope := s.edit(c.old, c.replacement)
		assert.True(t, envelope.Get("live").Bool(), "a failing test holds nothing back")
		test := envelope.Get("tests.0")
		assert.Equal(t, c.says == "", test.Get("passed").Bool(), "%s: %s", c.replacement, test)
		assert.Contains(t, test.Get("diff").Str, c.says)
		assert.Equal(t, test.Raw, s.Read("/workflows/flow").Get("envelope.tests.0").Raw)
		assert.Equal(t, test.Raw, s.Call("test_run", args{"workflow": "flow", "name": "three"}).Get("tests.0").Raw)
		assert.True(t, s.edit(c.replacement, c.old).Get("tests.0.passed").Bool())
	}
	s.assertNothingHappened()
	s.RequireError("not_found", "test_run", args{"workflow": "flow", "name": "four"})
}

func TestAcceptingAndRepinningKeepTheOldPin(t *testing.T) {
	s := newShop(t)
	id := s.ordered()
	s.Call("run_pin_as_test", args{"run_id": id, "name": "three"})
	assert.False(t, s.edit("price * input.n", "price * input.n + 1").Get("tests.0.passed").Bool())
	accepted, err := s.Replay.Accept(t.Context(), s.Access, "flow", "three")
	require.NoError(t, err)
	assert.True(t, accepted.Passed, accepted.Diff)
	assert.JSONEq(t, `[false,2]`, s.Call("run_pin_as_test", args{"run_id": id, "name": "three"}).Get("[passed,history.#]").Raw)
	s.assertNothingHappened()

	require.NoError(t, s.Replay.Delete(s.Access, "flow", "three"))
	assert.JSONEq(t, `[]`, s.Call("test_run", args{"workflow": "flow"}).Get("tests").Raw)
	open := s.Run("flow", args{"n": 1})
	s.WaitForStatus(open, "waiting")
	s.RequireError("invalid_argument", "run_pin_as_test", args{"run_id": open, "name": "open"})
}

func TestLiveReadsFillWhatATestHasNoRecordOf(t *testing.T) {
	s := newShop(t)
	s.Call("run_pin_as_test", args{"run_id": s.ordered(), "name": "three"})
	assert.False(t, s.edit(`"/price"`, `"/v2/price"`).Get("tests.0.passed").Bool())
	assert.True(t, s.Call("test_run", args{"workflow": "flow", "live_reads": true}).Get("tests.0.passed").Bool())
	assert.Equal(t, []string{"GET /v2/price"}, s.sent())
	s.assertNothingHappened()
}

func TestAForkCapturesWritesAndSendsNothing(t *testing.T) {
	s := newShop(t)
	id := s.ordered()
	same := s.Call("run_fork", args{"run_id": id})
	assert.JSONEq(t, `["completed",{"total":30,"approved":true},null,["api.post","api.post","data.increment","files.put"]]`,
		same.Get("[status,output,divergence,would_send.#.call]").Raw)

	other := s.Call("run_fork", args{"run_id": id, "input": args{"n": 5}})
	assert.JSONEq(t, `[50,6,50,false]`, other.Get("[output.total,divergence.step,would_send.1.input.1.json.total,would_send.1.recorded]").Raw)

	candidate := func(old, replacement string) args {
		return args{"run_id": id, "files": args{"index.ts": apptest.BuildSource(config, strings.Replace(order, old, replacement, 1))}}
	}
	asks := s.Call("run_fork", candidate("return {", `await ctx.sleep("9 days"); await ctx.workflows.start("flow"); await ctx.files.put("f", "x"); await ctx.hook("more"); return {`))
	assert.JSONEq(t, `["waiting","more","workflows.start","files.put"]`, asks.Get("[status,waiting_for,would_send.4.call,would_send.5.call]").Raw)
	s.RequireError("not_compiled", "run_fork", candidate("return", "retur n"))
	s.ConnectWithScopes(account.RunsWrite).RequireError("insufficient_scope", "run_fork", candidate("", ""))
	s.assertNothingHappened()
	assert.EqualValues(t, 1, s.Read("/workflows/flow").Get("version").Int())
}

func TestAForkReproducesAFailureOrLooksPastIt(t *testing.T) {
	s := newShop(t)
	s.fail("/price", "")
	s.Write("flow", config, `await ctx.api.post("/begin", {json: {}});
await ctx.api.post("/charge", {json: (await ctx.api.get("/price")).body});`)
	id := s.Run("flow", nil)
	s.WaitForStatus(id, "failed")
	s.fail("", "")
	s.sent()
	assert.JSONEq(t, `["failed","http_error",4,null]`, s.Call("run_fork", args{"run_id": id}).Get("[status,error.code,error.line,divergence]").Raw)
	assert.Empty(t, s.sent())
	assert.JSONEq(t, `["completed",[["/charge",{"json":{"price":10}}]]]`, s.Call("run_fork", args{"run_id": id, "step": 2}).Get("[status,would_send.#.input]").Raw)
	assert.Equal(t, []string{"GET /price"}, s.sent())
}

const parallel = `const mark = {json: {id: crypto.randomUUID(), at: Date.now(), run: ctx.run.id}};
await ctx.api.post("/first", await ctx.step("mark", () => mark));
await Promise.all([ctx.api.post("/flaky", mark), ctx.api.post("/beside", mark).then(() => ctx.data.increment("n"))]);
await ctx.api.post("/last", mark);
return "done";`

func TestAResumeRepeatsNoCompletedWrite(t *testing.T) {
	s := newShop(t)
	s.fail("/flaky", "")
	s.Write("flow", config, parallel)
	id := s.Run("flow", nil)
	assert.EqualValues(t, 3, s.WaitForStatus(id, "failed").Get("error.step").Int())
	s.sent()
	s.Restart(time.Hour)

	again := s.Call("run_resume", args{"run_id": id, "step": 3})
	assert.JSONEq(t, `["failed","`+id+`"]`, again.Get("[status,resumed_from]").Raw)
	assert.Equal(t, []string{"POST /flaky"}, s.sent())

	s.fail("", "")
	s.edit(`"done"`, `"fixed"`)
	resumed := s.Call("run_resume", args{"run_id": again.Get("run_id").Str, "step": 3})
	assert.JSONEq(t, `["fixed",[1,2,4,5]]`, s.WaitForStatus(resumed.Get("run_id").Str, "completed").Get("[output,steps.#(reused==true)#.step]").Raw)
	assert.Equal(t, []string{"POST /flaky", "POST /last"}, s.sent())
	assert.EqualValues(t, 1, s.Read("/data/n").Get("value").Int())

	assert.Equal(t, "done", s.Call("run_resume", args{"run_id": id, "step": 3, "version": "original"}).Get("output").Str)
	assert.Empty(t, s.sent(), "what a resume of a resume sent counts too")

	s.Call("run_resume", args{"run_id": id, "step": 3, "repeat_writes": true})
	assert.ElementsMatch(t, []string{"POST /flaky", "POST /beside", "POST /last"}, s.sent())
}

func TestAResumeIsRefusedWhereTheCodeHasChanged(t *testing.T) {
	s := newShop(t)
	s.fail("", "/flaky")
	s.Write("flow", config, parallel)
	id := s.Run("flow", nil)
	s.WaitForStatus(id, "in_doubt")
	s.sent()
	s.edit("/first", "/other")
	assert.Contains(t, s.RequireError("replay_mismatch", "run_resume", args{"run_id": id, "step": 3}).Get("message").Str, "step 2")
	s.RequireError("invalid_argument", "run_resume", args{"run_id": id, "step": 7})
	s.WaitForStatus(id, "in_doubt")
	assert.Empty(t, s.sent())
}

func TestAResumeKeepsADoubtThatItWasNotAskedToSettle(t *testing.T) {
	s := newShop(t)
	s.fail("", "/flaky")
	s.Write("flow", config, parallel)
	id := s.Run("flow", nil)
	s.WaitForStatus(id, "in_doubt")
	s.sent()
	for _, c := range []struct {
		step int
		sent string
	}{{4, "POST /beside"}, {2, "POST /first"}} {
		resumed := s.Call("run_resume", args{"run_id": id, "step": c.step})
		s.WaitForStatus(id, "cancelled")
		s.RequireError("conflict", "run_resume", args{"run_id": id, "step": c.step})
		assert.JSONEq(t, `["in_doubt","in_doubt:3"]`, resumed.Get("[status,pending_hooks.0.name]").Raw)
		assert.Equal(t, []string{c.sent}, s.sent())
		id = resumed.Get("run_id").Str
	}
}

func TestALinkFromBeforeAResumeStillAnswers(t *testing.T) {
	s := newShop(t)
	s.fail("/ask", "")
	s.Write("flow", config, order)
	id := s.Run("flow", args{"n": 1})
	link := s.WaitForStatus(id, "failed").Get("steps.3.input.1.json.link").Str
	s.fail("", "")
	resumed := s.Call("run_resume", args{"run_id": id, "step": 4}).Get("run_id").Str
	assert.Equal(t, link, s.WaitForStatus(resumed, "waiting").Get("steps.3.input.1.json.link").Str)
	hook, err := s.Engine.FindHookByToken(path.Base(link))
	require.NoError(t, err)
	require.NoError(t, s.Engine.AnswerHook(hook, nil, []byte("true")))
	assert.True(t, s.WaitForStatus(resumed, "completed").Get("output.approved").Bool())
}

func TestAResumeRecognisesAWriteThroughAnEdit(t *testing.T) {
	const post = `ctx.api.post("/x", {json: {a: 1, b: 2}})`
	for _, c := range []struct{ before, after, status string }{
		{post, `ctx.api.post("/x", {json: {b: 2, a: 1}}, {timeout: "5s"})`, "completed"},
		{`ctx.data.get("d").then(() => ctx.api.post("/x", {json: {at: new Date()}}))`, "", "in_doubt"},
		{`ctx.workflows.run("child").catch(() => {})`, "", "completed"},
	} {
		s := newShop(t)
		s.fail("/bad", "")
		s.Write("child", config, "await "+post+`; throw new Error("after its write");`)
		s.Write("flow", config, `await Promise.all([ctx.api.get("/bad"), `+c.before+`]);`)
		id := s.Run("flow", nil)
		s.WaitForStatus(id, "failed")
		require.Contains(t, s.sent(), "POST /x")
		s.Clock.Advance(time.Hour)
		s.Write("flow", config, "await "+cmp.Or(c.after, c.before))
		assert.Equal(t, c.status, s.Call("run_resume", args{"run_id": id, "step": 1}).Get("status").Str, c.before)
		assert.Empty(t, s.sent(), c.before)
	}
}

func TestResumingAtAHookSendsItsNewLink(t *testing.T) {
	s := newShop(t)
	s.Write("flow", config, `const hook = ctx.hook("ok", {timeout: "1 hour"}); await ctx.api.post("/ask", {json: {link: hook.url}}); await hook;`)
	id := s.Run("flow", nil)
	s.WaitForStatus(id, "waiting")
	s.Clock.Advance(time.Hour)
	s.WaitForStatus(id, "failed")
	resumed := s.Call("run_resume", args{"run_id": id, "step": 1}).Get("run_id").Str
	assert.Equal(t, "waiting", s.answerDoubt(resumed, args{"action": "retry"}).Get("status").Str)
	assert.Equal(t, []string{"POST /ask", "POST /ask"}, s.sent())
}
