package web_test

import (
	"errors"
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"croft/app/apptest"
	"croft/kv"
	"croft/runtime/store/storetest"
)

func TestMain(m *testing.M) { apptest.Main(m) }

var storedRuns = flag.Int("runs", 1_000_000, "how many runs BenchmarkPages stores first")

const busyWorkflow = `
  const { rows } = await ctx.records.query("SELECT 1 AS id");
  for (const row of rows) {
    if (await ctx.data.get("seen-" + row.id)) continue;
    await Promise.all([ctx.data.put("seen-" + row.id, true), ctx.data.increment("count")]);
  }
`

// seedRunHistory writes 500 workflows, runs each once to failure and once to completion, and copies those runs. 2% of the
// copies are failures.
func seedRunHistory(b *testing.B, s *apptest.Server) {
	const workflows = 500
	for i := range workflows {
		s.Write(fmt.Sprint("flow-", i), fmt.Sprintf(`description: "Workflow %d", on_failure: "ignore", triggers: [{schedule: "0 8 * * 1-5", timezone: "Europe/Berlin"}]`, i),
			`if (await ctx.step("Check", () => input.fail)) throw new Error("unlucky"); if (!input.busy) return;`+strings.Repeat("{"+busyWorkflow+"}", 3))
	}
	for i := range workflows {
		name, runsPerWorkflow := fmt.Sprint("flow-", i), *storedRuns/workflows
		failed, completed := runToEnd(b, s, name, apptest.Args{"fail": true}), runToEnd(b, s, name, nil)
		require.NoError(b, s.DB.Update(func(tx *kv.Tx) error {
			return errors.Join(storetest.CopyRun(tx, s.Access, failed, runsPerWorkflow/50), storetest.CopyRun(tx, s.Access, completed, runsPerWorkflow-runsPerWorkflow/50))
		}))
	}
	for i := range workflows / 10 { // so that the canvas has action items
		runToEnd(b, s, fmt.Sprint("flow-", i*10), apptest.Args{"fail": true})
	}
}

func runToEnd(b *testing.B, s *apptest.Server, name string, input any) (id string) {
	id = s.Run(name, input)
	_, err := s.Engine.WaitForEnd(b.Context(), s.Access, id, time.Hour)
	require.NoError(b, err)
	return id
}

// seedData creates more than one page of each listed resource.
func seedData(b *testing.B, s *apptest.Server) (artifact string) {
	rows := make([]apptest.Args, 1000)
	for i := range rows {
		rows[i] = apptest.Args{"id": i, "item": "Kettle", "total": i % 97}
	}
	for i := range 100 {
		name := fmt.Sprint("orders_", i)
		s.Call("records_append", apptest.Args{"stream": name, "rows": rows})
		s.Call("data_put", apptest.Args{"name": name, "value": rows[:20]})
		s.Call("file_put", apptest.Args{"name": name + ".txt", "text": name})
		artifact = s.Call("artifact_create", apptest.Args{"title": name, "html": "<h1>Kettles sold</h1>"}).Get("artifact_id").Str
		s.CreateConnection("http", name, apptest.Args{"base_url": s.URL})
		_, err := s.Accounts.AdminKey(fmt.Sprintf("person%d@example.com", i), apptest.Scope)
		require.NoError(b, err)
	}
	s.Write("mailer", `connections: ["email"]`, `for (let i = 0; i < 60; i++) await ctx.email.send({to: "`+apptest.Owner+`", subject: "Report " + i, text: "40 kettles"});`)
	runToEnd(b, s, "mailer", nil)
	return artifact
}

