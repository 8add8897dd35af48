package providers_test

import (
	"io"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"croft/internal/apierror"
	"croft/runtime/connector/provider"
	"croft/runtime/effect"
)

var slackCase = &providerCase{
	provider: "slack", key: "token", prefix: "/api", credential: getBearerToken,
	settings: func(url string) object { return object{"base_url": url + "/api", "token": token} },
	reject:   respondWith(200, object{"ok": false, "error": "token_expired"}),
	limit:    respondWith(429, object{"ok": false, "error": "ratelimited"}, "Retry-After", "30"), retryAfter: 30 * time.Second,
	routes: func(f *fakeProvider) {
		page := func(r *request, field string) any {
			items, next := f.getPage(r.query("cursor"))
			for _, item := range items {
				item["name"] = "room" + item["id"].(string)
			}
			return object{"ok": true, field: items, "response_metadata": object{"next_cursor": next}}
		}
		history := func(r *request) any {
			if r.query("include_all_metadata") == "" {
				return page(r, "messages")
			}
			messages := []object{}
			for _, message := range f.listEffects(object{"ts": "0.1"}) {
				if thread, _ := message["thread_ts"].(string); thread == r.query("ts") {
					messages = append(messages, message)
				}
			}
			return object{"ok": true, "messages": messages}
		}
		f.handleRead("POST /api/auth.test", func(*request) any { return object{"ok": true} })
		f.handleRead("GET /api/conversations.list", func(r *request) any { return page(r, "channels") })
		f.handleRead("GET /api/conversations.history", history)
		f.handleRead("GET /api/conversations.replies", history)
		f.handleWrite("POST /api/chat.postMessage", func(r *request) any {
			r.json["ts"] = "1.2"
			return object{"ok": true, "channel": "3", "ts": "1.2", "message": f.recordEffect("", r.json)}
		})
		f.handleRead("POST /api/files.getUploadURLExternal", func(r *request) any {
			assert.Equal(f.t, "filename=march.txt&length=8", string(r.body))
			return object{"ok": true, "upload_url": f.URL + "/upload", "file_id": "F1"}
		})
		f.mux.HandleFunc("POST /upload", func(_ http.ResponseWriter, r *http.Request) {
			content, _ := io.ReadAll(r.Body)
			assert.Equal(f.t, "a,b\n1,2\n", string(content)+r.Header.Get("Authorization"))
		})
		f.handleWrite("POST /api/files.completeUploadExternal", func(r *request) any { return f.recordEffect("", object{"ok": true, "files": r.json["files"]}) })
	},
	examples: []example{
		{"list_channels", `{}`, firstPage, paginated},
		{"history", `{"channel":"C123"}`, firstPage, paginated},
		{"post_message", `{"channel":"#room3","text":"Hi"}`, `{"channel":"3","ts":"1.2","message":{"text":"Hi"}}`, resolvedIfWritten},
		{"post_message", `{"channel":"C123","text":"Hi","thread_ts":"1.1","metadata":{"event_type":"order","event_payload":{"n":1}}}`,
			`{"message":{"metadata":{"event_type":"order","event_payload":{"n":1}}}}`, resolvedIfWritten},
		{"upload_file", `{"channel":"C123","file":FILE}`, `{"files":[{"id":"F1","title":"march.txt"}]}`, unresolvable},
		newRequestExample(unresolvable),
	},
}

func TestSlackFailsWith200(t *testing.T) {
	fixture, f := startFake(t, slackCase)
	step := fixture.NewStep("slack.post_message", `{"channel":"C123","text":"Hi"}`)
	f.stubNextResponse(200, object{"ok": false, "error": "not_in_channel"})
	_, err := step.Perform()
	require.Contains(t, requireCode(t, provider.ProviderError, err).Message, "not_in_channel")
	f.stubNextResponse(200, object{"ok": false, "error": "internal_error"})
	_, err = step.Perform()
	requireErrorType[*effect.Unknown](t, err)
	_, err = fixture.Call("slack.history", `{"channel":"#nowhere"}`)
	requireCode(t, apierror.NotFound, err)
}

func TestSlackTextStaysText(t *testing.T) {
	fixture, f := startFake(t, slackCase)
	const data, escaped = `"<!channel> <https://example.com|R&D>"`, "&lt;!channel&gt; &lt;https://example.com|R&amp;D&gt;"
	fixture.MustCall("slack.post_message", `{"channel":"C123","text":`+data+`}`)
	assert.Equal(t, escaped, f.getLastRequest().json["text"])
	fixture.MustCall("slack.post_message", `{"channel":"C123","markup":"<@U1>","text":`+data+`}`)
	assert.Equal(t, "<@U1> "+escaped, f.getLastRequest().json["text"])
	assert.NotContains(t, f.getLastRequest().json, "markup")
	fixture.MustCall("slack.upload_file", `{"channel":"C123","file":`+fixture.PutFile("march.txt", "a,b\n1,2\n")+`,"initial_comment":`+data+`}`)
	assert.Equal(t, escaped, f.getLastRequest().json["initial_comment"])
}
