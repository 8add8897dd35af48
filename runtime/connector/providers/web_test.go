package providers_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"croft/internal/apierror"
	"croft/internal/egress"
	"croft/runtime/connector"
	"croft/runtime/connector/connectortest"
	"croft/runtime/connector/provider"
	"croft/runtime/connector/providers"
)

func TestWeb(t *testing.T) {
	late := "<p>" + strings.Repeat("plain ", 300) + "café"
	mux := http.NewServeMux()
	for path, reply := range map[string]func(http.ResponseWriter){
		"/header": respondWith(200, []byte("\x93\xfa\x96\x7b"), "Content-Type", "text/html; charset=Shift_JIS"),
		"/meta":   respondWith(200, []byte("<meta charset=koi8-r>\xc4\xc1"), "Content-Type", "text/html"),
		"/late":   respondWith(200, []byte(late), "Content-Type", "text/html"),
		"/moved":  respondWith(301, nil, "Location", "/header"),
		"/away":   respondWith(302, nil, "Location", "http://elsewhere.invalid/"),
		"/image":  respondWith(200, []byte("\x89PNG"), "Content-Type", "image/png"),
		"/busy":   respondWith(429, nil, "Retry-After", "9"), "/broken": respondWith(500, nil), "/lost": closeConnection,
	} {
		mux.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) { reply(w) })
	}
	server := httptest.NewServer(mux)
	defer server.Close()
	fixture := connectortest.New(t)

	_, err := fixture.Call("web.get", `"`+server.URL+`"`)
	require.Contains(t, requireCode(t, connector.ConnectionNotFound, err).Message, "switched off")
	fixture.AddConnection("web", object{})
	_, err = fixture.Call("web.get", `"`+server.URL+`/header"`)
	requireCode(t, egress.AddressNotAllowed, err)
	_, err = fixture.Call("web.get", `"file:///notes.txt"`)
	requireCode(t, apierror.InvalidArgument, err)

	// No setting allows web to reach loopback, so the remaining cases use a copy of the connection with an egress exception.
	fixture.AddConnection("web", object{"allowed_domains": []string{"127.0.0.1"}})
	get := func(path string) (json.RawMessage, error) {
		return fixture.WithConnection(t.Context(), fixture.Workflow, "web", func(c *provider.Call) (any, error) {
			local := *c.Conn
			local.Guard.Except = server.Listener.Addr().String()
			c.Conn, c.Args = &local, provider.Args{}.With("url", server.URL+path)
			return providers.Web.FindMethod("get").Do(c)
		})
	}
	for path, expected := range map[string]string{
		"/moved": `{"status":200,"text":"日本","url":"` + server.URL + `/header"}`, "/meta": `{"text":"<meta charset=koi8-r>да"}`, "/late": `{"text":"` + late + `"}`,
	} {
		page, err := get(path)
		require.NoError(t, err)
		requireJSONSubset(t, expected, string(page))
	}
	for path, code := range map[string]string{"/away": providers.DomainNotAllowed, "/missing": provider.HTTPError, "/image": apierror.InvalidArgument} {
		_, err = get(path)
		requireCode(t, code, err)
	}
	for path, delay := range map[string]time.Duration{"/busy": 9 * time.Second, "/broken": 0, "/lost": 0} {
		_, err = get(path)
		require.Equal(t, delay, requireRetry(t, err))
	}
}
