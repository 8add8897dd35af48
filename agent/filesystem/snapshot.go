package filesystem

import (
	"bytes"
	"context"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/golang-lru/v2/expirable"

	"croft/agent/diff"
)

const (
	maxCapturedFile  = 1 << 20
	maxSnapshotBytes = 64 << 20 // bytes per snapshot
	maxChangedBytes  = 16 << 20 // bytes in one command's changes

	// A file that is rewritten within the filesystem's timestamp resolution keeps its modification time.
	timestampResolution = 2 * time.Second
)

// snapshots caches the latest snapshot of recently used directories, to avoid reading unchanged files again.
var snapshots = expirable.NewLRU[string, *snapshot](2, nil, 10*time.Minute)

// A snapshot records the directory before a command. It is immutable.
type snapshot struct {
	walker  *walker
	takenAt time.Time
	files   map[string]capturedFile
}

type capturedFile struct {
	info    fs.FileInfo
	content []byte // nil if it was not captured
}

func hasSameMetadata(a, b fs.FileInfo) bool {
	return a.Size() == b.Size() && a.ModTime().Equal(b.ModTime()) && a.Mode() == b.Mode() && os.SameFile(a, b)
}

// getUnchangedContent returns a file's captured content, or nil unless the file is certainly unchanged.
func (s *snapshot) getUnchangedContent(rel string, info fs.FileInfo) []byte {
	if s != nil {
		if captured := s.files[rel]; captured.content != nil && hasSameMetadata(captured.info, info) && s.takenAt.Sub(info.ModTime()) > timestampResolution {
			return captured.content
		}
	}
	return nil
}

// captureContent reads a file. It returns nil for one that is too large, unreadable or not regular.
func (d *Directory) captureContent(rel string, info fs.FileInfo) []byte {
	if info.Mode().IsRegular() && info.Size() <= maxCapturedFile {
		if content, _, err := d.loadFile(rel, maxCapturedFile); err == nil {
			return content
		}
	}
	return nil
}

func (d *Directory) takeSnapshot(ctx context.Context) (*snapshot, error) {
	previous, _ := snapshots.Get(d.path)
	s := &snapshot{walker: d.newWalker(), takenAt: time.Now(), files: map[string]capturedFile{}}
	remainingBytes := int64(maxSnapshotBytes)
	err := s.walker.walk(ctx, ".", func(rel string, info fs.FileInfo) bool {
		captured := capturedFile{info: info}
		if info.Size() <= remainingBytes {
			if captured.content = previous.getUnchangedContent(rel, info); captured.content == nil {
				captured.content = d.captureContent(rel, info)
			}
			remainingBytes -= int64(len(captured.content))
		}
		s.files[rel] = captured
		return true
	})
	if err == nil {
		snapshots.Add(d.path, s)
	}
	return s, err
}

// listChangesSince compares the directory with a snapshot. An incomplete comparison adds an omitted change for ".".
func (d *Directory) listChangesSince(ctx context.Context, s *snapshot) ([]diff.Change, error) {
	// Use the snapshot's ignore rules. Otherwise an edit to .gitignore could make a file appear created, and a revert would
	// delete it.
	w := &walker{Directory: d, ignores: maps.Clone(s.walker.ignores)}
	var changes []diff.Change
	remainingBytes := maxChangedBytes
	add := func(c diff.Change) {
		size := len(c.Before) + len(c.After)
		if c.Omitted = c.Omitted || size > remainingBytes || !c.Created && c.Before == nil || !c.Deleted && c.After == nil; c.Omitted {
			c.Before, c.After, size = nil, nil, 0
		}
		changes, remainingBytes = append(changes, c), remainingBytes-size
	}
	unseen := maps.Clone(s.files)
	err := w.walk(ctx, ".", func(rel string, info fs.FileInfo) bool {
		captured, existed := s.files[rel]
		delete(unseen, rel)
		c := diff.Change{Path: rel, Before: captured.content, Created: !existed, Mode: info.Mode().Perm()}
		if !existed && s.walker.mayHaveMissed(rel) || s.getUnchangedContent(rel, info) != nil || existed && captured.content == nil && hasSameMetadata(captured.info, info) {
			return true
		}
		if existed && captured.info.Mode().Perm() != c.Mode {
			c.OldMode = captured.info.Mode().Perm()
		}
		if c.After = d.captureContent(rel, info); c.Before == nil || c.After == nil || c.OldMode != 0 || !bytes.Equal(c.Before, c.After) {
			add(c)
		}
		return true
	})
	for _, rel := range slices.Sorted(maps.Keys(unseen)) {
		if captured := unseen[rel]; !w.mayHaveMissed(rel) {
			add(diff.Change{Path: rel, Before: captured.content, Deleted: true, Mode: captured.info.Mode().Perm()})
		}
	}
	if w.isTruncated() || s.walker.isTruncated() || !slices.Equal(w.unreadable, s.walker.unreadable) {
		add(diff.Change{Path: ".", Mode: fs.ModeDir, Omitted: true})
	}
	slices.SortFunc(changes, func(a, b diff.Change) int { return strings.Compare(a.Path, b.Path) })
	return changes, err
}

// mayHaveMissed reports whether the walk could have skipped rel.
func (w *walker) mayHaveMissed(rel string) bool {
	return w.isTruncated() || slices.ContainsFunc(w.unreadable, func(dir string) bool { return isWithin(dir, rel) })
}
