package web_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"croft/internal/browsertest"
	"croft/oauth/account"
	"croft/web/webtest"
)

func TestOnboardingInChromium(t *testing.T) {
	const inviteeEmail = "a.colleague.with.a.long.address@subdomain.example.com"
	browser := browsertest.Open(t)
	s := webtest.NewSite(t, account.Options{})

	browser.Visit(webtest.Must(s.Accounts.CreateClaimLink()))
	browser.CheckAccessibility("claim")
	browser.Type("[name=email]", webtest.OwnerEmail)
	browser.Follow("button.primary")
	assert.Equal(t, s.URL+"/owner/personal", browser.URL())
	assert.Contains(t, browser.Text("main"), s.URL+"/mcp")
	browser.CheckAccessibility("home")

	browser.Follow(".nav [href$=settings]")
	browser.Type("[name=name]", "Customer support")
	browser.Follow("#workspaces button")
	assert.Equal(t, s.URL+"/owner/customer-support", browser.URL())
	browser.Click(".switcher")
	browser.CheckAccessibility("switcher")
	browser.Follow("#switcher [href='/owner/personal']")
	browser.Follow(".nav [href$=settings]")
	browser.CheckAccessibility("settings")
	browser.Click("[popovertarget=delete-org]")
	browser.CheckAccessibility("confirm")
	browser.Click("#delete-org [popovertargetaction=hide]")

	browser.Follow(".tabs [href$=keys]")
	browser.Type("[name=name]", "Nightly import")
	browser.Follow("#new-key button")
	assert.Contains(t, browser.Text(".copyable"), account.KeyPrefix)
	browser.CheckAccessibility("keys")
	browser.Reload()
	assert.Len(t, webtest.Must(s.Accounts.ListKeys(webtest.Must(s.Accounts.OperatorAccess("owner/personal")))), 1, "reloading makes no second key")

	browser.Follow(".tabs [href$=members]")
	browser.Type("[name=email]", inviteeEmail)
	browser.Follow("#invite button")
	browser.CheckAccessibility("members")
	browser.Follow("#members a.button")
	browser.CheckAccessibility("member")

	browser.Visit(s.GetLatestMail(inviteeEmail).Link)
	browser.CheckAccessibility("invitation")
	browser.Follow("button.primary")
	assert.Equal(t, s.URL+"/owner/personal", browser.URL())
	assert.Contains(t, browser.Text(".me"), inviteeEmail)
	browser.Visit(s.URL + "/owner/customer-support")
	assert.Equal(t, "Page not found", browser.Text("h1"))
	browser.CheckAccessibility("not-found")

	link := webtest.Must(s.Accounts.AdminLogin(webtest.OwnerEmail))
	browser.Visit(link)
	browser.CheckAccessibility("link")
	browser.Follow("button.primary")
	browser.Visit(link)
	assert.Contains(t, browser.Text("main"), "has been used")
	browser.CheckAccessibility("error")
}
