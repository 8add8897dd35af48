package account

import "slices"

// Scope is a permission of a token or key.
type Scope string

// The nine scopes.
const (
	WorkflowsRead   Scope = "workflows:read"
	WorkflowsWrite  Scope = "workflows:write"
	RunsRead        Scope = "runs:read"
	RunsWrite       Scope = "runs:write"
	DataRead        Scope = "data:read"
	DataWrite       Scope = "data:write"
	ArtifactsRead   Scope = "artifacts:read"
	ArtifactsWrite  Scope = "artifacts:write"
	WorkspacesWrite Scope = "workspaces:write"
)

// AllScopes lists every scope. Callers must not modify it.
var AllScopes = []Scope{
	WorkflowsRead, WorkflowsWrite, RunsRead, RunsWrite, DataRead, DataWrite,
	ArtifactsRead, ArtifactsWrite, WorkspacesWrite,
}

// scopeSet has a bit for each of AllScopes. It is never stored.
type scopeSet uint16

var (
	everyScope     = newScopeSet(AllScopes...)
	workflowScopes = newScopeSet(WorkflowsRead, WorkflowsWrite, RunsRead, RunsWrite, DataRead, DataWrite)
)

func newScopeSet(scopes ...Scope) (set scopeSet) {
	for _, scope := range scopes {
		if i := slices.Index(AllScopes, scope); i >= 0 {
			set |= 1 << i
		}
	}
	return set
}

func (s scopeSet) has(scope Scope) bool { return s&newScopeSet(scope) != 0 }

func (s scopeSet) list() []Scope {
	return slices.DeleteFunc(slices.Clone(AllScopes), func(scope Scope) bool { return !s.has(scope) })
}
