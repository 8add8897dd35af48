package filesystem

import (
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"croft/internal/apierror"
)

const (
	maxLinks = 40
	maxPath  = 4096
	maxFile  = 8 << 20 // bytes; the largest file that is read into memory
)

// resolve follows symlinks as the kernel would, and returns name's slash-separated path relative to the directory. The file
// need not exist. Callers open it through os.Root, which stays confined even if a symlink is swapped in.
func (d *Directory) resolve(name string) (string, error) {
	if len(name) > maxPath {
		return "", apierror.Limit("path must be at most %d bytes, got %d", maxPath, len(name))
	}
	outside := apierror.New(apierror.Forbidden, "%s is outside the folder", name).WithHint("Use a path inside %s; links that lead out of it are not followed.", d.path)
	at, pending := d.path, []string(nil)
	follow := func(target string) {
		if volume := filepath.VolumeName(target); filepath.IsAbs(target) {
			at, target = volume+string(filepath.Separator), target[len(volume):]
		}
		pending = append(strings.Split(filepath.ToSlash(target), "/"), pending...)
	}
	follow(name)
	for links := 0; len(pending) > 0; {
		next := filepath.Join(at, pending[0])
		pending = pending[1:]
		info, err := os.Lstat(next)
		if err == nil && d.isDataDir(info) {
			return "", newDataDirError(name)
		}
		if err != nil || info.Mode()&fs.ModeSymlink == 0 {
			at = next
			continue
		}
		// Symlinks under /proc resolve differently for each process.
		target, err := os.Readlink(next)
		if links++; err != nil || isWithin("/proc", next) {
			return "", outside
		} else if links > maxLinks {
			return "", apierror.Invalid("%s is a loop of links", name)
		}
		follow(target)
	}
	rel, err := filepath.Rel(d.path, at)
	if err != nil || !filepath.IsLocal(rel) {
		return "", outside
	}
	return filepath.ToSlash(rel), nil
}

func (d *Directory) isDataDir(info fs.FileInfo) bool { return os.SameFile(info, d.dataDir) }

func newDataDirError(name string) error {
	return apierror.New(apierror.Forbidden, "%s is in Croft's data directory, which chats cannot use", name)
}

// startupConfigNames hold configuration that git, a shell or ssh executes automatically.
var startupConfigNames = strings.Fields(".git .gitconfig .githooks .husky .config .ssh .envrc .profile .bashrc .bash_profile .zshrc .zshenv .zprofile")

// isSensitive reports whether every write to the resolved path rel needs approval.
func (d *Directory) isSensitive(rel string) bool {
	parts := append(strings.Split(strings.ToLower(rel), "/"), filepath.Base(d.path))
	return strings.Contains(strings.ToLower(filepath.ToSlash(d.path)), "/.git/") ||
		slices.ContainsFunc(parts, func(part string) bool { return slices.Contains(startupConfigNames, part) })
}

// openFile opens a regular file at a resolved path. It rejects a pipe or device without blocking.
func (d *Directory) openFile(rel string) (*os.File, fs.FileInfo, error) {
	file, err := d.root.OpenFile(rel, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, nil, describeError(rel, err)
	}
	info, err := file.Stat()
	switch {
	case err != nil:
	case info.IsDir():
		err = apierror.Invalid("%s is a directory", rel).WithHint("list_files shows what is in it.")
	case !info.Mode().IsRegular():
		err = apierror.Invalid("%s is a pipe or a device, not a file", rel)
	default:
		return file, info, nil
	}
	file.Close()
	return nil, nil, describeError(rel, err)
}

// loadFile reads a whole file of at most limit bytes.
func (d *Directory) loadFile(rel string, limit int64) ([]byte, fs.FileInfo, error) {
	file, info, err := d.openFile(rel)
	if err != nil {
		return nil, nil, err
	}
	defer file.Close()
	if info.Size() > limit {
		return nil, nil, apierror.Limit("%s is larger than the limit of %d MB", rel, limit>>20)
	}
	content := make([]byte, info.Size())
	_, err = io.ReadFull(file, content)
	return content, info, describeError(rel, err)
}
