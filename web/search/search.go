package search

import (
	"slices"
	"strings"

	"croft/agent"
	"croft/assets/search"
	"croft/internal/apierror"
	"croft/web/request"
	"croft/web/ui"
)

// connectionHitKind marks hits for connections. These are not indexed, because org connections are stored outside the
// workspace.
const connectionHitKind = "connection"

func (h *Handlers) showSearch(rc *request.Context) error {
	hits, err := h.findHits(rc, strings.TrimSpace(rc.GetValue("q")))
	if err != nil && rc.Request.Context().Err() == nil {
		rc.Error = apierror.ToPublic(err)
	}
	return ui.RenderPage(rc, "Search", searchPage(rc, hits))
}

func (h *Handlers) findHits(rc *request.Context, query string) (hits []search.Hit, err error) {
	if query == "" {
		return nil, nil
	}
	indexed, err := h.Search.Search(rc.Request.Context(), rc.Access, query)
	if err != nil {
		return nil, err
	}
	chats, err := h.ChatSearch.Search(rc.Request.Context(), rc.Access, query)
	if err != nil {
		return nil, err
	}
	titles := map[string]string{}
	for _, provider := range h.Connectors.GetCatalog() {
		titles[provider.Name] = provider.Title
	}
	connections, err := h.Connectors.List(rc.Access)
	for _, connection := range connections {
		if title := titles[connection.Provider]; search.MatchesQuery(query, connection.Alias+" "+title) {
			hits = append(hits, search.Hit{Kind: connectionHitKind, Key: connection.Alias, Title: connection.Alias, Snippet: title})
		}
	}
	return slices.Concat(hits, indexed, chats), err
}

var hitIcons = map[string]string{
	search.Workflow: "flow", search.Artifact: "window", search.Document: "code", search.Stream: "table", search.File: "file", connectionHitKind: "plug",
	agent.SearchSource.Kind: "chat",
}

func buildHitPath(rc *request.Context, hit search.Hit) string {
	switch hit.Kind {
	case search.Workflow:
		return rc.BuildWorkflowPath(hit.Key, "")
	case search.Artifact:
		return rc.BuildArtifactPath(hit.Key, "/versions")
	case search.Stream:
		return rc.BuildStreamPath(hit.Key, "")
	case search.File:
		return rc.BuildQueryPath("/data/files", "prefix", hit.Key)
	case agent.SearchSource.Kind:
		return rc.BuildPath("/chats/" + hit.Key)
	case connectionHitKind:
		return rc.BuildConnectionsPath("", "alias", hit.Key)
	}
	return rc.BuildQueryPath("/data/documents", "name", hit.Key)
}
