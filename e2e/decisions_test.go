package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"croft/app/apptest"
)

func TestAResumesQuestionIsAnsweredInChromium(t *testing.T) {
	s := startServer(t).login()
	browser := s.openCanvas(t, apptest.Owner)
	const config = `on_failure: "ignore"`
	s.Write("invoice", config, `await ctx.records.append("invoices", [{customer: "Acme", total: 120}]); throw new Error("a bug");`)
	first := s.Run("invoice", nil)
	s.WaitForStatus(first, "failed")
	s.Write("invoice", config, `return (await ctx.records.append("invoices", [{customer: "Acme AB", total: 120}])).appended;`)
	resumed := s.Call("run_resume", apptest.Args{"run_id": first, "step": 1})

	browser.Visit(resumed.Get("pending_hooks.0.url").Str)
	browser.WaitForText("main", `"Acme AB"`)
	browser.CheckAccessibility("resume-question-link")
	browser.Visit(resumed.Get("url").Str)
	browser.WaitForText("#hook-1", `"customer":"Acme","total":120`)
	browser.CheckAccessibility("resume-question")
	browser.Follow(`#answer-1 button[value="reuse"]`)
	assert.EqualValues(t, 1, s.WaitForStatus(resumed.Get("run_id").Str, "completed").Get("output").Int())
	assert.EqualValues(t, 1, s.queryCount("count(*) AS n FROM invoices"))
}

func TestHeldPollItemsAreRunAndSkippedInChromium(t *testing.T) {
	s := startServer(t).login()
	browser := s.openCanvas(t, apptest.Owner)
	s.Write("orders", `triggers: [{poll: {every: "1s", key: (id: any) => id, fetch: async (ctx) => ({items: await ctx.data.get("feed")})}}]`, `return input;`)
	browser.WaitForText("#poll-orders", "cannot poll")
	s.Call("data_put", apptest.Args{"name": "feed", "value": []string{"<b>order-1</b>", "order-2", "order-3"}})
	browser.WaitForText("#held-orders", "holds 3 items")
	browser.Visit(s.url + canvasURL + "/workflows/orders")
	browser.WaitForText("#triggers", "<b>order-1</b>")
	browser.CheckAccessibility("held-items")
	browser.Follow(`button[aria-label="Run order-3"]`)
	browser.Click(`button[popovertarget="skip-held-0"]`)
	browser.Follow(`#skip-held-0 button.primary`)
	assert.NotContains(t, browser.Text("#triggers"), "on hold")
	if runs := s.ListRuns("orders"); assert.Len(t, runs, 1) {
		assert.Equal(t, "order-3", s.WaitForStatus(runs[0].Get("run_id").Str, "completed").Get("output").Str)
	}
}
