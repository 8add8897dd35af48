package chat_test

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"croft/oauth/account"
	"croft/oauth/account/accounttest"
	chatpages "croft/web/chat"
	"croft/web/webtest"
)

func TestRejectedMessageIsKeptWithoutScripts(t *testing.T) {
	s := webtest.NewSite(t, account.Options{})
	accounttest.Workspace(t, s.DB, "acme/main")
	rejected := s.SignIn(webtest.OwnerEmail).Post("/acme/main/chats/new", "text", "/skill absent please")
	assert.Contains(t, rejected.Body, `no skill "absent"`)
	assert.Contains(t, rejected.Body, "/skill absent please</textarea>")
}

func TestChatSettingsAreSavedOrRenderedAgainOnError(t *testing.T) {
	s := webtest.NewSite(t, account.Options{})
	accounttest.Workspace(t, s.DB, "acme/main")
	admin := s.SignIn(webtest.OwnerEmail)
	save := func(client *webtest.Client, theme string) webtest.Response {
		return client.Post("/acme/main/chats/settings", "status_id", "", "status", "Someday", "large_result", "20", "theme", theme)
	}
	rejected := save(admin, `{"radius": 99}`)
	assert.Contains(t, rejected.Body, "radius must be from")
	assert.Contains(t, rejected.Body, `value="Someday"`)
	member, _ := s.AddMember("member@example.com", "acme/main")
	assert.Equal(t, http.StatusForbidden, save(member, "paper").Status)
	require.Equal(t, http.StatusSeeOther, save(admin, "paper").Status)
	assert.Contains(t, member.Get("/acme/main/chats").Body, "Someday")
	assert.Contains(t, member.Get("/acme/main/runs").Body, "/acme/main/theme.css?")
}

func TestNewOrRenamedSkillCannotReplaceAnother(t *testing.T) {
	s := webtest.NewSite(t, account.Options{})
	accounttest.Workspace(t, s.DB, "acme/main")
	author := s.SignIn(webtest.OwnerEmail)
	saveSkill := func(editedName, name, body string) webtest.Response {
		return author.Post("/acme/main/chats/skills/edit?name="+editedName, "markdown", "---\nname: "+name+"\ndescription: d\n---\n"+body)
	}
	require.Equal(t, http.StatusSeeOther, saveSkill("", "terse", "first body").Status)
	require.Equal(t, http.StatusSeeOther, saveSkill("", "other", "other body").Status)
	for _, editedName := range []string{"", "other"} {
		rejected := saveSkill(editedName, "Terse", "second body")
		assert.Equal(t, http.StatusConflict, rejected.Status)
		assert.Contains(t, rejected.Body, "second body</textarea>")
	}
	assert.Contains(t, author.Get("/acme/main/chats/skills/edit?name=terse").Body, "first body")
	assert.Equal(t, http.StatusSeeOther, saveSkill("terse", "terse", "third body").Status)
}

func TestChatRoutesReturnIdentical404ToAnotherMember(t *testing.T) {
	s := webtest.NewSite(t, account.Options{})
	accounttest.Workspace(t, s.DB, "acme/main")
	author, _ := s.AddMember("author@example.com", "acme/main")
	chat := author.Post("/acme/main/chats/new", "text", "/theme paper").Location
	require.Equal(t, http.StatusOK, author.Get(chat).Status)
	id, admin := strings.TrimPrefix(chat, "/acme/main/chats/"), s.SignIn(webtest.OwnerEmail)
	notFound := admin.Get("/no/such/page/at/all")
	for _, route := range (&chatpages.Handlers{}).ListRoutes() {
		if strings.Contains(route.Pattern, "{id}") {
			assert.Equal(t, notFound, admin.Send(route.Method, webtest.ExpandPattern(route, "acme/main", id)), route.Pattern)
		}
	}
	theme := "/acme/main/theme.css?" + url.Values{"chat": {id}}.Encode()
	assert.Contains(t, author.Get(theme).Body, "Charter")
	assert.Equal(t, notFound, admin.Get(theme))
	assert.NotContains(t, admin.Get("/acme/main/chats").Body, id)
}
