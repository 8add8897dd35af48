// Package typescript analyzes a workflow's typed syntax tree for type errors, lints and the graph. It never runs the code or
// accesses the disk. It is slow to build, so only the compile worker's entry point imports it.
package typescript

import (
	"context"
	"fmt"

	"github.com/microsoft/typescript-go/croft/report"
	"github.com/microsoft/typescript-go/internal/ast"
	"github.com/microsoft/typescript-go/internal/checker"
	"github.com/microsoft/typescript-go/internal/compiler"
)

// analysis is the state of one call of Analyze.
type analysis struct {
	report.Analysis
	program *compiler.Program
	checker *checker.Checker
	// sdk is the module "croft", and context its type of ctx.
	sdk     *ast.Symbol
	context *checker.Type
	syntaxIndex
	effects
	// pollFetches are the fetch functions of the config's poll triggers.
	pollFetches []*ast.Node
	reported    map[*ast.Node]bool
}

// Analyze does not report syntax errors, and its result is unreliable for source that has any. It is not safe for concurrent
// use.
func Analyze(request report.Request) (result report.Analysis) {
	defer func() {
		// A panic in the checker must not prevent the workflow from running.
		if recovered := recover(); recovered != nil {
			result = report.Analysis{ComputedAlias: true, Lints: []report.Diagnostic{report.Location{}.Diagnostic("not_checked",
				fmt.Sprintf("the type checker failed on this source, so it has no other lints and no graph: %.200v", recovered), "")}}
		}
	}()
	if _, found := request.Files[report.Entry]; !found {
		return result
	}
	a := &analysis{program: newProgram(request), reported: map[*ast.Node]bool{}}
	var files []*ast.SourceFile
	var diagnostics []*ast.Diagnostic
	for _, file := range a.program.SourceFiles() {
		if getFileOrigin(file) == originUser && !file.IsDeclarationFile && !ast.IsJsonSourceFile(file) {
			files = append(files, file)
			diagnostics = append(diagnostics, a.program.GetSemanticDiagnostics(context.Background(), file)...)
		}
	}
	var release func()
	a.checker, release = a.program.GetTypeChecker(context.Background())
	defer release()
	a.sdk = a.checker.GetMergedSymbol(a.program.GetSourceFile(sdkDir + "croft.d.ts").Symbol)
	a.context = a.checker.GetDeclaredTypeOfSymbol(a.checker.GetMergedSymbol(a.sdk.Exports["Context"]))

	a.indexFiles(files, diagnostics)
	a.findEffects()
	a.findAliases()
	config, run := a.findDefinition()
	a.locateConfig(config)
	a.lintGlobals()
	a.findMissingAwaits()
	a.classifyDiagnostics(diagnostics)
	a.lintCalls()
	a.buildGraph(run)
	return a.Analysis
}

const (
	codeTypeError    = "type_error"
	codeDoubtfulType = "doubtful_type"
)

// addError reports an error, which keeps the version from going live. A node gets at most one error or lint.
func (a *analysis) addError(at *ast.Node, message, hint string) {
	a.addDiagnostic(&a.Errors, at, codeTypeError, message, hint)
}

func (a *analysis) addLint(at *ast.Node, code, message, hint string) {
	a.addDiagnostic(&a.Lints, at, code, message, hint)
}

func (a *analysis) addDiagnostic(list *[]report.Diagnostic, at *ast.Node, code, message, hint string) {
	if !a.reported[at] && len(*list) < report.MaxDiagnostics && !isIgnored(at) {
		*list = append(*list, getLocation(at).Diagnostic(code, truncate(message, 600), truncate(hint, 1200)))
	}
	a.reported[at] = true
}
