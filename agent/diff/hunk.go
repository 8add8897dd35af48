package diff

import "strings"

// Kind says whether a line is unchanged, added or removed.
type Kind int

// The kinds of line.
const (
	Same Kind = iota
	Added
	Removed
)

// Line is one line of a hunk. Old and New are 1-based line numbers, or 0 in the version that lacks the line.
type Line struct {
	Kind     Kind
	Old, New int
	Text     string // without its ending
	Ending   string // "\n", "\r\n", or "" at the end of a file with no final newline
}

// Hunk is a group of nearby edits with their context lines. OldStart and NewStart are 1-based.
type Hunk struct {
	OldStart, NewStart int
	Lines              []Line
}

// Hunks returns the hunks in order. RevertContent takes indexes into this list.
func (c Change) Hunks() []Hunk {
	cmp := c.compare()
	var hunks []Hunk
	for _, group := range cmp.groups {
		span := getSpan(group)
		contextCount := min(contextLines, span.Start)
		a, b := span.Start-contextCount, span.ReplStart-contextCount
		hunk := Hunk{OldStart: a + 1, NewStart: b + 1}
		sameUntil := func(end int) {
			for ; a < end; a, b = a+1, b+1 {
				hunk.add(Same, a+1, b+1, cmp.before[a])
			}
		}
		for _, e := range group {
			sameUntil(e.Start)
			for ; a < e.End; a++ {
				hunk.add(Removed, a+1, 0, cmp.before[a])
			}
			for ; b < e.ReplEnd; b++ {
				hunk.add(Added, 0, b+1, cmp.after[b])
			}
		}
		sameUntil(min(span.End+contextLines, len(cmp.before)))
		hunks = append(hunks, hunk)
	}
	return hunks
}

func (h *Hunk) add(kind Kind, before, after int, line string) {
	text, ended := strings.CutSuffix(line, "\n")
	if ended {
		text = strings.TrimSuffix(text, "\r")
	}
	h.Lines = append(h.Lines, Line{Kind: kind, Old: before, New: after, Text: text, Ending: line[len(text):]})
}

// Pairs returns the rows of a side-by-side view: old on the left, new on the right, nil for a gap.
func (h Hunk) Pairs() [][2]*Line {
	var rows [][2]*Line
	unpaired := 0 // index of the first row with an empty right side
	for i := range h.Lines {
		switch line := &h.Lines[i]; line.Kind {
		case Same:
			rows = append(rows, [2]*Line{line, line})
			unpaired = len(rows)
		case Removed:
			rows = append(rows, [2]*Line{line, nil})
		case Added:
			if unpaired == len(rows) {
				rows = append(rows, [2]*Line{})
			}
			rows[unpaired][1] = line
			unpaired++
		}
	}
	return rows
}
