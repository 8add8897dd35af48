package chat

import (
	"slices"
	"strings"

	"croft/agent"
	"croft/internal/apierror"
	"croft/kv"
	"croft/runtime/connector"
	"croft/runtime/connector/providers"
	"croft/web/request"
	"croft/web/ui"
)

// sourcesView lists the sources that can be attached to a chat.
type sourcesView struct {
	connections []connector.Connection
	// recentDirectories are attached to the user's other chats.
	recentDirectories []string
	// directoryAccessError is set if the user may not attach directories.
	directoryAccessError error
}

func (h *Handlers) loadSourcesView(rc *chatContext) (view sourcesView, err error) {
	const maxRecentDirectories = 4
	if view.connections, err = h.Chats.ListAttachableConnections(rc.Access); err != nil {
		return view, err
	}
	view.directoryAccessError = h.Chats.CheckDirectoryAccess(rc.Access)
	all, err := kv.Read(h.DB, func(tx *kv.Tx) ([]agent.Chat, error) { return agent.List(tx, rc.Access) })
	for _, chat := range all {
		for _, source := range chat.Sources {
			if dir := source.Directory; dir != "" && len(view.recentDirectories) < maxRecentDirectories && !slices.Contains(view.recentDirectories, dir) && !hasSource(rc.chat.Setup, dir) {
				view.recentDirectories = append(view.recentDirectories, dir)
			}
		}
	}
	return view, err
}

func findSource(setup agent.Setup, name string) agent.Source {
	if i := slices.IndexFunc(setup.Sources, func(source agent.Source) bool { return source.Name() == name }); i >= 0 {
		return setup.Sources[i]
	}
	return agent.Source{}
}

func hasSource(setup agent.Setup, name string) bool { return findSource(setup, name).Name() != "" }

func (c sourcesView) isMCP(alias string) bool {
	return slices.ContainsFunc(c.connections, func(c connector.Connection) bool { return c.Alias == alias && c.Provider == providers.MCP.Name })
}

func (h *Handlers) showSources(rc *chatContext) error {
	view, err := h.loadSourcesView(rc)
	if err != nil {
		return err
	}
	return rc.renderFragment("Sources", sourcesMenu(rc, view))
}

// attachToChat adds source to the current chat, and creates the chat if there is none.
func (rc *chatContext) attachToChat(source agent.Source) error {
	if rc.hasChat() {
		return rc.chats.Attach(rc.Access, rc.getChatID(), source)
	}
	return rc.createChat(source)
}

// createChat stores an empty chat with the form's mode and model, and sets rc.chat.
func (rc *chatContext) createChat(sources ...agent.Source) error {
	chat, err := rc.chats.Create(rc.Access, rc.readSetup(sources...))
	if err == nil {
		rc.chat = chat
	}
	return err
}

func (h *Handlers) attachSource(rc *chatContext) error {
	return rc.finishInChat(rc.attachToChat(agent.Source{Directory: strings.TrimSpace(rc.GetValue("folder")), Connection: rc.GetValue("connection")}))
}

func (h *Handlers) detachSource(rc *chatContext) error {
	return rc.finishInChat(h.Chats.Detach(rc.Access, rc.getChatID(), rc.GetValue("source")))
}

// ReturnToChat attaches created to the chat id, unless it is a model connection, and redirects to that chat. If the chat cannot
// be loaded, it redirects to fallbackPath.
func (h *Handlers) ReturnToChat(base *request.Context, id string, created connector.Connection, fallbackPath string) error {
	rc := &chatContext{Context: base, chats: h.Chats}
	if id != "new" && rc.loadChat(id) != nil {
		return rc.FinishForm(nil, fallbackPath, "Connected")
	}
	if created.Provider == providers.AI.Name {
		return rc.FinishForm(nil, rc.buildChatPath(""), "Connected")
	}
	notice := "Connected, and added to this chat"
	if err := rc.attachToChat(agent.Source{Connection: created.Alias}); err != nil {
		notice = "Connected, but not added to this chat. " + ui.FormatError(apierror.ToPublic(err))
	}
	return rc.FinishForm(nil, rc.buildChatPath(""), notice)
}

func (h *Handlers) showServerTools(rc *chatContext) error {
	source := findSource(rc.chat.Setup, rc.Request.PathValue("alias"))
	if source.Connection == "" {
		return apierror.NewNotFound()
	}
	tools, err := h.Chats.ListServerTools(rc.Request.Context(), rc.Access, source.Connection)
	if err != nil {
		rc.Error = apierror.ToPublic(err)
	}
	return rc.renderPage(source.Connection, fragmentPage(rc, source.Connection, serverTools(rc, source, tools)))
}

func (h *Handlers) markToolsReadOnly(rc *chatContext) error {
	source := agent.Source{Connection: rc.Request.PathValue("alias"), ReadOnlyTools: rc.Request.PostForm["reads"]}
	return rc.FinishForm(rc.attachToChat(source), rc.buildChatPath(""), "Saved")
}
