package app

import (
	"log/slog"
	"path/filepath"

	"github.com/google/uuid"

	"croft/agent"
	"croft/agent/filesystem"
	"croft/assets/search"
	"croft/kv"
)

func (c *Core) getFolderPolicy() filesystem.Policy {
	return filesystem.Policy{Anywhere: !c.Public && len(c.AllowFolders) == 0, Roots: c.AllowFolders, DataDir: c.DataDir}
}

func (a *App) openChats() {
	a.Chats = agent.New(agent.Options{DB: a.DB, Clock: a.Clock, Engine: a.Engine, Triggers: a.Triggers, Connectors: a.Connectors, DirectoryPolicy: a.getFolderPolicy()})
	a.ChatSearch = search.New(search.Options{
		DB: a.DB, Dir: filepath.Join(a.Search.Dir, "chats"), Sources: []search.Source{agent.SearchSource}, Redact: a.Search.Redact, Personal: true,
	})
	a.purgeFuncs = append(a.purgeFuncs, a.ChatSearch.DropWorkspace)
	a.deletePersonData = func(tx *kv.Tx, workspace, person uuid.UUID) {
		if a.Chats.DeletePersonData(tx, workspace, person) {
			tx.AfterCommit(func() { a.backgroundTasks.Go(func() { a.dropChatIndex(workspace, person) }) })
		}
	}
}

func (a *App) dropChatIndex(workspace, person uuid.UUID) {
	if err := a.ChatSearch.DropPerson(workspace, person); err != nil {
		slog.Warn("a deleted account's search index could not be removed", "error", err)
	}
}
