package diff

import (
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff/lcs"
)

// contextLines is how many unchanged lines a hunk shows on each side.
const contextLines = 3

// An edit replaces the old lines [Start, End) with the new lines [ReplStart, ReplEnd).
type edit = lcs.Diff

// comparison holds both versions as lines with their endings, and the edits grouped by hunk.
type comparison struct {
	before, after []string
	groups        [][]edit
}

func (c Change) compare() comparison {
	if c.Omitted || c.IsBinary() {
		return comparison{}
	}
	cmp := comparison{before: splitLines(c.Before), after: splitLines(c.After)}
	all := computeEdits(cmp.before, cmp.after)
	first := 0
	for i, e := range all {
		if i == len(all)-1 || all[i+1].Start-e.End > 2*contextLines {
			cmp.groups, first = append(cmp.groups, all[first:i+1]), i+1
		}
	}
	return cmp
}

func splitLines(content []byte) []string { return slices.Collect(strings.Lines(string(content))) }

// getSpan returns one edit that covers the whole group.
func getSpan(group []edit) edit {
	first, last := group[0], group[len(group)-1]
	return edit{Start: first.Start, End: last.End, ReplStart: first.ReplStart, ReplEnd: last.ReplEnd}
}

// computeEdits compares two texts. lcs.DiffLines gives up after 100 differences, so it runs only on the ranges between
// anchors.
func computeEdits(a, b []string) []edit {
	var all []edit
	var from anchor
	for _, to := range append(findAnchors(a, b), anchor{len(a), len(b)}) {
		if left, right := a[from.a:to.a], b[from.b:to.b]; !slices.Equal(left, right) {
			for _, e := range lcs.DiffLines(left, right) {
				all = append(all, edit{Start: from.a + e.Start, End: from.a + e.End, ReplStart: from.b + e.ReplStart, ReplEnd: from.b + e.ReplEnd})
			}
		}
		from = anchor{to.a + 1, to.b + 1}
	}
	return all
}

type anchor struct{ a, b int }

// findAnchors returns the longest common subsequence of the lines that occur exactly once in each text.
func findAnchors(a, b []string) []anchor {
	type occurrences struct{ inA, inB, atB int }
	seen := make(map[string]occurrences, len(a))
	for _, line := range a {
		seen[line] = occurrences{inA: seen[line].inA + 1}
	}
	for at, line := range b {
		if t, shared := seen[line]; shared {
			seen[line] = occurrences{t.inA, t.inB + 1, at}
		}
	}
	type link struct {
		anchor
		previous *link
	}
	var tails []*link // tails[i] ends the best subsequence of length i+1
	for at, line := range a {
		t := seen[line]
		if t.inA != 1 || t.inB != 1 {
			continue
		}
		next := &link{anchor: anchor{at, t.atB}}
		length, _ := slices.BinarySearchFunc(tails, t.atB, func(l *link, b int) int { return l.b - b })
		if length > 0 {
			next.previous = tails[length-1]
		}
		if length == len(tails) {
			tails = append(tails, nil)
		}
		tails[length] = next
	}
	subsequence := make([]anchor, len(tails))
	for i := len(tails) - 1; i >= 0; i-- {
		subsequence[i] = tails[i].anchor
		if i > 0 {
			tails[i-1] = tails[i].previous
		}
	}
	return subsequence
}
