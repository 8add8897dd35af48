package mcp

import (
	"fmt"
	"strconv"

	"github.com/google/uuid"

	"croft/assets/artifact"
	"croft/internal/apierror"
	"croft/kv"
	"croft/oauth/account"
)

var artifactList = resource{
	path: workspacePattern + "/artifacts", query: "cursor", name: "artifacts", description: "The hosted pages, newest first", requiredScope: account.ArtifactsRead,
	read: withTransaction(func(s *Server, tx *kv.Tx, r *readRequest) (any, error) {
		type entry struct {
			ID         uuid.UUID           `json:"artifact_id"`
			Title      string              `json:"title"`
			Visibility artifact.Visibility `json:"visibility"`
			URL        string              `json:"url"`
		}
		artifacts, err := s.Artifacts.List(tx, r.access, r.query.Get("cursor"), pageSize)
		entries := []entry{}
		for _, found := range artifacts {
			entries = append(entries, entry{found.ID, found.Title, found.Visibility, found.URL})
		}
		return buildListPage(r, "artifacts", entries, pageSize, func(e entry) string { return e.ID.String() }), err
	}),
}

var artifactResources = []resource{
	artifactList,
	{
		path: workspacePattern + "/artifacts/{id}", query: "cursor", name: "artifact", description: "A page's source and versions",
		requiredScope: account.ArtifactsRead, read: withTransaction((*Server).readArtifact),
	},
	{
		path: workspacePattern + "/artifacts/{id}/versions/{version}", takesOffset: true, name: "artifact version", description: "One version of a page, with its source",
		requiredScope: account.ArtifactsRead,
		read: withTransaction(func(s *Server, tx *kv.Tx, r *readRequest) (any, error) {
			number, err := strconv.Atoi(r.path["version"])
			if err != nil {
				return nil, apierror.NewNotFound()
			}
			version, html, err := s.Artifacts.GetSource(tx, r.access, r.path["id"], number)
			if err == nil && r.query.Has("offset") {
				return r.paginateText("text/html", []byte(html))
			}
			return struct {
				artifact.VersionInfo
				HTML any `json:"html"`
			}{version, r.truncateHTML(html, r.uri)}, err
		}),
	},
}

func (s *Server) readArtifact(tx *kv.Tx, r *readRequest) (any, error) {
	const versionsPerPage = 20
	found, err := s.Artifacts.Get(tx, r.access, r.path["id"])
	if err != nil {
		return nil, err
	}
	before, err := r.getInt("cursor")
	if err != nil {
		return nil, err
	}
	_, html, err := s.Artifacts.GetSource(tx, r.access, r.path["id"], found.Version)
	if err != nil {
		return nil, err
	}
	versions, err := s.Artifacts.ListVersions(tx, r.access, r.path["id"], before, versionsPerPage)
	versionURI := func(n int) string {
		return fmt.Sprint(buildWorkspaceURI(r.access), "/artifacts/", found.ID, "/versions/", n)
	}
	reply := struct {
		artifact.Artifact
		HTML     any              `json:"html"`
		Versions []map[string]any `json:"versions"`
		Next     string           `json:"next,omitempty"`
	}{Artifact: found, HTML: r.truncateHTML(html, versionURI(found.Version))}
	for _, v := range versions {
		reply.Versions = append(reply.Versions, map[string]any{"version": v.Version, "hash": v.Hash, "at": v.UpdatedAt, "author": v.Author, "uri": versionURI(v.Version)})
	}
	if len(versions) == versionsPerPage {
		reply.Next = r.buildNextURI(strconv.Itoa(versions[versionsPerPage-1].Version))
	}
	return reply, err
}

// truncateHTML returns html, or its first textChunk if it is too large. uri is the version's resource.
func (r *readRequest) truncateHTML(html, uri string) any {
	if part := sliceText(maskCapabilities(r.caller, []byte(html)), 0, maxResultBytes*2/3, uri); part.Truncated {
		return part
	}
	return html
}
