package chat

import (
	"cmp"
	"net/url"
	"strings"

	"croft/agent"
	"croft/kv"
	"croft/web/ui"
)

const chatsPerPage = 100

// inbox is the user's chats that match the search text and the filter.
type inbox struct {
	settings           agent.Settings
	chats, activeChats []agent.Chat
	searchText, filter string
	// nextLimit is the limit that would show the next page, if there is one.
	nextLimit int
	// openChatID is the ID of the chat in the conversation pane.
	openChatID string
}

// matchesFilter excludes archived chats, except under the "archived" filter or during a search.
func (i inbox) matchesFilter(chat agent.Chat) bool {
	if i.filter == "archived" || chat.Archived && i.searchText == "" {
		return i.filter == "archived" && chat.Archived
	}
	switch i.filter {
	case "":
		return true
	case "flagged":
		return chat.Flagged
	case "unread":
		return chat.Unread
	}
	return i.settings.GetStatus(chat.Status).ID == i.filter
}

func (h *Handlers) loadInbox(rc *chatContext) (inbox, error) {
	view := inbox{searchText: strings.TrimSpace(rc.GetValue("q")), filter: rc.GetValue("show"), openChatID: cmp.Or(rc.GetValue("chat"), rc.getChatID())}
	all, err := kv.Read(h.DB, func(tx *kv.Tx) ([]agent.Chat, error) {
		view.settings = agent.GetSettings(tx, rc.Access)
		return agent.List(tx, rc.Access)
	})
	if err != nil {
		return view, err
	}
	snippets := map[string]string{}
	if view.searchText != "" {
		hits, err := h.ChatSearch.Search(rc.Request.Context(), rc.Access, ui.Truncate(view.searchText, 200))
		if err != nil {
			return view, err
		}
		for _, hit := range hits {
			snippets[hit.Key] = hit.Snippet
		}
	}
	limit := max(rc.GetInt("limit"), chatsPerPage)
	for _, chat := range all {
		if chat.Turn != nil {
			view.activeChats = append(view.activeChats, chat)
		}
		switch snippet, hit := snippets[chat.ID.String()]; {
		case !view.matchesFilter(chat) || view.searchText != "" && !hit:
		case len(view.chats) == limit:
			view.nextLimit = limit + chatsPerPage
		default:
			chat.Preview = markdownStripper.Replace(cmp.Or(snippet, chat.Preview))
			view.chats = append(view.chats, chat)
		}
	}
	return view, nil
}

var markdownStripper = strings.NewReplacer("**", "", "`", "", "### ", "", "## ", "", "# ", "")

// showInbox renders only the inbox, so that live.js can refresh it without rendering the conversation.
func (h *Handlers) showInbox(rc *chatContext) error {
	view, err := h.loadInbox(rc)
	if err != nil {
		return err
	}
	return rc.renderFragment("Chats", inboxRegions(rc, view))
}

func (i inbox) encodeQuery(rc *chatContext) string {
	return url.Values{"q": {i.searchText}, "show": {i.filter}, "limit": {rc.GetValue("limit")}, "chat": {i.openChatID}}.Encode()
}
