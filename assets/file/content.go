package file

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"mime"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/google/uuid"

	"croft/assets"
	"croft/internal/apierror"
	"croft/internal/disk"
	"croft/internal/limits"
	"croft/oauth/account"
)

var contentHashPattern = regexp.MustCompile(`^[0-9a-f]{64}$`)

// Stage streams content to disk durably, without naming it yet. An empty
// contentType is taken from the name's extension.
func (f *Store) Stage(access account.Access, name, contentType string, content io.Reader) (Handle, error) {
	if err := access.Require(account.DataWrite); err != nil {
		return Handle{}, err
	}
	handle, err := Handle{Name: name, ContentType: contentType}.normalize()
	if err != nil {
		return Handle{}, err
	}
	dir := f.getWorkspaceDir(access.Workspace())
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return Handle{}, err
	}
	temporary, err := os.CreateTemp(dir, "incoming-")
	if err != nil {
		return Handle{}, err
	}
	defer os.Remove(temporary.Name())
	defer temporary.Close()

	content = f.db.MeterReader(access.Workspace(), content, access.IsWorkflow())
	digest := sha256.New()
	handle.Size, err = io.Copy(io.MultiWriter(temporary, digest), io.LimitReader(content, limits.File+1))
	if err != nil {
		return Handle{}, fmt.Errorf("store file %q: %w", name, err)
	}
	if handle.Size > limits.File {
		return Handle{}, apierror.Limit("file %q exceeds the limit of %d MB", name, limits.File/limits.MB)
	}
	handle.Hash = hex.EncodeToString(digest.Sum(nil))
	if err := f.commitFile(temporary, filepath.Join(dir, handle.Hash)); err != nil {
		return Handle{}, fmt.Errorf("store file %q: %w", name, err)
	}
	return handle, nil
}

// commitFile renames a temporary file to target, and syncs it and each directory that may be new.
func (f *Store) commitFile(temporary *os.File, target string) error {
	now := f.clock.Now()
	if err := errors.Join(os.Chtimes(temporary.Name(), now, now), temporary.Sync(), temporary.Close()); err != nil {
		return err
	}
	f.renameMu.Lock()
	err := os.Rename(temporary.Name(), target)
	f.renameMu.Unlock()
	return errors.Join(err, disk.SyncDirs(filepath.Dir(target), f.dir, filepath.Dir(f.dir)))
}

// Open returns the content of a handle, which may come from workflow code.
// Content that this workspace does not hold is a not_found error.
func (f *Store) Open(access account.Access, handle Handle) (*os.File, error) {
	if err := access.Require(account.DataRead); err != nil {
		return nil, err
	}
	name, err := f.findContentPath(access.Workspace(), handle)
	if err != nil {
		return nil, err
	}
	return os.Open(name)
}

// findContentPath checks that content with the handle's hash and size exists, and returns its path.
func (f *Store) findContentPath(workspace uuid.UUID, handle Handle) (string, error) {
	if !contentHashPattern.MatchString(handle.Hash) {
		return "", apierror.NewNotFound()
	}
	name := filepath.Join(f.getWorkspaceDir(workspace), handle.Hash)
	info, err := os.Stat(name)
	if errors.Is(err, fs.ErrNotExist) || err == nil && info.Size() != handle.Size {
		return "", apierror.NewNotFound()
	}
	return name, err
}

// DropWorkspace removes a workspace's content. kv's DropWorkspace removes its names.
func (f *Store) DropWorkspace(workspace uuid.UUID) error {
	return os.RemoveAll(f.getWorkspaceDir(workspace))
}

func (f *Store) getWorkspaceDir(workspace uuid.UUID) string {
	return filepath.Join(f.dir, workspace.String())
}

// normalize validates the name, and formats the content type so that it is safe in a header.
func (h Handle) normalize() (Handle, error) {
	if err := assets.CheckName("file", h.Name); err != nil {
		return h, err
	}
	if !fs.ValidPath(h.Name) || h.Name == "." {
		return h, apierror.Invalid(`the file's name %q has an empty, "." or ".." part`, h.Name).
			WithHint(`Use a name such as "reports/march.csv".`)
	}
	contentType := cmp.Or(h.ContentType, mime.TypeByExtension(path.Ext(h.Name)), "application/octet-stream")
	mediaType, parameters, err := mime.ParseMediaType(contentType)
	if err != nil || !strings.Contains(mediaType, "/") || len(contentType) > assets.MaxNameBytes {
		return h, apierror.Invalid(`content_type %.80q is not a media type such as "text/csv"`, contentType)
	}
	h.ContentType = mime.FormatMediaType(mediaType, parameters)
	return h, nil
}
