package filesystem

import (
	"bytes"
	"context"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"croft/agent/shell"
	"croft/internal/childenv"
)

const (
	maxGlobMatches = 10_000
	maxGlobDepth   = 4
)

func (d *Directory) classifyCommand(command string) shell.Classification {
	resolved := func(predicate func(rel string) bool) func(string) bool {
		return func(name string) bool {
			rel, err := d.resolve(name)
			return err == nil && predicate(rel)
		}
	}
	return shell.Environment{
		IsReadable:       resolved(func(rel string) bool { return !d.isSpecial(rel) }),
		IsTreeReadable:   resolved(d.excludesDataDir),
		IsRegularFile:    resolved(d.isFile),
		IsWritableByRule: resolved(func(rel string) bool { return !d.isSensitive(rel) }),
		IsSafeRepository: resolved(d.isSafeRepository),
		ExpandGlob:       d.expandGlob,
	}.Classify(command)
}

func (d *Directory) isSpecial(rel string) bool {
	info, err := d.root.Stat(rel)
	return err == nil && info.Mode()&(fs.ModeNamedPipe|fs.ModeDevice|fs.ModeSocket) != 0
}

func (d *Directory) excludesDataDir(rel string) bool {
	info, err := d.root.Stat(rel)
	return err != nil || !slices.ContainsFunc(d.dataDirAncestors, func(ancestor fs.FileInfo) bool { return os.SameFile(ancestor, info) })
}

var literalGlob = strings.NewReplacer("*", "[*]", "?", "[?]", "[", "[[]", `\`, `\\`)

// expandGlob expands pattern as a shell would, following symlinks, so that each match can be checked.
func (d *Directory) expandGlob(pattern string) ([]string, bool) {
	root := filepath.ToSlash(d.path) + "/"
	pattern = strings.TrimPrefix(pattern, root)
	if path.IsAbs(pattern) || strings.Count(pattern, "*/") > maxGlobDepth {
		return nil, false
	}
	matches, err := filepath.Glob(literalGlob.Replace(root) + path.Clean(pattern))
	for i, match := range matches {
		matches[i] = strings.TrimPrefix(filepath.ToSlash(match), root)
	}
	return matches, err == nil && len(matches) <= maxGlobMatches
}

// safeGitSetting matches the repository settings that name neither a program nor another path.
var safeGitSetting = regexp.MustCompile(`^(core\.(repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|precomposeunicode|symlinks|autocrlf|eol|hookspath)` +
	`|remote\..+\.(url|pushurl|fetch|tagopt|prune|gh-resolved)|(branch|user|pull|push|init|color|gc)\..+|commit\.gpgsign|lfs\.repositoryformatversion)$`)

// isSafeRepository reports whether git, run in dir, would use a repository at the directory's root that has only safe settings
// and no submodules, which have their own settings. The operator's global settings are trusted.
func (d *Directory) isSafeRepository(dir string) bool {
	for ; dir != "."; dir = path.Dir(dir) {
		if d.exists(dir+"/.git") || d.exists(dir+"/HEAD") {
			return false
		}
	}
	infos, err := d.readDir(".git")
	if err != nil || !d.isFile(".git/config") || !d.excludesDataDir(".") || d.exists("HEAD") || d.exists(".git/commondir") || d.exists(".git/objects/info/alternates") ||
		slices.ContainsFunc(infos, func(info fs.FileInfo) bool { return info.Mode()&fs.ModeSymlink != 0 && info.Name() != "hooks" }) {
		return false
	}
	names, err := d.runGit("config", "--file", filepath.Join(d.path, ".git/config"), "--no-includes", "--list", "--name-only")
	if err != nil {
		return false
	}
	for name := range strings.Lines(string(names)) {
		if !safeGitSetting.MatchString(strings.TrimSuffix(name, "\n")) {
			return false
		}
	}
	index, err := d.runGit("ls-files", "--stage")
	return err == nil && !bytes.HasPrefix(index, []byte("160000 ")) && !bytes.Contains(index, []byte("\n160000 "))
}

func (d *Directory) runGit(args ...string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	command := exec.CommandContext(ctx, "git", args...)
	command.Dir, command.Env = d.path, d.getReadOnlyEnv()
	return command.Output()
}

// getReadOnlyEnv returns the environment for a command that runs without approval. PATH excludes the directory, git hooks are
// disabled, and git does not search parent directories.
func (d *Directory) getReadOnlyEnv() []string {
	dirs := slices.DeleteFunc(filepath.SplitList(os.Getenv("PATH")), func(dir string) bool {
		_, err := d.resolve(dir)
		return err == nil || !filepath.IsAbs(dir) || isWithin(d.path, dir)
	})
	return append(childenv.GetAllowedVariables(),
		"PATH="+strings.Join(append(dirs, "/usr/bin", "/bin"), string(filepath.ListSeparator)),
		"GIT_OPTIONAL_LOCKS=0", "GIT_CEILING_DIRECTORIES="+filepath.Dir(d.path), "GIT_CONFIG_COUNT=2",
		"GIT_CONFIG_KEY_0=core.hooksPath", "GIT_CONFIG_VALUE_0="+os.DevNull,
		"GIT_CONFIG_KEY_1=core.fsmonitor", "GIT_CONFIG_VALUE_1=false")
}
