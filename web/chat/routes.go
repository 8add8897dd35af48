// Package chat serves the chat inbox and conversations, with their diffs, sources, skills, schedules and settings.
package chat

import (
	"net/http"

	"croft/agent"
	"croft/agent/skill"
	"croft/assets/search"
	"croft/internal/limits"
	"croft/kv"
	"croft/web/request"
)

// Handlers holds the services that this package's pages call.
type Handlers struct {
	DB         *kv.DB
	Chats      *agent.Service
	ChatSearch *search.Index
}

// ListRoutes returns the routes of this package.
func (h *Handlers) ListRoutes() []request.Route {
	const get, post = http.MethodGet, http.MethodPost
	const call = "/chats/{id}/calls/{message}/{index}"
	const maxMessageBytes = agent.MaxAttachedBytes + 4*agent.MaxTextBytes
	inboxQuery := []string{"q", "show", "limit", "chat"}
	newChatQuery := append([]string{"text"}, inboxQuery...)
	return []request.Route{
		h.newRoute(get, "/theme.css", h.sendTheme),
		h.newRoute(get, "/chats", h.showChat).WithQuery(newChatQuery...),
		h.newRoute(get, "/chats/inbox", h.showInbox).WithQuery(inboxQuery...),
		h.newRoute(get, "/chats/models", h.sendModels),
		h.newRoute(post, "/chats/import", h.handleChatForm(h.importChat)).WithMaxBody(agent.MaxArchive + limits.MB),
		h.newRoute(get, "/chats/new", h.showChat).WithQuery(newChatQuery...),
		h.newRoute(post, "/chats/new", h.handleChatForm(h.sendMessage)).WithMaxBody(maxMessageBytes),
		h.newRoute(post, "/chats/new/setup", h.handleChatForm(func(rc *chatContext) error { return rc.finishInChat(rc.createChat()) })),
		h.newRoute(get, "/chats/new/sources", h.showSources),
		h.newRoute(post, "/chats/new/sources", h.handleChatForm(h.attachSource)),
		h.newRoute(get, "/chats/new/completions", h.sendCompletions),

		h.newRoute(get, "/chats/{id}", withChat(h.showChat)).WithQuery(inboxQuery...),
		h.newRoute(post, "/chats/{id}", h.handleChatForm(h.sendMessage)).WithMaxBody(maxMessageBytes),
		h.newRoute(get, "/chats/{id}/live", withChat(h.streamChat)),
		h.newRoute(get, "/chats/{id}/messages", withChat(h.showMessages)),
		h.newRoute(get, "/chats/{id}/completions", withChat(h.sendCompletions)),
		h.newRoute(get, "/chats/{id}/files/{hash}", withChat(h.sendChatFile)),
		h.newRoute(get, "/chats/{id}/export", withChat(h.exportChat)),
		h.newRoute(post, "/chats/{id}/setup", h.handleChatForm(h.setUpChat)).WithMaxBody(maxMessageBytes),
		h.newRoute(post, "/chats/{id}/labels", h.handleChatForm(h.labelChat)),
		h.newRoute(post, "/chats/{id}/stop", h.handleChatForm(h.stopTurn)),
		h.newRoute(post, "/chats/{id}/retry", h.handleChatForm(h.retryTurn)),
		h.newRoute(post, "/chats/{id}/withdraw", h.handleChatForm(h.withdrawMessage)),
		h.newRoute(post, "/chats/{id}/delete", h.handleChatForm(h.deleteChat)),
		h.newRoute(get, "/chats/{id}/sources", withChat(h.showSources)),
		h.newRoute(post, "/chats/{id}/sources", h.handleChatForm(h.attachSource)),
		h.newRoute(post, "/chats/{id}/detach", h.handleChatForm(h.detachSource)),
		h.newRoute(get, "/chats/{id}/sources/{alias}", withChat(h.showServerTools)),
		h.newRoute(post, "/chats/{id}/sources/{alias}", withChat(handleForm(h.markToolsReadOnly, h.showServerTools))),
		h.newRoute(get, call, withCall(h.showCall)),
		h.newRoute(post, call+"/answer", h.handleChatForm(h.answerCall)),
		h.newRoute(get, call+"/changes", withCall(h.showChanges)),
		h.newRoute(get, call+"/changes/{change}", withCall(h.showDiff)),
		h.newRoute(get, call+"/changes/{change}/patch", withCall(h.sendChangePatch)),
		h.newRoute(post, call+"/changes/{change}/revert", h.handleChatForm(h.revertChange)),
		h.newRoute(get, "/chats/{id}/turns/{turn}/patch", withChat(h.sendTurnPatch)),
		h.newRoute(get, "/chats/{id}/turns/{turn}/revert", withChat(h.showUndoPreview)),
		h.newRoute(post, "/chats/{id}/turns/{turn}/revert", h.handleChatForm(h.revertTurn)),
		h.newRoute(post, "/chats/{id}/turns/{turn}/redo", h.handleChatForm(h.redoTurn)),

		h.newRoute(get, "/chats/skills", h.showSkills).WithQuery(),
		h.newRoute(post, "/chats/skills", handleForm(h.uploadSkills, h.showSkills)).WithMaxBody(maxSkillUploadBytes),
		h.newRoute(get, "/chats/skills/edit", h.showSkill),
		h.newRoute(post, "/chats/skills/edit", handleForm(h.saveSkill, h.showSkill)).WithMaxBody(4 * skill.MaxMarkdown),
		h.newRoute(post, "/chats/skills/delete", handleForm(h.deleteSkill, h.showSkills)),
		h.newRoute(get, "/chats/schedules", h.showSchedules).WithQuery(),
		h.newRoute(get, "/chats/schedules/edit", h.showSchedule),
		h.newRoute(post, "/chats/schedules/edit", h.saveSchedule).WithMaxBody(4 * agent.MaxTextBytes),
		h.newRoute(post, "/chats/schedules/pause", handleForm(h.pauseSchedule, h.showSchedules)),
		h.newRoute(post, "/chats/schedules/delete", handleForm(h.deleteSchedule, h.showSchedules)),
		h.newRoute(get, "/chats/settings", h.showChatSettings),
		h.newRoute(post, "/chats/settings", handleForm(h.saveChatSettings, h.showChatSettings)),
		h.newRoute(post, "/chats/settings/theme", handleForm(h.saveServerTheme, h.showChatSettings)),
		h.newRoute(post, "/chats/settings/rules", handleForm(h.deleteRule, h.showChatSettings)),
	}
}
