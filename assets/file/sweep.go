package file

import (
	"context"
	"crypto/sha256"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/google/uuid"

	"croft/assets"
	"croft/assets/document"
	"croft/internal/apierror"
	"croft/kv"
	"croft/oauth/account"
)

// UnlinkedRetention is the minimum time that content is kept after its last name is removed.
const UnlinkedRetention = 24 * time.Hour

// unlinkedRetentionWithoutSpace replaces UnlinkedRetention in a workspace that is out of space, so that deleting files frees
// space sooner.
const unlinkedRetentionWithoutSpace = 15 * time.Minute

// Marker is the mark phase of a sweep. It excludes from removal each content hash that it finds in the text that it is given.
type Marker struct {
	candidates map[string]bool
	// tail is the end of the previous chunk, because a hash may span two chunks.
	tail []byte
}

const hashLength = 2 * sha256.Size

// HasCandidates reports whether any content would still be removed.
func (m *Marker) HasCandidates() bool { return len(m.candidates) > 0 }

// Write is Spare for text that arrives in chunks.
func (m *Marker) Write(chunk []byte) (int, error) {
	text := slices.Concat(m.tail, chunk)
	m.MarkReferenced(text)
	m.tail = text[max(len(text)-hashLength+1, 0):]
	return len(chunk), nil
}

// ReferenceScanner finds the handles held outside assets. It lists the possible holders in tx, the snapshot in which documents
// are scanned, and returns a function that reads and marks them afterwards.
type ReferenceScanner func(tx *kv.Tx, access account.Access) (markReferences func(context.Context, *Marker) error, err error)

// MarkReferenced excludes from the sweep every content hash that occurs in texts.
func (m *Marker) MarkReferenced(texts ...[]byte) {
	for _, text := range texts {
		digits := 0
		for i, c := range text {
			if digits++; (c < '0' || c > '9') && (c < 'a' || c > 'f') {
				digits = 0
			} else if digits >= hashLength && m.candidates[string(text[i+1-hashLength:i+1])] {
				delete(m.candidates, string(text[i+1-hashLength:i+1]))
			}
		}
	}
}

// SweepHourly sweeps every workspace that has content, until ctx ends.
func (f *Store) SweepHourly(ctx context.Context, scanReferences ReferenceScanner) {
	ticker := f.clock.NewTicker(time.Hour)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.Chan():
		}
		dirs, _ := os.ReadDir(f.dir) // it does not exist before the first file
		for _, dir := range dirs {
			workspace, _ := uuid.Parse(dir.Name()) // another name parses as uuid.Nil
			retention := UnlinkedRetention
			if f.db.CheckSpace(workspace) != nil {
				retention = unlinkedRetentionWithoutSpace
			}
			err := f.Sweep(ctx, workspace, f.clock.Now().Add(-retention), scanReferences)
			if err != nil && ctx.Err() == nil && apierror.GetCode(err) != apierror.NotFound {
				slog.Warn("unused file content was not removed", "workspace", workspace, "error", err)
			}
		}
	}
}

// Sweep removes a workspace's content that has had no name since before, including abandoned uploads. It keeps content whose
// hash is in a document or is found by scanReferences.
func (f *Store) Sweep(ctx context.Context, workspace uuid.UUID, before time.Time, scanReferences ReferenceScanner) error {
	dir := f.getWorkspaceDir(workspace)
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	isUnlinked := func(tx *kv.Tx, hash string) bool {
		use, _ := contentUses.Get(tx, assets.BuildNameKey(workspace, hash))
		return use.Names == 0 && use.ChangedAt.Before(before)
	}
	marker := &Marker{candidates: map[string]bool{}}
	var markReferences func(context.Context, *Marker) error
	// Use one snapshot, so that a handle cannot move from an unscanned holder to a scanned one.
	if err := f.db.View(func(tx *kv.Tx) error {
		for _, entry := range entries {
			if isUnlinked(tx, entry.Name()) && isOlder(filepath.Join(dir, entry.Name()), before) {
				marker.candidates[entry.Name()] = true
			}
		}
		access, err := account.ForWorkflow(tx, workspace)
		if err != nil || len(marker.candidates) == 0 {
			return err
		}
		document.ScanValues(tx, access, func(value []byte) { marker.MarkReferenced(value) })
		markReferences, err = scanReferences(tx, access)
		return err
	}); err != nil || markReferences == nil {
		return err
	}
	if err := markReferences(ctx, marker); err != nil {
		return err
	}
	for hash := range marker.candidates {
		if err := errors.Join(ctx.Err(), f.db.Update(func(tx *kv.Tx) error {
			// Inside a write transaction, no concurrent Link can name the content.
			f.renameMu.Lock()
			defer f.renameMu.Unlock()
			if !isUnlinked(tx, hash) || !isOlder(filepath.Join(dir, hash), before) {
				return nil
			}
			contentUses.Delete(tx, assets.BuildNameKey(workspace, hash))
			return os.Remove(filepath.Join(dir, hash))
		})); err != nil {
			return err
		}
	}
	return nil
}

func isOlder(name string, before time.Time) bool {
	info, err := os.Stat(name)
	return err == nil && info.ModTime().Before(before)
}
