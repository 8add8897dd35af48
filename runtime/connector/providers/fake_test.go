package providers_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"croft/runtime/connector/connectortest"
)

type object = map[string]any

const token, renewedToken = "tok-first/SECRET+1", "tok-renewed/SECRET+2"

// fault intercepts a request. It may call act to run the provider's handler.
type fault func(w http.ResponseWriter, r *http.Request, act func())

// fakeProvider is a remote provider. It records its side effects, so that a test can detect a repeated write.
type fakeProvider struct {
	*httptest.Server
	t        *testing.T
	testCase *providerCase
	mux      *http.ServeMux

	mu      sync.Mutex
	token   string
	effects map[string]object
	// itemCount is the number of items in each list.
	itemCount int
	// fault applies to the next request or, with onlyWrites, to the next write.
	fault      fault
	onlyWrites bool
	requests   []*request
	// method is the method of the example under test.
	method string
}

// request is a request that the fake received.
type request struct {
	*http.Request
	w    http.ResponseWriter
	body []byte
	json object
	form url.Values
}

func (r *request) query(name string) string { return r.URL.Query().Get(name) }

// statusResponse is a handler result with a status other than 200.
type statusResponse struct {
	code int
	body any
}

func startFake(t *testing.T, c *providerCase) (*connectortest.Fixture, *fakeProvider) {
	f := &fakeProvider{t: t, testCase: c, mux: http.NewServeMux(), token: token, effects: map[string]object{}, itemCount: 3}
	f.Server = httptest.NewServer(f.mux)
	t.Cleanup(f.Close)
	f.handleWrite("POST "+c.prefix+"/other", func(r *request) any { return f.recordEffect(r.Header.Get("Idempotency-Key"), object{"id": "x"}) })
	f.mux.HandleFunc("POST /token", func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, "refresh-SECRET", r.FormValue("refresh_token"))
		writeResponse(w, object{"access_token": renewedToken, "expires_in": 3600})
	})
	c.routes(f)
	fixture := connectortest.New(t)
	fixture.AddConnection(c.provider, c.settings(f.URL))
	return fixture, f
}

func (f *fakeProvider) handleRead(pattern string, handle func(*request) any) {
	f.handleRoute(pattern, func(*request) bool { return false }, handle)
}

func (f *fakeProvider) handleWrite(pattern string, handle func(*request) any) {
	f.handleRoute(pattern, func(*request) bool { return true }, handle)
}

func (f *fakeProvider) handleRoute(pattern string, isWrite func(*request) bool, handle func(*request) any) {
	f.mux.HandleFunc(pattern, func(w http.ResponseWriter, incoming *http.Request) {
		f.mu.Lock()
		defer f.mu.Unlock()
		r := &request{Request: incoming, w: w}
		r.body, _ = io.ReadAll(incoming.Body)
		incoming.Body = io.NopCloser(bytes.NewReader(r.body))
		_ = json.Unmarshal(r.body, &r.json)
		r.form, _ = url.ParseQuery(string(r.body))
		f.requests = append(f.requests, r)
		// net/http repeats a GET when a reused connection dies, which would hide the fault.
		w.Header().Set("Connection", "close")
		switch injected := f.fault; {
		case f.testCase.credential(incoming) != f.token:
			f.testCase.reject(w)
		case injected != nil && (!f.onlyWrites || isWrite(r)):
			f.fault = nil
			injected(w, incoming, func() {
				r.w = httptest.NewRecorder()
				handle(r)
			})
		default:
			writeResponse(w, handle(r))
		}
	})
}

func writeResponse(w http.ResponseWriter, value any) {
	if value == nil {
		return
	}
	if w.Header().Get("Content-Type") == "" {
		w.Header().Set("Content-Type", "application/json")
	}
	if other, ok := value.(statusResponse); ok {
		w.WriteHeader(other.code)
		value = other.body
	}
	if content, ok := value.([]byte); ok {
		_, _ = w.Write(content)
	} else if value != nil {
		_ = json.NewEncoder(w).Encode(value)
	}
}

// recordEffect records a side effect. Effects with the same identity are recorded once.
func (f *fakeProvider) recordEffect(identity string, effect object) object {
	if identity == "" {
		identity = "effect " + strconv.Itoa(len(f.effects))
	}
	if f.effects[identity] == nil {
		f.effects[identity] = effect
	}
	return f.effects[identity]
}

// listEffects returns decoy, which a lookup must skip, followed by the recorded effects.
func (f *fakeProvider) listEffects(decoy object) []object {
	all := []object{decoy}
	for _, effect := range f.effects {
		all = append(all, effect)
	}
	return all
}

// getPage returns up to two items from offset, and the next offset, if any.
func (f *fakeProvider) getPage(offset string) (items []object, next string) {
	from, _ := strconv.Atoi(offset)
	items = []object{}
	for i := from; i < min(from+2, f.itemCount); i++ {
		items = append(items, object{"id": strconv.Itoa(i + 1)})
	}
	if from+2 < f.itemCount {
		next = strconv.Itoa(from + 2)
	}
	return items, next
}

func (f *fakeProvider) withLock(change func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	change()
}

func (f *fakeProvider) injectFault(onlyWrites bool, next fault) {
	f.withLock(func() { f.fault, f.onlyWrites = next, onlyWrites })
}

// stubNextResponse responds to the next request without running the provider's handler.
func (f *fakeProvider) stubNextResponse(code int, body any, header ...string) {
	f.injectFault(false, func(w http.ResponseWriter, _ *http.Request, _ func()) { respondWith(code, body, header...)(w) })
}

func respondWith(code int, body any, header ...string) func(http.ResponseWriter) {
	return func(w http.ResponseWriter) {
		for i := 0; i < len(header); i += 2 {
			w.Header().Set(header[i], header[i+1])
		}
		writeResponse(w, statusResponse{code, body})
	}
}

func (f *fakeProvider) countEffects() (n int) {
	f.withLock(func() { n = len(f.effects) })
	return n
}

func (f *fakeProvider) getLastRequest() (r *request) {
	f.withLock(func() { r = f.requests[len(f.requests)-1] })
	return r
}

func closeConnection(w http.ResponseWriter) {
	conn, _, _ := http.NewResponseController(w).Hijack()
	conn.Close()
}

func getBearerToken(r *http.Request) string {
	return strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
}

// requireJSONSubset checks that the JSON actual contains everything in the JSON expected.
func requireJSONSubset(t *testing.T, expected, actual string) {
	t.Helper()
	var expectedValue, actualValue any
	require.NoError(t, json.Unmarshal([]byte(expected), &expectedValue))
	require.NoError(t, json.Unmarshal([]byte(actual), &actualValue))
	require.True(t, isSubset(expectedValue, actualValue), "expected %s\nin %s", expected, actual)
}

func isSubset(expected, actual any) bool {
	switch expected := expected.(type) {
	case object:
		actual, ok := actual.(object)
		for name, value := range expected {
			_, present := actual[name]
			ok = ok && present && isSubset(value, actual[name])
		}
		return ok
	case []any:
		actual, ok := actual.([]any)
		for i, value := range expected {
			ok = ok && len(actual) == len(expected) && isSubset(value, actual[i])
		}
		return ok && len(actual) == len(expected)
	}
	return fmt.Sprintf("%#v", expected) == fmt.Sprintf("%#v", actual)
}
