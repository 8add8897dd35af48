package e2e

import (
	"context"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"croft/app/apptest"
	"croft/internal/browsertest"
)

const approvalSchema = `{type: "object", required: ["approved"], properties: {approved: {type: "boolean"}, note: {type: "string"}}}`

// startHookRun starts a run that waits on a hook with options, and then returns the answer and who gave it.
func (s *server) startHookRun(options string) (id, link string) {
	s.t.Helper()
	s.Write("refund", `on_failure: "ignore"`, `const hook = ctx.hook("approval", {`+options+`}); return [await hook, hook.answered_by];`)
	id = s.Run("refund", nil)
	return id, s.WaitForStatus(id, "waiting").Get("pending_hooks.0.url").Str
}

func TestAHookLinkIsReadFreelyAndAnsweredOnce(t *testing.T) {
	s := startServer(t).login()
	id, link := s.startHookRun(`prompt: "<script>x</script>", schema: {type: "object", required: ["n"], description: "<b>", properties: {
  n: {type: "integer", minimum: 1, title: "<i>"}, "<u>": {enum: ["<s>", "\"><q>"], default: "<s>"}}}`)
	anonymous := s.newPageClient("")
	page := anonymous.get(link)
	assert.Equal(t, []string{"no-referrer", "noindex, nofollow"}, []string{page.Header.Get("Referrer-Policy"), page.Header.Get("X-Robots-Tag")})
	assert.Contains(t, page.text, "<script>x</script>")
	assert.NotRegexp(t, `<(script|b|i|u|s|q)>`, page.source)
	assert.Less(t, strings.Index(page.text, "<i>"), strings.Index(page.text, "<u>"), "the author's order")
	assert.Equal(t, http.StatusOK, anonymous.get(link+"?n=1").StatusCode)
	assert.Contains(t, anonymous.post(link, "n", "0").text, "Enter 1 or more.")

	statuses := make([]int, 4)
	var posts sync.WaitGroup
	for i := range statuses {
		posts.Go(func() { statuses[i] = anonymous.post(link, "n", "2").StatusCode })
	}
	posts.Wait()
	assert.ElementsMatch(t, []int{200, 410, 410, 410}, statuses)
	assert.JSONEq(t, `[{"n":2,"<u>":"<s>"},"link"]`, s.WaitForStatus(id, "completed").Get("output").Raw)
	assert.Contains(t, anonymous.get(link).text, "This question is closed")

	cut := link[:len(link)-1]
	assert.Contains(t, anonymous.get(cut).text, "This link is not valid")
	for guesses := 0; anonymous.get(cut).StatusCode != http.StatusTooManyRequests; guesses++ {
		require.Less(t, guesses, 1000, "no rate limit")
	}
}

func TestAHookThatTimedOutIsClosed(t *testing.T) {
	s := startServer(t).login()
	s.Write("flow", "", `const hook = ctx.hook("late", {timeout: "1ms"}); await hook.catch(() => {}); return hook.url;`)
	link := s.WaitForStatus(s.Run("flow", nil), "completed").Get("output").Str
	assert.Equal(t, http.StatusGone, s.newPageClient("").post(link, "value", "x").StatusCode)
}

func TestAHookLinkAnswersAtThePublicHost(t *testing.T) {
	const public = "http://croft.example.com"
	s := startServer(t, "--url", public).login()
	id, link := s.startHookRun("")
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, strings.Replace(link, public, s.url, 1), strings.NewReader("value=go"))
	require.NoError(t, err)
	request.Host, request.Header = "croft.example.com", http.Header{"Origin": {public}, "Content-Type": {"application/x-www-form-urlencoded"}}
	anonymous := s.newPageClient("")
	page := anonymous.readResponse(anonymous.client.Do(request))
	assert.Equal(t, "same-origin", page.Header.Get("Referrer-Policy"), "under no-referrer a browser's Origin would be null")
	assert.JSONEq(t, `["go","link"]`, s.WaitForStatus(id, "completed").Get("output").Raw)
}

