package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidwall/gjson"

	"croft/app/apptest"
)

// The write without an idempotency key comes last, so that an in-doubt run has completed every other step.
const orderFlow = `const {id, document} = input;
await ctx.data.increment("orders");
await Promise.all([ctx.records.append("marks", [{id, by: "run"}]), ctx.sleep(id % 10 === 0 ? 1100 : 5)]);
if (id % 3 === 0) {
  const {rows} = await ctx.records.query("SELECT count(*) AS n FROM marks WHERE id = ? AND \"by\" = 'run'", [id]);
  if (rows[0].n !== 1) throw new Error("the run sees " + rows[0].n + " of its one row");
}
await ctx.keyed.post("/keyed/" + id, {json: {}}, {retry: {attempts: 100, backoff: 10}});
const double = await ctx.workflows.run("child", {id});
const answer = await ctx.hook("approve");
await ctx.data.put("run/" + document, {answer, double, triple: await ctx.step("triple", () => 3 * id)});
await ctx.plain.post("/plain/" + id, {json: {}});`

const childFlow = `await ctx.records.append("marks", [{id: input.id, by: "child"}]); return 2 * input.id;`

// order records the acknowledgements that one client received for one run.
type order struct {
	id int
	// document is the suffix of the order's document names.
	document string
	run      string
	// answers are the hook answers that the run may have received. There is exactly one if it was acknowledged.
	answers []string
	status  string
}

// workload is a set of clients and a provider that observe the server only over the network. A client retries a request until
// it gets a response, and never after that.
type workload struct {
	*server
	ctx     context.Context
	webhook string
	client  *http.Client
	// progress counts the writes that the server has acknowledged or sent.
	progress, unanswered atomic.Int64

	mu sync.Mutex
	// effects has the idempotency key, or "", of each request to a path of the provider.
	effects    map[string][]string
	violations []string
}

func newWorkload(s *server) *workload {
	l := &workload{server: s, effects: map[string][]string{}}
	l.ctx, l.client = s.t.Context(), &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 32}}
	provider := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		l.mu.Lock()
		l.effects[r.URL.Path] = append(l.effects[r.URL.Path], r.Header.Get("Idempotency-Key"))
		l.mu.Unlock()
		l.progress.Add(1)
		time.Sleep(20 * time.Millisecond) // the provider's processing time, during which the outcome is unknown
	}))
	s.t.Cleanup(provider.Close)
	s.adminConnect("http", "keyed", apptest.Args{"base_url": provider.URL, "idempotency_header": "Idempotency-Key"})
	s.adminConnect("http", "plain", apptest.Args{"base_url": provider.URL})
	s.Write("child", "", childFlow)
	l.webhook = s.Write("order", `triggers: [{webhook: {dedupe_header: "X-Delivery"}}], connections: ["keyed", "plain"]`, orderFlow).Get("triggers.0.url").Str
	return l
}

func (l *workload) recordViolation(format string, args ...any) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.violations = append(l.violations, fmt.Sprintf(format, args...))
}

// sleepBeforeRetry sleeps briefly, and reports whether the workload should continue.
func (l *workload) sleepBeforeRetry() bool {
	select {
	case <-time.After(40 * time.Millisecond):
		return true
	case <-l.ctx.Done():
		return false
	}
}

// post reports whether the server sent a complete response.
func (l *workload) post(url string, body any, header http.Header) (reply gjson.Result, answered bool) {
	encoded, _ := json.Marshal(body)
	request, _ := http.NewRequestWithContext(l.ctx, http.MethodPost, url, bytes.NewReader(encoded))
	request.Header, request.GetBody = header, nil // disables net/http's automatic retries
	header.Set("Content-Type", "application/json")
	response, err := l.client.Do(request)
	if err == nil {
		defer response.Body.Close()
		encoded, err = io.ReadAll(response.Body)
	}
	if err != nil {
		l.unanswered.Add(1)
	}
	return gjson.ParseBytes(encoded[max(bytes.IndexByte(encoded, '{'), 0):]), err == nil
}

