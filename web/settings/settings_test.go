package settings_test

import (
	"net/http"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"

	"croft/oauth/account"
	"croft/oauth/account/accounttest"
	"croft/web/webtest"
)

func TestKeyIsShownOnce(t *testing.T) {
	s := webtest.NewSite(t, account.Options{})
	client, page := s.SignIn(webtest.OwnerEmail), "/owner/personal/settings/keys"
	assert.Equal(t, http.StatusBadRequest, client.Post(page, "name", "Idle", "allow", "workspaces", "level", "read").Status)
	created := client.Post(page, "name", "Reader", "allow", "data", "allow", "runs", "level", "read")
	secret := regexp.MustCompile(account.KeyPrefix + `\w+`).FindString(created.Body)
	assert.Equal(t, []account.Scope{account.RunsRead, account.DataRead}, webtest.Must(s.Accounts.AuthenticateKey(secret)).Scopes())
	listed := client.Get(page).Body
	assert.NotContains(t, listed, secret)

	client.Post(regexp.MustCompile(page + `/[\w-]+/revoke`).FindString(listed))
	_, err := s.Accounts.AuthenticateKey(secret)
	assert.Error(t, err)
	assert.Contains(t, client.Get(page).Body, "Key revoked")
	assert.NotContains(t, client.Get(page).Body, "Key revoked")
}

func TestInviteUpdateAndRemoveMembers(t *testing.T) {
	s := webtest.NewSite(t, account.Options{})
	accounttest.Workspace(t, s.DB, "acme/main")
	admin, page := s.SignIn(webtest.OwnerEmail), "/acme/main/settings/members"
	member, id := s.AddMember("member@example.com", "acme/main")
	assert.NotContains(t, member.Get(page).Body, "Invite someone")
	assert.Equal(t, http.StatusForbidden, member.Post(page, "email", "new@example.com", "role", "admin").Status)

	admin.Post(page+"/"+id.String(), "role", "admin")
	member.Post(page, "email", "new+tag@example.com", "role", "admin")
	admin.Post(regexp.MustCompile(page + `/withdraw[^"]+`).FindString(admin.Get(page).Body))
	assert.Equal(t, http.StatusGone, s.NewAnonymousClient().Get(s.GetLatestMail("new+tag@example.com").Link).Status)

	assert.Equal(t, "/", member.Post(page+"/"+id.String()+"/remove").Location)
	assert.Equal(t, "/account", member.Get("/").Location)
	assert.Contains(t, member.Get("/account").Body, "You are in no org")
}

func TestDeletionRequiresConfirmation(t *testing.T) {
	s := webtest.NewSite(t, account.Options{})
	client := s.SignIn(webtest.OwnerEmail)
	client.Post("/owner/personal/settings/workspaces", "name", "Spare")
	client.Post("/account/orgs", "name", "Acme")
	for _, c := range []struct{ action, typed, gone string }{
		{"/owner/spare/settings/delete-workspace", "owner/spare", "/owner/spare"},
		{"/acme/personal/settings/delete-org", " Acme ", "/acme/personal"},
		{"/account/delete", webtest.OwnerEmail, "/owner/personal"},
	} {
		assert.Equal(t, http.StatusBadRequest, client.Post(c.action, "confirm", "yes").Status)
		assert.Equal(t, http.StatusOK, client.Get(c.gone).Status)
		assert.Equal(t, http.StatusSeeOther, client.Post(c.action, "confirm", c.typed).Status)
		assert.NotEqual(t, http.StatusOK, client.Get(c.gone).Status)
	}
}
