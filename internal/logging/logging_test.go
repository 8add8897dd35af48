package logging

import (
	"bytes"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/tidwall/gjson"
)

func TestSecretsAreRedacted(t *testing.T) {
	const secret = "S3CRETS3CRETS3CRETS3CRET"
	for text, expected := range map[string]string{
		"POST /answer/crhk_" + secret + " failed":             "POST /answer/crhk_… failed",
		"/webhooks/crwh_" + secret:                            "/webhooks/crwh_…",
		"Bearer croft_key_" + secret:                          "Bearer croft_key_…",
		"/signin/link/" + secret:                              "/signin/link/…",
		"/share/" + secret:                                    "/share/…",
		"smtp://me:" + secret + "@mail.example.com":           "smtp://…mail.example.com",
		`Post "https://example.com/T1/` + secret + `": EOF`:   `Post "https://example.com/…": EOF`,
		"https://example.com?token=" + secret:                 "https://example.com?…",
		"write /home/me/.local/share/croft/croft.db: no room": "write /home/me/.local/share/croft/croft.db: no room",
	} {
		var log bytes.Buffer
		New(&log, true).Warn(text, "text", text, "error", errors.New(text), "count", 3)
		assert.Equal(t, []any{"WARN", expected, expected, expected, 3.0}, gjson.Get(log.String(), "[level,msg,text,error,count]").Value())
	}
}
