package trigger_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"croft/app/apptest"
)

func writeWebhook(s *apptest.Server, config, body string) string {
	s.T.Helper()
	return s.Write("flow", `triggers: [{webhook: `+config+`}]`, body).Get("triggers.0.url").Str
}

func TestTheInputIsTheParsedBody(t *testing.T) {
	s := apptest.New(t)
	url := writeWebhook(s, "true", `return input;`) + "?wait=true"
	const form = "application/x-www-form-urlencoded"
	for _, c := range []struct{ contentType, body, expected string }{
		{"application/json", ` {"a": [1, "é"]} `, `{"a":[1,"é"]}`},
		{"application/vnd.api+json; charset=utf-8", "\uFEFF7", `7`},
		{form, `a=1;2&b=x+y&b=%C3%A9`, `{"a":"1;2","b":["x y","é"]}`},
		{form, `{"from": "curl -d"}`, `{"from":"curl -d"}`},
		{"text/plain; charset=iso-8859-1", "caf\xe9", `"café"`},
		{form + "; charset=ISO-8859-1", "city=Malm%F6&r%E5=%E5", `{"city":"Malmö","rå":"å"}`},
		{form, "charset=windows-1252&city=Malm%F6", `{"charset":"windows-1252","city":"Malmö"}`},
		{"text/xml", "<?xml version='1.0' encoding='ISO-8859-1'?><a>Malm\xf6</a>", `"<?xml version='1.0' encoding='ISO-8859-1'?><a>Malmö</a>"`},
		{"multipart/form-data; boundary=b", "--b\r\nContent-Disposition: form-data; name=a\r\nContent-Type: text/plain; charset=latin1\r\n\r\n\xf6\r\n--b--", `{"a":"ö"}`},
		{"application/json", `{"id": 7311234567890123457}`, `{"id":"7311234567890123457"}`},
		{"text/plain", "[INFO] started", `"[INFO] started"`},
		{"", "", `{}`},
		{"multipart/form-data; boundary=b", "--b\r\nContent-Disposition: form-data; name=\"a\"\r\n\r\n1\r\n" +
			"--b\r\nContent-Disposition: form-data; name=\"f\"; filename=\"f.txt\"\r\nContent-Type: text/plain\r\n\r\nhi\r\n--b--\r\n",
			`{"a":"1","f":{"filename":"f.txt","content_type":"text/plain","base64":"aGk="}}`},
	} {
		status, reply := apptest.Post(t, url, c.body, "Content-Type", c.contentType)
		assert.Equal(t, http.StatusOK, status, c.body)
		assert.JSONEq(t, c.expected, reply.Raw, c.body)
	}
}

func TestTheRunSeesTheRequestButNotItsCredentials(t *testing.T) {
	s := apptest.New(t)
	url := writeWebhook(s, "true", `if (input.fail) throw new Error("no"); return ctx.trigger;`)
	_, seen := apptest.Post(t, url+"?wait=true&source=shop", `{ }`, "X-Event", "paid", "Authorization", "Bearer x", "Cookie", "a=b")
	assert.JSONEq(t, `["webhook","paid",{"source":"shop"},"{ }"]`, seen.Get("[type,headers.x-event,query,raw_body,headers.authorization,headers.cookie]").Raw)

	status, reply := apptest.Post(t, url+"?wait=true", `{"fail": true}`)
	assert.Equal(t, http.StatusInternalServerError, status)
	assert.JSONEq(t, `["failed","no"]`, reply.Get("[status,error.message]").Raw)
}

