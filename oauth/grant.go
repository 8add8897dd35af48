package oauth

import (
	"slices"
	"time"

	"github.com/google/uuid"

	"croft/internal/apierror"
	"croft/kv"
	"croft/oauth/account"
)

// Grant is one person's approval of one app. Deleting it invalidates its tokens.
type Grant struct {
	ID          uuid.UUID       `cbor:"ID"`
	Person      uuid.UUID       `cbor:"Person"`
	ClientID    string          `cbor:"ClientID"`
	ClientName  string          `cbor:"ClientName"`
	Destination string          `cbor:"Destination"`
	Scopes      []account.Scope `cbor:"Scopes"`
	Audience    string          `cbor:"Audience"`
	Created     time.Time       `cbor:"Created"`
	Refreshed   time.Time       `cbor:"Refreshed"`
	Expires     time.Time       `cbor:"Expires"`
	// Generation counts refreshes. RotatedAt holds the times of those within refreshGrace, oldest first.
	Generation int         `cbor:"Generation"`
	RotatedAt  []time.Time `cbor:"Spent"`
}

func (g Grant) key() kv.Key { return kv.ID(g.Person).ID(g.ID) }

// token is an access token or a refresh token.
type token struct {
	Grant      kv.Key          `cbor:"Grant"`
	Scopes     []account.Scope `cbor:"Scopes"`
	Generation int             `cbor:"Generation"`
	Issued     time.Time       `cbor:"Issued"`
	Expires    time.Time       `cbor:"Expires"`
}

var (
	grants        = kv.NewTable[Grant]("oauth_grants")         // by person, id
	accessTokens  = kv.NewTable[token]("oauth_access_tokens")  // by hash
	refreshTokens = kv.NewTable[token]("oauth_refresh_tokens") // by hash
)

// validToken is an unexpired token with its grant and identity.
type validToken struct {
	token
	grant    Grant
	identity account.Identity
}

func (s *Server) findToken(tx *kv.Tx, table kv.Table[token], secret string) (validToken, bool) {
	t, _ := table.Get(tx, account.HashSecret(secret))
	if s.hasExpired(t.Expires) {
		return validToken{}, false
	}
	grant, _ := grants.Get(tx, t.Grant)
	identity, err := account.ForToken(tx, grant.Person, grant.ID, t.Scopes)
	return validToken{t, grant, identity}, err == nil && grant.Audience == s.getAudience()
}

// ListGrants lists the apps that the caller has approved, newest first.
func (s *Server) ListGrants(identity account.Identity) ([]Grant, error) {
	person, err := requirePerson(identity)
	if err != nil {
		return nil, err
	}
	return kv.Read(s.db, func(tx *kv.Tx) ([]Grant, error) {
		active := slices.DeleteFunc(grants.ListRows(tx, kv.ID(person)), func(g Grant) bool { return s.hasExpired(g.Expires) })
		slices.Reverse(active)
		return active, nil
	})
}

// RevokeGrant immediately revokes one of the caller's grants and its tokens. It also revokes the API keys that derive from the
// grant, except those in keptKeyIDs.
func (s *Server) RevokeGrant(identity account.Identity, id uuid.UUID, keptKeyIDs ...uuid.UUID) error {
	person, err := requirePerson(identity)
	if err != nil {
		return err
	}
	return s.db.Update(func(tx *kv.Tx) error {
		grant, found := grants.Get(tx, Grant{Person: person, ID: id}.key())
		if !found {
			return apierror.NewNotFound()
		}
		s.deleteGrant(tx, grant, keptKeyIDs...)
		return nil
	})
}

func (s *Server) deleteGrant(tx *kv.Tx, grant Grant, keptKeyIDs ...uuid.UUID) {
	if grants.Has(tx, grant.key()) { // otherwise a replayed code would revoke the keys that the person kept
		grants.Delete(tx, grant.key())
		s.accounts.RevokeGrantKeys(tx, grant.Person, grant.ID, grant.ClientName, keptKeyIDs)
	}
}

// Reauthorize returns a current access for delegation, or a not_found error if its
// OAuth grant, API key or workspace membership has ended.
func (s *Server) Reauthorize(tx *kv.Tx, delegation account.Delegation) (account.Access, error) {
	if delegation.GrantID != uuid.Nil && !grants.Has(tx, Grant{Person: delegation.Actor.Person, ID: delegation.GrantID}.key()) {
		return account.Access{}, apierror.NewNotFound()
	}
	return account.OpenDelegation(tx, delegation)
}

// CheckAccess returns a not_found error if access has been revoked since it was opened. It is for requests that take long.
func (s *Server) CheckAccess(access account.Access) error {
	return s.db.View(func(tx *kv.Tx) error {
		_, err := s.Reauthorize(tx, access.Delegate())
		return err
	})
}
