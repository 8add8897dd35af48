package account

import (
	"strings"

	"github.com/google/uuid"

	"croft/internal/apierror"
	"croft/kv"
)

// Access proves that a caller may act in one workspace. It is checked only when created, so create one per request. The zero
// value has no permissions.
type Access struct {
	identity  Identity
	workspace uuid.UUID
	org       uuid.UUID
	path      string
	role      Role
}

// Workspace is the id of the workspace.
func (a Access) Workspace() uuid.UUID { return a.workspace }

// Org is the id of the workspace's org.
func (a Access) Org() uuid.UUID { return a.org }

// Path is "org/workspace", in slugs.
func (a Access) Path() string { return a.path }

// Identity returns the authenticated caller.
func (a Access) Identity() Identity { return a.identity }

// Can reports whether the caller holds scope.
func (a Access) Can(scope Scope) bool { return a.identity.Can(scope) }

// Require returns an insufficient_scope error unless the caller holds scope.
func (a Access) Require(scope Scope) error { return a.identity.Require(scope) }

// Actor returns the caller in storable form.
func (a Access) Actor() Actor { return a.identity.actor }

// IsPerson reports whether the caller is a person, and not a key or a workflow.
func (a Access) IsPerson() bool { return a.identity.IsPerson() }

// IsOperator reports whether the caller is the server's operator, through a web session, a chat or `croft admin`. It is false
// for a key, a token or a workflow.
func (a Access) IsOperator() bool { return a.identity.operator }

// CanAdminister reports whether the caller is an org owner or admin with a web session, or `croft admin`. It is false for a
// key, a token or a workflow.
func (a Access) CanAdminister() bool { return a.role == Admin || a.role == Owner }

// IsOwner is CanAdminister for owners only.
func (a Access) IsOwner() bool { return a.role == Owner }

// IsWorkflow reports whether the caller is a run or a trigger.
func (a Access) IsWorkflow() bool { return a.Identity().credential == byWorkflow }

var workspaceCache = kv.NewRowCache(workspaces)

// ForWorkflow returns the access of runs and triggers.
func ForWorkflow(tx *kv.Tx, workspace uuid.UUID) (Access, error) {
	w, found := workspaceCache.Get(tx, kv.ID(workspace))
	if !found {
		return Access{}, apierror.NewNotFound()
	}
	return w.newAccess(Identity{credential: byWorkflow, scopes: workflowScopes}), nil
}

// ForChat returns the access of a chat turn, if its author is still a member. It is limited to that workspace, because the
// workspace's model provider sees everything that the chat reads.
func ForChat(tx *kv.Tx, workspace, author uuid.UUID) (Access, error) {
	w, _ := workspaces.Get(tx, kv.ID(workspace))
	p, _ := people.Get(tx, kv.ID(author))
	return openWorkspace(tx, Identity{credential: byChat, actor: p.toActor(), scopes: everyScope, operator: author == getOperatorID(tx), onlyWorkspace: workspace}, w.Path)
}

func (i Identity) isExcludedFrom(w Workspace) bool {
	return i.credential == byChat && i.onlyWorkspace != w.ID
}

// Open checks that the caller may act in the workspace at path, "org/workspace".
func (s *Service) Open(identity Identity, path string) (Access, error) {
	return kv.Read(s.db, func(tx *kv.Tx) (Access, error) { return openWorkspace(tx, identity, path) })
}

func openWorkspace(tx *kv.Tx, identity Identity, path string) (Access, error) {
	w, found := findWorkspaceByPath(tx, path)
	if !found {
		return Access{}, apierror.NewNotFound()
	}
	access := w.newAccess(identity)
	switch identity.credential {
	case byConsole:
		access.role = Owner
		return access, nil
	case byKey:
		if identity.key.Workspace == w.ID && apiKeys.Has(tx, identity.key.key()) {
			return access, nil
		}
	case byToken, bySession, byChat:
		if m, _ := memberships.Get(tx, kv.ID(w.Org).ID(identity.actor.Person)); m.canAccess(w.ID) && !identity.isExcludedFrom(w) {
			if identity.credential == bySession { // a token or a chat never gets its person's role
				access.role = m.Role
			}
			return access, nil
		}
	}
	return Access{}, apierror.NewNotFound()
}

func (w Workspace) newAccess(identity Identity) Access {
	return Access{identity: identity, workspace: w.ID, org: w.Org, path: w.Path}
}

// updateWithAccess revalidates access in the transaction that runs fn, so a removed or demoted caller cannot commit a change.
func (s *Service) updateWithAccess(access Access, fn func(*kv.Tx, Access) error) error {
	return s.db.Update(func(tx *kv.Tx) error {
		fresh, err := openWorkspace(tx, access.identity, access.path)
		if err != nil {
			return err
		}
		if fresh.workspace != access.workspace {
			return apierror.NewNotFound()
		}
		return fn(tx, fresh)
	})
}

// OrgSlug is the first part of Path.
func (a Access) OrgSlug() string {
	slug, _, _ := strings.Cut(a.path, "/")
	return slug
}
