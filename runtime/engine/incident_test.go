package engine_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"croft/app/apptest"
)

func TestADigestNamesTheRunsThatTheFirstMailDidNot(t *testing.T) {
	s := apptest.New(t)
	newProvider(s, nil, func(http.ResponseWriter, *http.Request, int) bool { panic(http.ErrAbortHandler) })
	s.Write("flow", usesAPI, `await ctx.api.post("/pay");`)
	var ids []string
	for range 3 {
		ids = append(ids, s.Run("flow", nil))
		s.WaitForStatus(ids[len(ids)-1], "in_doubt")
		s.Clock.Advance(10 * time.Minute)
	}
	mails := waitForMails(s, 1)
	assert.Len(t, mails, 1)
	assert.Contains(t, mails[0].Get("text").Str, ids[0])

	s.Restart(30 * time.Minute)
	digest := waitForMails(s, 2)[0]
	assert.Equal(t, "flow needs your decision", digest.Get("subject").Str)
	assert.NotContains(t, digest.Get("text").Str, ids[0])
	assert.Contains(t, digest.Get("text").Str, ids[1])
	assert.Contains(t, digest.Get("text").Str, ids[2])
}
