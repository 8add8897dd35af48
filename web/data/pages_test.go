package data_test

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"croft/app/apptest"
	"croft/internal/browsertest"
	"croft/web/webtest"
)

func TestStreamImportAndExportInEveryFormat(t *testing.T) {
	s := apptest.New(t)
	owner, member := webtest.SignIn(t, s, apptest.Owner), webtest.SignIn(t, s, "member@example.com")
	assert.Contains(t, member.Upload("/data", "stream", "orders", "a.csv", webtest.Markup+",total\n"+webtest.Markup+",9007199254740993\n").Body, "1 row imported")
	for _, format := range []string{"csv", "jsonl", "parquet"} {
		exported := member.Get("/data/streams/orders/export?format=" + format)
		assert.Equal(t, "attachment; filename=orders."+format, exported.Header.Get("Content-Disposition"))
		copied := member.Upload("/data", "stream", format, "a."+format, exported.Body).Body
		assert.Contains(t, copied, ">9007199254740993<", format)
		assert.Contains(t, copied, webtest.Markup, format)
	}
	rejected := member.Upload("/data", "stream", "typed-name", "a.xlsx", "x").Body
	assert.Contains(t, rejected, "use csv, jsonl or parquet")
	assert.Contains(t, rejected, `value="typed-name"`)

	confirmed := url.Values{"confirm": {"orders"}}
	assert.Equal(t, http.StatusForbidden, member.Post("/data/streams/orders/delete", confirmed).StatusCode)
	assert.Contains(t, owner.Post("/data/streams/orders/delete", nil).Body, "Nothing was deleted")
	assert.Contains(t, owner.Post("/data/streams/orders/delete", confirmed).Body, "Stream deleted")
	assert.Equal(t, http.StatusNotFound, owner.Get("/data/streams/orders").StatusCode)
}

func TestTheSameFileIsImportedAgainOnlyOnRequest(t *testing.T) {
	owner := webtest.SignIn(t, apptest.New(t), apptest.Owner)
	const page = "/data/streams/orders"
	for name, rows := range map[string]string{"a.csv": "n\n1\n2\n", "a.jsonl": `{"n": 1}` + "\n" + `{"n": 2}`} {
		assert.Contains(t, owner.Upload("/data", "stream", "orders", name, rows).Body, "2 rows imported")
		asked := owner.Upload(page, "again", "", "renamed-"+name, rows).Body
		assert.Regexp(t, `(?s)imported into orders before.*2 rows ·.*name="again"`, asked)
		assert.Contains(t, owner.Upload(page, "again", "yes", name, rows).Body, "4 rows ·")
		assert.Contains(t, owner.Upload(page, "again", "", name, strings.Replace(rows, "1", "3", 1)).Body, "6 rows ·")
		owner.Post(page+"/delete", url.Values{"confirm": {"orders"}})
		assert.Contains(t, owner.Upload("/data", "stream", "orders", name, rows).Body, "2 rows imported", "into a new stream of that name")
		owner.Post(page+"/delete", url.Values{"confirm": {"orders"}})
	}
}

func TestSavingAStaleDocumentIsRejected(t *testing.T) {
	s := apptest.New(t)
	owner, member := webtest.SignIn(t, s, apptest.Owner), webtest.SignIn(t, s, "member@example.com")
	for _, page := range []string{"/settings/documents", "/data/documents"} {
		first, own := url.Values{"name": {webtest.Markup}, "value": {"1"}}, page+"?name="+url.QueryEscape(webtest.Markup)
		assert.Contains(t, owner.Post(page, url.Values{"name": {"a"}, "value": {"{oops"}}).Body, ">{oops</textarea>")
		hash := regexp.MustCompile(`name="hash" value="(.+?)"`).FindStringSubmatch(owner.Post(page, first).Body)[1:]
		assert.Contains(t, owner.Post(page, first).Body, "of that name already")
		assert.Contains(t, owner.Post(own, url.Values{"hash": hash, "value": {"2"}}).Body, "Document saved")
		stale := owner.Post(own, url.Values{"hash": hash, "value": {"3"}})
		assert.Equal(t, http.StatusConflict, stale.StatusCode)
		assert.Contains(t, stale.Body, ">3</textarea>")
		assert.Contains(t, member.Get(own).Body, ">2</textarea>")
	}
	named := url.Values{"name": {webtest.Markup}}
	assert.Equal(t, http.StatusForbidden, member.Post("/settings/documents/delete", named).StatusCode)
	assert.Equal(t, http.StatusForbidden, member.Post("/settings/documents", url.Values{"name": {"b"}, "value": {"1"}}).StatusCode)
	assert.Contains(t, member.Post("/data/documents/delete", named).Body, "No documents yet")
	assert.Contains(t, member.Get("/settings/documents").Body, webtest.Markup)
}

