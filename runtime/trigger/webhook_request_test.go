package trigger_test

import (
	"bytes"
	"compress/gzip"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"croft/app/apptest"
	"croft/internal/secret"
)

func TestAGzipBodyIsDecodedUpToTheLimit(t *testing.T) {
	s := apptest.New(t)
	url := writeWebhook(s, "true", `return [input.n, ctx.trigger.raw_body];`) + "?wait=true"
	compress := func(text string) string {
		var compressed bytes.Buffer
		writer := gzip.NewWriter(&compressed)
		_, err := writer.Write([]byte(text))
		require.NoError(t, err)
		require.NoError(t, writer.Close())
		return compressed.String()
	}
	_, reply := apptest.Post(t, url, compress(`{"n":7}`), "Content-Encoding", "gzip")
	assert.JSONEq(t, `[7,"{\"n\":7}"]`, reply.Raw)
	for _, c := range []struct {
		encoding, body string
		expected       int
	}{
		{"gzip", compress(strings.Repeat("x", 6<<20)), http.StatusRequestEntityTooLarge},
		{"gzip", compress(`{"n":7}`)[:20], http.StatusBadRequest},
		{"br", "{}", http.StatusBadRequest},
	} {
		status, _ := apptest.Post(t, url, c.body, "Content-Encoding", c.encoding)
		assert.Equal(t, c.expected, status)
	}
}

func TestAWebhooksCredentialsReachOnlyTheCode(t *testing.T) {
	s := apptest.New(t)
	url := writeWebhook(s, "true", `console.log(ctx.trigger);
if (input.wait) await ctx.hook("continue");
return ctx.trigger.headers!["x-gitlab-token"].toUpperCase() + ctx.trigger.query!.token.toUpperCase();`) + "?token=in-query"
	deliver := func(body string) string {
		_, reply := apptest.Post(t, url, body, "X-Gitlab-Token", "in-header", "X-Gitlab-Event", "Push Hook")
		return reply.Get("run_id").Str
	}
	id := deliver("{}")
	run := s.WaitForStatus(id, "completed")
	assert.JSONEq(t, `["IN-HEADERIN-QUERY","[masked]","Push Hook","[masked]"]`,
		run.Get("[output,trigger.headers.x-gitlab-token,trigger.headers.x-gitlab-event,trigger.query.token]").Raw)
	assert.Contains(t, run.Get("logs.0.message").Str, "[masked]")
	assert.True(t, s.Call("run_pin_as_test", args{"run_id": id, "name": "pinned"}).Get("passed").Bool())
	assert.Equal(t, "IN-HEADERIN-QUERY", s.Call("run_resume", args{"run_id": id, "step": 1}).Get("output").Str)
	parked := deliver(`{"wait": true}`)
	s.WaitForStatus(parked, "waiting")

	s.Stop()
	stored, err := os.ReadFile(filepath.Join(s.DataDir, "croft.db"))
	require.NoError(t, err)
	for _, credential := range []string{"in-header", "in-query"} {
		assert.False(t, bytes.Contains(stored, []byte(credential)), credential)
	}
	require.NoError(t, os.Remove(filepath.Join(s.DataDir, secret.FileName)))
	s.Open()
	failed := s.Call("hook_resume", args{"run_id": parked, "hook": "continue", "value": true})
	assert.Contains(t, failed.Get("error.message").Str, "sealed under another server key")
}
