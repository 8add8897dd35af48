package mcp

import (
	"net/url"

	"croft/kv"
	"croft/oauth/account"
	"croft/runtime/query"
	"croft/runtime/store"
)

var workspaceResources = []resource{{
	path: workspacePattern, name: "workspace", description: "A workspace's workflows, documents, streams, files, artifacts, connections and usage",
	read: (*Server).readOverview,
}}

// overviewLists are the resources whose first pages make up the overview.
var overviewLists = []*resource{&workflowList, &documentList, &streamList, &fileList, &artifactList}

func (s *Server) readOverview(r *readRequest) (any, error) {
	overview := map[string]any{"scope": r.access.Path(), "url": s.BaseURL + "/" + r.access.Path(), "your_email": r.access.Actor().Email}
	more := map[string]any{}
	for _, list := range overviewLists {
		if !r.access.Can(list.requiredScope) {
			continue
		}
		part := *r
		part.uri, part.query = buildWorkspaceURI(r.access)+list.path[len(workspacePattern):], url.Values{}
		page, err := list.read(s, &part)
		if err != nil {
			return nil, err
		}
		entries := page.(map[string]any)
		if overview[list.name] = entries[list.name]; entries["next"] != nil {
			more[list.name], overview["more"] = entries["next"], more
		}
	}
	var err error
	if r.access.Can(account.WorkflowsRead) {
		if overview["connections"], err = s.Connectors.List(r.access); err != nil {
			return nil, err
		}
	}
	if r.access.Can(account.RunsRead) {
		overview["usage"], err = kv.Read(s.DB, func(tx *kv.Tx) (store.Usage, error) { return query.GetUsage(tx, r.access) })
	}
	return overview, err
}

func buildWorkspaceURI(access account.Access) string { return scheme + access.Path() }
