package e2e

import (
	"fmt"
	"strconv"

	"github.com/tidwall/gjson"

	"croft/app/apptest"
)

// The clock makes the arguments of the plain write differ in each attempt.
const (
	paymentFlow = `await ctx.sleep(5);
await ctx.data.increment("paid/" + input.id);
await ctx.workflows.run("charge", input);
await ctx.plain.post("/payment/" + input.id, {json: {at: Date.now()}});
await ctx.plain.post("/receipt/" + input.id, {json: {id: crypto.randomUUID()}});`

	chargeFlow = `await ctx.keyed.post("/charge/" + input.id, {json: {}}, {retry: {attempts: 100, backoff: 10}});`

	resumesPerPayment = 2
)

func (l *workload) writePaymentFlows() {
	l.Write("charge", `connections: ["keyed"]`, chargeFlow)
	l.Write("payment", `connections: ["plain"]`, paymentFlow)
}

// payAndResume runs a payment, and resumes its first run from step 1 while that run or a resume may be in progress.
func (l *workload) payAndResume(id int) {
	first := l.writeWithRetry(&order{id: id}, "run_id", func() (gjson.Result, bool) {
		return l.callTool("workflow_run", apptest.Args{"workflow": "payment", "input": apptest.Args{"id": id}, "idempotency_key": strconv.Itoa(id), "wait_seconds": 0})
	})
	for range resumesPerPayment {
		l.retryUntilAnswered(func() (gjson.Result, bool) {
			return l.callTool("run_resume", apptest.Args{"run_id": first, "step": 1, "wait_seconds": 0})
		})
		l.finishLatestAttempt(id, first)
	}
	if !l.readResource("/runs/" + first).Get("resumed_as").Exists() {
		l.recordViolation("payment %d: no resume started", id)
	}
}

// finishLatestAttempt answers each in-doubt hook according to what the provider has received.
func (l *workload) finishLatestAttempt(id int, first string) {
	latest := &order{id: id, run: first}
	for _, resumed := range l.readResource("/runs/" + first).Get("resumed_as").Array() {
		latest.run = resumed.Str
	}
	for l.waitForRun(latest); latest.status == "in_doubt" && l.sleepBeforeRetry(); l.waitForRun(latest) {
		hook := l.readResource("/runs/" + latest.run).Get("pending_hooks.0")
		if !hook.Exists() {
			continue
		}
		action := "skip"
		if path := l.readResource(fmt.Sprintf("/runs/%s/steps/%d", latest.run, hook.Get("step").Int())).Get("input.0").Str; l.countEffects(path) == 0 {
			action = "retry"
		} else if hook.Get("reason").Str == "resume" {
			action = "reuse"
		}
		l.callTool("hook_resume", apptest.Args{"run_id": latest.run, "hook": hook.Get("name").Str, "value": apptest.Args{"action": action}, "wait_seconds": 0})
	}
}

// countEffects counts the requests to path. Requests with the same idempotency key count once.
func (l *workload) countEffects(path string) (count int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	seenKeys := map[string]bool{}
	for _, key := range l.effects[path] {
		if key == "" || !seenKeys[key] {
			count++
		}
		seenKeys[key] = true
	}
	return count
}

func (l *workload) checkPayment(id int) {
	counts := []int{int(l.readResource(fmt.Sprint("/data/paid/", id)).Get("value").Int())}
	for _, prefix := range []string{"/charge/", "/payment/", "/receipt/"} {
		counts = append(counts, l.countEffects(fmt.Sprint(prefix, id)))
	}
	if fmt.Sprint(counts) != "[1 1 1 1]" {
		l.recordViolation("payment %d: its increment, charge, payment and receipt happened %v times", id, counts)
	}
}
