// Package shell classifies a bash command as read-only within a directory, or as a write. Anything that it does not recognize
// is a write.
package shell

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"unicode"

	"mvdan.cc/sh/v3/syntax"
)

const (
	maxCommand = 16 << 10
	maxDirs    = 8
)

// Classification is the result of analyzing a command before it runs.
type Classification struct {
	ReadOnly bool
	Reason   string // why it is not read-only, for display
	Rule     string // the rule that "always allow" would store; empty if no rule is safe
}

// Environment provides the filesystem checks. Paths are absolute or relative to the directory. They are not cleaned, because
// ".." after a symlink is the target's parent. A nil function returns false.
type Environment struct {
	IsReadable       func(path string) bool // path may be read, following symlinks
	IsTreeReadable   func(path string) bool // everything below path may be read, not following symlinks
	IsRegularFile    func(path string) bool // path is a regular file
	IsWritableByRule func(path string) bool // a stored rule may write to path
	IsSafeRepository func(dir string) bool  // git, run in dir, stays inside and runs no program configured by the repository
	ExpandGlob       func(pattern string) (matches []string, ok bool)
}

// Classify classifies a command that bash would run at the directory's root.
func (e Environment) Classify(command string) Classification {
	if len(command) > maxCommand {
		return Classification{Reason: "it is too long to check"}
	}
	if strings.ContainsFunc(command, func(r rune) bool { return unicode.IsControl(r) && r != '\n' && r != '\t' }) {
		return Classification{Reason: "it contains a control character"}
	}
	// The parser and bash disagree on where a comment ends after a line continuation.
	if strings.Contains(command, "\\\n") && strings.Contains(command, "#") {
		return Classification{Reason: "it mixes # with a continued line"}
	}
	file, err := syntax.NewParser(syntax.Variant(syntax.LangBash), syntax.KeepComments(true)).Parse(strings.NewReader(command), "")
	if err != nil {
		return Classification{Reason: "it does not parse: " + err.Error()}
	}
	c := &classifier{Environment: e, dirs: []string{"."}}
	if err = checkComments(file, command); err != nil {
		return Classification{Reason: err.Error()}
	}
	if err = c.checkStatements(file.Stmts...); err != nil {
		return Classification{Reason: err.Error(), Rule: e.deriveRule(file)}
	}
	return Classification{ReadOnly: true}
}

// checkComments rejects a comment that bash might parse as part of a word.
func checkComments(file *syntax.File, command string) (err error) {
	syntax.Walk(file, func(node syntax.Node) bool {
		if comment, ok := node.(*syntax.Comment); ok {
			if at := comment.Hash.Offset(); at > 0 && !strings.ContainsAny(command[at-1:at], " \t\n") {
				err = errors.New("it has a # that may or may not start a comment")
			}
		}
		return true
	})
	return err
}

type classifier struct {
	Environment
	dirs []string // every possible working directory, since a cd can fail or be skipped
}

func (c *classifier) checkStatements(list ...*syntax.Stmt) error {
	for _, statement := range list {
		if statement.Background || statement.Coprocess {
			return errors.New("it runs in the background")
		}
		for _, redirect := range statement.Redirs {
			if err := c.checkRedirect(redirect); err != nil {
				return err
			}
		}
		var err error
		switch command := statement.Cmd.(type) {
		case *syntax.CallExpr:
			err = c.checkCall(command)
		case *syntax.BinaryCmd:
			err = c.checkStatements(command.X, command.Y)
		case *syntax.Subshell:
			err = c.checkStatements(command.Stmts...)
		case *syntax.Block:
			err = c.checkStatements(command.Stmts...)
		default:
			err = errors.New("it uses shell syntax beyond plain commands, pipes and lists")
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *classifier) checkRedirect(r *syntax.Redirect) error {
	target, err := parseLiteral(r.Word)
	switch {
	case err != nil:
		return err
	case r.N != nil && !slices.Contains([]string{"0", "1", "2"}, r.N.Value):
		return errors.New("it opens a file descriptor")
	case r.Op == syntax.RdrIn:
		return c.checkReadable(target)
	case r.Op == syntax.Hdoc || r.Op == syntax.DashHdoc || r.Op == syntax.WordHdoc:
		return errors.New("it uses a here-document")
	case r.Op == syntax.DplOut && (target.text == "1" || target.text == "2"):
		return nil
	case target.text == "/dev/null" && (r.Op == syntax.RdrOut || r.Op == syntax.AppOut || r.Op == syntax.RdrAll):
		return nil
	}
	return fmt.Errorf("it redirects output to %s", target.text)
}

func (c *classifier) checkCall(call *syntax.CallExpr) error {
	words, err := parseLiterals(call)
	if err != nil {
		return err
	}
	for _, w := range words {
		if w.glob {
			if err := c.checkReadable(w); err != nil {
				return err
			}
		}
	}
	switch name, args := words[0].text, words[1:]; name {
	case "echo":
		return nil
	case "cd":
		return c.checkCd(args)
	case "find":
		return c.checkFind(args)
	case "git":
		return c.checkGit(args)
	default:
		if known, ok := programs[name]; ok {
			return c.checkProgram(name, known, args)
		}
		return fmt.Errorf("%s is not a program known to only read", name)
	}
}

func (c *classifier) checkCd(args []word) error {
	if len(args) != 1 || args[0].glob || strings.HasPrefix(args[0].text, "-") || containsDotDot(args[0].text) || len(c.dirs) >= maxDirs {
		return errors.New("cd may leave the folder")
	}
	if err := c.checkReadable(args[0]); err != nil {
		return err
	}
	for _, dir := range c.dirs {
		c.dirs = append(c.dirs, joinPath(dir, args[0].text))
	}
	return nil
}

func (c *classifier) checkReadable(w word) error {
	return c.requirePaths(w, c.IsReadable, "%s is outside the folder")
}

func (c *classifier) checkTreeReadable(w word) error {
	if err := c.checkReadable(w); err != nil {
		return err
	}
	return c.requirePaths(w, c.IsTreeReadable, "it descends into %s, which may hold Croft's own data")
}

// requirePaths applies predicate to every path that w can expand to, from every possible working directory.
func (c *classifier) requirePaths(w word, predicate func(string) bool, errorFormat string) error {
	for _, dir := range c.dirs {
		paths := []string{joinPath(dir, w.text)}
		if w.glob {
			matches, err := c.expandGlob(dir, w.text)
			if err != nil {
				return err
			}
			paths = append(paths, matches...)
		}
		if predicate == nil || slices.ContainsFunc(paths, func(p string) bool { return !predicate(p) }) {
			return fmt.Errorf(errorFormat, w.text)
		}
	}
	return nil
}

// expandGlob returns a superset of bash's matches. In bash, ? matches a byte or a character, depending on the locale.
func (c *classifier) expandGlob(dir, pattern string) ([]string, error) {
	if c.ExpandGlob != nil && !strings.ContainsAny(dir, `*?[\`) {
		matches, ok := c.ExpandGlob(joinPath(dir, strings.ReplaceAll(pattern, "?", "*")))
		if ok && !slices.ContainsFunc(matches, func(match string) bool { return strings.Contains("/"+match, "/-") }) {
			return matches, nil
		}
	}
	return nil, fmt.Errorf("%s may match too much, or a name that reads as an option", pattern)
}

func joinPath(dir, name string) string {
	if dir == "." || path.IsAbs(name) {
		return name
	}
	return dir + "/" + name
}

func containsDotDot(name string) bool { return slices.Contains(strings.Split(name, "/"), "..") }