// getCPUTime returns the process's CPU time, which unlike wall time does not depend on other load.
func getCPUTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	require.NoError(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// BenchmarkPages fails if a page takes over 20 ms of processor time, or loads over 100 kB of scripts and styles.
func BenchmarkPages(b *testing.B) {
	s := apptest.New(b)
	seedRunHistory(b, s)
	artifact := "/artifacts/" + seedData(b, s)
	runWorkflow := func(name, body string) string {
		s.Write(name, "", body)
		return "/runs/" + runToEnd(b, s, name, nil)
	}
	long := runWorkflow("long", `for (let i = 0; i < 10000; i++) await ctx.step("Count", () => i);`)
	heavy := runWorkflow("heavy", `let big; for (let i = 0; i < 5; i++) big = await ctx.step("Make", () => "x".repeat(5e6)); return big;`)

	link, err := s.Accounts.AdminLogin(apptest.Owner)
	require.NoError(b, err)
	signedIn := httptest.NewRecorder()
	s.Web.ServeHTTP(signedIn, httptest.NewRequest(http.MethodPost, link, nil))
	cookie, _, _ := strings.Cut(signedIn.Header().Get("Set-Cookie"), ";")
	requests := 0
	get := func(b *testing.B, path string) string {
		request, response := httptest.NewRequest(http.MethodGet, path, nil), httptest.NewRecorder()
		request.Header.Set("Cookie", cookie)
		request.RemoteAddr = fmt.Sprintf("10.0.%d.%d:1", requests>>8&255, requests&255) // public pages are rate-limited by IP address
		requests++
		s.Web.ServeHTTP(response, request)
		require.Equal(b, http.StatusOK, response.Code, path)
		return response.Body.String()
	}
	assets := regexp.MustCompile(`/static/[\w-]+\.(css|js)`)
	s.Write("ask", "", `await ctx.hook("approval");`)
	question := s.WaitForStatus(s.Run("ask", nil), "waiting").Get("pending_hooks.0.url").Str
	flow, run, failed := "/workflows/flow-7", "/runs/"+s.ListRuns("flow-7")[0].Get("run_id").Str, "/runs/"+s.ListRuns("flow-10")[0].Get("run_id").Str
	pages := [][2]string{{"account", "/account"}, {"sign-in", "/signin"}, {"question", question}}
	for _, page := range [][2]string{
		{"canvas", ""}, {"workflow", flow}, {"source", flow + "/source"}, {"versions", flow + "/versions"}, {"version", flow + "/versions/1"},
		{"tests", flow + "/tests"}, {"start", flow + "/run"},
		{"runs", "/runs"}, {"runs filtered", "/runs?workflow=flow-7&status=failed&within=week"},
		{"run", run}, {"failed run", failed}, {"resume", failed + "/resume"}, {"run of 10000 steps", long}, {"run with 5 MB values", heavy},
		{"streams", "/data"}, {"stream", "/data/streams/orders_7"}, {"sql", "/data/sql?sql=" + url.QueryEscape("SELECT total, count(*) FROM orders_7 GROUP BY 1")},
		{"documents", "/data/documents"}, {"document", "/data/documents?name=orders_7"}, {"files", "/data/files"},
		{"outbox", "/data/outbox"}, {"mail", "/data/outbox/" + s.Read("/outbox").Get("mails.0.id").Str},
		{"artifacts", "/artifacts"}, {"artifact", artifact + "/versions"}, {"hosted page", artifact},
		{"search", "/search?q=unlucky"}, {"search for data", "/search?q=orders"},
		{"connections", "/connections"}, {"connection", "/connections?alias=orders_7"}, {"connect", "/connections/new?provider=http"},
		{"settings", "/settings"}, {"members", "/settings/members"}, {"member", "/settings/members/" + s.Access.Actor().Person.String()},
		{"keys", "/settings/keys"}, {"org documents", "/settings/documents"}, {"usage", "/settings/usage"},
		{"activity", "/settings/activity"}, {"oauth clients", "/settings/oauth"}, {"server", "/settings/mail"},
		{"new chat", "/chats/new"}, {"skills", "/chats/skills"}, {"scheduled chats", "/chats/schedules"}, {"chat settings", "/chats/settings"},
	} {
		pages = append(pages, [2]string{page[0], "/" + apptest.Scope + page[1]})
	}
	for _, page := range pages {
		b.Run(page[0], func(b *testing.B) {
			html := get(b, page[1]) // which starts the SQL worker, or builds the search index
			before := getCPUTime(b)
			for b.Loop() {
				html = get(b, page[1])
			}
			cpuTime := (getCPUTime(b) - before) / time.Duration(b.N)
			b.ReportMetric(cpuTime.Seconds()*1000, "cpu-ms")
			assert.Less(b, cpuTime, 20*time.Millisecond)
			assetBytes := 0
			for _, asset := range assets.FindAllString(html, -1) {
				assetBytes += len(get(b, asset))
			}
			assert.Less(b, assetBytes, 100_000)
			b.ReportMetric(float64(len(html))/1000, "html-kB")
			b.ReportMetric(float64(assetBytes)/1000, "asset-kB")
		})
	}
}
