package account

import (
	"github.com/google/uuid"

	"croft/internal/apierror"
	"croft/kv"
)

// Codes of this package's errors.
const (
	InsufficientScope = "insufficient_scope"
	Unauthenticated   = "unauthenticated"
)

// credential is the caller's authentication method. Its values are stored in a Delegation, so add new ones at the end.
type credential uint8

const (
	byWorkflow credential = iota + 1
	byKey
	byToken
	bySession
	byConsole // `croft admin`, run by whoever owns the data directory
	byChat    // the built-in agent, for a chat's author
)

// Actor is a storable record of who did something. For an API key, Person and Email are its creator's. For a workflow it is
// zero.
type Actor struct {
	Person uuid.UUID `json:"person,omitzero"`
	Email  string    `json:"email,omitempty"`
	Key    string    `json:"key,omitempty"`
}

// Identity is an authenticated caller without a workspace. The zero value has no permissions.
type Identity struct {
	credential credential
	actor      Actor
	scopes     scopeSet
	operator   bool
	key        keyRef // set for an API key
	// grantID is set for an OAuth token.
	grantID uuid.UUID
	// onlyWorkspace is the only workspace that a chat can access.
	onlyWorkspace uuid.UUID
}

// Can reports whether the caller holds scope.
func (i Identity) Can(scope Scope) bool { return i.scopes.has(scope) }

// Require returns an insufficient_scope error unless the caller holds scope.
func (i Identity) Require(scope Scope) error {
	if i.Can(scope) {
		return nil
	}
	return apierror.New(InsufficientScope, "this needs the %s scope, which your token or key does not have", scope).
		WithHint("Connect again and approve %s, or use an API key that has it.", scope)
}

// Scopes lists the scopes that the caller holds.
func (i Identity) Scopes() []Scope { return i.scopes.list() }

// Actor returns the caller in storable form.
func (i Identity) Actor() Actor { return i.actor }

// IsPerson reports whether the caller is a person, and not a key or a workflow.
func (i Identity) IsPerson() bool {
	return i.credential == byToken || i.credential == byChat || i.isInteractive()
}

// IsOperator reports whether the caller is the server's operator, through a web session, a chat or `croft admin`. It is false
// for a key, a token or a workflow.
func (i Identity) IsOperator() bool { return i.operator }

// isInteractive reports whether the caller is a person with a web session or at the console.
func (i Identity) isInteractive() bool { return i.credential == bySession || i.credential == byConsole }

// RequireInteractive rejects a key, a token, a chat or a workflow.
func (i Identity) RequireInteractive() error {
	if !i.isInteractive() {
		return apierror.New(apierror.Forbidden, "only a person who is signed in on the web can do this")
	}
	return nil
}

// ForToken returns the identity of an OAuth access token. The caller must have validated the token.
func ForToken(tx *kv.Tx, personID, grantID uuid.UUID, scopes []Scope) (Identity, error) {
	p, found := people.Get(tx, kv.ID(personID))
	if !found {
		return Identity{}, apierror.New(Unauthenticated, "the account has been deleted")
	}
	return Identity{credential: byToken, actor: p.toActor(), scopes: newScopeSet(scopes...), grantID: grantID}, nil
}
