package chat

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/a-h/templ"

	"croft/agent"
	"croft/agent/diff"
	"croft/internal/apierror"
	"croft/kv"
	"croft/web/ui/markdown"
)

const (
	changesPerPage = 50
	linesPerPage   = 600
)

// diffPage is one page of the diff of a call's change.
type diffPage struct {
	call     agent.Call
	index    int
	fullDiff diff.Change
	hunks    []visibleHunk
	// nextLine is the offset of the next page, and remainingLines counts the lines from that offset.
	nextLine, remainingLines int
}

// visibleHunk is the part of a hunk that is on the page.
type visibleHunk struct {
	diff.Hunk
	index     int
	continued bool
}

func buildDiffPage(call agent.Call, index int, fullDiff diff.Change, from int) diffPage {
	page := diffPage{call: call, index: index, fullDiff: fullDiff, nextLine: from + linesPerPage}
	lineOffset := 0
	for i, hunk := range fullDiff.Hunks() {
		start, end := max(from-lineOffset, 0), min(page.nextLine-lineOffset, len(hunk.Lines))
		if lineOffset += len(hunk.Lines); start < end {
			hunk.Lines = hunk.Lines[start:end]
			page.hunks = append(page.hunks, visibleHunk{hunk, i, start > 0})
		}
	}
	page.remainingLines = max(lineOffset-page.nextLine, 0)
	return page
}

func (p diffPage) getChange() agent.Change { return p.call.Changes[p.index] }

func (p diffPage) isUndone(hunk visibleHunk) bool {
	return p.getChange().Reverted || slices.Contains(p.getChange().RevertedHunks, hunk.index)
}

func (rc *chatContext) buildChangePath(call agent.Call, index int, page string) string {
	return rc.buildCallPath(call, fmt.Sprint("/changes/", index, page))
}

// countReverts counts reverted files and hunks. A lazyFragment's URL includes the count, so a revert reloads it.
func countReverts(changes ...agent.Change) (reverts int) {
	for _, change := range changes {
		if reverts += len(change.RevertedHunks); change.Reverted {
			reverts++
		}
	}
	return reverts
}

var lineClasses = map[diff.Kind]string{diff.Same: "same", diff.Added: "added", diff.Removed: "removed"}

// hunkLines renders lines for both the unified and the split view. It groups consecutive changed lines so that CSS can align
// removed and added lines, and duplicates each unchanged line for the right column.
func hunkLines(file string, lines []diff.Line) templ.Component {
	language := cmp.Or(strings.TrimPrefix(path.Ext(file), "."), path.Base(file))
	var html strings.Builder
	for i, line := range lines {
		if i > 0 && (line.Kind == diff.Same) != (lines[i-1].Kind == diff.Same) {
			html.WriteString(`</div><div class="run">`)
		}
		code := markdown.HighlightCode(language, escapeInvisible(line.Text))
		switch {
		case line.Kind == diff.Same:
		case line.Ending == "":
			code += ` <small class="c">no newline at the end</small>`
		case line.Ending == "\r\n":
			code += `<small class="c">␍</small>`
		}
		fmt.Fprintf(&html, `<div class="%s" data-line="%d"><code>%s</code></div>`, lineClasses[line.Kind], cmp.Or(line.Old, line.New), code)
		if line.Kind == diff.Same {
			fmt.Fprintf(&html, `<div class="twin" data-line="%d"><code>%s</code></div>`, line.New, code)
		}
	}
	return templ.Raw(`<div class="run">` + html.String() + "</div>")
}

func (rc *chatContext) readChange(call agent.Call) (diff.Change, error) {
	if rc.GetInt("change") >= len(call.Changes) {
		return diff.Change{}, apierror.NewNotFound()
	}
	return kv.Read(rc.Site.DB, func(tx *kv.Tx) (diff.Change, error) {
		return agent.LoadDiff(tx, rc.Access, rc.getChatID(), call.Changes[rc.GetInt("change")])
	})
}

func (h *Handlers) showChanges(rc *chatContext, call agent.Call) error {
	return rc.renderFragment("Changed files", changeCards(rc, call, rc.GetInt("from")))
}

func (h *Handlers) showDiff(rc *chatContext, call agent.Call) error {
	fullDiff, err := rc.readChange(call)
	if err != nil {
		return err
	}
	return rc.renderFragment(fullDiff.Path, diffBody(rc, buildDiffPage(call, rc.GetInt("change"), fullDiff, rc.GetInt("from"))))
}

func (h *Handlers) sendChangePatch(rc *chatContext, call agent.Call) error {
	fullDiff, err := rc.readChange(call)
	if err != nil {
		return err
	}
	return rc.SendBytes(plainTextType, []byte(fullDiff.Patch()))
}

func (h *Handlers) sendTurnPatch(rc *chatContext) error {
	var changes []diff.Change
	err := h.DB.View(func(tx *kv.Tx) error {
		calls, err := agent.ListTurnCalls(tx, rc.Access, rc.getChatID(), rc.GetInt("turn"))
		for _, call := range calls {
			for _, change := range listAppliedChanges(call) {
				fullDiff, err := agent.LoadDiff(tx, rc.Access, rc.getChatID(), change)
				if err != nil {
					return err
				}
				changes = append(changes, fullDiff)
			}
		}
		return err
	})
	if err != nil {
		return err
	}
	var patch []byte
	for _, change := range changes {
		patch = append(patch, change.Patch()...)
	}
	return rc.SendBytes(plainTextType, patch)
}

func (h *Handlers) revertChange(rc *chatContext) error {
	hunk := -1
	if rc.Request.PostForm.Has("hunk") {
		hunk = rc.GetInt("hunk")
	}
	return rc.finishInChat(h.Chats.Revert(rc.Access, rc.getChatID(), rc.readCallIndex(), rc.GetInt("change"), hunk))
}
