package settings_test

import (
	"net/url"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"croft/app/apptest"
	"croft/oauth/account"
	"croft/web/webtest"
)

func TestActivityListsDeletionsAndShowsMemberChangesOnlyToAdmins(t *testing.T) {
	s := apptest.New(t)
	owner, member := webtest.SignIn(t, s, apptest.Owner), webtest.SignIn(t, s, "member@example.com")
	s.Write("tidy", "", `await ctx.data.put("scratch", 1); await ctx.data.delete("scratch");`)
	s.WaitForStatus(s.Run("tidy", nil), "completed")
	member.Post("/workflows/tidy/pause", nil)
	member.Post("/workflows/tidy/delete", url.Values{"confirm": {"tidy"}})
	s.Call("data_put", apptest.Args{"name": webtest.Markup, "value": 1})
	s.Call("data_delete", apptest.Args{"name": webtest.Markup})
	s.CreateConnection("http", "shop", apptest.Args{"base_url": s.URL})
	owner.Post("/connections/revoke?alias=shop", nil)
	other, err := s.Accounts.AdminAccess("other@example.com", apptest.Scope)
	require.NoError(t, err)
	require.NoError(t, s.Accounts.SetMember(s.Access, other.Actor().Person, account.Admin, nil))
	require.NoError(t, s.Accounts.RemoveMember(s.Access, other.Actor().Person))

	page := member.Get("/settings/activity").Body
	assert.Regexp(t, `(?s)Revoked the connection shop.*Deleted the workflow tidy</strong>[^·]*member@example.com`, page)
	assert.Contains(t, page, "Deleted the document "+webtest.Markup)
	assert.NotContains(t, page, "scratch")
	assert.NotContains(t, page, "other@example.com")
	browser, home := webtest.OpenBrowser(t, s)
	browser.Visit(home + "/settings/activity")
	assert.Regexp(t, `(?s)Removed other@example.com from the org.*Made other@example.com an admin`, browser.Text("#activity-entries"))
	browser.CheckAccessibility("activity-deletions")
}
