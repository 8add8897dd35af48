package account

import (
	"slices"

	"github.com/google/uuid"

	"croft/kv"
)

// DerivedKey is an API key that workspace_create returned to an OAuth grant or to another key.
type DerivedKey struct {
	APIKey
	Workspace Workspace
}

// getAncestorIDs returns the AncestorIDs of a key that the caller creates.
func getAncestorIDs(tx *kv.Tx, caller Identity) []uuid.UUID {
	switch caller.credential {
	case byToken:
		return []uuid.UUID{caller.grantID}
	case byKey:
		parent, _ := apiKeys.Get(tx, caller.key.key())
		return append(parent.AncestorIDs, parent.ID)
	default:
		return nil
	}
}

// DerivedKeys maps the id of an OAuth grant or an API key to the keys that derive from it, directly or through other keys.
type DerivedKeys map[uuid.UUID][]DerivedKey

func findDerivedKeys(tx *kv.Tx, searched []Workspace) DerivedKeys {
	derived := DerivedKeys{}
	for _, workspace := range searched {
		for _, key := range apiKeys.ListRows(tx, kv.ID(workspace.ID)) {
			for _, ancestorID := range key.AncestorIDs {
				derived[ancestorID] = append(derived[ancestorID], DerivedKey{key, workspace})
			}
		}
	}
	return derived
}

// ListDerivedKeys returns the derived keys in all workspaces that the caller can open. That includes every key that
// derives from a grant or key which the caller can revoke, since a key is deleted when its maker loses its workspace.
func (s *Service) ListDerivedKeys(identity Identity) (DerivedKeys, error) {
	if err := identity.RequireInteractive(); err != nil {
		return nil, err
	}
	return kv.Read(s.db, func(tx *kv.Tx) (DerivedKeys, error) {
		return findDerivedKeys(tx, listAccessibleWorkspaces(tx, identity)), nil
	})
}

// RevokeGrantKeys revokes the keys that derive from an OAuth grant of personID, except those in keptKeyIDs.
func (s *Service) RevokeGrantKeys(tx *kv.Tx, personID, grantID uuid.UUID, clientName string, keptKeyIDs []uuid.UUID) {
	owner, err := ForToken(tx, personID, grantID, nil)
	if err != nil { // the account was deleted, together with its keys
		return
	}
	s.revokeDerivedKeys(tx, owner, findDerivedKeys(tx, listAccessibleWorkspaces(tx, owner))[grantID], "the app "+clientName, keptKeyIDs)
}

func (s *Service) revokeDerivedKeys(tx *kv.Tx, caller Identity, keys []DerivedKey, ancestorName string, keptKeyIDs []uuid.UUID) {
	for _, derived := range keys {
		if !slices.Contains(keptKeyIDs, derived.ID) {
			deleteKeys(tx, derived.Workspace.ID, func(key APIKey) bool { return key.ID == derived.ID })
			derived.Workspace.newAccess(caller).Record(tx, s.clock.Now(), "Revoked the key "+derived.Name+", together with "+ancestorName)
		}
	}
}
