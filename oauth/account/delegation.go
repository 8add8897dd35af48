package account

import (
	"github.com/google/uuid"

	"croft/internal/apierror"
	"croft/kv"
)

// Delegation is an Access in a form that can be stored, for work that outlasts its request, such as an upload URL.
type Delegation struct {
	Workspace  uuid.UUID  `cbor:"workspace"`
	Credential credential `cbor:"credential"`
	Actor      Actor      `cbor:"actor"`
	Scopes     []Scope    `cbor:"scopes"`
	// KeyID is set for an API key, and GrantID for an OAuth token.
	KeyID   uuid.UUID `cbor:"key_id,omitzero"`
	GrantID uuid.UUID `cbor:"grant_id,omitzero"`
}

// Delegate returns the Delegation of the access. It does not carry the operator's privileges.
func (a Access) Delegate() Delegation {
	caller := a.identity
	return Delegation{Workspace: a.workspace, Credential: caller.credential, Actor: caller.actor, Scopes: caller.Scopes(), KeyID: caller.key.ID, GrantID: caller.grantID}
}

// OpenDelegation returns a not_found error if the delegation's API key or workspace membership has ended.
// The caller must check GrantID, because package oauth stores the grants.
func OpenDelegation(tx *kv.Tx, delegation Delegation) (Access, error) {
	workspace, found := workspaces.Get(tx, kv.ID(delegation.Workspace))
	if !found {
		return Access{}, apierror.NewNotFound()
	}
	return openWorkspace(tx, Identity{
		credential: delegation.Credential, actor: delegation.Actor, scopes: newScopeSet(delegation.Scopes...),
		key: keyRef{Workspace: workspace.ID, ID: delegation.KeyID}, grantID: delegation.GrantID, onlyWorkspace: workspace.ID,
	}, workspace.Path)
}
