package compile

import (
	"cmp"
	"io/fs"
	"path"
	"runtime/debug"
	"slices"
	"time"

	"github.com/microsoft/typescript-go/croft/report"

	"croft/internal/limits"
	"croft/internal/worker"
	"croft/runtime/sandbox"
)

// Analyzer is the type checker. The binary's entry point injects it, so that packages that only start workers do not link it.
type Analyzer func(report.Request) report.Analysis

// getTimeLimit grows with the source's size, so a small source that overloads the checker fails quickly.
func getTimeLimit(source Source) time.Duration {
	const perMB = 6 * time.Second
	limit := workerKind.Compute
	for _, text := range source.Files {
		limit += time.Duration(len(text)) * perMB / limits.MB
	}
	return limit.Round(time.Second)
}

// serve compiles source, and reports progress to the watchdog until the size-dependent part of its time limit has passed.
func (analyze Analyzer) serve(source Source) Output {
	debug.SetGCPercent(400) // most of the heap is the parsed library, which every collection walks again
	done := make(chan Output, 1)
	go func() { done <- analyze.compile(source) }()
	for extraTime := time.After(getTimeLimit(source) - workerKind.Compute); ; {
		select {
		case output := <-done:
			return output
		case <-extraTime:
			return <-done
		case <-time.After(time.Second / 4):
			worker.ReportProgress()
		}
	}
}

func (analyze Analyzer) compile(source Source) Output {
	bundled := make(chan Output, 1)
	go func() { bundled <- bundle(source) }()
	analysis := analyze(report.Request{Files: source.Files, Declarations: loadDeclarations(source.Connections)})
	output := <-bundled
	if len(output.Errors) == 0 { // the analysis of source with syntax errors is meaningless
		bundlerLints := output.Lints
		output.Analysis = analysis
		for _, lint := range bundlerLints {
			if !slices.ContainsFunc(output.Errors, func(d Diagnostic) bool { return d.File == lint.File && d.Line == lint.Line }) {
				output.Lints = append(output.Lints, lint)
			}
		}
	}
	output.Lints = append(output.Lints, lintSecrets(source.Files)...)
	return output
}

func loadDeclarations(connections string) map[string]string {
	texts := map[string]string{"connections.d.ts": connections}
	names, _ := fs.Glob(sandbox.SDK, "sdk/*.d.ts") // the pattern is valid
	for _, name := range names {
		text, _ := sandbox.SDK.ReadFile(name) // it was just listed
		texts[path.Base(name)] = string(text)
	}
	return texts
}

// SortDiagnostics sorts by source position, with the entry file first, and truncates to report.MaxDiagnostics.
func SortDiagnostics(list []Diagnostic) []Diagnostic {
	file := func(d Diagnostic) string {
		if d.File == Entry {
			return ""
		}
		return d.File
	}
	slices.SortStableFunc(list, func(a, b Diagnostic) int {
		return cmp.Or(cmp.Compare(file(a), file(b)), a.Line-b.Line, a.Column-b.Column)
	})
	return list[:min(len(list), report.MaxDiagnostics)]
}
