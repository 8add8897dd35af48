package filesystem

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"sync"

	"croft/agent/diff"
	"croft/internal/apierror"
	"croft/internal/disk"
)

// writeMutex makes checking and replacing a file atomic across all chats.
var writeMutex sync.Mutex

// fileState is the content and mode at a path.
type fileState struct {
	exists  bool
	content []byte
	mode    fs.FileMode
}

func (s fileState) hasSameContent(other fileState) bool {
	return s.exists == other.exists && bytes.Equal(s.content, other.content)
}

func getStateBefore(c diff.Change) fileState {
	return fileState{!c.Created, c.Before, cmp.Or(c.OldMode, c.Mode)}
}
func getStateAfter(c diff.Change) fileState { return fileState{!c.Deleted, c.After, c.Mode} }

// readState reads a path that was resolved earlier. It fails if the path now resolves to another file.
func (d *Directory) readState(rel string) (fileState, error) {
	if resolved, err := d.resolve(rel); err != nil {
		return fileState{}, err
	} else if resolved != rel {
		return fileState{}, apierror.New(apierror.Conflict, "%s now leads to another file, %s", rel, resolved)
	}
	content, info, err := d.loadFile(rel, maxFile)
	if apierror.GetCode(err) == apierror.NotFound {
		return fileState{}, nil
	} else if err != nil {
		return fileState{}, err
	}
	return fileState{true, content, info.Mode().Perm()}, nil
}

// Apply applies c atomically and durably. It is idempotent. A file that matches neither c.Before nor c.After is a conflict.
func (d *Directory) Apply(c diff.Change) error {
	if c.Omitted {
		return apierror.Invalid("the content of %s was not kept", c.Path)
	}
	writeMutex.Lock()
	defer writeMutex.Unlock()
	current, err := d.readState(c.Path)
	next := getStateAfter(c)
	if err != nil || current.hasSameContent(next) {
		return err
	}
	if !current.hasSameContent(getStateBefore(c)) {
		return apierror.New(apierror.Conflict, "%s changed after this edit was prepared, so nothing was written", c.Path).WithHint("Read it again and redo the edit.")
	}
	next.mode = cmp.Or(current.mode, next.mode)
	return d.writeState(c.Path, next)
}

func (d *Directory) writeState(rel string, s fileState) error {
	var err error
	dirs := []string{path.Dir(rel)}
	if s.exists {
		// A new directory is durable only after its parent is synced.
		for dir := dirs[0]; dir != "." && !d.exists(dir); {
			dir = path.Dir(dir)
			dirs = append(dirs, dir)
		}
		err = d.replaceFile(rel, s)
	} else {
		err = d.root.Remove(rel)
	}
	if err != nil {
		return describeError(rel, err)
	}
	for i, dir := range dirs {
		dirs[i] = filepath.Join(d.path, dir)
	}
	return describeError(rel, disk.SyncDirs(dirs...))
}

func (d *Directory) exists(rel string) bool {
	_, err := d.root.Lstat(rel)
	return err == nil
}

func (d *Directory) replaceFile(rel string, s fileState) error {
	if err := d.root.MkdirAll(path.Dir(rel), 0o777); err != nil {
		return err
	}
	// The name is deterministic, so a retry removes a temporary file left by a crash.
	temp := path.Join(path.Dir(rel), fmt.Sprintf(".croft-%.8x.tmp", sha256.Sum256([]byte(rel))))
	_ = d.root.Remove(temp)
	file, err := d.root.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, cmp.Or(s.mode.Perm(), 0o666))
	if err != nil {
		return err
	}
	if _, err = file.Write(s.content); err == nil && s.mode != 0 {
		err = file.Chmod(s.mode.Perm())
	}
	if err = errors.Join(err, file.Sync(), file.Close()); err == nil {
		err = d.root.Rename(temp, rel)
	}
	if err != nil {
		_ = d.root.Remove(temp)
	}
	return err
}
