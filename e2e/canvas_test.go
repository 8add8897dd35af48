package e2e

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http"
	"path"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"croft/app/apptest"
	"croft/internal/browsertest"
)

const canvasURL = "/" + apptest.Scope

// openCanvas signs a browser in and opens the canvas.
func (s *server) openCanvas(t *testing.T, email string) *browsertest.Browser {
	browser := browsertest.Open(t)
	browser.Visit(s.createSignInLink(email))
	browser.Follow("button.primary")
	browser.Visit(s.url + canvasURL)
	return browser
}

// connectFlakyShop connects "shop", which drops the connection on each order, so the order's outcome is unknown.
func (s *server) connectFlakyShop(t *testing.T) *remoteAPI {
	api := newRemoteAPI(t)
	api.HandleFunc("/orders", func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	s.adminConnect("http", "shop", apptest.Args{"base_url": api.url})
	return api
}

func TestWorkflowLifecycleInChromium(t *testing.T) {
	s := startServer(t).login()
	browser, api := s.openCanvas(t, apptest.Owner), s.connectFlakyShop(t)
	assert.Contains(t, browser.Text("main"), s.url+"/mcp")

	const config = `description: "Orders more stock once someone agrees", connections: ["shop"], triggers: [{schedule: "0 8 * * 1-5"}],
  input: {type: "object", required: ["count"], properties: {count: {type: "integer", minimum: 1}, note: {type: "string"}}}`
	const body = `  await ctx.data.put("requested", input.count);
  await ctx.hook("go", {prompt: "Order " + input.count + " kettles?", schema: ` + approvalSchema + `});
  const order: any = await ctx.shop.post("/orders", {json: input});
  if (!order.total) throw new Error("the order has no total");
  await ctx.data.put("ordered", order.id);
  return order.id;`
	s.Write("restock", config, body)
	browser.WaitForText("#workflow-restock", "Weekdays at 08:00 UTC")

	browsertest.Run(browser, chromedp.Func(func(ctx context.Context, _ *chromedp.Target) error {
		_, err := chromedp.Call(ctx, emulation.SetTimezoneOverride, emulation.SetTimezoneOverrideParams{TimezoneID: "Asia/Tokyo"})
		return err
	}))
	browser.Follow("#workflow-restock a")
	assert.Regexp(t, `5:00.PM|17:00`, browser.Text("#triggers time"))
	browser.Follow("#start")
	browser.Type("[name=count]", "0")
	browser.Type("[name=note]", "urgent")
	browser.Follow("#input button.primary")
	assert.Equal(t, "Enter 1 or more.", browser.Text(".wrong"))
	browser.CheckAccessibility("start")
	browser.Type("[name=count]", "3")
	browser.Follow("#input button.primary")
	browser.WaitForText("#recent-runs [open]", "Wait for go")
	id := s.ListRuns("restock")[0].Get("run_id").Str
	assert.JSONEq(t, `{"count":3,"note":"urgent"}`, s.WaitForStatus(id, "waiting").Get("input").Raw)

	browser.Follow("#recent-runs [open] a")
	browser.CheckAccessibility("run-waiting")
	browser.Follow("#answer-2 button.primary")
	browser.WaitForText("#hook-3", "Did this step happen?")
	assert.Contains(t, browser.Text("#hook-3 .value"), "urgent")
	assert.Equal(t, "No, send it again", browser.Text("#answer-3 [value=retry]"))
	browser.CheckAccessibility("run-in-doubt")
	browser.Type("#answer-3 [name=value]", `{"id": 7}`)
	browser.Follow("#answer-3 [value=skip]")
	browser.WaitForText("#failure .marked", `throw new Error("the order has no total")`)
	browser.Click("#step-3 summary")
	browser.CheckAccessibility("run-failed")
	browser.Follow("#at-source")
	assert.Contains(t, browser.Text(":target"), "the order has no total")
	browser.CheckAccessibility("source")

	s.Write("restock", config, strings.Replace(body, "!order.total", "!order.id", 1))
	browser.Follow(".nav a")
	browser.Follow("#failure-restock")
	browser.Follow("#fork button")
	assert.Contains(t, browser.Text("#writes"), "ordered")
	browser.CheckAccessibility("fork")
	browser.Follow(".way-back")
	browser.Follow("#resume")
	assert.Equal(t, "Resume after the last step", browser.Text("h1"))
	browser.CheckAccessibility("resume")
	browser.Follow("#resumption button")
	browser.WaitForText("#title .badge", "Completed")
	assert.Equal(t, "POST /orders []\n", api.requestLog.String(), "the order left once")

	browser.Click("[popovertarget=pin]")
	browser.Type("#pin [name=name]", "three kettles")
	browser.Follow("#pin button.primary")
	browser.WaitForText("#workflow .badge", "Passes")
	s.Write("restock", config, strings.Replace(body, `"requested"`, `"needed"`, 1))
	browser.WaitForText("#workflow .badge", "Fails")
	assert.Contains(t, browser.Text("#workflow .file .row + .row"), "Step 1, ctx.data.put")
	browser.CheckAccessibility("tests")
	browser.Click("[popovertarget^=accept]")
	browser.Follow("[id^=accept] button.primary")
	browser.WaitForText("#workflow .badge", "Passes")
	browser.Follow(".tabs [href$=versions]")
	browser.CheckAccessibility("versions")
	browser.Follow("#version-2")
	assert.Contains(t, browser.Text(".added"), "!order.id")
	browser.CheckAccessibility("version")
	browser.Click("[popovertarget=restore]")
	browser.Follow("#restore button.primary")
	browser.WaitForText("#version-4", "Live")
	assert.Contains(t, s.Read("/workflows/restock").Get("envelope.tests.0.diff").Str, `+  "requested"`)

	browser.Follow("#pause button")
	s.RequireError("workflow_paused", "workflow_run", apptest.Args{"workflow": "restock", "input": apptest.Args{"count": 1}})
	browser.Click("[popovertarget=delete]")
	browser.Type("#delete [name=confirm]", "restock")
	browser.Follow("#delete button.primary")
	browser.WaitForText("#welcome", "Connect Claude")
	_, code := s.TryRead("/workflows/restock")
	assert.Equal(t, "not_found", code)
	browser.Visit(s.url + canvasURL + "/runs?workflow=restock")
	browser.Follow("#runs p a")
	assert.Contains(t, browser.Text("#run-"+id), "restock")
}

func TestLivePagesKeepFocusAndSurviveARestart(t *testing.T) {
	s := startServer(t).login()
	s.Write("ask", "", `await Promise.all([ctx.hook("first"), ctx.hook("second")]); await ctx.data.put("late", 1); await ctx.hook("last");`)
	s.Write("noise", "", "return 1;")
	browser, id := s.openCanvas(t, apptest.Owner), s.Run("ask", nil)
	browser.WaitForText("#run-"+id, "ask")
	browser.Click("#run-" + id + " summary")
	var newest string
	for range 20 {
		newest = s.Run("noise", nil)
	}
	browser.WaitForText("#run-"+newest, "noise")
	assert.Equal(t, "run-"+id, browsertest.Run(browser, chromedp.Evaluate[string](`document.activeElement.closest("[open]").id`)))
	s.Call("hook_resume", apptest.Args{"run_id": id, "hook": "first", "value": 1})
	s.Call("hook_resume", apptest.Args{"run_id": id, "hook": "second", "value": 1})
	browser.WaitForText("#run-"+id, "Save document late")

	id = s.Run("ask", nil)
	s.WaitForStatus(id, "waiting")
	browser.Visit(s.url + canvasURL + "/runs/" + id)
	browser.Type("#answer-2 [name=value]", "half")
	s.stop()
	browser.WaitForText("#live p", "Reconnecting")
	s.start()
	s.Call("hook_resume", apptest.Args{"run_id": id, "hook": "first", "value": 1})
	browser.WaitForText("#step-1 .figure:last-child", "s")
	browsertest.Run(browser, chromedp.KeyEvent(" typed"))
	browser.Follow("#answer-2 button.primary")
	browser.WaitForText("#hook-4", "Last")
	assert.Equal(t, "half typed", s.Read("/runs/"+id+"/steps/2").Get("output").Str)

	browser.Click("[popovertarget=cancel]")
	browser.Follow("#cancel button.primary")
	browser.WaitForText("#title .badge", "Cancelled")
}

func TestTheLiveStreamIsCoalescedAndEndsWithMembership(t *testing.T) {
	const member = "member@example.com"
	s := startServer(t).login()
	s.runCommand("", "admin", "key", "--email", member, "--scope", apptest.Scope)
	s.Write("child", "", "return 1;")
	s.Write("busy", "", `for (let i = 0; i < 300; i++) await ctx.workflows.run("child");`)
	browser := s.openCanvas(t, member)
	response, err := s.newPageClient(member).client.Get(s.url + canvasURL + "/live")
	require.NoError(t, err)
	defer response.Body.Close()
	stream := bufio.NewReader(response.Body)
	s.WaitForStatus(s.Run("busy", nil), "completed")
	for line := ""; !strings.Contains(line, "runs"); {
		line, err = stream.ReadString('\n')
		require.NoError(t, err)
	}

	owner := s.newPageClient(apptest.Owner)
	for _, page := range regexp.MustCompile(canvasURL+`/settings/members/[\w-]{36}`).FindAllString(owner.get(canvasURL+"/settings/members").source, -1) {
		if strings.Contains(owner.get(page).text, member) {
			owner.post(page + "/remove")
		}
	}
	s.Write("secret", "", "return 1;")
	rest, err := io.ReadAll(stream)
	require.NoError(t, err)
	assert.NotContains(t, string(rest), "workflow_sources", "nothing of what happened afterwards")
	assert.Less(t, strings.Count(string(rest), "data:"), 150, "300 runs, one after another, are over 600 commits")
	browser.WaitForText("#live p", "no longer available")
	assert.NotContains(t, browser.Text("main"), "secret")
}

func TestTheExampleMailsWhoeverAsksForIt(t *testing.T) {
	const person = "someone.else@example.com"
	s := startServer(t).login()
	s.runCommand("", "admin", "key", "--email", person, "--scope", apptest.Scope)
	client := s.newPageClient(person)
	run := s.WaitForStatus(client.post(canvasURL+"/example").Request.URL.Query().Get("run"), "completed")
	assert.Contains(t, run.Get("output").Str, "3 orders, 94 in total")
	assert.Equal(t, person, s.Read("/runs/"+run.Get("run_id").Str+"/steps/2").Get("input.to").Str)
	assert.Contains(t, client.post(canvasURL+"/example").text, "nothing was added", "it replaces nobody's workflow")
}

func TestAnEmptyRunFormSentTwiceStartsOneRunWithNoInput(t *testing.T) {
	s := startServer(t).login()
	s.Write("flow", "", `return input.name ?? "nobody";`)
	client := s.newPageClient(apptest.Owner)
	key := regexp.MustCompile(`name=":key" value="([^"]+)"`).FindStringSubmatch(client.get(canvasURL + "/workflows/flow/run").source)[1]
	for range 2 {
		id := client.post(canvasURL+"/workflows/flow/run", "value", "", ":key", key).Request.URL.Query().Get("run")
		assert.Equal(t, "nobody", s.WaitForStatus(id, "completed").Get("output").Str)
	}
	assert.Len(t, s.ListRuns("flow"), 1)
}

func TestMarkupStaysTextAndLargeRunsStaySmall(t *testing.T) {
	s := startServer(t).login()
	client := s.newPageClient(apptest.Owner)
	s.Write("marked", `description: "<q>d"`, `console.log("<q>l"); await ctx.step("<q>s", () => "<q>v"); await ctx.hook("<q>h", {prompt: "<q>p"}); throw new Error("<q>e");`)
	id := s.Run("marked", "<q>i")
	assertEscaped := func(page pageResponse, marks string) {
		t.Helper()
		assert.NotContains(t, page.source, "<q>")
		for _, mark := range marks {
			assert.Contains(t, page.text, "<q>"+string(mark), page.Request.URL.Path)
		}
	}
	s.WaitForStatus(id, "waiting")
	assertEscaped(client.get(canvasURL), "dsp")
	client.post(canvasURL+"/runs/"+id+"/steps/2/answer", "value", "<q>a")
	s.WaitForStatus(id, "failed")
	assertEscaped(client.post(canvasURL+"/runs/"+id+"/pin", "name", "<q>t"), "t")
	for page, marks := range map[string]string{
		"/runs": "e", "/runs/" + id: "lsvheia", "/workflows/marked": "ds", "/workflows/marked/source": "l", "/workflows/marked/versions/1": "l",
	} {
		assertEscaped(client.get(canvasURL+page), marks)
	}
	assert.Contains(t, client.post(canvasURL+"/runs/"+id+"/steps/2/answer", "value", "again").text, "no longer open")
	assert.Contains(t, client.get(canvasURL+"/runs?status=completed&within=hour").text, "No run matches")
	assert.Contains(t, client.post(canvasURL+"/workflows/marked/tests/delete", "test", "<q>t").text, "No tests yet")

	s.Write("letter", "", `return 'Dear "<q>n",\nthanks';`)
	id = s.Run("letter", nil)
	s.WaitForStatus(id, "completed")
	assert.Contains(t, client.get(canvasURL+"/runs/"+id).source, ">Dear &#34;&lt;q&gt;n&#34;,\nthanks</pre>")

	s.Write("large", "", `const big = await ctx.step("big", () => "x".repeat(4e6)); for (let i = 0; i < 999; i++) await ctx.step("small", () => i); return big;`)
	id = s.Call("workflow_run", apptest.Args{"workflow": "large"}).Get("run_id").Str
	page := client.get(canvasURL + "/runs/" + id)
	assert.Less(t, len(page.source), 300_000)
	assert.Contains(t, page.text, "1–100 of 1,000")
	assert.Contains(t, client.get(canvasURL+"/runs/"+id+"?step=1000").text, "901–1,000 of 1,000")
	assert.Len(t, client.get(canvasURL+"/runs/"+id+"/steps/1/output").source, 4e6+2)
}

func TestAResumeFormSentTwiceResumesOnce(t *testing.T) {
	s := startServer(t).login()
	s.Write("pay", "", `await ctx.data.increment("paid"); throw new Error("late");`)
	client, id := s.newPageClient(apptest.Owner), s.Run("pay", nil)
	s.WaitForStatus(id, "failed")
	form := canvasURL + "/runs/" + id + "/resume"
	s.WaitForStatus(path.Base(client.post(form, "step", "1", "resumes", "0").Request.URL.Path), "failed")
	again := client.post(form, "step", "1", "resumes", "0")
	assert.Contains(t, again.text, "resumed after you opened the page")
	assert.Len(t, s.ListRuns("pay"), 2)

	assert.Contains(t, again.source, `name="resumes" value="1"`)
	client.post(form, "step", "1", "resumes", "1")
	assert.Len(t, s.ListRuns("pay"), 3, "whoever has been told may still go on")
}

func TestARetryingStepShowsItsNextAttempt(t *testing.T) {
	s := startServer(t).login()
	s.connectFlakyShop(t).HandleFunc("/stock", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) })
	s.Write("check", `connections: ["shop"]`, `await ctx.shop.get("/stock", {}, {retry: {attempts: 2, backoff: "1 hour"}});`)
	id := s.Run("check", nil)
	s.WaitForStatus(id, "sleeping")
	page := s.newPageClient(apptest.Owner).get(canvasURL + "/runs/" + id)
	assert.Contains(t, page.source, `<details id="step-1" open>`)
	assert.Regexp(t, `(?s)Retrying.*After 1 attempt, tries again.*503`, page.text)
}

