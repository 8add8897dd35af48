// Package filesystem owns a chat's access to one local directory: the policy for opening it, the tools that read and change
// it, and reverts. File tools cannot access paths outside it or inside Croft's data directory.
package filesystem

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"croft/internal/apierror"
)

// Policy determines which directories the operator may attach.
type Policy struct {
	Anywhere bool     // true on a loopback server
	Roots    []string // --allow-folders
	DataDir  string
}

// Directory is an open directory. It is safe for concurrent use.
type Directory struct {
	path             string
	root             *os.Root
	dataDir          fs.FileInfo   // Croft's data directory, compared with os.SameFile because names can differ in case
	dataDirAncestors []fs.FileInfo // the data directory and its ancestors
}

// IsEnabled reports whether any directory can be opened.
func (p Policy) IsEnabled() bool { return p.Anywhere || len(p.Roots) > 0 }

// Open opens a directory, given as an absolute path or one that starts with ~.
func (p Policy) Open(dir string) (*Directory, error) {
	if !p.IsEnabled() {
		return nil, apierror.New(apierror.Forbidden, "local folders are off on this server").WithHint("Start it with --allow-folders DIR.")
	}
	if dir = expandHome(dir); !filepath.IsAbs(dir) {
		return nil, apierror.Invalid("%q is not a full path", dir).WithHint("Start it with / or ~/.")
	}
	resolved, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return nil, describeError(dir, err)
	}
	if !p.Anywhere && !slices.ContainsFunc(p.Roots, func(root string) bool {
		root, err := resolveRealPath(expandHome(root))
		return err == nil && isWithin(root, resolved)
	}) {
		return nil, apierror.New(apierror.Forbidden, "%s is not in a folder that this server allows: %s", dir, strings.Join(p.Roots, ", "))
	}
	ancestors := statAncestors(resolved)
	if len(ancestors) == 0 || !ancestors[0].IsDir() {
		return nil, apierror.Invalid("%s is not a folder", dir)
	}
	d := &Directory{path: resolved}
	if p.DataDir != "" {
		data, err := resolveRealPath(p.DataDir)
		if err == nil {
			d.dataDir, err = os.Stat(data)
		}
		if err != nil {
			return nil, err
		}
		if d.dataDirAncestors = statAncestors(data); slices.ContainsFunc(ancestors, d.isDataDir) {
			return nil, newDataDirError(dir)
		}
	}
	if d.root, err = os.OpenRoot(resolved); err != nil {
		return nil, describeError(dir, err)
	}
	return d, nil
}

// Path returns the absolute path, with symlinks resolved.
func (d *Directory) Path() string { return d.path }

// Close closes the directory.
func (d *Directory) Close() error { return d.root.Close() }

func expandHome(dir string) string {
	if home, err := os.UserHomeDir(); err == nil && (dir == "~" || strings.HasPrefix(dir, "~/")) {
		return home + dir[1:]
	}
	return dir
}

func resolveRealPath(dir string) (string, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(dir)
}

func isWithin(dir, path string) bool {
	rel, err := filepath.Rel(dir, path)
	return err == nil && filepath.IsLocal(rel)
}

// statAncestors returns the file info of path and of each of its ancestors.
func statAncestors(path string) (infos []fs.FileInfo) {
	for previous := ""; path != previous; previous, path = path, filepath.Dir(path) {
		if info, err := os.Stat(path); err == nil {
			infos = append(infos, info)
		}
	}
	return infos
}

// describeError converts a filesystem error into an API error that names the path.
func describeError(name string, err error) error {
	switch {
	case err == nil || apierror.GetCode(err) != "":
		return err
	case errors.Is(err, fs.ErrNotExist):
		return apierror.New(apierror.NotFound, "%s does not exist", name)
	}
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return apierror.Invalid("%s: %v", name, err)
}
