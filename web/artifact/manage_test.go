package artifact_test

import (
	"net/http"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"

	"croft/app/apptest"
	"croft/internal/browsertest"
	"croft/web/webtest"
)

func TestFindingAndSharingAnArtifactInChromium(t *testing.T) {
	s := apptest.New(t)
	browser, home := webtest.OpenBrowser(t, s)
	owner := webtest.SignIn(t, s, apptest.Owner)
	assert.Contains(t, owner.Get("/artifacts").Body, "No artifacts yet")
	id := s.Call("artifact_create", apptest.Args{"title": "Orders " + webtest.Markup, "html": "<h1>Kettles sold</h1>"}).Get("artifact_id").Str
	s.Call("artifact_update", apptest.Args{"artifact_id": id, "html": "<h1>Teapots sold</h1>"})
	browser.Visit(home + "/search?q=teapots")
	assert.Contains(t, browser.Text("#hits"), webtest.Markup)
	browser.CheckAccessibility("search")
	assert.Contains(t, owner.Get("/search?q=kettles").Body, "Nothing matches")

	browser.Visit(home + "/artifacts")
	browser.CheckAccessibility("artifacts")
	browsertest.Run(browser, chromedp.KeyEvent("k", chromedp.KeyModifiers(chromedp.ModifierCtrl)))
	browser.Type("#finder input", "teap")
	browser.WaitForText("#finder a", webtest.Markup)
	browser.CheckAccessibility("finder")
	browser.Follow("#finder a")

	confirm := func(id string) {
		browser.Click("[popovertarget=" + id + "]")
		browser.Follow("#" + id + " .primary")
	}
	status := func(link string) int { return owner.ReadPage(http.Get(link)).StatusCode } //nolint:bodyclose // ReadPage closes it
	confirm("restore-1")
	assert.Contains(t, owner.Get("/artifacts/"+id+"/versions/3/preview").Body, "Kettles")
	confirm("share")
	first := browser.Text(".copyable code")
	assert.Equal(t, http.StatusOK, status(first))
	browser.CheckAccessibility("artifact")
	confirm("rotate")
	second := browser.Text(".copyable code")
	assert.Equal(t, []int{http.StatusNotFound, http.StatusOK}, []int{status(first), status(second)})
	confirm("unshare")
	assert.Equal(t, http.StatusNotFound, status(second))
	confirm("delete")
	assert.Contains(t, browser.Text("main"), "No artifacts yet")
}
