package chat

import (
	"encoding/json"

	"croft/agent"
	"croft/kv"
	"croft/web/ui"
)

// chatSettingsView is the workspace's settings, the server's theme and the caller's rules.
type chatSettingsView struct {
	agent.Settings
	serverTheme json.RawMessage
	rules       []agent.Rule
}

func (h *Handlers) showChatSettings(rc *chatContext) error {
	view, err := kv.Read(h.DB, func(tx *kv.Tx) (chatSettingsView, error) {
		rules, err := agent.ListRules(tx, rc.Access)
		return chatSettingsView{agent.GetSettings(tx, rc.Access), agent.GetServerTheme(tx), rules}, err
	})
	if err != nil {
		return err
	}
	if rc.IsFormRejected("theme") {
		view.Settings = rc.readChatSettings()
	} else {
		view.Statuses = append(view.Statuses, agent.Status{})
	}
	if rc.IsFormRejected("server_theme") {
		view.serverTheme = json.RawMessage(rc.GetValue("server_theme"))
	}
	return rc.renderPage("Chat settings", chatSettingsPage(rc, view))
}

func (rc *chatContext) readChatSettings() agent.Settings {
	entered := agent.Settings{LargeResult: rc.GetInt("large_result") * 1000, SmallModel: rc.GetValue("small_model"), Theme: json.RawMessage(rc.GetValue("theme"))}
	ids, names := rc.Request.PostForm["status_id"], rc.Request.PostForm["status"]
	for i := range min(len(ids), len(names)) {
		entered.Statuses = append(entered.Statuses, agent.Status{ID: ids[i], Name: names[i]})
	}
	return entered
}

func (h *Handlers) saveChatSettings(rc *chatContext) error {
	return rc.FinishForm(h.Chats.SetSettings(rc.Access, rc.readChatSettings()), rc.BuildPath("/chats/settings"), "Saved")
}

func (h *Handlers) saveServerTheme(rc *chatContext) error {
	return rc.FinishForm(h.Chats.SetServerTheme(rc.Access, rc.GetValue("server_theme")), rc.BuildPath("/chats/settings"), "Saved")
}

func (h *Handlers) deleteRule(rc *chatContext) error {
	rule := agent.Rule{Source: rc.GetValue("source"), Name: rc.GetValue("rule")}
	return rc.FinishForm(h.Chats.DeleteRule(rc.Access, rule), rc.BuildPath("/chats/settings"), "Croft will ask again")
}

func (h *Handlers) sendTheme(rc *chatContext) error {
	if id := rc.GetValue("chat"); id != "" && id != "new" {
		if err := rc.loadChat(id); err != nil {
			return err
		}
	}
	css, err := ui.ReadThemeCSS(rc.Context, rc.chat)
	if err != nil {
		return err
	}
	if ui.BuildThemePath(rc.Context, rc.chat) == rc.Request.URL.RequestURI() {
		rc.Writer.Header().Set("Cache-Control", "private, max-age=86400")
	}
	return rc.SendBytes("text/css; charset=utf-8", []byte(css))
}