func TestADocumentOfTextIsEditedAsJSON(t *testing.T) {
	s := apptest.New(t)
	s.Call("data_put", apptest.Args{"name": "lines", "value": "[1,\n2]"})
	assert.Contains(t, webtest.SignIn(t, s, apptest.Owner).Get("/data/documents?name=lines").Body, `[1,\n2]`, "or saving it would store a list")
}

func TestUploadedHTMLIsServedAsDownload(t *testing.T) {
	owner := webtest.SignIn(t, apptest.New(t), apptest.Owner)
	owner.Upload("/data/files", "replace", "", "page.html", webtest.Markup)
	assert.Equal(t, http.StatusConflict, owner.Upload("/data/files", "replace", "", "page.html", "second").StatusCode)
	file := owner.Get("/data/files?download=page.html")
	assert.Equal(t, webtest.Markup, file.Body)
	assert.Equal(t, "application/octet-stream", file.Header.Get("Content-Type"))
	assert.Contains(t, file.Header.Get("Content-Security-Policy"), "sandbox;")
	owner.Upload("/data/files", "replace", "yes", "page.html", "second")
	assert.Equal(t, "second", owner.Get("/data/files?download=page.html").Body)
	assert.Contains(t, owner.Post("/data/files/delete?name=page.html", nil).Body, "No files yet")
}

func TestImportFormShowsRequiredOptionsInChromium(t *testing.T) {
	s := apptest.New(t)
	s.Call("records_append", apptest.Args{"stream": "orders", "rows": []apptest.Args{{"qty": 1}}})
	browser, home := webtest.OpenBrowser(t, s)
	browser.Visit(home + "/data/streams/orders")
	file := filepath.Join(t.TempDir(), "orders.csv")
	require.NoError(t, os.WriteFile(file, []byte("day,total,qty\n03/04/2026,1.200 €,several\n"), 0o600))
	submit := func() {
		browsertest.Run(browser, chromedp.SetUploadFiles(chromedp.CSS("[name=file]"), []string{file}))
		browser.Follow("#import button")
	}
	for _, step := range [][2]string{{"03/04/2026", "[value=dmy]"}, {"1.200 €", "[value=comma]"}, {"several", "[name=widen]"}} {
		submit()
		assert.Contains(t, browser.Text("#problem"), step[0])
		browser.Click("#import " + step[1])
	}
	browser.CheckAccessibility("import-options")
	submit()
	assert.JSONEq(t, `{"day": "2026-04-03", "total": 1200, "qty": "several"}`, s.Call("records_query", apptest.Args{"sql": "FROM orders"}).Get("rows.1").Raw)
}

