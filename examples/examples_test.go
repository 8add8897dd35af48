package examples_test

import (
	"encoding/base64"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"croft/app/apptest"
	"croft/examples"
)

func TestMain(m *testing.M) { apptest.Main(m) }

type args = apptest.Args

// provider is a remote service that gives set replies, and keeps the bodies that it was sent.
type provider struct {
	*httptest.Server
	mu      sync.Mutex
	replies map[string]string
	bodies  map[string][]string
}

// newProvider takes replies by method and path. {self} in one stands for its address.
func newProvider(t *testing.T, replies map[string]string) *provider {
	t.Helper()
	p := &provider{replies: replies, bodies: map[string][]string{}}
	p.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		p.mu.Lock()
		defer p.mu.Unlock()
		route := r.Method + " " + r.URL.Path
		body, _ := io.ReadAll(r.Body)
		p.bodies[route] = append(p.bodies[route], string(body))
		assert.Contains(t, p.replies, route)
		if gjson.Valid(p.replies[route]) {
			w.Header().Set("Content-Type", "application/json")
		}
		_, _ = io.WriteString(w, strings.ReplaceAll(p.replies[route], "{self}", "http://"+r.Host))
	}))
	t.Cleanup(p.Close)
	return p
}

func (p *provider) set(route, reply string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.replies[route] = reply
}

func (p *provider) got(route string) []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.bodies[route]
}

// write saves source as the workflow "flow". The only remark allowed is that the test's server has no mailer.
func write(s *apptest.Server, source string) {
	s.T.Helper()
	envelope := s.Call("workflow_write", args{"workflow": "flow", "content": source})
	require.JSONEq(s.T, `[[],[],[]]`, envelope.Get(`[errors,lints.#(code!="mail_to_outbox")#,connection_issues]`).Raw)
}

// outputs waits for a run, and returns the output of every run, newest first.
func outputs(s *apptest.Server) (all []string) {
	s.T.Helper()
	apptest.WaitUntil(s.T, "a run", func() bool { return len(s.ListRuns("flow")) > 0 })
	for _, run := range s.ListRuns("flow") {
		all = append(all, s.WaitForStatus(run.Get("run_id").Str, "completed").Get("output").String())
	}
	return all
}

func awaitFirstPoll(s *apptest.Server) {
	s.T.Helper()
	apptest.WaitUntil(s.T, "the first poll", func() bool {
		trigger := s.Read("/workflows/flow").Get("envelope.triggers.0")
		require.Empty(s.T, trigger.Get("error").Raw)
		return trigger.Get("last_poll").Exists()
	})
}

func addOrders(s *apptest.Server) {
	s.Call("records_append", args{"stream": "orders", "rows": []args{
		{"id": 1, "date": "2026-12-27", "item": "mug", "total": 5},
		{"id": 2, "date": "2026-12-28", "item": "=lamp", "total": 1200},
		{"id": 3, "date": "2027-01-03", "item": "mug", "total": 12.5},
		{"id": 4, "date": "2027-01-04", "item": "mug", "total": 7},
	}})
}

var scenarios = map[string]func(t *testing.T, s *apptest.Server, source string){
	"daily-report": dailyReport, "refund-approval": refundApproval, "inbox-triage": inboxTriage, "feed-watcher": feedWatcher, "weekly-csv": weeklyCSV,
}

func TestEveryExampleRuns(t *testing.T) {
	folders, err := fs.ReadDir(examples.Files, ".")
	require.NoError(t, err)
	require.Len(t, folders, len(scenarios))
	for name, scenario := range scenarios {
		t.Run(name, func(t *testing.T) {
			source, err := examples.Files.ReadFile(name + "/index.ts")
			require.NoError(t, err)
			scenario(t, apptest.New(t), string(source))
		})
	}
}

func dailyReport(t *testing.T, s *apptest.Server, source string) {
	const summary = "2027-01-03: 1 orders, 12.5 in total"
	addOrders(s)
	write(s, source)
	s.Clock.Advance(time.Hour)
	assert.Equal(t, []string{summary}, outputs(s))
	assert.Equal(t, summary, s.Read("/outbox").Get("mails.0.text").Str)
}

func refundApproval(t *testing.T, s *apptest.Server, source string) {
	stripe := newProvider(t, map[string]string{
		"GET /v1/refunds":              `{"object": "list", "data": [], "has_more": false}`,
		"GET /v1/payment_intents/pi_1": `{"id": "pi_1", "currency": "usd", "amount_received": 123450}`,
		"POST /v1/refunds":             `{"id": "re_1", "status": "succeeded"}`,
	})
	s.CreateConnection("stripe", "stripe", args{"api_key": "sk_test_example", "base_url": stripe.URL})
	write(s, source)
	request := args{"payment_intent": "pi_1", "reason": "broken"}
	ask := func() string {
		id := s.Run("flow", request)
		assert.Equal(t, "Refund $1,234.50? The reason given: broken", s.WaitForStatus(id, "waiting").Get("pending_hooks.0.prompt").Str)
		return id
	}
	answer := func(approve bool) string {
		id := ask()
		hook, err := s.Engine.FindHookByName(s.Access, id, "approve") // the client's key is not the approver in person
		require.NoError(t, err)
		require.NoError(t, s.Engine.AnswerHook(hook, &s.Access, fmt.Appendf(nil, `{"approve": %t}`, approve)))
		return s.WaitForStatus(id, "completed").Get("output").Raw
	}

	unanswered := ask()
	s.Clock.Advance(72 * time.Hour)
	assert.Equal(t, "unanswered", s.WaitForStatus(unanswered, "completed").Get("output.outcome").Str)
	assert.JSONEq(t, `{"outcome": "declined", "by": "me@example.com"}`, answer(false))
	assert.JSONEq(t, `{"outcome": "refunded", "refund": "re_1", "amount": "$1,234.50", "by": "me@example.com"}`, answer(true))
	stripe.set("GET /v1/refunds", `{"object": "list", "data": [{"id": "re_1", "status": "succeeded"}], "has_more": false}`)
	assert.Equal(t, "already refunded", s.WaitForStatus(s.Run("flow", request), "completed").Get("output.outcome").Str)
	assert.Equal(t, []string{"amount=123450&payment_intent=pi_1"}, stripe.got("POST /v1/refunds"))
}

