// Package document stores named JSON values for a workspace or its org. A workspace's read falls back
// to the org's document of the same name.
package document

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"time"
	"unicode/utf8"

	"github.com/google/uuid"

	"croft/assets"
	"croft/internal/apierror"
	"croft/internal/limits"
	"croft/kv"
	"croft/oauth/account"
)

// Document is a JSON value with its hash, which Put accepts as expectedHash.
type Document struct {
	Value json.RawMessage `json:"value"`
	Hash  string          `json:"hash"`
}

// Info describes a document without its value.
type Info struct {
	Name      string    `json:"name"`
	Hash      string    `json:"hash"`
	Size      int64     `json:"size"`
	UpdatedAt time.Time `json:"updated_at"`
}

// Prepared is a checked document that has not been stored. Only Prepare makes one.
type Prepared struct {
	info  Info
	value []byte
}

// Both tables are keyed by owner and name. The owner is a workspace or an org.
var (
	documentInfos  = kv.NewWorkspaceTable[Info]("document_infos")
	documentValues = kv.NewWorkspaceTable[[]byte]("document_values")
)

// Prepare checks and hashes a value. Call it before the transaction.
func Prepare(name string, value json.RawMessage) (Prepared, error) {
	if err := assets.CheckName("document", name); err != nil {
		return Prepared{}, err
	}
	if err := limits.CheckValue("the document", value); err != nil {
		return Prepared{}, err
	}
	var compact bytes.Buffer
	if err := json.Compact(&compact, value); err != nil {
		return Prepared{}, apierror.Invalid("the value of document %q is not JSON: %v", name, err)
	}
	if !utf8.Valid(value) {
		return Prepared{}, apierror.Invalid("the value of document %q is not UTF-8 text", name)
	}
	sum := sha256.Sum256(compact.Bytes())
	info := Info{Name: name, Hash: hex.EncodeToString(sum[:]), Size: int64(compact.Len())}
	return Prepared{info: info, value: compact.Bytes()}, nil
}

// Get returns the workspace's document, else the org's, else a not_found error.
func Get(tx *kv.Tx, access account.Access, name string) (Document, error) {
	if err := access.Require(account.DataRead); err != nil {
		return Document{}, err
	}
	return getDocument(tx, name, access.Workspace(), access.Org())
}

// Put stores a document in the workspace. A non-empty expectedHash must
// be the hash that Get would give.
func Put(tx *kv.Tx, access account.Access, prepared Prepared, expectedHash string) (hash string, err error) {
	if err := access.Require(account.DataWrite); err != nil {
		return "", err
	}
	return putDocument(tx, prepared, expectedHash, access.Workspace(), access.Org())
}

// Delete removes the workspace's document, never the org's.
func Delete(tx *kv.Tx, access account.Access, name string) (deleted bool, err error) {
	if err := access.Require(account.DataWrite); err != nil {
		return false, err
	}
	if deleted = deleteDocument(tx, access.Workspace(), name); deleted {
		access.Record(tx, time.Now(), "Deleted the document "+name)
	}
	return deleted, nil
}

// List returns the workspace's own documents whose names start with
// prefix and sort after the given name. A limit of 0 means all.
func List(tx *kv.Tx, access account.Access, prefix, after string, limit int) ([]Info, error) {
	if err := access.Require(account.DataRead); err != nil {
		return nil, err
	}
	return assets.ListByName(tx, documentInfos, access.Workspace(), prefix, after, limit), nil
}

// GetHash returns the hash that Get would return, or "" if there is no such document. It checks no scope.
func GetHash(tx *kv.Tx, access account.Access, name string) string {
	info, _, _ := findDocument(tx, name, []uuid.UUID{access.Workspace(), access.Org()})
	return info.Hash
}

// ScanValues calls visit with the value of every document of the workspace and of its org. It checks no scope.
func ScanValues(tx *kv.Tx, access account.Access, visit func(value []byte)) {
	for _, owner := range []uuid.UUID{access.Workspace(), access.Org()} {
		for _, value := range documentValues.Scan(tx, kv.ID(owner)) {
			visit(value)
		}
	}
}

// findDocument returns the document of the first owner that has one of that name.
func findDocument(tx *kv.Tx, name string, owners []uuid.UUID) (info Info, key kv.Key, found bool) {
	for _, owner := range owners {
		key = assets.BuildNameKey(owner, name)
		if info, found = documentInfos.Get(tx, key); found {
			break
		}
	}
	return info, key, found
}

func getDocument(tx *kv.Tx, name string, owners ...uuid.UUID) (Document, error) {
	info, key, found := findDocument(tx, name, owners)
	if !found {
		return Document{}, apierror.NewNotFound()
	}
	value, _ := documentValues.Get(tx, key)
	return Document{Value: value, Hash: info.Hash}, nil
}

// putDocument writes under the first of the owners.
func putDocument(tx *kv.Tx, prepared Prepared, expectedHash string, owners ...uuid.UUID) (string, error) {
	info := prepared.info
	if expectedHash != "" {
		if current, _, _ := findDocument(tx, info.Name, owners); current.Hash != expectedHash {
			return "", apierror.New(apierror.Conflict, "document %q has changed or been deleted: expected_hash %.80q is not its current hash", info.Name, expectedHash).
				WithHint("Read it again, redo your change, and pass its present hash as expected_hash.")
		}
	}
	info.UpdatedAt = time.Now().UTC()
	key := assets.BuildNameKey(owners[0], info.Name)
	tx.RequireSpace(owners[0])
	documentInfos.Put(tx, key, info)
	documentValues.Put(tx, key, prepared.value)
	return info.Hash, nil
}

func deleteDocument(tx *kv.Tx, owner uuid.UUID, name string) bool {
	key := assets.BuildNameKey(owner, name)
	found := documentInfos.Has(tx, key)
	documentInfos.Delete(tx, key)
	documentValues.Delete(tx, key)
	return found
}
