package providers_test

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"croft/internal/apierror"
	"croft/internal/egress"
	"croft/internal/limits"
	"croft/runtime/connector"
	"croft/runtime/connector/connectortest"
	"croft/runtime/connector/provider"
	"croft/runtime/effect"
)

func newHTTPCase(idempotencyHeader string, expectedGuarantee guarantee) *providerCase {
	expected := `{"status":200,"body":{"id":"o1"}}`
	return &providerCase{
		provider: "http", variant: idempotencyHeader, prefix: "/v1", credential: getBearerToken,
		settings: func(url string) object {
			return object{"base_url": url + "/v1/", "headers": object{"Authorization": "Bearer " + token, "X-Stage": "production"}, "idempotency_header": idempotencyHeader}
		},
		reject: respondWith(401, nil), limit: respondWith(429, nil, "Retry-After", "7"), retryAfter: 7 * time.Second,
		routes: func(f *fakeProvider) {
			f.handleRead("GET /v1/", func(*request) any { return []object{{"id": "o1"}} })
			f.handleWrite("/v1/", func(r *request) any { return f.recordEffect(r.Header.Get("Idempotency-Key"), object{"id": "o1"}) })
		},
		examples: []example{
			{"get", `"/orders"`, `{"status":200,"headers":{"content-type":"application/json"},"body":[{"id":"o1"}]}`, newReadMethod},
			{"post", `"/orders",{"json":{"a":1}}`, expected, expectedGuarantee},
			{"put", `"orders/1",{"body":FILE}`, expected, expectedGuarantee},
			{"patch", `"/orders/1",{"form":{"a":1}}`, expected, expectedGuarantee},
			{"delete", `"/orders/1"`, expected, expectedGuarantee},
			newRequestExample(expectedGuarantee),
		},
	}
}

var plainHTTP, keyedHTTP = newHTTPCase("", unresolvable), newHTTPCase("Idempotency-Key", alwaysResolved)

func TestHTTPRequests(t *testing.T) {
	fixture, f := startFake(t, plainHTTP)
	fixture.MustCall("http.get", `"/find é?q=a b", {"query":{"tag":["x&y",2],"none":null},"headers":{"authorization":"mine","X-N":3}}`)
	require.Equal(t, "/v1/find%20%C3%A9?q=a%20b&tag=x%26y&tag=2", f.getLastRequest().RequestURI)
	require.Equal(t, "3", f.getLastRequest().Header.Get("X-N"))

	fixture.MustCall("http.post", `"", {"json":{"z":12345678901234567890,"a":"<é>"}}`)
	require.Equal(t, `{"z":12345678901234567890,"a":"<é>"}`, string(f.getLastRequest().body))
	require.Empty(t, f.getLastRequest().Header.Get("Idempotency-Key"), "a key is sent only where it is honoured")

	fixture.MustCall("http.put", `"`+f.URL+`/v1/file", {"body":`+fixture.PutFile("a.json", "[1]")+`}`)
	require.Equal(t, []string{"[1]", "application/json"}, []string{string(f.getLastRequest().body), f.getLastRequest().Header.Get("Content-Type")})

	for _, args := range []string{`"/x", {"json":1,"if_unknown":"retry"}`, `"/x", {"json":1}, {"if_unknown":"retry"}`} {
		require.Equal(t, effect.IfUnknownRetry, fixture.NewStep("http.post", args).MustPlan().Options.IfUnknown)
	}
	for args, field := range map[string]string{
		`"/x", {"jsno":1}`: "jsno", `7`: "path", ``: "path", `"/x", {"json":1,"body":"a"}`: "body", `"/100%"`: "path",
		`"/x", {"headers":{"A":"b\r\nC: d"}}`: "headers", `"/x", {"query":{"a":{}}}`: "query.a", `"/x", {}, {"lable":""}`: "lable",
	} {
		_, err := fixture.Call("http.post", args)
		require.Contains(t, requireCode(t, apierror.InvalidArgument, err).Message, field)
	}
}