func inboxTriage(t *testing.T, s *apptest.Server, source string) {
	const messages = "/gmail/v1/users/me/messages"
	google := newProvider(t, map[string]string{
		"GET " + messages: `{"messages": [{"id": "old"}]}`,
		"GET " + messages + "/new": fmt.Sprintf(`{"id": "new", "payload": {"mimeType": "text/html", "body": {"data": %q},
			"headers": [{"name": "From", "value": "ops@example.com"}, {"name": "Subject", "value": "Outage"}]}}`,
			base64.URLEncoding.EncodeToString([]byte("<p>The shop is <b>down</b></p>"))),
		"POST " + messages + "/new/modify": `{"id": "new"}`,
	})
	model := newProvider(t, map[string]string{
		"POST /v1/messages": `{"content": [{"type": "text", "text": "{\"category\": \"urgent\"}"}], "stop_reason": "end_turn"}`,
	})
	s.CreateConnection("google", "google", args{"access_token": "example-token", "base_url": google.URL})
	s.CreateConnection("ai", "ai", args{"api": "anthropic", "model": "example", "api_key": "example-key", "base_url": model.URL})
	write(s, source)
	awaitFirstPoll(s)
	google.set("GET "+messages, `{"messages": [{"id": "new"}, {"id": "old"}]}`)
	s.Clock.Advance(5 * time.Minute)

	require.Equal(t, []string{"urgent"}, outputs(s))
	assert.Equal(t, "From: ops@example.com\nSubject: Outage\n\nThe shop is down", gjson.Get(model.got("POST /v1/messages")[0], "messages.0.content.0.text").Str)
	assert.Equal(t, []string{`{"addLabelIds":["STARRED"]}`}, google.got("POST "+messages+"/new/modify"))
	assert.Contains(t, s.Call("records_query", args{"sql": "SELECT subject || category FROM triaged_mail"}).Raw, "Outageurgent")
}

func newSlack(t *testing.T, s *apptest.Server) *provider {
	t.Helper()
	slack := newProvider(t, map[string]string{
		"POST /chat.postMessage":             `{"ok": true, "channel": "C1", "ts": "1.2"}`,
		"GET /conversations.list":            `{"ok": true, "channels": [{"id": "C1", "name": "sales"}]}`,
		"POST /files.getUploadURLExternal":   `{"ok": true, "upload_url": "{self}/upload", "file_id": "F1"}`,
		"POST /upload":                       "OK",
		"POST /files.completeUploadExternal": `{"ok": true, "files": [{"id": "F1"}]}`,
	})
	s.CreateConnection("slack", "slack", args{"token": "xoxb-example", "base_url": slack.URL})
	return slack
}

func feedWatcher(t *testing.T, s *apptest.Server, source string) {
	feed := func(items string) string {
		return `<?xml version="1.0"?><rss><channel>` + items + `<item><guid>old</guid></item></channel></rss>`
	}
	blog, slack := newProvider(t, map[string]string{"GET /feed.xml": feed("")}), newSlack(t, s)
	s.CreateConnection("http", "blog", args{"base_url": blog.URL})
	write(s, source)
	awaitFirstPoll(s)
	blog.set("GET /feed.xml", feed(`<item><title>&lt;!here></title><link>https://example.com/2</link><description>&lt;p>Out now&lt;/p></description></item>`))
	s.Clock.Advance(15 * time.Minute)

	require.Equal(t, []string{"1.2"}, outputs(s))
	assert.Equal(t, "*&lt;!here&gt;*\nOut now\nhttps://example.com/2", gjson.Get(slack.got("POST /chat.postMessage")[0], "text").Str)
}

func weeklyCSV(t *testing.T, s *apptest.Server, source string) {
	slack := newSlack(t, s)
	addOrders(s)
	write(s, source)
	s.Clock.Advance(time.Hour)

	require.Equal(t, []string{"sales/2027-01-04.csv"}, outputs(s))
	assert.Equal(t, []string{"\ufeffitem,orders,total\n'=lamp,1,1200\nmug,1,12.5\n"}, slack.got("POST /upload"))
	assert.Equal(t, "€1,212.50 in the week before 2027-01-04.", gjson.Get(slack.got("POST /files.completeUploadExternal")[0], "initial_comment").Str)
}
