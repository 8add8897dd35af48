package diff

import (
	"bytes"
	"slices"
	"sort"
	"strings"

	"croft/internal/apierror"
)

// RevertContent reverts hunks (nil for all) in current, the file's present content. It keeps later edits and hunks that are
// already reverted. A later edit in or adjacent to a selected hunk is a conflict.
func (c Change) RevertContent(current []byte, hunks []int) ([]byte, error) {
	if c.Omitted {
		return nil, apierror.Invalid("%s cannot be reverted: its earlier content was not kept", c.Path)
	}
	cmp := c.compare()
	selected := slices.Repeat([]bool{hunks == nil}, len(cmp.groups))
	for _, index := range hunks {
		if index < 0 || index >= len(selected) {
			return nil, apierror.Invalid("the change to %s has no hunk %d", c.Path, index)
		}
		selected[index] = true
	}
	switch {
	case bytes.Equal(c.Before, c.After), hunks != nil && len(hunks) == 0:
		return current, nil
	case bytes.Equal(current, c.Before), hunks == nil && bytes.Equal(current, c.After):
		return c.Before, nil
	case c.IsBinary():
		return nil, c.NewConflictError()
	}
	currentLines := splitLines(current)
	undo, ok := cmp.locateInUnedited(currentLines, selected)
	if !ok {
		undo, ok = cmp.locateInEdited(currentLines, selected)
	}
	if !ok {
		return nil, c.NewConflictError()
	}
	var lines []string
	at := 0
	for _, e := range undo {
		lines = append(append(lines, currentLines[at:e.ReplStart]...), cmp.before[e.Start:e.End]...)
		at = e.ReplEnd
	}
	return []byte(strings.Join(append(lines, currentLines[at:]...), "")), nil
}

// NewConflictError returns the error for a revert that would overwrite a later edit.
func (c Change) NewConflictError() error {
	return apierror.New(apierror.Conflict, "%s was edited after this change, and reverting would overwrite that edit", c.Path).
		WithHint("Revert the later change first, or edit the file yourself.")
}

// maxBacktracks limits the search when a hunk matches both as applied and as reverted.
const maxBacktracks = 32

// locateInUnedited locates the selected hunks in a file changed only by reverts. Unlike a second diff, it is exact even with
// repeated lines.
func (cmp comparison) locateInUnedited(currentLines []string, selected []bool) (undo []edit, ok bool) {
	at := cmp.groups[0][0].Start
	if at > len(currentLines) || !slices.Equal(currentLines[:at], cmp.before[:at]) {
		return nil, false
	}
	backtracks := 0
	var locate func(i, at int) bool
	locate = func(i, at int) bool {
		if i == len(cmp.groups) {
			return at == len(currentLines)
		}
		span := getSpan(cmp.groups[i])
		gap := cmp.before[span.End:]
		if i+1 < len(cmp.groups) {
			gap = cmp.before[span.End:cmp.groups[i+1][0].Start]
		}
		matches := func(lines []string) bool {
			end := at + len(lines) + len(gap)
			return backtracks < maxBacktracks && end <= len(currentLines) && slices.Equal(currentLines[at:end], slices.Concat(lines, gap)) && locate(i+1, end)
		}
		applied := cmp.after[span.ReplStart:span.ReplEnd]
		if matches(applied) {
			if selected[i] {
				undo = append(undo, edit{Start: span.Start, End: span.End, ReplStart: at, ReplEnd: at + len(applied)})
			}
			return true
		}
		if matches(cmp.before[span.Start:span.End]) {
			return true
		}
		backtracks++
		return false
	}
	ok = locate(0, at)
	slices.Reverse(undo)
	return undo, ok
}

// locateInEdited locates the selected hunks in a file with later edits.
func (cmp comparison) locateInEdited(currentLines []string, selected []bool) (undo []edit, ok bool) {
	sinceAfter, sinceBefore := computeEdits(cmp.after, currentLines), computeEdits(cmp.before, currentLines)
	for i, group := range cmp.groups {
		if !selected[i] {
			continue
		}
		span := getSpan(group)
		_, matchesReverted := checkUnedited(sinceBefore, span.Start, span.End)
		var located []edit
		for _, e := range group {
			if shift, ok := checkUnedited(sinceAfter, e.ReplStart, e.ReplEnd); ok {
				located = append(located, edit{Start: e.Start, End: e.End, ReplStart: e.ReplStart + shift, ReplEnd: e.ReplEnd + shift})
			}
		}
		// With repeated lines a hunk can match both as applied and as reverted. Guessing could lose a line.
		switch matchesApplied := len(located) == len(group); {
		case matchesApplied == matchesReverted:
			return nil, false
		case matchesApplied:
			undo = append(undo, located...)
		}
	}
	return undo, true
}

// checkUnedited reports whether no later edit overlaps or adjoins the lines [start, end), and returns their offset.
func checkUnedited(later []edit, start, end int) (shift int, ok bool) {
	next := sort.Search(len(later), func(i int) bool { return later[i].End >= start })
	if next > 0 {
		shift = later[next-1].ReplEnd - later[next-1].End
	}
	return shift, next == len(later) || later[next].Start > end
}