func TestABadDeliveryStartsNoRun(t *testing.T) {
	s := apptest.New(t)
	url := s.Write("flow", `triggers: [{webhook: true}], input: {required: ["id"]}`, "").Get("triggers.0.url").Str
	for _, c := range []struct {
		url, body string
		status    int
		says      string
	}{
		{url, `{"id": `, 400, "not valid JSON"},
		{url, "{\"id\": \"Malm\xf6\"}", 400, "not valid utf-8"},
		{url, `{}`, 400, "missing property 'id'"},
		{url, `"` + strings.Repeat("x", 5<<20) + `"`, 413, "5 MB"},
		{url, strings.Repeat("[", 201) + strings.Repeat("]", 201), 413, "200 levels"},
		{url[:len(url)-2], `{"id": 1}`, 404, "no webhook"},
		{s.URL + "/webhooks/", `{"id": 1}`, 404, "no webhook"},
	} {
		request := httptest.NewRequest(http.MethodPost, c.url, strings.NewReader(c.body))
		request.Header.Set("Content-Type", "application/json")
		reply := httptest.NewRecorder()
		s.Handler.ServeHTTP(reply, request)
		assert.Equal(t, c.status, reply.Code, c.says)
		assert.Contains(t, reply.Body.String(), c.says)
	}
	assert.HTTPStatusCode(t, s.Handler.ServeHTTP, http.MethodGet, url, nil, http.StatusMethodNotAllowed)
	assert.Empty(t, s.ListRuns("flow"))
}

func TestTwentyDeliveriesWithOneIDStartOneRun(t *testing.T) {
	for config, header := range map[string]string{"true": "Idempotency-Key", `{dedupe_header: "x-event-id"}`: "X-Event-Id"} {
		s := apptest.New(t)
		url := writeWebhook(s, config, `return ctx.data.increment("n");`)
		var mu sync.Mutex
		var group sync.WaitGroup
		replies := map[string]int{}
		for range 20 {
			group.Go(func() {
				status, reply := apptest.Post(t, url, "{}", header, "evt_1")
				mu.Lock()
				defer mu.Unlock()
				replies[fmt.Sprint(status, reply.Get("run_id"), reply.Get("duplicate"))]++
			})
		}
		group.Wait()
		assert.Equal(t, []string{"1"}, waitForOutputs(s, 1))
		id := s.ListRuns("flow")[0].Get("run_id")
		assert.Equal(t, map[string]int{fmt.Sprint(202, id, false): 1, fmt.Sprint(202, id, true): 19}, replies)
	}
}

func TestTheURLOutlastsEditsUntilItIsRotated(t *testing.T) {
	s := apptest.New(t)
	old := writeWebhook(s, "true", `return 1;`)
	assert.Equal(t, old, writeWebhook(s, "true", `return 2;`))
	require.NoError(t, s.Workflows.RotateWebhook(s.Access, "flow"))
	status, _ := apptest.Post(t, old, "")
	assert.Equal(t, http.StatusNotFound, status)
	url := getTrigger(s).Get("url").Str
	_, reply := apptest.Post(t, url+"?wait=true", "")
	assert.EqualValues(t, 2, reply.Int())

	s.Write("flow", "", `return 3;`)
	status, _ = apptest.Post(t, url, "")
	assert.Equal(t, http.StatusNotFound, status)
}

func TestSignaturesCoverTheRawBytes(t *testing.T) {
	s := apptest.New(t)
	url := writeWebhook(s, `{verify: "github"}`, `return input.n;`)
	deliver := func(signed, sent string) int {
		mac := hmac.New(sha256.New, []byte("shared-secret"))
		mac.Write([]byte(signed))
		status, _ := apptest.Post(t, url, sent, "Content-Type", "application/json",
			"X-Hub-Signature-256", fmt.Sprintf("sha256=%x", mac.Sum(nil)), "X-GitHub-Delivery", fmt.Sprintf("%x", signed))
		return status
	}
	assert.Equal(t, http.StatusServiceUnavailable, deliver("{}", "{}"), "nothing can be verified without the connection")
	assert.Equal(t, "not_found", s.Read("/workflows/flow").Get("envelope.connection_issues.0.status").Str)

	s.CreateConnection("github", "github", args{"token": "ghp_test", "webhook_secret": "shared-secret"})
	for _, body := range []string{"{\"n\":1,\"name\":\"caf\u00e9\"}", "{ \"n\" :\t2 }\r\n"} {
		assert.Equal(t, http.StatusAccepted, deliver(body, body))
		assert.Equal(t, http.StatusAccepted, deliver(body, body), "a redelivery")
		assert.Equal(t, http.StatusUnauthorized, deliver(body, strings.Replace(body, "n", "m", 1)))
	}
	assert.Equal(t, []string{"1", "2"}, waitForOutputs(s, 2))
}
