package chat

import (
	"fmt"
	"net/http"

	"croft/agent"
	"croft/runtime/connector"
)

// chatView is the data of the chats page, apart from the current chat.
type chatView struct {
	inbox        inbox
	conversation conversation
	models       []connector.Connection
}

func (h *Handlers) showChat(rc *chatContext) (err error) {
	var view chatView
	if err := rc.markRead(); err != nil {
		return err
	}
	if view.models, err = h.Chats.ListModelConnections(rc.Access); err != nil {
		return err
	}
	if view.inbox, err = h.loadInbox(rc); err != nil {
		return err
	}
	if !rc.hasChat() {
		return rc.renderPage("Chats", chatsPage(rc, view))
	}
	if view.conversation, err = rc.loadConversation(rc.chat.MessageCount - messagesPerPage + 1); err != nil {
		return err
	}
	return rc.renderPage(getChatTitle(rc.chat), chatsPage(rc, view))
}

func (rc *chatContext) markRead() error {
	if !rc.chat.Unread {
		return nil
	}
	return rc.chats.SetLabels(rc.Access, rc.getChatID(), agent.Labels{Unread: new(false)})
}

// getDraftText returns the composer's initial text: a rejected message, or the "text" parameter of a link to a new chat.
func (rc *chatContext) getDraftText() string {
	if rc.hasChat() && rc.Request.Method == http.MethodGet {
		return ""
	}
	return rc.GetValue("text")
}

// formatTokenCount abbreviates n, such as "1.2k".
func formatTokenCount(n int) string {
	switch {
	case n >= 1_000_000:
		return fmt.Sprintf("%.1fM", float64(n)/1e6)
	case n >= 1000:
		return fmt.Sprintf("%.1fk", float64(n)/1e3)
	}
	return fmt.Sprint(n)
}
