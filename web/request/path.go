package request

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/google/uuid"
)

// BuildArtifactPath returns the path of page under an artifact.
func (rc *Context) BuildArtifactPath(id any, page string) string {
	return rc.BuildPath(fmt.Sprint("/artifacts/", id, page))
}

// BuildConnectionsPath returns a path under /connections. pairs alternates query names and values; empty values are omitted.
func (rc *Context) BuildConnectionsPath(page string, pairs ...string) string {
	query := url.Values{}
	for pair := range slices.Chunk(pairs, 2) {
		if pair[1] != "" {
			query.Set(pair[0], pair[1])
		}
	}
	return (&url.URL{Path: rc.BuildPath("/connections" + page), RawQuery: query.Encode()}).String()
}

// BuildStreamPath returns the path of page under a stream.
func (rc *Context) BuildStreamPath(name, page string) string {
	return rc.BuildPath("/data/streams/" + name + page)
}

// ReleaseHoldPath is the action of the form that releases the hold after a restore.
const ReleaseHoldPath = "/operator/release"

// BuildQueryPath returns the path of a workspace page with one query parameter.
func (rc *Context) BuildQueryPath(page, name, value string) string {
	return rc.BuildPath(page + "?" + url.Values{name: {value}}.Encode())
}

// BuildRunPath returns the path of page under a run.
func (rc *Context) BuildRunPath(id uuid.UUID, page string) string {
	return rc.BuildPath("/runs/" + id.String() + page)
}

// BuildWorkflowPath returns the path of page under a workflow.
func (rc *Context) BuildWorkflowPath(name, page string) string {
	return rc.BuildPath("/workflows/" + name + page)
}

// BuildSignInPath returns page with the query parameters "email" and "next", where they are set.
func BuildSignInPath(page, email, next string) string {
	query := url.Values{}
	if email != "" {
		query.Set("email", email)
	}
	if next = SanitizeRedirectPath(next); next != "/" {
		query.Set("next", next)
	}
	return (&url.URL{Path: page, RawQuery: query.Encode()}).String()
}

// BuildPath returns the path of page in the current workspace.
func (rc *Context) BuildPath(page string) string { return "/" + rc.Access.Path() + page }

// GetRefreshPath returns the path that live.js refetches: the request's URI for a GET, and pagePath after a rejected form.
func (rc *Context) GetRefreshPath(pagePath string) string {
	if rc.Request.Method == http.MethodGet {
		return rc.Request.URL.RequestURI()
	}
	return pagePath
}

// SanitizeRedirectPath returns path if a browser resolves it to this origin, and otherwise "/".
func SanitizeRedirectPath(path string) string {
	const maxLength = 8 << 10
	_, err := url.Parse(path) // rejects the control characters that browsers strip
	if err != nil || len(path) > maxLength || !strings.HasPrefix(path, "/") || strings.HasPrefix(path, "//") || strings.HasPrefix(path, `/\`) {
		return "/"
	}
	return path
}

// BuildSourcePath returns the path of a line in one version of a workflow's source.
func (rc *Context) BuildSourcePath(name string, version int, file string, line int) string {
	address := rc.BuildWorkflowPath(name, "/source?"+url.Values{"version": {fmt.Sprint(version)}, "file": {file}}.Encode())
	if line > 0 {
		address += fmt.Sprint("#L", line)
	}
	return address
}
