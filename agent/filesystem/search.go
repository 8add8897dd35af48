package filesystem

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"croft/internal/apierror"
)

const maxMatchText = 300

// listing collects a result's lines, up to maxText bytes.
type listing struct {
	lines, notes []string
	size         int
}

func (l *listing) add(line string) (more bool) {
	if l.size += len(line) + 1; l.size > maxText {
		l.notes = append(l.notes, "[There is more. Narrow the path, glob or pattern.]")
		return false
	}
	l.lines = append(l.lines, line)
	return true
}

func (l *listing) toResult() Result {
	if len(l.lines) == 0 {
		l.lines = []string{"[Nothing found.]"}
	}
	return Result{Text: toValidUTF8(strings.Join(append(l.lines, l.notes...), "\n"))}
}

// forEachFile visits the files that a call's path and glob select, and adds notes on what it skipped.
func (d *Directory) forEachFile(ctx context.Context, a arguments, out *listing, visit func(rel string, info fs.FileInfo) bool) error {
	start, err := d.resolve(a.Path)
	if err != nil {
		return err
	}
	if info, err := d.root.Stat(start); err != nil {
		return describeError(start, err)
	} else if !info.IsDir() {
		visit(start, info)
		return nil
	}
	glob := cmp.Or(strings.TrimPrefix(a.Glob, "./"), "*")
	if !strings.Contains(glob, "/") {
		glob = "**/" + glob
	}
	if !doublestar.ValidatePattern(glob) {
		return apierror.Invalid("%q is not a valid glob", a.Glob)
	}
	w := d.newWalker()
	err = w.walk(ctx, start, func(rel string, info fs.FileInfo) bool {
		selected := doublestar.MatchUnvalidated(glob, rel) || doublestar.MatchUnvalidated(glob, strings.TrimPrefix(rel, start+"/"))
		return !selected || visit(rel, info)
	})
	if w.isTruncated() {
		out.notes = append(out.notes, fmt.Sprintf("[Stopped after %d files. Narrow the path.]", maxEntries))
	}
	out.noteSkipped("directories could not be read", w.unreadable)
	return err
}

func (l *listing) noteSkipped(reason string, paths []string) {
	if len(paths) > 0 {
		l.notes = append(l.notes, fmt.Sprintf("[%d %s, such as %s.]", len(paths), reason, paths[0]))
	}
}

func (d *Directory) listFiles(ctx context.Context, a arguments) (Result, error) {
	var out listing
	dir, err := d.resolve(a.Path)
	if err != nil {
		return Result{}, err
	}
	if a.Glob != "" || d.isFile(dir) {
		err := d.forEachFile(ctx, a, &out, func(rel string, _ fs.FileInfo) bool { return out.add(rel) })
		slices.Sort(out.lines)
		return out.toResult(), err
	}
	infos, err := d.readDir(dir)
	for _, info := range infos {
		name := path.Join(dir, info.Name())
		if info.IsDir() {
			name += "/"
		}
		if !out.add(name) {
			break
		}
	}
	return out.toResult(), err
}

func (d *Directory) searchFiles(ctx context.Context, a arguments) (Result, error) {
	if a.IgnoreCase {
		a.Pattern = "(?i)" + a.Pattern
	}
	pattern, err := regexp.Compile(a.Pattern)
	if err != nil {
		return Result{}, apierror.Invalid("%v", err).WithHint("Put a backslash before punctuation that is meant literally. RE2 has no lookaround.")
	}
	var out listing
	var skipped []string
	err = d.forEachFile(ctx, a, &out, func(rel string, info fs.FileInfo) bool {
		if !info.Mode().IsRegular() {
			return true
		}
		content, _, err := d.loadFile(rel, maxFile)
		if err != nil {
			skipped = append(skipped, rel)
		}
		if err != nil || bytes.IndexByte(content, 0) >= 0 {
			return true
		}
		number := 0
		for line := range bytes.Lines(content) {
			number++
			line = bytes.TrimRight(line, "\r\n")
			if at := pattern.FindIndex(line); at != nil && !out.add(fmt.Sprintf("%s:%d:%s", rel, number, excerptLine(line, at[0]))) {
				return false
			}
		}
		return true
	})
	out.noteSkipped("files were too large or could not be read (try grep in bash)", skipped)
	return out.toResult(), err
}

// excerptLine shortens a long line to the part around a match.
func excerptLine(line []byte, at int) string {
	if len(line) <= maxMatchText {
		return string(line)
	}
	start := max(0, at-maxMatchText/3)
	return "…" + string(line[start:min(len(line), start+maxMatchText)]) + "…"
}

// SuggestPaths returns the files that match prefix, ignoring case: first those whose path or name starts with it, then those
// that contain it, in breadth-first order.
func (d *Directory) SuggestPaths(prefix string, limit int) ([]string, error) {
	prefix = strings.ToLower(prefix)
	var starts, contains []string
	err := d.newWalker().walk(context.Background(), ".", func(rel string, _ fs.FileInfo) bool {
		if lower := strings.ToLower(rel); strings.HasPrefix(lower, prefix) || strings.HasPrefix(path.Base(lower), prefix) {
			starts = append(starts, rel)
		} else if len(contains) < limit && strings.Contains(lower, prefix) {
			contains = append(contains, rel)
		}
		return len(starts) < limit
	})
	found := slices.Concat(starts, contains)
	return found[:min(len(found), max(limit, 0))], err
}
