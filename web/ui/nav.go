package ui

import (
	"strings"

	"croft/web/request"
)

// NavEntry is a link to a page of the workspace.
type NavEntry struct {
	Label string
	Path  string // under /{org}/{ws}
	Icon  string // a symbol of static/icons.svg
}

var (
	mainNav = []NavEntry{
		{Label: "Canvas", Path: "", Icon: "flow"},
		{Label: "Chats", Path: "/chats", Icon: "chat"},
		{Label: "Runs", Path: "/runs", Icon: "list"},
		{Label: "Data", Path: "/data", Icon: "table"},
		{Label: "Artifacts", Path: "/artifacts", Icon: "window"},
		{Label: "Connections", Path: "/connections", Icon: "plug"},
		{Label: "Search", Path: "/search", Icon: "search"},
		{Label: "Settings", Path: "/settings", Icon: "settings"},
	}
	settingsNav = []NavEntry{
		{Label: "General", Path: "/settings"},
		{Label: "Members", Path: "/settings/members"},
		{Label: "API keys", Path: "/settings/keys"},
		{Label: "Org documents", Path: "/settings/documents"},
		{Label: "Usage", Path: "/settings/usage"},
		{Label: "Activity", Path: "/settings/activity"},
		{Label: "OAuth clients", Path: "/settings/oauth"},
		{Label: "Server", Path: "/settings/mail"},
	}
)

// IsCurrentEntry reports whether entry's path is the longest prefix of the request's path among entries.
func IsCurrentEntry(rc *request.Context, entry NavEntry, entries []NavEntry) bool {
	containsRequest := func(e NavEntry) bool { return strings.HasPrefix(rc.Request.URL.Path+"/", rc.BuildPath(e.Path)+"/") }
	for _, other := range entries {
		if containsRequest(other) && len(other.Path) > len(entry.Path) {
			return false
		}
	}
	return containsRequest(entry)
}