func TestApproversSignInAndComeBack(t *testing.T) {
	s := startServer(t).login()
	s.runCommand("", "admin", "key", "--email", "member@example.com", "--scope", apptest.Scope)
	id, link := s.startHookRun(`prompt: "confidential", approvers: "` + apptest.Owner + `", schema: ` + approvalSchema)
	for _, email := range []string{"member@example.com", "rival@example.com"} {
		page := s.newPageClient(email).post(link, "approved", "true")
		assert.Equal(t, http.StatusForbidden, page.StatusCode)
		assert.NotContains(t, page.text, "confidential")
	}
	approver := s.newPageClient("")
	next := approver.post(link, "approved", "true").Request.URL.Query().Get("next")
	approver.post("/signin", "email", apptest.Owner, "next", next)
	mailed := waitForOutput(t, s.stderr, `(http://\S+/signin/link/\S+)`, func() {})
	assert.Contains(t, approver.post(mailed).text, "confidential")
	approver.post(link, "approved", "false")
	assert.JSONEq(t, `[{"approved":false},"`+apptest.Owner+`"]`, s.WaitForStatus(id, "completed").Get("output").Raw)

	id, link = s.startHookRun("")
	s.newPageClient("member@example.com").post(link)
	assert.JSONEq(t, `[null,"member@example.com"]`, s.WaitForStatus(id, "completed").Get("output").Raw)
}

func TestHookFormsInChromium(t *testing.T) {
	browser, s := browsertest.Open(t), startServer(t).login()
	id, link := s.startHookRun(`prompt: "Refund $1,240.00 for order 1042?\nThe parcel arrived damaged.", timeout: "2 days", schema: ` + approvalSchema)
	browser.Visit(link)
	browser.CheckAccessibility("hook-approval")
	assert.Equal(t, "Approve", browser.Text("button.primary"))
	browser.Follow("button.primary")
	browser.CheckAccessibility("hook-sent")
	assert.JSONEq(t, `[{"approved":true},"link"]`, s.WaitForStatus(id, "completed").Get("output").Raw)

	id, link = s.startHookRun(`prompt: "How should this order ship?", schema: {type: "object", required: ["speed", "weight", "parcels"], properties: {
  speed: {enum: ["standard", "express", "next_day"]}, insured: {type: "boolean"},
  weight: {type: "number", title: "Weight (kg)", maximum: 30, description: "With the packaging"},
  collect_at: {type: "string", format: "date-time", default: "2027-07-01T07:30:00Z"},
  extras: {type: "array", items: {enum: ["signature", "fragile"]}, default: ["fragile"]},
  address: {type: "object", required: ["city"], properties: {city: {type: "string"}}},
  parcels: {type: "array", items: {type: "object", required: ["sku"], properties: {sku: {type: "string"}}}}}}`)
	browsertest.Run(browser, chromedp.Func(func(ctx context.Context, _ *chromedp.Target) error {
		_, err := chromedp.Call(ctx, emulation.SetTimezoneOverride, emulation.SetTimezoneOverrideParams{TimezoneID: "Europe/Berlin"})
		return err
	}))
	browser.Visit(link)
	browser.Click("[value=express]")
	browser.Type("[name=weight]", "31")
	browser.Type("[name='parcels.0.sku']", "A")
	browser.Follow("[name=':add']")
	browser.Type("[name='parcels.1.sku']", "B")
	browser.Follow("button.primary")
	assert.Equal(t, "Enter 30 or less.", browser.Text(".wrong"))
	browser.CheckAccessibility("hook-long")
	browser.Type("[name=weight]", "2.5")
	browser.Follow("button.primary")
	assert.JSONEq(t, `{"speed":"express","weight":2.5,"collect_at":"2027-07-01T09:30:00+02:00","extras":["fragile"],"parcels":[{"sku":"A"},{"sku":"B"}]}`,
		s.WaitForStatus(id, "completed").Get("output.0").Raw)

	api := newRemoteAPI(t)
	api.HandleFunc("/orders", func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	s.adminConnect("http", "shop", apptest.Args{"base_url": api.url})
	s.Write("order", `connections: ["shop"]`, `return ctx.shop.post("/orders", {json: {}});`)
	id = s.Run("order", nil)
	browser.Visit(s.WaitForStatus(id, "in_doubt").Get("pending_hooks.0.url").Str)
	browser.CheckAccessibility("hook-in-doubt")
	browser.Type("[name=value]", `{"id": 7}`)
	browser.Follow("[value=skip]")
	assert.JSONEq(t, `{"id":7}`, s.WaitForStatus(id, "completed").Get("output").Raw)
	assert.Equal(t, "POST /orders []\n", api.requestLog.String())
}