func TestARetrySentTwiceSendsOnce(t *testing.T) {
	s := startServer(t).login()
	api := s.connectFlakyShop(t)
	s.Write("order", `connections: ["shop"]`, `await ctx.shop.post("/orders", {json: 1});`)
	client, id := s.newPageClient(apptest.Owner), s.Run("order", nil)
	action := func() string {
		s.WaitForStatus(id, "in_doubt")
		return regexp.MustCompile(`action="([^"]+/answer[^"]*)"`).FindStringSubmatch(client.get(canvasURL + "/runs/" + id).source)[1]
	}
	first := action()
	client.post(first, "action", "retry")
	require.Eventually(t, func() bool { return s.Read("/runs/"+id+"/steps/1").Get("attempts").Int() == 2 }, time.Minute, 10*time.Millisecond)
	second := action()
	assert.Contains(t, client.post(first, "action", "retry").text, "has been sent again")
	client.post(second, "action", "skip")
	s.WaitForStatus(id, "completed")
	assert.Equal(t, 2, strings.Count(api.requestLog.String(), "POST /orders"))
}

func TestAStaleLinkCannotAnswerALaterAttempt(t *testing.T) {
	s := startServer(t).login()
	api := s.connectFlakyShop(t)
	s.Write("order", `connections: ["shop"]`, `await ctx.shop.post("/orders", {json: 1});`)
	anonymous, id := s.newPageClient(""), s.Run("order", nil)
	link := s.WaitForStatus(id, "in_doubt").Get("pending_hooks.0.url").Str
	action := func(page pageResponse) string {
		return link + regexp.MustCompile(`action="(\?[^"]+)"`).FindStringSubmatch(page.source)[1]
	}
	first := anonymous.get(link)
	assert.Regexp(t, `(?s)Did this step of order happen\?.*No, send it again`, first.text)
	anonymous.post(action(first), "action", "retry")
	apptest.WaitUntil(t, "a second doubt", func() bool {
		return s.Read("/runs/"+id+"/steps/1").Get("[attempts,status]").Raw == `[2,"in_doubt"]`
	})
	refused := anonymous.post(action(first), "action", "retry")
	assert.Regexp(t, `(?s)tried 2 times.*has been sent again`, refused.text)
	anonymous.post(action(refused), "action", "skip")
	s.WaitForStatus(id, "completed")
	assert.Equal(t, 2, strings.Count(api.requestLog.String(), "POST /orders"))
}

