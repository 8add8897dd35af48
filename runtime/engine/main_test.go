package engine_test

import (
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"croft/app"
	"croft/app/apptest"
	"croft/runtime/sandbox"
)

func TestMain(m *testing.M) { apptest.Main(m) }

type args = apptest.Args

// withWorkerMemory is for code that must fit in that much, however slow the machine is.
func withWorkerMemory(bytes uint64) func(*app.Config) {
	return func(c *app.Config) { c.Sandbox = sandbox.Limits{Compute: time.Minute, Memory: bytes * raceOverhead} }
}

// writeAndRun writes a workflow with no config, runs it, and returns it once it has the status.
func writeAndRun(s *apptest.Server, status, body string) gjson.Result {
	s.T.Helper()
	s.Write("flow", "", body)
	return s.WaitForStatus(s.Run("flow", nil), status)
}

// advanceToWakeTime moves the clock to the end of a run's next sleep.
func advanceToWakeTime(s *apptest.Server, id string) {
	s.T.Helper()
	var until time.Time
	apptest.WaitUntil(s.T, "a sleep", func() bool {
		until = s.Read("/runs/" + id).Get("sleeps_until").Time()
		return until.After(s.Clock.Now())
	})
	s.Clock.Advance(until.Sub(s.Clock.Now()))
}

// waitForMails waits until there are that many mails, and returns them, newest first.
func waitForMails(s *apptest.Server, count int) (mails []gjson.Result) {
	s.T.Helper()
	apptest.WaitUntil(s.T, "mail", func() bool {
		mails = s.Read("/outbox").Get("mails").Array()
		return len(mails) >= count
	})
	return mails
}

// provider is a remote API, connected as "api". It echoes a request's body unless the test answers.
type provider struct {
	mu       sync.Mutex
	requests []request
}

type request struct{ path, key string }

func newProvider(s *apptest.Server, settings args, answer func(w http.ResponseWriter, r *http.Request, nth int) bool) *provider {
	p := &provider{}
	remote := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		p.mu.Lock()
		p.requests = append(p.requests, request{r.URL.Path, r.Header.Get("Idempotency-Key")})
		nth := len(p.requests)
		p.mu.Unlock()
		if answer == nil || !answer(w, r, nth) {
			w.Header().Set("Content-Type", "application/json")
			_ = json.NewEncoder(w).Encode(args{"path": r.URL.Path, "sent": string(body)})
		}
	}))
	s.T.Cleanup(func() {
		remote.CloseClientConnections()
		remote.Close()
	})
	all := args{"base_url": remote.URL}
	maps.Copy(all, settings)
	s.CreateConnection("http", "api", all)
	return p
}

func (p *provider) listRequests() []request {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.requests)
}

func (p *provider) waitForRequests(t testing.TB, count int) {
	t.Helper()
	apptest.WaitUntil(t, "requests", func() bool { return len(p.listRequests()) >= count })
}

const usesAPI = `connections: ["api"]`

// loseFirstReply acts on the first request and loses its reply.
func loseFirstReply(_ http.ResponseWriter, _ *http.Request, nth int) bool {
	if nth == 1 {
		panic(http.ErrAbortHandler)
	}
	return false
}
