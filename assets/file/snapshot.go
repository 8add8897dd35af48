package file

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"github.com/google/uuid"

	"croft/kv"
	"croft/oauth/account"
)

// Snapshot calls saveFile for all stored content. Content is immutable and is stored before it is named, so this covers an
// earlier snapshot of kv, provided that no sweep has begun since. It fails if a named file's content is missing, or any content
// differs from its hash.
func (f *Store) Snapshot(saveFile func(path string) error) error {
	if err := f.db.View(f.checkNamedContent); err != nil {
		return err
	}
	return fs.WalkDir(os.DirFS(f.dir), ".", func(name string, _ fs.DirEntry, err error) error {
		if err == nil && contentHashPattern.MatchString(path.Base(name)) {
			if err = f.verifyContent(name); err == nil {
				err = saveFile(filepath.Join(f.dir, name))
			}
		}
		if errors.Is(err, fs.ErrNotExist) { // the directory does not exist yet, or a sweep removed this file
			return nil
		}
		return err
	})
}

func (f *Store) checkNamedContent(tx *kv.Tx) error {
	for key, handle := range fileNames.Scan(tx, nil) {
		workspace := uuid.UUID(key[:len(uuid.Nil)])
		if _, err := f.findContentPath(workspace, handle); err != nil {
			// A deleted workspace's content is removed before its names.
			if access, deleted := account.ForWorkflow(tx, workspace); deleted == nil {
				return fmt.Errorf("the content of file %q in workspace %s is missing or truncated; put the file again, or delete it", handle.Name, access.Path())
			}
		}
	}
	return nil
}

// verifyContent takes a path of the form workspace/hash.
func (f *Store) verifyContent(name string) error {
	file, err := os.Open(filepath.Join(f.dir, name))
	if err != nil {
		return err
	}
	defer file.Close()
	digest := sha256.New()
	if _, err := io.Copy(digest, file); err != nil || hex.EncodeToString(digest.Sum(nil)) == path.Base(name) {
		return err
	}
	workspace, _ := uuid.Parse(path.Dir(name)) // another name parses as uuid.Nil
	access, _ := kv.Read(f.db, func(tx *kv.Tx) (account.Access, error) { return account.ForWorkflow(tx, workspace) })
	return fmt.Errorf("file content %s of workspace %s does not match its SHA-256; copy it from a backup, or remove it", file.Name(), access.Path())
}
