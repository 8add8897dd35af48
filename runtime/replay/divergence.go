package replay

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"croft/runtime/query"
	"croft/runtime/store"
)

// Divergence is where a dry run first differs from its recording.
type Divergence struct {
	// Step is in the dry run or, for a write that is missing, in the recording. It is zero if only the ending differs.
	Step    int    `json:"step,omitempty"`
	File    string `json:"file,omitempty"`
	Line    int    `json:"line,omitempty"`
	Message string `json:"message"`
	// Diff goes from what was recorded to what happened now.
	Diff string `json:"diff"`
}

// compareStep compares a step that has no record with the first unused one of its call.
func (r *recordedSource) compareStep(step *store.Step) *Divergence {
	d := &Divergence{Step: step.N, File: step.Site.File, Line: step.Site.Line}
	i := slices.IndexFunc(r.recorded.Steps, func(record store.Step) bool { return record.Call == step.Call && !r.used[record.N] })
	if i < 0 {
		d.Message, d.Diff = fmt.Sprintf("step %d, ctx.%s, is new and has no recorded result", step.N, step.Call), computeDiff(nil, query.ReportStep(step).Input)
		return d
	}
	d.Message = fmt.Sprintf("step %d, ctx.%s, has other arguments than were recorded", step.N, step.Call)
	d.Diff = computeDiff(query.ReportStep(&r.recorded.Steps[i]).Input, query.ReportStep(step).Input)
	return d
}

// compareEndings prefers a new error to the writes that are missing because of it.
func (r *recordedSource) compareEndings() *Divergence {
	getEnding := func(of *store.Recording) []byte {
		if of.Error == nil {
			return of.Output
		}
		text, _ := json.Marshal(map[string]any{"error": map[string]string{"code": of.Error.Code, "message": of.Error.Message}})
		return text
	}
	before, after := getEnding(r.recorded), getEnding(&r.Recording)
	differs := r.Status != r.recorded.Status || !bytes.Equal(before, after) && formatForDiff(before) != formatForDiff(after)
	if differs && r.Error != nil {
		return &Divergence{Step: r.Error.Step, File: r.Error.File, Line: r.Error.Line, Message: "the run now fails: " + r.Error.Message, Diff: computeDiff(before, after)}
	}
	for _, record := range r.recorded.Steps {
		if record.Writes && !r.used[record.N] {
			return &Divergence{Step: record.N, Message: fmt.Sprintf("recorded step %d, ctx.%s, no longer happens", record.N, record.Call), Diff: computeDiff(query.ReportStep(&record).Input, nil)}
		}
	}
	switch {
	case !differs:
		return nil
	case r.Status != r.recorded.Status:
		return &Divergence{Message: fmt.Sprintf("the run was %s and is now %s", r.recorded.Status, r.Status), Diff: computeDiff(before, after)}
	}
	return &Divergence{Message: "the output differs", Diff: computeDiff(before, after)}
}

func formatForDiff(text []byte) string { return stripHookTokens(canonicalizeJSON(text, "  ")) }

// computeDiff is short: it leaves out the lines that the two start with, and compares only so much of the rest.
func computeDiff(before, after []byte) string {
	const contextLines, maxComparedLines, maxDiffLength = 3, 300, 3000
	a, b := strings.SplitAfter(formatForDiff(before), "\n"), strings.SplitAfter(formatForDiff(after), "\n")
	for len(a) > contextLines && len(b) > contextLines && slices.Equal(a[:contextLines+1], b[:contextLines+1]) {
		a, b = a[1:], b[1:]
	}
	joinFirstLines := func(lines []string) string { return strings.Join(lines[:min(len(lines), maxComparedLines)], "") }
	return fmt.Sprintf("%.*s", maxDiffLength, udiff.Unified("recorded", "now", joinFirstLines(a), joinFirstLines(b)))
}
