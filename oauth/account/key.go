package account

import (
	"time"

	"github.com/google/uuid"

	"croft/internal/apierror"
	"croft/kv"
)

// KeyPrefix starts every API key.
const KeyPrefix = "croft_key_"

const maxKeysPerWorkspace = 1000

// APIKey describes a key. Only the secret's hash is stored.
type APIKey struct {
	ID      uuid.UUID `cbor:"ID"`
	Name    string    `cbor:"Name"`
	Suffix  string    `cbor:"Ending"` // the last characters of the secret, to tell keys apart
	Scopes  []Scope   `cbor:"Scopes"`
	Creator Actor     `cbor:"Maker"`
	Created time.Time `cbor:"Created"`
	Hash    kv.Key    `cbor:"Hash"`
	// AncestorIDs lists the OAuth grant and the API keys through which the key was created, oldest first.
	AncestorIDs []uuid.UUID `cbor:"ancestor_ids,omitempty"`
}

type keyRef struct {
	Workspace uuid.UUID `cbor:"Workspace"`
	ID        uuid.UUID `cbor:"ID"`
}

func (r keyRef) key() kv.Key { return kv.ID(r.Workspace).ID(r.ID) }

var (
	apiKeys       = kv.NewWorkspaceTable[APIKey]("api_keys")
	apiKeysByHash = kv.NewTable[keyRef]("api_keys_by_hash")
)

// AuthenticateKey returns the identity of an API key.
func (s *Service) AuthenticateKey(secret string) (Identity, error) {
	return kv.Read(s.db, func(tx *kv.Tx) (Identity, error) {
		ref, _ := apiKeysByHash.Get(tx, HashSecret(secret))
		key, found := apiKeys.Get(tx, ref.key())
		if !found {
			return Identity{}, apierror.New(Unauthenticated, "the API key is unknown or has been revoked").
				WithHint("Make a key in the workspace's settings, or with `croft admin key`.")
		}
		actor := Actor{Person: key.Creator.Person, Email: key.Creator.Email, Key: key.Name}
		return Identity{credential: byKey, actor: actor, scopes: newScopeSet(key.Scopes...), key: ref}, nil
	})
}

// CreateKey creates an API key for the workspace and returns its secret, which cannot be retrieved later.
func (s *Service) CreateKey(access Access, name string, scopes []Scope) (secret string, err error) {
	err = s.updateWithAccess(access, func(tx *kv.Tx, access Access) error {
		if err := access.identity.RequireInteractive(); err != nil {
			return err
		}
		secret, err = s.addKey(tx, access, name, newScopeSet(scopes...))
		return err
	})
	return secret, err
}

func (s *Service) addKey(tx *kv.Tx, access Access, name string, scopes scopeSet) (string, error) {
	name, err := normalizeName("key", name)
	if err != nil {
		return "", err
	}
	if len(apiKeys.ListRows(tx, kv.ID(access.workspace))) >= maxKeysPerWorkspace {
		return "", apierror.Limit("the workspace is at the limit of %d API keys", maxKeysPerWorkspace).WithHint("Revoke some in its settings.")
	}
	secret := NewSecret(KeyPrefix)
	key := APIKey{
		ID: kv.NewID(), Name: name, Suffix: secret[len(secret)-4:], Scopes: scopes.list(),
		Creator: access.Actor(), Created: s.clock.Now(), Hash: HashSecret(secret), AncestorIDs: getAncestorIDs(tx, access.identity),
	}
	ref := keyRef{Workspace: access.workspace, ID: key.ID}
	apiKeys.Put(tx, ref.key(), key)
	apiKeysByHash.Put(tx, key.Hash, ref)
	return secret, nil
}

// ListKeys lists the workspace's keys, oldest first.
func (s *Service) ListKeys(access Access) ([]APIKey, error) {
	if err := access.identity.RequireInteractive(); err != nil {
		return nil, err
	}
	return kv.Read(s.db, func(tx *kv.Tx) ([]APIKey, error) { return apiKeys.ListRows(tx, kv.ID(access.workspace)), nil })
}

// CanRevoke reports whether the caller created key, or administers its org.
func (a Access) CanRevoke(key APIKey) bool {
	return a.CanAdminister() || a.identity.isInteractive() && key.Creator.Person == a.Actor().Person
}

// RevokeKey immediately revokes a key, and the keys that derive from it, except those in keptKeyIDs.
func (s *Service) RevokeKey(access Access, id uuid.UUID, keptKeyIDs ...uuid.UUID) error {
	return s.updateWithAccess(access, func(tx *kv.Tx, access Access) error {
		key, found := apiKeys.Get(tx, kv.ID(access.workspace).ID(id))
		if !found {
			return apierror.NewNotFound()
		}
		if !access.CanRevoke(key) {
			return apierror.New(apierror.Forbidden, "only a key's maker, an admin or an owner can revoke it")
		}
		deleteKeys(tx, access.workspace, func(key APIKey) bool { return key.ID == id })
		access.Record(tx, s.clock.Now(), "Revoked the key "+key.Name)
		s.revokeDerivedKeys(tx, access.identity, findDerivedKeys(tx, listOrgWorkspaces(tx, access.OrgSlug()))[id], "the key "+key.Name, keptKeyIDs)
		return nil
	})
}

func deleteKeys(tx *kv.Tx, workspace uuid.UUID, matches func(APIKey) bool) {
	for _, key := range apiKeys.ListRows(tx, kv.ID(workspace)) {
		if matches(key) {
			apiKeys.Delete(tx, kv.ID(workspace).ID(key.ID))
			apiKeysByHash.Delete(tx, key.Hash)
		}
	}
}
