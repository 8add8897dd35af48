package web_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"croft/kv"
	"croft/oauth/account"
	"croft/oauth/account/accounttest"
	"croft/runtime/store"
	"croft/web/request"
	"croft/web/webtest"
)

func TestAMemberCannotReleaseAHold(t *testing.T) {
	s := webtest.NewSite(t, account.Options{})
	accounttest.Workspace(t, s.DB, "acme/main")
	require.NoError(t, s.DB.Update(func(tx *kv.Tx) error { store.RestoreHold{RestoredAt: 1}.Begin(tx); return nil }))
	member, _ := s.AddMember("member@example.com", "acme/main")
	assert.Equal(t, http.StatusNotFound, member.Post(request.ReleaseHoldPath).Status)
	assert.True(t, webtest.Must(store.ReadRestoreHold(s.DB)).IsActive())
	assert.Equal(t, "/", s.SignIn(webtest.OwnerEmail).Post(request.ReleaseHoldPath, "next", "//example.com").Location)
	assert.False(t, webtest.Must(store.ReadRestoreHold(s.DB)).IsActive())
}
