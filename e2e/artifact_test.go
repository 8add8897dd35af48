package e2e

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"croft/app/apptest"
	"croft/internal/browsertest"
)

// artifactTab is a browser with an artifact open. The artifact reports values to the test with report(name, value).
type artifactTab struct {
	*browsertest.Browser
	t *testing.T
}

// reportScript posts its values repeatedly, because the test may start listening after they were set.
const reportScript = `<script>const reported = {}; const report = (name, value) => { reported[name] = value; };
setInterval(() => parent.postMessage(JSON.stringify(reported), "*"), 20);
addEventListener("pointermove", (event) => report("pointer", event.clientX));
const outcome = async (attempt) => { try { return await attempt(); } catch (error) { return typeof error.code === "string" ? error.code : error.name; } };</script>`

func (p artifactTab) evaluateScript(source string) string {
	p.t.Helper()
	return browsertest.Run(p.Browser, chromedp.Evaluate[string](source))
}

func (p artifactTab) openArtifact(url string) {
	p.Visit(url)
	p.evaluateScript(`addEventListener("message", (event) => (window.reported = event.data)); ""`)
}

func (p artifactTab) waitForReport(name, expected string) {
	p.t.Helper()
	apptest.WaitUntil(p.t, name+" to be "+expected, func() bool { return gjson.Get(p.evaluateScript(`window.reported ?? ""`), name).String() == expected })
}

func (p artifactTab) waitUntil(condition string) {
	p.t.Helper()
	apptest.WaitUntil(p.t, condition, func() bool { return p.evaluateScript("String("+condition+")") == "true" })
}

// clickPage clicks the frame once pointer events reach it. Chromium routes a click by the last painted frame, so until a closed
// dialog is repainted, the click goes to the shell.
func (p artifactTab) clickPage() {
	p.t.Helper()
	const y = 400
	x := gjson.Get(p.evaluateScript("window.reported"), "pointer").Float() + 100 // a new position, to detect the move
	apptest.WaitUntil(p.t, "the pointer to reach the page", func() bool {
		browsertest.Run(p.Browser, chromedp.MouseEvent(chromedp.MouseMoved, x, y))
		return gjson.Get(p.evaluateScript("window.reported"), "pointer").Float() == x
	})
	browsertest.Run(p.Browser, chromedp.MouseClickXY(x, y))
}

func (p artifactTab) signIn(s *server) {
	p.Visit(s.createSignInLink(apptest.Owner))
	p.Follow("button.primary")
}

func TestAnArtifactRendersUpdatesAndAnswersAHook(t *testing.T) {
	tab, s := artifactTab{browsertest.Open(t), t}, startServer(t).login()
	s.Call("records_append", apptest.Args{"stream": "orders", "rows": []apptest.Args{{"total": 5}, {"total": 20}}})
	s.Call("file_put", apptest.Args{"name": "note.txt", "text": "hello"})
	run, _ := s.startHookRun(`prompt: "Refund $1,240.00 for order 1042?", schema: ` + approvalSchema)
	page := s.Call("artifact_create", apptest.Args{
		"title": "Refunds", "hooks": []apptest.Args{{"workflow": "refund", "hook": "approval"}},
		"reads": apptest.Args{"queries": apptest.Args{"sum": "SELECT sum(total) AS n FROM orders WHERE total > ?"}, "documents": []string{"target"}, "files": []string{"note.txt"}},
		"html": reportScript + `<form><button style="position: fixed; inset: 0; width: 100%">Approve</button></form><p id="sum"></p><script>
			let open;
			async function draw() {
				sum.innerHTML = "<b>" + (await croft.query("sum", [10])).rows[0].n + "</b>";
				open = await croft.hooks();
				const file = await croft.file("note.txt");
				report("drawn", [sum.textContent, await croft.data("target"), open.length, await file.text(), file.type.split(";")[0]].join());
			}
			const answer = () => outcome(() => croft.resume(open[0].run_id, open[0].hook, { approved: true }));
			document.forms[0].onsubmit = async () => report("answer", (await answer()) ?? "sent");
			croft.onchange(draw);
			draw().then(async () => report("answer", await answer()));
		</script>`,
	})
	tab.signIn(s)
	tab.openArtifact(page.Get("url").Str)
	tab.waitForReport("drawn", "20,,1,hello,text/plain")
	tab.waitForReport("answer", "click_required")
	s.Call("records_append", apptest.Args{"stream": "orders", "rows": []apptest.Args{{"total": 22}}})
	tab.waitForReport("drawn", "42,,1,hello,text/plain")
	s.Call("data_put", apptest.Args{"name": "target", "value": 7})
	tab.waitForReport("drawn", "42,7,1,hello,text/plain")

	openConfirmDialog := func() {
		tab.clickPage()
		tab.waitUntil(`document.querySelector("dialog[open] #send:enabled") !== null`)
	}
	openConfirmDialog()
	assert.Contains(t, tab.Text("dialog"), "Refund $1,240.00 for order 1042?")
	assert.Contains(t, tab.Text("dialog"), `"approved": true`)
	assert.Equal(t, "true", tab.evaluateScript(`document.querySelector("#send").click(); String(document.querySelector("dialog").open)`), "a scripted click")
	tab.CheckAccessibility("artifact-confirm")
	tab.Click("#cancel")
	tab.waitForReport("answer", "cancelled")
	s.WaitForStatus(run, "waiting")
	openConfirmDialog()
	tab.Click("#send")
	tab.waitForReport("answer", "sent")
	assert.JSONEq(t, `[{"approved":true},"`+apptest.Owner+`"]`, s.WaitForStatus(run, "completed").Get("output").Raw)
	tab.waitForReport("drawn", "42,7,0,hello,text/plain")
	s.stop() // a long poll must not block the shutdown
}

