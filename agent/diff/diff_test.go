package diff

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"croft/internal/apierror"
	"croft/internal/seeded"
	"croft/internal/testtool"
)

func makeNumberedLines(count int, ending string) []string {
	lines := make([]string, count)
	for i := range lines {
		lines[i] = fmt.Sprint("line ", i, ending)
	}
	return lines
}

func newChange(before, after string) Change {
	return Change{Path: "f", Before: []byte(before), After: []byte(after)}
}

func TestHunksAndPairs(t *testing.T) {
	c := newChange("a\r\nb\r\nc\r\nd", "a\r\nB\r\nB2\r\nc\r\n")
	added, removed := c.CountLines()
	assert.Equal(t, [2]int{2, 2}, [2]int{added, removed})
	var rows []string
	for _, pair := range c.Hunks()[0].Pairs() {
		var left, right Line
		if pair[0] != nil {
			left = *pair[0]
		}
		if pair[1] != nil {
			right = *pair[1]
		}
		rows = append(rows, fmt.Sprintf("%d%s|%d%s", left.Old, left.Text, right.New, right.Text))
	}
	assert.Equal(t, []string{"1a|1a", "2b|2B", "0|3B2", "3c|4c", "4d|0"}, rows)
}

// The file consists of ten-line blocks. Each may contain an edit from the change and, further down, a later edit.
func TestRevertKeepsLaterEdits(t *testing.T) {
	seeded.Check(t, 500, func(t *rapid.T) {
		ending := rapid.SampledFrom([]string{"\n", "\r\n"}).Draw(t, "ending")
		var before, after, current, expected []string
		selected, hunk := []int{}, 0
		for block := range slices.Chunk(makeNumberedLines(10*rapid.IntRange(1, 8).Draw(t, "blocks"), ending), 10) {
			vary := func(line, mark string) []string {
				return rapid.SampledFrom([][]string{{line}, nil, {mark + line}, {line, mark + line}}).Draw(t, mark)
			}
			edited, later := vary(block[1], "new "), vary(block[6], "later ")
			now, then := edited, edited
			if !slices.Equal(edited, block[1:2]) {
				if rapid.Bool().Draw(t, "reverted already") {
					now, then = block[1:2], block[1:2]
				}
				if rapid.Bool().Draw(t, "chosen") {
					selected, then = append(selected, hunk), block[1:2]
				}
				hunk++
			}
			before = append(before, block...)
			after = slices.Concat(after, block[:1], edited, block[2:])
			current = slices.Concat(current, block[:1], now, block[2:6], later, block[7:])
			expected = slices.Concat(expected, block[:1], then, block[2:6], later, block[7:])
		}
		cut := rapid.SampledFrom([]string{"", ending}).Draw(t, "cut")
		text := func(lines []string) string { return strings.TrimSuffix(strings.Join(lines, ""), cut) }
		actual, err := newChange(text(before), text(after)).RevertContent([]byte(text(current)), selected)
		require.NoError(t, err)
		require.Equal(t, text(expected), string(actual))
	})
}

func TestRevertingEachHunkInAnyOrderRestoresRepetitiveText(t *testing.T) {
	seeded.Check(t, 1000, func(t *rapid.T) {
		line := rapid.SampledFrom([]string{"a\n", "b\n", "\n", "}\r\n"})
		before := rapid.SliceOfN(line, 30, 80).Draw(t, "before")
		after := slices.Clone(before)
		for range 4 {
			after[rapid.IntRange(0, len(after)-1).Draw(t, "at")] = strings.Join(rapid.SliceOfN(line, 0, 3).Draw(t, "with"), "")
		}
		c := newChange(strings.Join(before, ""), strings.Join(after, ""))
		var order []int
		for i := range c.Hunks() {
			order = append(order, i, i)
		}
		current := c.After
		for _, hunk := range rapid.Permutation(order).Draw(t, "order") {
			var err error
			current, err = c.RevertContent(current, []int{hunk})
			require.NoError(t, err)
		}
		require.Equal(t, string(c.Before), string(current))
	})
}

func TestRevertRefuses(t *testing.T) {
	c := newChange("a\nb\nc\n", "a\nB\nc\n")
	for _, current := range []string{"a\nmine\nc\n", "a\nc\n", "a\nB\nmine\nc\n", "", "\x00"} {
		_, err := c.RevertContent([]byte(current), nil)
		assert.Equal(t, apierror.Conflict, apierror.GetCode(err), current)
	}
	_, err := newChange("\x00a", "\x00b").RevertContent([]byte("\x00c"), nil)
	assert.Equal(t, apierror.Conflict, apierror.GetCode(err))
	_, err = c.RevertContent(c.After, []int{1})
	assert.ErrorContains(t, err, "no hunk 1")
	_, err = Change{Omitted: true}.RevertContent(nil, nil)
	assert.ErrorContains(t, err, "not kept")
}

func TestGitAppliesThePatches(t *testing.T) {
	long := strings.Join(makeNumberedLines(400, "\n"), "")
	changes := []Change{
		newChange(long, strings.ReplaceAll(long, "0\n", "0!\n")), newChange("a\r\nb\r\n", "a\r\nc\r\n"), newChange("a", "a\n"), newChange("a\n", "b"),
		newChange("a\n", ""), newChange("", "a\n"), newChange("\x00"+long, "\x00\xff"+long), newChange("caf\xe9\n", "th\xe9\n"),
		{Created: true}, {Created: true, After: []byte("new\n")}, {Created: true, After: []byte{0}},
		{Deleted: true}, {Deleted: true, Before: []byte("old\n")}, {Deleted: true, Before: []byte{0}},
		{Before: []byte("x\n"), After: []byte("x\n"), OldMode: 0o644, Mode: 0o755},
	}
	dir, patch := t.TempDir(), ""
	for i := range changes {
		c := &changes[i]
		c.Path = fmt.Sprint([]string{"plain", "with space ", `é"`}[i%3], i)
		if patch += c.Patch(); !c.Created {
			require.NoError(t, os.WriteFile(filepath.Join(dir, c.Path), c.Before, 0o644))
		}
	}
	git := exec.Command(testtool.Find(t, "git"), "apply")
	git.Dir, git.Stdin = dir, strings.NewReader(patch)
	output, err := git.CombinedOutput()
	require.NoError(t, err, "%s", output)
	for _, c := range changes {
		content, err := os.ReadFile(filepath.Join(dir, c.Path))
		assert.Equal(t, c.Deleted, os.IsNotExist(err), c.Path)
		assert.Equal(t, string(c.After), string(content), c.Path)
	}
}

func TestManyScatteredEditsStaySeparate(t *testing.T) {
	long := strings.Join(makeNumberedLines(10_000, "\n"), "")
	assert.Len(t, newChange(long, strings.ReplaceAll(long, "0\n", "0!\n")).Hunks(), 1000)
}

func BenchmarkHunks(b *testing.B) {
	for _, count := range []int{20_000, 200_000} {
		long := strings.Join(makeNumberedLines(count, "\n"), "")
		for name, c := range map[string]Change{
			"scattered":  newChange(long, strings.ReplaceAll(long, "0\n", "0!\n")),
			"rewritten":  newChange(long, strings.ToUpper(long)),
			"repetitive": newChange(strings.Repeat("a\nb\n", count/2), strings.Repeat("a\na\nb\n", count/3)),
		} {
			b.Run(fmt.Sprint(name, "/", count), func(b *testing.B) {
				for b.Loop() {
					c.Hunks()
				}
			})
		}
	}
}
