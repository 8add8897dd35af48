package chat

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/a-h/templ"

	"croft/agent"
	"croft/internal/apierror"
	"croft/web/request"
	"croft/web/ui"
)

// chatFeed is the state of one chat event stream. It sends only the elements whose HTML has changed.
type chatFeed struct {
	*chatContext
	// firstMutableMessage is the first message that may still change.
	firstMutableMessage int
	// sentHTML is the last HTML sent for each mutable element.
	sentHTML map[string]string
	// progress changes when the chat advances, but not when it is only marked as unread.
	progress string
	event    strings.Builder
}

// streamChat sends the chat's changed elements as HTML, which the client merges by id. Each event's id is the "from" parameter
// for reconnecting.
func (h *Handlers) streamChat(rc *chatContext) error {
	watch := h.DB.Watch(rc.Access.Workspace())
	defer watch.Close()
	follower, err := h.Chats.Subscribe(rc.Access, rc.getChatID())
	if err != nil {
		return err
	}
	defer follower.Close()
	heartbeat := time.NewTicker(request.HeartbeatInterval)
	defer heartbeat.Stop()
	rc.BeginEventStream()

	feed := &chatFeed{chatContext: rc, firstMutableMessage: rc.GetInt("from"), sentHTML: map[string]string{}}
	var partial agent.PartialReply
	for stored := true; rc.IsStillMember(); {
		startedAt, previous := time.Now(), partial
		partial = follower.GetPartialReply()
		// If the partial reply is gone, it has been stored. The stored message must replace it in the same event.
		if stored || partial == (agent.PartialReply{}) && previous != partial {
			if err := feed.renderStoredChat(); apierror.GetCode(err) == apierror.NotFound {
				rc.SendEvent("event: gone\ndata:")
				return nil
			} else if err != nil {
				return nil // the browser reconnects
			}
			partial = follower.GetPartialReply()
		}
		feed.renderElement("partial", partialReply(partial))
		if !feed.flushEvent() {
			return nil
		}
		// Throttle after a chunk of text, never before the first. The delay grows with the rendering time and the text's length.
		if partial.Text != "" {
			time.Sleep(25*time.Millisecond + 2*time.Since(startedAt) + time.Duration(len(partial.Text))*2*time.Microsecond)
		}
		select {
		case <-follower.C:
			stored = false
		case <-watch.C:
			stored = slices.ContainsFunc(watch.TakeChangedTables(), func(table string) bool { return strings.HasPrefix(table, "chat") })
		case <-heartbeat.C:
			if stored = false; !rc.SendEvent(": heartbeat") {
				return nil
			}
		case <-rc.Request.Context().Done():
			return nil
		case <-rc.Site.Stopped:
			return nil
		}
	}
	return nil
}

func (f *chatFeed) renderStoredChat() error {
	c, err := f.loadConversation(f.firstMutableMessage)
	if err != nil {
		return err
	}
	f.firstMutableMessage = c.findFirstMutableMessage(f.chat)
	for _, e := range c.entries {
		key := fmt.Sprint(e.Number)
		if f.renderElement(key, messageView(f.chatContext, e)); e.Number < f.firstMutableMessage {
			delete(f.sentHTML, key)
		}
	}
	f.renderElement("theme", ui.ThemeLink(f.Context, f.chat))
	f.renderElement("head", chatHeader(f.chatContext, c.settings))
	f.renderElement("tail", chatFooter(f.chatContext, c))
	f.renderElement("sources", sourceChips(f.chatContext))
	f.renderElement("state", chatState(f.chatContext))
	progress := fmt.Sprint(f.chat.MessageCount, f.chat.Turn == nil, c.pendingCall == nil)
	if progress == f.progress {
		return nil
	}
	f.progress = progress
	return f.markRead()
}

func (f *chatFeed) renderElement(key string, element templ.Component) {
	var html strings.Builder
	if element.Render(f.Request.Context(), &html) == nil && html.String() != f.sentHTML[key] {
		f.sentHTML[key] = html.String()
		f.event.WriteString(html.String())
	}
}

func (f *chatFeed) flushEvent() bool {
	if f.event.Len() == 0 {
		return true
	}
	var data strings.Builder
	encoder := json.NewEncoder(&data) // JSON keeps the HTML on one line
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(f.event.String()) // a string always encodes
	f.event.Reset()
	return f.SendEvent(fmt.Sprintf("id: %d\ndata: %s", f.firstMutableMessage, strings.TrimSpace(data.String())))
}

// truncateStart returns the last maxBytes bytes of text, after an ellipsis if it was longer.
func truncateStart(text string, maxBytes int) string {
	if len(text) <= maxBytes {
		return text
	}
	return "…" + strings.ToValidUTF8(text[len(text)-maxBytes:], "")
}
