package filesystem

import (
	"maps"
	"slices"
	"strings"

	"croft/agent/diff"
	"croft/internal/apierror"
)

// Revert reverts hunks of c (nil for all), and keeps later edits. It is idempotent.
func (d *Directory) Revert(c diff.Change, hunks []int) error {
	writeMutex.Lock()
	defer writeMutex.Unlock()
	current, err := d.readState(c.Path)
	if err != nil {
		return err
	}
	next, err := revertState(current, c, hunks)
	if err != nil || next.hasSameContent(current) && next.mode == current.mode {
		return err
	}
	return d.writeState(c.Path, next)
}

// RevertAll reverts changes, which are ordered oldest first. If any conflicts or is omitted, it writes nothing, and lists
// those files in the error's message and in details.files.
func (d *Directory) RevertAll(changes []diff.Change) error {
	return d.revertChanges(changes, "nothing was reverted, because these were edited since or their earlier content was not kept", "The other files can be reverted one by one.")
}

// RedoAll reapplies reverted changes, which are ordered oldest first. It fails as RevertAll does.
func (d *Directory) RedoAll(changes []diff.Change) error {
	var inverses []diff.Change
	for _, c := range slices.Backward(changes) {
		inverses = append(inverses, c.Invert())
	}
	return d.revertChanges(inverses, "nothing was redone, because these were edited after the revert", "Each file's card has the reverted version as a download.")
}

func (d *Directory) revertChanges(changes []diff.Change, conflictMessage, conflictHint string) error {
	writeMutex.Lock()
	defer writeMutex.Unlock()
	histories := map[string][]diff.Change{}
	for _, c := range changes {
		histories[c.Path] = append(histories[c.Path], c)
	}
	var conflicts []string
	results := map[string]fileState{}
	paths := slices.Sorted(maps.Keys(histories))
	for _, rel := range paths {
		current, err := d.readState(rel)
		var next fileState
		if err == nil {
			next, err = revertHistory(current, histories[rel])
		}
		if err != nil {
			conflicts = append(conflicts, rel)
		} else if !next.hasSameContent(current) || next.mode != current.mode {
			results[rel] = next
		}
	}
	if len(conflicts) > 0 {
		return apierror.New(apierror.Conflict, "%s: %s", conflictMessage, strings.Join(conflicts, ", ")).
			WithHint("%s", conflictHint).WithDetails(map[string]any{"files": conflicts})
	}
	for _, rel := range paths {
		if next, changed := results[rel]; changed {
			if err := d.writeState(rel, next); err != nil {
				return err
			}
		}
	}
	return nil
}

// revertHistory reverts one file's changes, newest first. That fails if several changed the same lines and are already
// reverted, so it then tries consecutive changes as one.
func revertHistory(current fileState, history []diff.Change) (next fileState, err error) {
	// If the file is already at an earlier state, skip the changes after that state.
	if at := slices.IndexFunc(history, func(c diff.Change) bool {
		return !c.Omitted && c.OldMode == 0 && current.hasSameContent(getStateBefore(c))
	}); at >= 0 {
		history = history[:at]
	}
	next = current
	for i := len(history) - 1; i >= 0 && err == nil; i-- {
		next, err = revertState(next, history[i], nil)
	}
	if err == nil {
		return next, nil
	}
	combined := history[0]
	for _, c := range history[1:] {
		if c.Omitted || !getStateAfter(combined).hasSameContent(getStateBefore(c)) {
			return current, err
		}
		combined.After, combined.Deleted = c.After, c.Deleted
	}
	return revertState(current, combined, nil)
}

func revertState(current fileState, c diff.Change, hunks []int) (fileState, error) {
	if !c.Omitted && (c.Created || c.Deleted || !current.exists) {
		switch {
		case current.hasSameContent(getStateBefore(c)), hunks != nil && len(hunks) == 0:
			return current, nil
		case !current.hasSameContent(getStateAfter(c)):
			return current, c.NewConflictError()
		}
		_, err := c.RevertContent(current.content, hunks)
		return getStateBefore(c), err
	}
	content, err := c.RevertContent(current.content, hunks)
	if hunks == nil && c.OldMode != 0 && current.mode == c.Mode {
		current.mode = c.OldMode
	}
	return fileState{true, content, current.mode}, err
}
