package filesystem

import (
	"context"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"

	"github.com/bmatcuk/doublestar/v4"
)

// maxEntries bounds one walk.
const maxEntries = 100_000

// A walker visits files. It does not follow symlinks, and skips .git, Croft's data directory and ignored paths.
type walker struct {
	*Directory
	ignores    map[string][]ignoreRule // cached by directory
	unreadable []string
	entryCount int
}

func (d *Directory) newWalker() *walker {
	return &walker{Directory: d, ignores: map[string][]ignoreRule{}}
}

func (w *walker) isTruncated() bool { return w.entryCount > maxEntries }

// walk visits the files below dir, breadth first, until visit returns false.
func (w *walker) walk(ctx context.Context, dir string, visit func(rel string, info fs.FileInfo) bool) error {
	for queue := []string{dir}; len(queue) > 0; queue = queue[1:] {
		infos, err := w.readDir(queue[0])
		if err != nil {
			w.unreadable = append(w.unreadable, queue[0])
		}
		rules := w.getIgnoreRules(queue[0])
		for _, info := range infos {
			if w.entryCount++; w.isTruncated() || ctx.Err() != nil {
				return ctx.Err()
			}
			switch rel := path.Join(queue[0], info.Name()); {
			case info.Name() == ".git" || isIgnored(rules, rel, info.IsDir()):
			case info.IsDir():
				queue = append(queue, rel)
			case !visit(rel, info):
				return nil
			}
		}
	}
	return nil
}

// readDir lists a directory, sorted by name, without Croft's data directory.
func (d *Directory) readDir(rel string) ([]fs.FileInfo, error) {
	dir, err := d.root.OpenFile(rel, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, describeError(rel, err)
	}
	defer dir.Close()
	infos, err := dir.Readdir(0)
	slices.SortFunc(infos, func(a, b fs.FileInfo) int { return strings.Compare(a.Name(), b.Name()) })
	return slices.DeleteFunc(infos, d.isDataDir), describeError(rel, err)
}

// An ignoreRule is one line of a .gitignore. go-git's matcher is not used, because it differs from git: see
// TestIgnorePatternsMatchGit.
type ignoreRule struct {
	base                       string // the .gitignore's directory with a trailing slash, or "" at the root
	pattern                    string
	negated, dirOnly, anchored bool
}

// getIgnoreRules returns the rules that apply in dir, lowest priority first.
func (w *walker) getIgnoreRules(dir string) []ignoreRule {
	rules, known := w.ignores[dir]
	if known {
		return rules
	}
	base := ""
	if dir != "." {
		base, rules = dir+"/", slices.Clip(w.getIgnoreRules(path.Dir(dir)))
	}
	content, _, _ := w.loadFile(base+".gitignore", 1<<20) // most directories have none
	for line := range strings.Lines(strings.TrimPrefix(string(content), "\uFEFF")) {
		if line = strings.TrimRight(line, " \r\n"); line == "" || line[0] == '#' {
			continue
		}
		rule := ignoreRule{base: base}
		line, rule.negated = strings.CutPrefix(line, "!")
		line, rule.dirOnly = strings.CutSuffix(line, "/")
		rule.anchored = strings.Contains(line, "/")
		if strings.HasSuffix(line, "/**") {
			line += "/*" // in git, dir/** matches the contents but not dir itself
		}
		rule.pattern = literalBraces.Replace(strings.TrimPrefix(line, "/"))
		rules = append(rules, rule)
	}
	w.ignores[dir] = rules
	return rules
}

var literalBraces = strings.NewReplacer("{", `\{`, "}", `\}`)

func isIgnored(rules []ignoreRule, rel string, isDir bool) bool {
	base := path.Base(rel)
	for _, rule := range slices.Backward(rules) {
		name := base
		if rule.anchored {
			name = rel[len(rule.base):]
		}
		if (isDir || !rule.dirOnly) && doublestar.MatchUnvalidated(rule.pattern, name) {
			return !rule.negated
		}
	}
	return false
}