func TestHTTPReplies(t *testing.T) {
	fixture, f := startFake(t, plainHTTP)
	for _, c := range []struct{ kind, body, expected string }{
		{"application/json", "\ufeff {\"a\":1}\r\n", `{"a":1}`},
		{"text/plain", `{"a":1}`, `{"a":1}`},
		{"text/plain", `00501`, `"00501"`},
		{"text/plain", `17`, `"17"`},
		{"application/json", `{"a":`, `"{\"a\":"`},
		{"text/csv; charset=iso-8859-1", "caf\xe9", `"café"`},
		{"application/json", ``, `null`},
		{"application/json", `{"stage":"production","key":"tok-first\/SECRET\u002b1"}`, `{"stage":"production","key":"[redacted]"}`},
	} {
		f.stubNextResponse(200, []byte(c.body), "Content-Type", c.kind)
		requireJSONSubset(t, `{"body":`+c.expected+`}`, fixture.MustCall("http.get", `"/x"`))
	}
	body := func(args string) string {
		return fixture.ReadFile(string(provider.ParseObject([]byte(fixture.MustCall("http.get", args)))["body"]))
	}
	f.stubNextResponse(200, []byte("\x89PNG\xff"), "Content-Type", "image/png")
	require.Equal(t, "\x89PNG\xff", body(`"/logo"`))

	large := strings.Repeat("x", limits.Value+1)
	f.stubNextResponse(200, []byte(large+token))
	require.True(t, large+"[redacted]" == body(`"/x", {"download":"big.txt"}`))
	f.stubNextResponse(200, []byte(large))
	_, err := fixture.Call("http.get", `"/x"`)
	requireCode(t, apierror.LimitExceeded, err)

	f.stubNextResponse(404, object{"message": "no such order"})
	_, err = fixture.Call("http.post", `"/x"`)
	details, _ := json.Marshal(requireCode(t, provider.HTTPError, err).Details)
	requireJSONSubset(t, `{"status":404,"body":{"message":"no such order"}}`, string(details))
}

func TestAPathCannotLeaveTheBase(t *testing.T) {
	fixture, f := startFake(t, plainHTTP)
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the other server was reached") }))
	defer other.Close()
	for _, path := range []string{other.URL + "/v1/x", "//" + other.Listener.Addr().String() + "/v1/x", f.URL + "/v10", "../x", "/a/%2e%2e/%2E%2E/x", `/..\\x`, "/a/..%2f..%2fx", "/..;/x"} {
		_, err := fixture.Call("http.get", `"`+path+`"`)
		require.Contains(t, requireCode(t, apierror.InvalidArgument, err).Message, "base_url", path)
	}
	fixture.MustCall("http.get", `"@`+other.Listener.Addr().String()+`/a..b"`)

	f.stubNextResponse(302, nil, "Location", other.URL)
	_, err := fixture.Call("http.get", `"/x"`)
	requireCode(t, egress.AddressNotAllowed, err)
}

func TestRedirects(t *testing.T) {
	fixture, f := startFake(t, plainHTTP)
	f.mux.HandleFunc("/outside", func(w http.ResponseWriter, r *http.Request) {
		writeResponse(w, object{"credential": r.Header.Get("Authorization") + r.Header.Get("X-Stage") + r.Header.Get("X-Own")})
	})
	f.stubNextResponse(302, nil, "Location", "/outside")
	requireJSONSubset(t, `{"body":{"credential":""}}`, fixture.MustCall("http.get", `"/x", {"headers":{"X-Own":"a"}}`))

	f.stubNextResponse(307, nil, "Location", "/v1/moved")
	fixture.MustCall("http.post", `"/x", {"json":[1]}`)
	require.Equal(t, "POST /v1/moved [1]", f.getLastRequest().Method+" "+f.getLastRequest().URL.Path+" "+string(f.getLastRequest().body))

	for code, location := range map[int]string{307: "/outside", 301: "/v1/moved"} {
		f.stubNextResponse(code, nil, "Location", location)
		_, err := fixture.Call("http.post", `"/x", {"json":[1]}`)
		require.EqualValues(t, code, requireCode(t, provider.HTTPError, err).Details["status"])
	}

	f.mux.HandleFunc("GET /v1/busy", func(w http.ResponseWriter, _ *http.Request) { respondWith(429, nil)(w) })
	f.stubNextResponse(303, nil, "Location", "/v1/busy")
	_, err := fixture.Call("http.post", `"/x"`)
	requireErrorType[*effect.Unknown](t, err) // the write completed before fetching its result failed

	f.mux.Handle("GET /v1/loop", http.RedirectHandler("/v1/loop", http.StatusFound))
	_, err = fixture.Call("http.get", `"/loop"`)
	requireCode(t, provider.HTTPError, err)
}

func TestRedirectAfterWriteIsUnknownOutcome(t *testing.T) {
	fixture, f := startFake(t, plainHTTP)
	for _, c := range []struct {
		code     int
		location string
	}{{302, "/v1/done"}, {302, "/outside"}, {303, "/outside"}, {303, ""}} {
		f.stubNextResponse(c.code, nil, "Location", c.location)
		_, err := fixture.Call("http.post", `"/x", {"json":[1]}`)
		requireErrorType[*effect.Unknown](t, err)
		require.Equal(t, "/v1/x", f.getLastRequest().URL.Path)
	}
}