// callRPC sends an MCP request without a session, because a session would not survive a broken response.
func (l *workload) callRPC(method string, params apptest.Args) (gjson.Result, bool) {
	return l.post(l.url+"/mcp", apptest.Args{"jsonrpc": "2.0", "id": 1, "method": method, "params": params},
		http.Header{"Authorization": {"Bearer " + l.key}, "Accept": {"application/json, text/event-stream"}})
}

func (l *workload) callTool(name string, args apptest.Args) (gjson.Result, bool) {
	args["scope"] = apptest.Scope
	reply, answered := l.callRPC("tools/call", apptest.Args{"name": name, "arguments": args})
	return gjson.Parse(reply.Get("result.content.0.text").Str), answered
}

func (l *workload) retryUntilAnswered(request func() (gjson.Result, bool)) gjson.Result {
	for {
		if reply, answered := request(); answered {
			return reply
		} else if !l.sleepBeforeRetry() {
			return gjson.Result{}
		}
	}
}

// readResource returns an empty result for a missing resource.
func (l *workload) readResource(path string) gjson.Result {
	reply := l.retryUntilAnswered(func() (gjson.Result, bool) {
		return l.callRPC("resources/read", apptest.Args{"uri": apptest.Root + path})
	})
	return gjson.Parse(reply.Get("result.contents.0.text").Str)
}

// writeWithRetry retries request, and records a violation unless the response has field.
func (l *workload) writeWithRetry(o *order, field string, request func() (gjson.Result, bool)) string {
	reply := l.retryUntilAnswered(request)
	if l.progress.Add(1); !reply.Get(field).Exists() {
		l.recordViolation("order %d: refused: no %s in %q", o.id, field, reply.Raw)
	}
	return reply.Get(field).Str
}

// waitForRun waits until a run has a pending hook, has ended or is missing.
func (l *workload) waitForRun(o *order) {
	for deadline := time.Now().Add(5 * time.Minute); ; {
		run := l.readResource("/runs/" + o.run)
		if o.status = run.Get("status").Str; o.status == "failed" {
			l.recordViolation("order %d: failed: %s", o.id, run.Get("error"))
		}
		isActive := o.status == "queued" || o.status == "running" || o.status == "sleeping" || o.status == "waiting" && !run.Get("pending_hooks.0").Exists()
		if !isActive || time.Now().After(deadline) || !l.sleepBeforeRetry() {
			return
		}
	}
}

// placeOrder drives one order from its webhook to the end of its run.
func (l *workload) placeOrder(id int, document string) *order {
	o, name := &order{id: id, document: document}, strconv.Itoa(id)
	deliver := func() (gjson.Result, bool) {
		return l.post(l.webhook, apptest.Args{"id": id, "document": document}, http.Header{"X-Delivery": {name}})
	}
	o.run = l.writeWithRetry(o, "run_id", deliver)
	l.writeWithRetry(o, "hash", func() (gjson.Result, bool) {
		return l.callTool("data_put", apptest.Args{"name": "client/" + document, "value": id})
	})
	l.writeWithRetry(o, "appended", func() (gjson.Result, bool) {
		return l.callTool("records_append", apptest.Args{"stream": "marks", "rows": []any{apptest.Args{"id": id, "by": "client"}}, "idempotency_key": name})
	})
	l.waitForRun(o)
	if again := l.writeWithRetry(o, "run_id", deliver); again != o.run {
		l.recordViolation("order %d: doubled: its webhook started %s and %s", id, o.run, again)
	}
	reply := l.retryUntilAnswered(func() (gjson.Result, bool) {
		o.answers = append(o.answers, fmt.Sprint(id, "/", len(o.answers)))
		return l.callTool("hook_resume", apptest.Args{"run_id": o.run, "hook": "approve", "value": o.answers[len(o.answers)-1], "wait_seconds": 0})
	})
	if last := len(o.answers) - 1; reply.Get("error").Exists() {
		o.answers = o.answers[:last]
	} else {
		o.answers = o.answers[last:]
	}
	l.progress.Add(1)
	l.waitForRun(o)
	return o
}
