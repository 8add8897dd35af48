package web_test

import (
	"net/url"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"

	"croft/app/apptest"
	"croft/internal/browsertest"
	"croft/web/webtest"
)

func TestPagesUpdateLive(t *testing.T) {
	s := apptest.New(t)
	browser, home := webtest.OpenBrowser(t, s)
	otherSession := webtest.SignIn(t, s, apptest.Owner)
	s.Write("ask", "", `await ctx.hook("count", {schema: {type: "integer", minimum: 1}}); throw new Error("late");`)
	id := s.Run("ask", nil)
	s.WaitForStatus(id, "waiting")
	browser.Visit(home + "/runs/" + id)
	browser.Type("#answer-1 [name=value]", "0")
	browser.Follow("#answer-1 button.primary")
	assert.NotEmpty(t, browser.Text("#problem"))
	s.Call("hook_resume", apptest.Args{"run_id": id, "hook": "count", "value": 1})
	browser.WaitForText("#failure", "late")
	assert.True(t, browsertest.Run(browser, chromedp.Evaluate[bool](`!document.querySelector("#problem")`)), "a refusal goes with its form")

	otherSession.Post("/runs/"+id+"/resume", url.Values{"step": {"2"}})
	browser.WaitForText("#title", "Resumed as")

	browser.Visit(home + "/settings/documents")
	for _, name := range []string{"first", "second"} { // the first may be seen as the stream opens
		otherSession.Post("/settings/documents", url.Values{"name": {name}, "value": {"1"}})
		browser.WaitForText("#documents", name)
	}
}
