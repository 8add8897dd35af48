// Package ui holds what pages share: the layout, components, value formatting and static files.
package ui

import (
	"github.com/a-h/templ"

	"croft/agent"
	"croft/oauth/account"
	"croft/runtime/store"
	"croft/web/request"
)

// layoutData is the data of the layout around a signed-in page.
type layoutData struct {
	title      string
	current    account.WorkspaceListing // zero outside a workspace
	workspaces []account.WorkspaceListing
	chat       agent.Chat // selects the theme
	hold       store.RestoreHold
}

// RenderPage renders content in the application layout.
func RenderPage(rc *request.Context, title string, content templ.Component) error {
	return RenderThemedPage(rc, agent.Chat{}, title, content)
}

// RenderThemedPage is RenderPage with the theme of chat.
func RenderThemedPage(rc *request.Context, chat agent.Chat, title string, content templ.Component) error {
	workspaces, err := rc.Site.Accounts.ListWorkspaces(rc.Identity)
	if err != nil {
		return err
	}
	layout := layoutData{title: title, chat: chat, workspaces: workspaces}
	if layout.hold, err = store.ReadRestoreHold(rc.Site.DB); err != nil {
		return err
	}
	for _, w := range workspaces {
		if w.Scope == rc.Access.Path() {
			layout.current = w
		}
	}
	return rc.Render(appPage(rc, layout, content))
}
