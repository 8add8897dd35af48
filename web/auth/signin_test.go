package auth_test

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"croft/oauth/account"
	"croft/oauth/account/accounttest"
	"croft/web/request"
	"croft/web/webtest"
)

func TestSignInByLink(t *testing.T) {
	s := webtest.NewSite(t, account.Options{OpenSignup: true})
	client := s.NewAnonymousClient()
	assert.Equal(t, "/signin?next=%2Faccount", client.Get("/account").Location)
	client.Post("/signin", "email", " Owner@Example.com ", "next", "/account")
	link := s.GetLatestMail(webtest.OwnerEmail).Link
	for range 2 { // as a mail scanner would
		assert.Empty(t, client.Get(link).Header.Values("Set-Cookie"))
	}
	response := client.Post(link)
	assert.Equal(t, "/account", response.Location)
	assert.Contains(t, response.Header.Get("Set-Cookie"), "HttpOnly; SameSite=Lax")
	assert.Equal(t, "/owner/personal", client.Get("/").Location)
	assert.Equal(t, "/owner/personal", client.Get("/owner/personal/").Location)
	assert.Equal(t, http.StatusGone, s.NewAnonymousClient().Post(link).Status)

	copied := s.NewAnonymousClient()
	copied.Header.Set("Cookie", strings.Split(response.Header.Get("Set-Cookie"), ";")[0])
	assert.Equal(t, http.StatusOK, copied.Get("/account").Status)
	client.Post("/signout")
	assert.Equal(t, http.StatusSeeOther, copied.Get("/account").Status)
}

func TestRedirectPathIsRestrictedToThisOrigin(t *testing.T) {
	for _, next := range []string{"", "https://other.example", "//other.example", `/\other.example`, "/\t/other.example", "javascript:1"} {
		assert.Equal(t, "/", request.SanitizeRedirectPath(next), next)
	}
}

func TestSignInResponseIsIdenticalForUnknownAddresses(t *testing.T) {
	s := webtest.NewSite(t, account.Options{})
	accounttest.Workspace(t, s.DB, "acme/main")
	transcript := func(email string) (pages string) {
		client := s.NewAnonymousClient()
		for range 5 {
			pages += client.Get(client.Post("/signin", "email", email).Location).Body
		}
		sixth := client.Post("/signin", "email", email)
		assert.Equal(t, http.StatusTooManyRequests, sixth.Status)
		return strings.NewReplacer(email, "", url.QueryEscape(email), "").Replace(pages + sixth.Body)
	}
	assert.Equal(t, transcript(webtest.OwnerEmail), transcript("outsider@example.com"))
}