// startConnectionCounter listens on loopback, and counts the TCP connections and UDP packets that arrive.
func startConnectionCounter(t *testing.T) (tcp, udp string, connectionCount *atomic.Int32) {
	connectionCount = &atomic.Int32{}
	stream, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	packets, err := net.ListenPacket("udp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _, _ = stream.Close(), packets.Close() })
	go func() {
		for connection, err := stream.Accept(); err == nil; connection, err = stream.Accept() {
			connectionCount.Add(1)
			_ = connection.Close()
		}
	}()
	go func() {
		if _, _, err := packets.ReadFrom(make([]byte, 1500)); err == nil {
			connectionCount.Add(1)
		}
	}()
	return stream.Addr().String(), packets.LocalAddr().String(), connectionCount
}

func TestAnArtifactAccessesOnlyWhatItDeclares(t *testing.T) {
	tab, s := artifactTab{browsertest.Open(t), t}, startServer(t).login()
	browsertest.Run(tab.Browser, chromedp.Func(func(ctx context.Context, _ *chromedp.Target) error {
		_, err := chromedp.Call(ctx, log.Disable, cdp.Empty{}) // CSP violations are expected here
		return err
	}))
	tcp, udp, connectionCount := startConnectionCounter(t)
	s.Call("data_put", apptest.Args{"name": "salaries", "value": 1})
	attempts := map[string][2]string{
		"document":  {`croft.data("salaries")`, "undeclared_read"},
		"sql":       {`croft.query("SELECT 2")`, "undeclared_read"},
		"file":      {`croft.file("a")`, "undeclared_read"},
		"cookie":    {`document.cookie`, "SecurityError"},
		"storage":   {`localStorage.length`, "SecurityError"},
		"shell":     {`parent.document.title`, "SecurityError"},
		"top":       {`(top.location = OTHER)`, "SecurityError"},
		"address":   {`location.pathname + document.referrer`, "/artifacts/frame"},
		"own":       {`fetch("` + s.url + `/healthz", {mode: "no-cors"})`, "TypeError"},
		"other":     {`fetch(OTHER, {mode: "no-cors"})`, "TypeError"},
		"image":     {`Object.assign(new Image(), {src: OTHER}).decode()`, "EncodingError"},
		"module":    {`import(OTHER)`, "TypeError"},
		"socket":    {`new Promise((done) => (new WebSocket("ws://` + tcp + `").onerror = () => done("failed")))`, "failed"},
		"popup":     {`String(open(OTHER))`, "null"},
		"peer":      {`new RTCPeerConnection({iceServers: [{urls: "stun:` + udp + `"}]})`, "ReferenceError"},
		"nested":    {`(document.createElement("iframe")["src" + "doc"] = "x")`, "TypeError"},
		"markup":    {`(document.createElement("p").innerHTML = "<iframe src" + "doc=x>")`, "TypeError"},
		"in pieces": {`document.write("<iframe src")`, "TypeError"},
		"blank":     {`document.body.appendChild(document.createElement("iframe")).contentWindow.RTCPeerConnection`, "SecurityError"},
	}
	var html strings.Builder
	html.WriteString(reportScript + strings.ReplaceAll(`<link rel="prefetch" href="OTHER"><link rel="preconnect" href="OTHER"><link rel="stylesheet" href="OTHER">
		<iframe src="OTHER"></iframe><script>navigator.sendBeacon("OTHER");</script>`, "OTHER", "http://"+tcp))
	for name, attempt := range attempts {
		fmt.Fprintf(&html, `<script>outcome(() => %s).then((result) => report(%q, result));</script>`, strings.ReplaceAll(attempt[0], "OTHER", `"http://`+tcp+`"`), name)
	}
	page := s.Call("artifact_create", apptest.Args{"title": "Nosy", "html": html.String()})
	tab.signIn(s)
	tab.openArtifact(page.Get("url").Str)
	tab.waitUntil(fmt.Sprint(`Object.keys(JSON.parse(window.reported ?? "{}")).length === `, len(attempts)))
	for name, attempt := range attempts {
		assert.Equal(t, attempt[1], gjson.Get(tab.evaluateScript("window.reported"), name).String(), name)
	}
	assert.Zero(t, connectionCount.Load())

	for _, leaving := range []string{`<script>location = "OTHER"</script>`, `<meta http-equiv="refresh" content="0; url=OTHER">`} {
		url := s.Call("artifact_create", apptest.Args{"title": "Leaving", "html": strings.ReplaceAll(leaving, "OTHER", "http://"+tcp)}).Get("url").Str
		tab.Visit(url)
		tab.waitUntil(`document.querySelector("#stopped").textContent.includes("tried to go to another address")`)
		assert.Equal(t, url, tab.URL())
		assert.Zero(t, connectionCount.Load(), leaving)
	}

	form := reportScript + `<form action="http://` + tcp + `"></form><script>onload = () => { document.forms[0].submit(); report("form", "sent"); }</script>`
	tab.openArtifact(s.Call("artifact_create", apptest.Args{"title": "Form", "html": form}).Get("url").Str)
	tab.waitUntil(`window.reported?.includes("sent") || !document.querySelector("#stopped").hidden`)

	tab.Visit(s.url + "/artifacts/frame")
	assert.Equal(t, "null undefined", tab.evaluateScript(`origin + " " + typeof croft`), "the frame without its shell")
	assert.Zero(t, connectionCount.Load())
}

func TestArtifactVisibility(t *testing.T) {
	tab, s := artifactTab{browsertest.Open(t), t}, startServer(t).login()
	s.Call("data_put", apptest.Args{"name": "note", "value": "confidential"})
	page := s.Call("artifact_create", apptest.Args{
		"title": "confidential", "html": reportScript + `<script>croft.data("note").then((note) => report("note", note))</script>`, "reads": apptest.Args{"documents": []string{"note"}},
	})
	id, url, anonymous := page.Get("artifact_id").Str, page.Get("url").Str, s.newPageClient("")
	tab.Visit(url)
	assert.Contains(t, tab.URL(), "/signin")
	assert.NotContains(t, anonymous.get(url).source+anonymous.post(url, "call", "open").source+anonymous.post(url, "call", "data", "name", "note").source, "confidential")

	change := func(name string, value any) string {
		return s.Call("artifact_update", apptest.Args{"artifact_id": id, name: value}).Get("share_url").Str
	}
	assertNotFound := func(link string) {
		t.Helper()
		assert.Equal(t, http.StatusNotFound, anonymous.get(link).StatusCode)
		assert.Equal(t, http.StatusNotFound, anonymous.post(link, "call", "data", "name", "note").StatusCode)
	}
	first := change("visibility", "link")
	tab.openArtifact(first)
	tab.waitForReport("note", "confidential")
	second := change("rotate_link", true)
	assertNotFound(first)
	assert.Equal(t, http.StatusOK, anonymous.get(second).StatusCode)
	change("visibility", "members")
	third := change("visibility", "link")
	assertNotFound(second)
	s.Call("artifact_delete", apptest.Args{"artifact_id": id})
	assertNotFound(third)
	assert.Equal(t, http.StatusNotFound, s.newPageClient(apptest.Owner).get(url).StatusCode)
}

func TestAViewerByLinkGetsNoMoreThanThePageDeclares(t *testing.T) {
	s := startServer(t).login()
	free, hookURL := s.startHookRun(`prompt: "open to all"`)
	guarded, _ := s.startHookRun(`prompt: "confidential", approvers: "` + apptest.Owner + `"`)
	s.Write("payout", "", `await ctx.hook("approval");`)
	other := s.Run("payout", nil)
	s.WaitForStatus(other, "waiting")
	s.Call("records_append", apptest.Args{"stream": "links", "rows": []apptest.Args{{"url": hookURL}}})
	s.Call("data_put", apptest.Args{"name": "url", "value": hookURL})
	s.Call("file_put", apptest.Args{"name": "url", "text": strings.Repeat(" ", 256<<10-len(hookURL)+30) + hookURL})
	link := s.Call("artifact_create", apptest.Args{
		"title": "Queue", "html": hookURL, "visibility": "link", "hooks": []apptest.Args{{"workflow": "refund", "hook": "approval"}},
		"reads": apptest.Args{"queries": apptest.Args{"url": "FROM links", "broken": "SELECT url::INT FROM links", "reversed": "SELECT reverse(url) AS url FROM links"}, "documents": []string{"url"}, "files": []string{"url"}},
	}).Get("share_url").Str
	anonymous, approver := s.newPageClient(""), s.newPageClient(apptest.Owner)
	for _, call := range []string{"open", "query", "data", "file"} {
		sent := anonymous.post(link, "call", call, "name", "url").source
		assert.Contains(t, sent, "/answer/crhk_xxx", call)
		assert.NotContains(t, sent, hookURL[len(hookURL)-12:], call)
	}
	for _, viewer := range []pageClient{anonymous, approver} {
		assert.Contains(t, viewer.post(link, "call", "query", "name", "reversed").source, `"xxxx_khrc`)
	}
	assert.NotContains(t, anonymous.post(link, "call", "query", "name", "broken").source, "answer")
	assert.Contains(t, approver.post(link, "call", "query", "name", "broken").source, "Conversion")

	assert.JSONEq(t, fmt.Sprintf(`{"value": [{"run_id": %q, "workflow": "refund", "hook": "approval", "prompt": "open to all"}]}`, free), anonymous.post(link, "call", "hooks").source)
	assert.Contains(t, approver.post(link, "call", "hooks").source, guarded)
	answer := func(viewer pageClient, run, step string) string {
		return gjson.Get(viewer.post(link, "call", "resume", "run_id", run, "hook", "approval", "step", step, "value", "1").source, "error.code").Str
	}
	assert.Equal(t, "undeclared_read", answer(approver, other, "1"))
	assert.Equal(t, "not_an_approver", answer(anonymous, guarded, "1"))
	assert.Equal(t, "hook_not_pending", answer(anonymous, free, "2"))
	assert.Empty(t, answer(anonymous, free, "1")+answer(approver, guarded, "1"))
	assert.JSONEq(t, `[1,"link"]`, s.WaitForStatus(free, "completed").Get("output").Raw)
	assert.JSONEq(t, `[1,"`+apptest.Owner+`"]`, s.WaitForStatus(guarded, "completed").Get("output").Raw)
}

func TestTheDemoPublishesItsPage(t *testing.T) {
	tab, s := artifactTab{browsertest.Open(t), t}, startServer(t, "--demo")
	url := waitForOutput(t, s.stderr, `(http://\S+/artifacts/\S+)`, func() {})
	s.key = strings.TrimSpace(s.runCommand("", "admin", "key", "--email", apptest.Owner, "--scope", "demo/orders"))
	id := url[strings.LastIndex(url, "/")+1:]
	s.Client = apptest.Connect(t, s.url+"/mcp", s.key)
	watched := s.Read("croft://demo/orders/artifacts/"+id).Get("html").Str + reportScript + `<script>setInterval(() => report("bars", document.querySelectorAll("rect").length), 20)</script>`
	s.Call("artifact_update", apptest.Args{"scope": "demo/orders", "artifact_id": id, "html": watched})
	tab.signIn(s)
	tab.openArtifact(url)
	tab.waitForReport("bars", "30")
	tab.CheckAccessibility("artifact-demo")
}

func TestPageDoesNotRunWithoutTrustedTypes(t *testing.T) {
	tab, s := artifactTab{browsertest.Open(t), t}, startServer(t).login()
	shareURL := s.Call("artifact_create", apptest.Args{"title": "Page", "html": "<p>content</p>", "visibility": "link"}).Get("share_url").Str
	upstream, err := url.Parse(s.url)
	require.NoError(t, err)
	// Chromium cannot disable Trusted Types, so a proxy removes them from the frame's document.
	proxy := httptest.NewServer(&httputil.ReverseProxy{
		Rewrite: func(request *httputil.ProxyRequest) { request.SetURL(upstream) },
		ModifyResponse: func(response *http.Response) error {
			if response.Header.Get("Connection-Allowlist") != "" {
				const script = reportScript + `<script>Object.defineProperty(window, "trustedTypes", {value: undefined});
					setInterval(() => report("refused", document.body.textContent.includes("lacks Trusted Types")), 20)</script>`
				response.Header.Del("Content-Length")
				response.Body = struct {
					io.Reader
					io.Closer
				}{io.MultiReader(response.Body, strings.NewReader(script)), response.Body}
			}
			return nil
		},
	})
	defer proxy.Close()
	defer proxy.CloseClientConnections() // the browser holds a long poll open
	tab.openArtifact(proxy.URL + strings.TrimPrefix(shareURL, s.url))
	tab.waitForReport("refused", "true")
}
