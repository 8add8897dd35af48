package chat

import (
	"cmp"
	"io"
	"net/http"
	"net/url"

	"github.com/a-h/templ"
	"github.com/google/uuid"

	"croft/agent"
	"croft/internal/apierror"
	"croft/kv"
	"croft/web/request"
	"croft/web/ui"
)

// These headers replace the redirect and the notice cookie in responses to chat.js.
const (
	locationHeader = "Croft-Location"
	noticeHeader   = "Croft-Notice"
)

// chatContext is a request together with the chat that it refers to.
type chatContext struct {
	*request.Context
	chats *agent.Service
	// chat is zero until loadChat or createChat sets it.
	chat agent.Chat
}

// chatHandler is a request.Handler that takes a chatContext.
type chatHandler func(*chatContext) error

// newRoute returns a workspace route for handle.
func (h *Handlers) newRoute(method, pattern string, handle chatHandler) request.Route {
	return request.NewWorkspaceRoute(method, pattern, func(rc *request.Context) error {
		return handle(&chatContext{Context: rc, chats: h.Chats})
	})
}

// handleForm is request.HandleForm for chat handlers.
func handleForm(action, page chatHandler) chatHandler {
	return func(rc *chatContext) error {
		return request.HandleForm(
			func(*request.Context) error { return action(rc) },
			func(*request.Context) error { return page(rc) },
		)(rc.Context)
	}
}

// renderPage renders content in the application layout, with the chat's theme.
func (rc *chatContext) renderPage(title string, content templ.Component) error {
	return ui.RenderThemedPage(rc.Context, rc.chat, title, content)
}

func (rc *chatContext) hasChat() bool { return rc.chat.ID != uuid.Nil }

func (rc *chatContext) getChatID() string { return ui.FormatChatID(rc.chat) }

// buildChatPath returns the path of a page under the current chat, or under /chats/new if there is none.
func (rc *chatContext) buildChatPath(page string) string {
	return rc.BuildPath("/chats/" + rc.getChatID() + page)
}

func getChatTitle(chat agent.Chat) string { return cmp.Or(chat.Title, "New chat") }

func (rc *chatContext) loadChat(id string) error {
	return rc.Site.DB.View(func(tx *kv.Tx) (err error) {
		rc.chat, err = agent.Find(tx, rc.Access, id)
		return err
	})
}

// withChat loads the chat named by the path's {id}, if there is one, before it calls handle.
func withChat(handle chatHandler) chatHandler {
	return func(rc *chatContext) error {
		if id := rc.Request.PathValue("id"); id != "" {
			if err := rc.loadChat(id); err != nil {
				return err
			}
		}
		return handle(rc)
	}
}

// handleChatForm is handleForm for the chats page. On an error, a script gets only the message as plain text.
func (h *Handlers) handleChatForm(act chatHandler) chatHandler {
	return withChat(func(rc *chatContext) error {
		err := act(rc)
		if err == nil {
			return nil
		}
		if rc.Error = apierror.ToPublic(err); !rc.IsRefresh() {
			return h.showChat(rc)
		}
		_, _ = io.Copy(io.Discard, rc.Request.Body) // a browser reads the response only after it has sent the whole body
		http.Error(rc.Writer, ui.FormatError(rc.Error), request.GetHTTPStatus(rc.Error))
		return nil
	})
}

// finishChatForm is FinishForm for handleChatForm. A script gets path and notice as headers.
func (rc *chatContext) finishChatForm(err error, path, notice string) error {
	if err != nil || !rc.IsRefresh() {
		return rc.FinishForm(err, path, notice)
	}
	rc.Writer.Header().Set(locationHeader, path)
	rc.Writer.Header().Set(noticeHeader, url.PathEscape(notice))
	rc.Writer.WriteHeader(http.StatusNoContent)
	return nil
}

// finishInChat finishes a form by returning to the current chat, without a notice.
func (rc *chatContext) finishInChat(err error) error {
	return rc.finishChatForm(err, rc.buildChatPath(""), "")
}

// renderFragment sends content alone to a script, and as a full page to any other request.
func (rc *chatContext) renderFragment(title string, content templ.Component) error {
	if rc.IsRefresh() {
		return rc.Render(content)
	}
	return rc.renderPage(title, fragmentPage(rc, title, content))
}
