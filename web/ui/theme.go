package ui

import (
	"crypto/sha256"
	"fmt"

	"github.com/google/uuid"

	"croft/agent"
	"croft/kv"
	"croft/web/request"
)

// ReadThemeCSS returns the style sheet of chat's theme. The zero chat selects the workspace's theme.
func ReadThemeCSS(rc *request.Context, chat agent.Chat) (string, error) {
	return kv.Read(rc.Site.DB, func(tx *kv.Tx) (string, error) { return agent.ResolveTheme(tx, rc.Access, chat).CSS(), nil })
}

// BuildThemePath returns the path of chat's theme, which includes a hash of its content, or "" if there is no theme.
func BuildThemePath(rc *request.Context, chat agent.Chat) string {
	css, _ := ReadThemeCSS(rc, chat) // if the read fails, the page renders without a theme
	if css == "" {
		return ""
	}
	sum := sha256.Sum256([]byte(css))
	return rc.BuildPath(fmt.Sprintf("/theme.css?chat=%s&v=%x", FormatChatID(chat), sum[:6]))
}

// FormatChatID returns chat's ID as it appears in URLs. A chat that is not stored yet is "new".
func FormatChatID(chat agent.Chat) string {
	if chat.ID == uuid.Nil {
		return "new"
	}
	return chat.ID.String()
}
