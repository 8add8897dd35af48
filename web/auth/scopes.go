package auth

import (
	"slices"
	"strings"

	"github.com/google/uuid"

	"croft/oauth/account"
	"croft/web/request"
	"croft/web/ui"
)

// scopePair is the read and write scopes of one resource, with a description of each combination.
type scopePair struct {
	name, label                                             string
	read, write                                             account.Scope
	readDescription, writeDescription, readWriteDescription string
}

var scopePairs = []scopePair{
	{
		"workflows", "Workflows", account.WorkflowsRead, account.WorkflowsWrite,
		"Read your workflows.", "Write and delete your workflows.", "Read, write and delete your workflows.",
	},
	{
		"runs", "Runs", account.RunsRead, account.RunsWrite,
		"See runs and their steps.", "Start and answer runs.", "See runs and their steps, start runs and answer them.",
	},
	{
		"data", "Data", account.DataRead, account.DataWrite,
		"Read records, documents and files.", "Change records, documents and files.", "Read and change records, documents and files.",
	},
	{
		"artifacts", "Artifacts", account.ArtifactsRead, account.ArtifactsWrite,
		"Read hosted pages.", "Publish and delete hosted pages.", "Read, publish and delete hosted pages.",
	},
	{name: "workspaces", label: "Workspaces", write: account.WorkspacesWrite, writeDescription: "Make new workspaces, and a key to each."},
}

// describeScopes describes which of the pair's scopes are in scopes, or returns "" if neither is.
func (p scopePair) describeScopes(scopes []account.Scope) string {
	switch read, write := slices.Contains(scopes, p.read), slices.Contains(scopes, p.write); {
	case read && write:
		return p.readWriteDescription
	case read:
		return p.readDescription
	case write:
		return p.writeDescription
	}
	return ""
}

// ReadCheckedScopes returns the scopes of the pairs selected in the form's "allow" checkboxes.
func ReadCheckedScopes(rc *request.Context) (scopes []account.Scope) {
	for _, pair := range scopePairs {
		if slices.Contains(rc.Request.PostForm["allow"], pair.name) {
			scopes = append(scopes, pair.read, pair.write)
		}
	}
	return scopes
}

// ReadKeptKeyIDs returns the IDs selected in DerivedKeyChoices.
func ReadKeptKeyIDs(rc *request.Context) (ids []uuid.UUID) {
	for _, id := range rc.Request.PostForm["keep"] {
		ids = append(ids, request.ParseID(id))
	}
	return ids
}

// SummarizeScopes describes the scopes of a key or grant in one line.
func SummarizeScopes(scopes []account.Scope) string {
	if len(scopes) == len(account.AllScopes) {
		return "Full access"
	}
	var parts []string
	for _, pair := range scopePairs {
		switch {
		case slices.Contains(scopes, pair.write):
			parts = append(parts, pair.name)
		case slices.Contains(scopes, pair.read):
			parts = append(parts, pair.name+" (read)")
		}
	}
	return ui.Capitalize(strings.Join(parts, ", "))
}
