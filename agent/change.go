package agent

import (
	"fmt"
	"io/fs"
	"slices"

	"croft/agent/diff"
	"croft/internal/apierror"
	"croft/kv"
	"croft/oauth/account"
)

// Change describes a change to one file. Its content is stored in blobs.
type Change struct {
	Path    string      `json:"path"`
	Before  Blob        `json:"before"`
	After   Blob        `json:"after"`
	Created bool        `json:"created,omitempty"`
	Deleted bool        `json:"deleted,omitempty"`
	Mode    fs.FileMode `json:"mode,omitempty"`
	OldMode fs.FileMode `json:"old_mode,omitempty"`
	// Omitted means that the content was too large to store.
	Omitted bool `json:"omitted,omitempty"`
	Added   int  `json:"added"`
	Removed int  `json:"removed"`
	// Applied is false for a change that was only proposed.
	Applied bool `json:"applied,omitempty"`
	// Reverted means that the whole change was reverted. RevertedHunks lists the indexes of the reverted hunks.
	Reverted      bool  `json:"undone,omitempty"`
	RevertedHunks []int `json:"undone_hunks,omitempty"`
}

// countedChange is a change with its line counts, which are too slow to compute inside a transaction.
type countedChange struct {
	diff.Change
	added, removed int
}

func countLines(change diff.Change) countedChange {
	added, removed := change.CountLines()
	return countedChange{change, added, removed}
}

func (r Ref) storeChange(tx *kv.Tx, c countedChange) Change {
	return Change{
		Path: c.Path, Before: r.storeBlob(tx, File{Data: c.Before}), After: r.storeBlob(tx, File{Data: c.After}),
		Created: c.Created, Deleted: c.Deleted, Mode: c.Mode, OldMode: c.OldMode, Omitted: c.Omitted, Added: c.added, Removed: c.removed,
	}
}

func (r Ref) loadChange(tx *kv.Tx, c Change) diff.Change {
	return diff.Change{
		Path: c.Path, Before: r.loadBlob(tx, c.Before), After: r.loadBlob(tx, c.After),
		Created: c.Created, Deleted: c.Deleted, Mode: c.Mode, OldMode: c.OldMode, Omitted: c.Omitted,
	}
}

// LoadDiff loads the content of a change in one of the caller's chats.
func LoadDiff(tx *kv.Tx, access account.Access, id string, change Change) (diff.Change, error) {
	chat, err := Find(tx, access, id)
	if err != nil {
		return diff.Change{}, err
	}
	return chat.loadChange(tx, change), nil
}

// CanRevert reports whether change can be reverted. An imported call has no Directory, so its changes cannot.
func (c Call) CanRevert(change Change) bool {
	return c.Directory != "" && change.Applied && !change.Reverted && !change.Omitted
}

// CanRedo reports whether change was reverted, in whole or in part.
func (c Call) CanRedo(change Change) bool {
	return c.Directory != "" && (change.Reverted || len(change.RevertedHunks) > 0)
}

var (
	errNothingToRevert = apierror.New(apierror.Conflict, "there is nothing to revert: it has been reverted already, or was never made here")
	errNothingToRedo   = apierror.New(apierror.Conflict, "there is nothing to redo: no change of this turn is reverted")
)

// Revert reverts one hunk of a call's change, or the whole change if hunk is negative. It never overwrites a later edit.
func (s *Service) Revert(access account.Access, id string, index CallIndex, changeIndex, hunk int) error {
	var call Call
	fullChange, err := kv.Read(s.DB, func(tx *kv.Tx) (_ diff.Change, err error) {
		if call, err = FindCall(tx, access, id, index); err != nil {
			return diff.Change{}, err
		}
		if changeIndex < 0 || changeIndex >= len(call.Changes) || !call.CanRevert(call.Changes[changeIndex]) || slices.Contains(call.Changes[changeIndex].RevertedHunks, hunk) {
			return diff.Change{}, errNothingToRevert
		}
		return LoadDiff(tx, access, id, call.Changes[changeIndex])
	})
	if err != nil {
		return err
	}
	directory, err := s.openDirectory(access, call.Directory)
	if err != nil {
		return err
	}
	defer directory.Close()
	hunks, description, all := []int{hunk}, "part of the change", len(fullChange.Hunks())
	if hunk < 0 {
		hunks, description = nil, "the change"
	}
	if err := directory.Revert(fullChange, hunks); err != nil {
		return err
	}
	return s.updateChat(access, id, func(tx *kv.Tx, chat *Chat) error {
		call, _ := calls.Get(tx, chat.callKey(index))
		change := &call.Changes[changeIndex]
		change.RevertedHunks = slices.Compact(slices.Sorted(slices.Values(append(change.RevertedHunks, hunks...))))
		change.Reverted = hunk < 0 || len(change.RevertedHunks) == all
		chat.putCall(tx, call)
		chat.RevertCount++
		s.appendOrQueue(tx, chat, Message{Role: Note, Text: fmt.Sprintf("The person reverted %s to %s.", description, change.Path)})
		return nil
	})
}
