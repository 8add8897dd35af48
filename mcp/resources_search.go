package mcp

import (
	"net/url"

	"croft/assets/search"
)

// searchRoots maps each kind of hit to the path prefix of its resource.
var searchRoots = map[string]string{
	search.Artifact: "/artifacts/", search.Document: "/data/", search.File: "/files/", search.Stream: "/records/", search.Workflow: "/workflows/",
}

var searchResources = []resource{{
	path: workspacePattern + "/search", query: "q", name: "search", description: "The artifacts, workflows, documents, streams and files that have every word of q, best first",
	read: func(s *Server, r *readRequest) (any, error) {
		type entry struct {
			Kind    string `json:"kind"`
			Title   string `json:"title"`
			Snippet string `json:"snippet"`
			URI     string `json:"uri"`
		}
		hits, err := s.Search.Search(r.ctx, r.access, r.query.Get("q"))
		entries := []entry{}
		for _, hit := range hits {
			entries = append(entries, entry{hit.Kind, hit.Title, hit.Snippet, buildWorkspaceURI(r.access) + searchRoots[hit.Kind] + url.PathEscape(hit.Key)})
		}
		return map[string]any{"hits": entries}, err
	},
}}