func TestUnstorableWriteResponseIsUnknownOutcome(t *testing.T) {
	fixture, f := startFake(t, plainHTTP)
	_, err := fixture.Call("http.post", `"/x", {"download":"../receipt"}`)
	requireCode(t, apierror.InvalidArgument, err)
	require.Zero(t, f.countEffects())

	// A body of exactly the limit is read, but exceeds the limit together with the status and headers.
	growsAsJSON, deep := strings.Repeat("x", limits.Value), strings.Repeat("[", 300)+strings.Repeat("]", 300)
	for _, reply := range []string{strings.Repeat("x", limits.Value+1), growsAsJSON, deep} {
		f.stubNextResponse(200, []byte(reply), "Content-Type", "text/plain")
		_, err = fixture.Call("http.post", `"/x"`)
		requireErrorType[*effect.Unknown](t, err)
		require.Equal(t, apierror.LimitExceeded, apierror.GetCode(err))
	}
}

func TestGoDoesNotReplayAWriteThatCarriesAKey(t *testing.T) {
	posts := make(chan string, 2)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			posts <- r.Header.Get("Idempotency-Key")
			closeConnection(w)
		}
	}))
	defer server.Close()
	fixture := connectortest.New(t)
	fixture.AddConnection("http", object{"base_url": server.URL})
	fixture.MustCall("http.get", `"/"`) // leaves a connection to be reused
	_, err := fixture.Call("http.post", `"/", {"json":1,"headers":{"Idempotency-Key":"mine"}}`)
	requireErrorType[*effect.Unknown](t, err)
	require.Equal(t, "mine", <-posts)
	require.Empty(t, posts)
}

func TestUnreliableIdempotencyKeyIsInDoubt(t *testing.T) {
	for name, intervene := range map[string]func(*connectortest.Fixture, *fakeProvider){
		"it is a day old": func(fixture *connectortest.Fixture, _ *fakeProvider) { fixture.Clock.Advance(24 * time.Hour) },
		"the connection was replaced": func(fixture *connectortest.Fixture, f *fakeProvider) {
			fixture.Clock.Advance(time.Second)
			fixture.AddConnection("http", keyedHTTP.settings(f.URL))
		},
		"the server refuses repeats": func(_ *connectortest.Fixture, f *fakeProvider) { f.stubNextResponse(422, nil) },
	} {
		t.Run(name, func(t *testing.T) {
			fixture, f := startFake(t, keyedHTTP)
			step := fixture.NewStep("http.post", `"/orders"`)
			intervene(fixture, f)
			_, err := step.Resolve()
			requireErrorType[*effect.Doubt](t, err)
			require.Zero(t, f.countEffects())
		})
	}
}

func TestAWriteIsNotRepeatedAtTheOrgsAccount(t *testing.T) {
	fixture, own := startFake(t, keyedHTTP)
	_, orgs := startFake(t, keyedHTTP)
	settings, _ := json.Marshal(keyedHTTP.settings(orgs.URL))
	_, err := fixture.Connect(t.Context(), fixture.Operator, connector.CreateRequest{Provider: "http", Settings: settings, Org: true})
	require.NoError(t, err)

	step := fixture.NewStep("http.post", `"/orders"`)
	own.injectFault(true, faults["reply lost"])
	_, _ = step.Perform()
	fixture.Clock.Advance(time.Second)
	require.NoError(t, fixture.Revoke(fixture.Operator, connector.Ref{Alias: "http"}))
	_, err = step.Resolve()
	require.Zero(t, orgs.countEffects())
	requireErrorType[*effect.Doubt](t, err)

	_, err = fixture.NewStep("http.post", `"/orders"`).Resolve()
	require.NoError(t, err, "a write that began after the revocation is the org's alone")
}

func BenchmarkPost(b *testing.B) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { writeResponse(w, []byte(`{"ok":true}`)) }))
	defer server.Close()
	fixture := connectortest.New(b)
	fixture.AddConnection("http", object{"base_url": server.URL, "headers": object{"Authorization": "Bearer " + token}, "idempotency_header": "Idempotency-Key"})
	const body = `{"order":17,"item":"tea"}`
	request := fixture.NewRequest("http.post", `"/orders", {"json":`+body+`}`)
	b.Run("plan", func(b *testing.B) {
		for b.Loop() {
			_, err := fixture.Plan(request)
			require.NoError(b, err)
		}
	})
	concurrently := func(name string, post func() error) {
		b.Run(name, func(b *testing.B) {
			const callers = 64
			b.ReportAllocs()
			b.SetParallelism(max(1, callers/runtime.GOMAXPROCS(0)))
			b.RunParallel(func(pb *testing.PB) {
				for pb.Next() {
					if err := post(); err != nil {
						b.Error(err)
					}
				}
			})
		})
	}
	concurrently("plan and perform", func() error {
		planned, _ := fixture.Plan(request)
		_, err := planned.Perform(b.Context(), effect.Attempt{Key: "key"})
		return err
	})
	bare := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 1024}}
	concurrently("bare client", func() error {
		response, err := bare.Post(server.URL, "application/json", strings.NewReader(body))
		if err != nil {
			return err
		}
		defer response.Body.Close()
		_, err = io.ReadAll(response.Body)
		return err
	})
}