// scripts/screenshot also uses TestAWorkspaceInUse for its images.
func TestAWorkspaceInUse(t *testing.T) {
	s := startServer(t).login()
	browser := s.openCanvas(t, apptest.Owner)
	s.connectFlakyShop(t)
	browser.CheckAccessibility("canvas-empty")
	browser.Follow("#example button")
	browser.WaitForText("#recent-runs [open]", "Query example_orders")

	s.Write("refund-approval", `description: "Asks before any refund of more than $100", triggers: [{webhook: true}]`, `
  await ctx.records.append("refunds", [input]);
  if (input.amount > 100) {
    await ctx.hook("approval", {prompt: "Refund $" + input.amount + " for order " + input.order + "? The parcel arrived damaged.", schema: `+approvalSchema+`});
  }
  await ctx.data.increment("refunded", input.amount);`)
	s.Write("sync-customers", `description: "Copies new customers into a stream, and flags those with no address", triggers: [{schedule: "*/15 * * * *"}]`, `
  const customers = await ctx.step("Read the export", () => input ?? []);
  for (const customer of customers) {
    if (!customer.id) throw new Error("Customer " + customer.name + " has no id");
    if (customer.email) await ctx.records.append("customers", [customer]);
    else await ctx.data.put("flagged-" + customer.id, customer);
  }
  await ctx.data.put("last-sync", new Date().toISOString());`)
	s.Write("weekly-digest", `description: "Gathers the week's figures and mails them to the team", triggers: [{schedule: "0 9 * * 1", timezone: "Europe/Stockholm"}], connections: ["email"]`, `
  const [orders, refunded] = await Promise.all([ctx.records.query("SELECT count(*) AS n FROM example_orders"), ctx.data.get("refunded")]);
  const text = await ctx.step("Write the digest", () => orders.rows[0].n + " orders, $" + refunded + " refunded");
  console.log("Sending:", text);
  await ctx.email.send({to: "`+apptest.Owner+`", subject: "This week", text});
  return {sent: true, text};`)
	s.Write("stock-alert", `description: "Tells #ops when an item is about to run out", triggers: [{schedule: "0 7 * * *"}], connections: ["slack"]`, `
  const low = await ctx.data.list("low-");
  if (low.length > 0) await ctx.slack.post_message({channel: "#ops", text: low.length + " items are low"});`)
	s.Write("trial-reminder", `description: "Follows up three days into a trial", triggers: [{webhook: true}], connections: ["email"]`, `
  await ctx.sleep("3 days");
  if (await ctx.data.get("paid-" + input.id)) return;
  await ctx.email.send({to: "`+apptest.Owner+`", subject: "A trial needs a nudge", text: input.id});`)
	runWorkflow := func(name string, input any) string {
		return s.Call("workflow_run", apptest.Args{"workflow": name, "input": input, "wait_seconds": 20}).Get("run_id").Str
	}
	customers := []apptest.Args{{"id": 1, "email": "a@example.com"}, {"id": 2}, {"id": 3, "email": "b@example.com"}}
	for i := range 12 {
		runWorkflow("sync-customers", customers)
		runWorkflow("refund-approval", apptest.Args{"order": 1030 + i, "amount": 20 + i})
		runWorkflow([]string{"daily-report", "stock-alert", "weekly-digest"}[i%3], nil)
	}
	runWorkflow("trial-reminder", apptest.Args{"id": "t-81"})
	failed := runWorkflow("sync-customers", append(customers, apptest.Args{"name": "Acme Ltd"}))
	digest := runWorkflow("weekly-digest", nil)
	runWorkflow("refund-approval", apptest.Args{"order": 1042, "amount": 240})

	browser.Visit(s.url + canvasURL + "?run=" + digest)
	for _, actionItem := range []string{"refund-approval is waiting for an answer", "sync-customers failed", "slack is not connected"} {
		assert.Contains(t, browser.Text("#action-items"), actionItem)
	}
	browser.CheckAccessibility("canvas")
	checkPage := func(name, page string) {
		browser.Visit(s.url + canvasURL + page)
		browser.CheckAccessibility(name)
	}
	checkPage("runs", "/runs")
	checkPage("run-parallel", "/runs/"+digest+"?step=1")
	checkPage("run-loop", "/runs/"+failed)
	checkPage("workflow", "/workflows/refund-approval")
	webhook := browser.Text("#triggers code")
	browser.Click("[popovertarget=rotate]")
	browser.Follow("#rotate button.primary")
	for address, expected := range map[string]int{webhook: http.StatusNotFound, browser.Text("#triggers code"): http.StatusAccepted} {
		status, _ := apptest.Post(t, address, `{"amount": 1}`)
		assert.Equal(t, expected, status)
	}

	var stages strings.Builder
	for i := range 4 {
		fmt.Fprintf(&stages, `
  for (const item of input.stage%d) {
    if (item.skip) continue;
    try { await ctx.shop.post("/orders", {json: item}); } catch { await ctx.data.increment("failures"); }
  }
  await Promise.all([ctx.data.get("a"), ctx.files.list(), ctx.sleep("1s")]);
  if (input.stop === %[1]d) return;
  await ctx.hook("stage %[1]d");`, i)
	}
	s.Write("long", `connections: ["shop"]`, stages.String())
	s.Call("workflow_write", apptest.Args{"workflow": "long", "content": apptest.BuildSource("", "await ctx.slep(1);")})
	checkPage("workflow-long", "/workflows/long")
	assert.Contains(t, browser.Text("#diagnostics"), "Version 2 does not compile. Version 1 runs")
}