func TestImportAndChartInChromium(t *testing.T) {
	browser, home := webtest.OpenBrowser(t, apptest.New(t))
	browser.Visit(home + "/data")
	browser.CheckAccessibility("streams")
	file := filepath.Join(t.TempDir(), "orders.csv")
	require.NoError(t, os.WriteFile(file, []byte("day,item,total\n2026-03-01,Kettle,1240.5\n2026-03-02,Teapot,620\n2026-03-05,"+webtest.Markup+",-150\n2026-03-06,Kettle,300\n"), 0o600))
	browser.Type("[name=stream]", "orders")
	browsertest.Run(browser, chromedp.SetUploadFiles(chromedp.CSS("[name=file]"), []string{file}))
	browser.Follow("#import button")
	assert.Contains(t, browser.Text("tbody"), webtest.Markup)
	browser.CheckAccessibility("stream")
	browsertest.Run(browser, chromedp.SetUploadFiles(chromedp.CSS("[name=file]"), []string{file}))
	browser.Follow("#import button")
	assert.Contains(t, browser.Text("#problem"), "nothing was added")
	browser.CheckAccessibility("import-again")

	browser.Follow("#query")
	ask := func(sql string) {
		browser.Visit(home + "/data/sql?sql=" + url.QueryEscape(sql))
		assert.Equal(t, sql, browsertest.Run(browser, chromedp.Evaluate[string](`document.querySelector("textarea").value`)))
	}
	browser.Type("textarea", "SELECT item, sum(total) FROM orders GROUP BY 1 ORDER BY 2 DESC")
	browser.Follow("#console button")
	assert.Regexp(t, `(?s)Kettle.*1,540\.5.*Teapot.*620.*planted.*-150`, browser.Text(".bars"))
	browser.CheckAccessibility("bars")
	ask("SELECT day, total, total / 2 AS half FROM orders ORDER BY day DESC")
	assert.Regexp(t, `^M0.00 12.9.L20.00 44.00L80.00 82.50L100.00 60.00$`,
		browsertest.Run(browser, chromedp.Evaluate[string](`document.querySelector("path.series-0").getAttribute("d")`)), "on a scale of -500 to 1,500")
	browser.CheckAccessibility("lines")
	ask(`SELECT "` + webtest.Markup + `" FROM orders`)
	assert.Contains(t, browser.Text("#answer .verbatim"), webtest.Markup)
	ask("DELETE FROM orders")
	assert.Contains(t, browser.Text("#answer"), "A query is one SELECT", "the hint")
	browser.CheckAccessibility("sql-error")
}

func TestRunOutputsAppearInDataPagesInChromium(t *testing.T) {
	remote := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Errorf("a mail fetched %s", r.URL) }))
	t.Cleanup(remote.Close)
	letter := `<h1>40 kettles</h1><img alt="" src="` + remote.URL + `/pixel"><script>location = "` + remote.URL + `/script"</script>`
	s := apptest.New(t)
	browser, home := webtest.OpenBrowser(t, s)
	s.Write("report", `connections: ["email"]`, `
		const file = await ctx.files.put("report.csv", "a,b");
		await ctx.data.put("targets", { kettles: 40 });
		await ctx.email.send({ to: "`+apptest.Owner+`", subject: "Orders `+webtest.Markup+`", text: "40 kettles", html: '`+letter+`', attachments: [file] });`)
	s.WaitForStatus(s.Run("report", nil), "completed")
	mail := "/data/outbox/" + s.Read("/outbox").Get("mails.0.id").Str
	for name, page := range map[string][2]string{
		"documents": {"/data/documents", "targets"}, "document": {"/data/documents?name=targets", "targets"}, "files": {"/data/files", "report.csv"},
		"outbox": {"/data/outbox", webtest.Markup}, "mail": {mail, webtest.Markup}, "org-documents": {"/settings/documents", "No documents yet"},
		"usage": {"/settings/usage", "Steps\n3"}, "activity": {"/settings/activity", "Saved version 1 of report"}, "mailer": {"/settings/mail", "No mailer"},
	} {
		browser.Visit(home + page[0])
		assert.Contains(t, browser.Text("main"), page[1])
		browser.CheckAccessibility(name)
	}

	owner := webtest.SignIn(t, s, apptest.Owner)
	assert.Equal(t, "a,b", owner.Get(mail+"?attachment=1").Body)
	framed := owner.Get(mail + "/html")
	assert.Contains(t, framed.Body, letter)
	assert.Contains(t, framed.Header.Get("Content-Security-Policy"), "sandbox; default-src 'none';")
	browser.Visit(home + mail + "/html")
	assert.Equal(t, home+mail, browser.URL(), "a mail's HTML is seen only in its frame")
}

func TestAnImportShowsTheTypesOfNewColumns(t *testing.T) {
	owner := webtest.SignIn(t, apptest.New(t), apptest.Owner)
	page := owner.Upload("/data", "stream", "orders", "a.csv", "item,total\ntea,7.5\njam,unknown\n")
	assert.Contains(t, page.Body, `2 rows imported. Column total VARCHAR (row 2 has "unknown")`)
	assert.Contains(t, page.Body, "item<span>varchar</span>")
}
