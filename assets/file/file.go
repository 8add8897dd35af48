// Package file stores files: names in kv, and immutable content on disk under its SHA-256 hash.
// It also owns upload tokens, and the sweep that removes unreferenced content.
package file

import (
	"io"
	"sync"
	"time"

	"github.com/google/uuid"
	"github.com/jonboulle/clockwork"

	"croft/assets"
	"croft/internal/apierror"
	"croft/kv"
	"croft/oauth/account"
)

// Handle identifies a file's content. It stays valid after its name is replaced or deleted, until Sweep removes the content.
type Handle struct {
	Name        string `json:"name"`
	Hash        string `json:"hash"`
	Size        int64  `json:"size"`
	ContentType string `json:"content_type"`
}

// contentUse counts the names that link to one content hash, and records when the count last changed.
type contentUse struct {
	Names     int       `cbor:"Names"`
	ChangedAt time.Time `cbor:"ChangedAt"`
}

var (
	fileNames   = kv.NewWorkspaceTable[Handle]("file_names")
	contentUses = kv.NewWorkspaceTable[contentUse]("file_content_uses")
)

// Store keeps names in kv, and content in dir/workspace/hash.
type Store struct {
	db    *kv.DB
	dir   string
	clock clockwork.Clock
	// renameMu prevents Sweep from removing content that Stage has just written again.
	renameMu sync.Mutex
}

// NewStore returns a store under dir, which is created on the first write.
func NewStore(db *kv.DB, dir string, clock clockwork.Clock) *Store {
	return &Store{db: db, dir: dir, clock: clock}
}

// Put stores content under a name.
func (f *Store) Put(access account.Access, name, contentType string, content io.Reader) (Handle, error) {
	handle, err := f.Stage(access, name, contentType, content)
	if err != nil {
		return Handle{}, err
	}
	return handle, f.db.Update(func(tx *kv.Tx) error { return f.Link(tx, access, handle) })
}

// Link makes the handle's name refer to its content, which must exist in this workspace.
func (f *Store) Link(tx *kv.Tx, access account.Access, handle Handle) error {
	if err := access.Require(account.DataWrite); err != nil {
		return err
	}
	handle, err := handle.normalize()
	if err != nil {
		return err
	}
	workspace := access.Workspace()
	if _, err := f.findContentPath(workspace, handle); err != nil {
		return err
	}
	f.unlink(tx, workspace, handle.Name)
	fileNames.Put(tx, assets.BuildNameKey(workspace, handle.Name), handle)
	f.adjustNameCount(tx, workspace, handle.Hash, 1)
	return nil
}

// Get returns the handle under a name, or a not_found error.
func (f *Store) Get(tx *kv.Tx, access account.Access, name string) (Handle, error) {
	if err := access.Require(account.DataRead); err != nil {
		return Handle{}, err
	}
	handle, found := fileNames.Get(tx, assets.BuildNameKey(access.Workspace(), name))
	if !found {
		return Handle{}, apierror.NewNotFound()
	}
	return handle, nil
}

// GetHash returns the content hash of the named file, or "" if there is no such file. It checks no scope.
func GetHash(tx *kv.Tx, access account.Access, name string) string {
	handle, _ := fileNames.Get(tx, assets.BuildNameKey(access.Workspace(), name))
	return handle.Hash
}

// Delete removes a name. Its content stays until Sweep.
func (f *Store) Delete(tx *kv.Tx, access account.Access, name string) (deleted bool, err error) {
	if err := access.Require(account.DataWrite); err != nil {
		return false, err
	}
	if deleted = f.unlink(tx, access.Workspace(), name); deleted {
		access.Record(tx, f.clock.Now(), "Deleted the file "+name)
	}
	return deleted, nil
}

// List returns the files whose names start with prefix and sort after the given
// name. A limit of 0 means all.
func (f *Store) List(tx *kv.Tx, access account.Access, prefix, after string, limit int) ([]Handle, error) {
	if err := access.Require(account.DataRead); err != nil {
		return nil, err
	}
	return assets.ListByName(tx, fileNames, access.Workspace(), prefix, after, limit), nil
}

func (f *Store) unlink(tx *kv.Tx, workspace uuid.UUID, name string) bool {
	key := assets.BuildNameKey(workspace, name)
	handle, found := fileNames.Get(tx, key)
	if found {
		fileNames.Delete(tx, key)
		f.adjustNameCount(tx, workspace, handle.Hash, -1)
	}
	return found
}

func (f *Store) adjustNameCount(tx *kv.Tx, workspace uuid.UUID, hash string, delta int) {
	key := assets.BuildNameKey(workspace, hash)
	use, _ := contentUses.Get(tx, key)
	contentUses.Put(tx, key, contentUse{Names: use.Names + delta, ChangedAt: f.clock.Now()})
}
