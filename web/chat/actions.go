package chat

import (
	"bytes"
	"io"
	"strings"

	"croft/agent"
	"croft/agent/skill"
	"croft/internal/apierror"
	"croft/web/request"
)

// encodeModelChoice returns the form value of choice, and readModelChoice parses it. An alias cannot contain a slash.
func encodeModelChoice(choice agent.ModelChoice) string {
	if choice.Connection == "" {
		return ""
	}
	return choice.Connection + "/" + choice.ID
}

func (rc *chatContext) readModelChoice() agent.ModelChoice {
	connection, id, _ := strings.Cut(rc.GetValue("model"), "/")
	return agent.ModelChoice{Connection: connection, ID: id}
}

func (rc *chatContext) readSetup(sources ...agent.Source) agent.Setup {
	return agent.Setup{Mode: agent.Mode(rc.GetValue("mode")), Model: rc.readModelChoice(), Sources: sources}
}

// sendMessage never changes the mode of a chat that exists, since the page that sent it may be out of date.
func (h *Handlers) sendMessage(rc *chatContext) error {
	files, err := rc.receiveFiles()
	if err != nil {
		return err
	}
	draft := agent.MessageInput{Text: rc.GetValue("text"), Files: files}
	if rc.hasChat() {
		return rc.finishInChat(h.Chats.Send(rc.Access, rc.getChatID(), draft))
	}
	chat, err := h.Chats.CreateAndSend(rc.Access, rc.readSetup(), draft)
	if err == nil {
		rc.chat = chat
	}
	return rc.finishInChat(err)
}

func (h *Handlers) setUpChat(rc *chatContext) error {
	_, err := rc.receiveFiles()
	if err == nil && rc.Request.Form.Has("mode") {
		err = h.Chats.SetMode(rc.Access, rc.getChatID(), agent.Mode(rc.GetValue("mode")))
	}
	if err == nil && rc.Request.Form.Has("model") {
		err = h.Chats.SetModel(rc.Access, rc.getChatID(), rc.readModelChoice())
	}
	return rc.finishInChat(err)
}

func (h *Handlers) labelChat(rc *chatContext) error {
	text := func(name string) *string {
		if !rc.Request.PostForm.Has(name) {
			return nil
		}
		return new(rc.GetValue(name))
	}
	flag := func(name string) *bool {
		if text(name) == nil {
			return nil
		}
		return new(rc.GetValue(name) == "true")
	}
	err := h.Chats.SetLabels(rc.Access, rc.getChatID(), agent.Labels{
		Title: text("title"), Status: text("status"), Flagged: flag("flagged"), Archived: flag("archived"), Unread: flag("unread"),
	})
	switch "true" {
	case rc.GetValue("archived"):
		return rc.finishChatForm(err, rc.BuildPath("/chats"), "Archived")
	case rc.GetValue("unread"):
		return rc.finishChatForm(err, rc.BuildPath("/chats"), "Marked as unread")
	}
	return rc.finishInChat(err)
}

func (h *Handlers) stopTurn(rc *chatContext) error {
	return rc.finishInChat(h.Chats.Stop(rc.Access, rc.getChatID()))
}

func (h *Handlers) retryTurn(rc *chatContext) error {
	return rc.finishInChat(h.Chats.Retry(rc.Access, rc.getChatID()))
}

func (h *Handlers) withdrawMessage(rc *chatContext) error {
	return rc.finishInChat(h.Chats.Withdraw(rc.Access, rc.getChatID(), request.ParseID(rc.GetValue("queued"))))
}

func (h *Handlers) answerCall(rc *chatContext) error {
	return rc.finishInChat(h.Chats.Answer(rc.Access, rc.getChatID(), rc.readCallIndex(), agent.Choice(rc.GetValue("choice"))))
}

func (h *Handlers) deleteChat(rc *chatContext) error {
	return rc.finishChatForm(h.Chats.Delete(rc.Access, rc.getChatID()), rc.BuildPath("/chats"), "Chat deleted")
}

func (h *Handlers) exportChat(rc *chatContext) error {
	name := strings.TrimPrefix(skill.Slugify(rc.chat.Title)+".chat.zip", ".")
	return rc.SendDownload(name, func(to io.Writer) error { return h.Chats.Export(rc.Access, rc.getChatID(), to) })
}

func (h *Handlers) importChat(rc *chatContext) error {
	files, err := rc.receiveFiles()
	if err != nil {
		return err
	} else if len(files) != 1 {
		return apierror.Invalid("choose one archive to import")
	}
	chat, err := h.Chats.Import(rc.Access, bytes.NewReader(files[0].Data), int64(len(files[0].Data)))
	return rc.finishChatForm(err, rc.BuildPath("/chats/"+chat.ID.String()), "Chat imported")
}
