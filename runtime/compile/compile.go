// Package compile converts a workflow's source files into a bundle, diagnostics and a graph, in a worker process. It never
// runs the code and stores nothing.
package compile

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/google/uuid"
	"github.com/microsoft/typescript-go/croft/report"

	"croft/internal/apierror"
	"croft/internal/limits"
	"croft/internal/worker"
	"croft/runtime/sandbox"
)

// Entry is the file whose default export is the workflow.
const Entry = report.Entry

// Diagnostic is an error or a lint.
type Diagnostic = report.Diagnostic

// Source is the compiler's input.
type Source struct {
	// Files maps paths to text.
	Files map[string]string
	// Connections is the TypeScript module that types ctx.<alias>.
	Connections string
	// Workspace is the key for fair scheduling of compilations.
	Workspace uuid.UUID
}

// Output has a Program if the source could be bundled, even if it has type errors.
type Output struct {
	Program sandbox.Program
	report.Analysis
}

var workerKind = worker.Kind[Source, Output]{Name: "compile", Memory: 1024 * limits.MB, Compute: 3 * time.Second, Idle: time.Minute}

// ServeIfWorker turns this process into a compile worker if it was started as one.
func ServeIfWorker(analyze Analyzer) { workerKind.ServeIfWorker(analyze.serve) }

// Compiler is the parent's side of the compile worker.
type Compiler struct {
	worker worker.Single[Source, Output]
	gate   worker.Gate[uuid.UUID]
}

// New returns a compiler that starts its worker on first use.
func New() *Compiler {
	return &Compiler{worker.Single[Source, Output]{Kind: workerKind}, worker.Gate[uuid.UUID]{Width: 1}}
}

// Close stops the worker.
func (c *Compiler) Close() { c.worker.Close() }

// Compile reports source errors in Output. A returned error is not caused by the source.
func (c *Compiler) Compile(ctx context.Context, source Source) (Output, error) {
	if err := c.gate.Enter(ctx, source.Workspace); err != nil {
		return Output{}, err
	}
	defer c.gate.Leave(source.Workspace)
	for hasRetried := false; ; {
		process, err := c.worker.Get()
		if err != nil {
			return Output{}, err
		}
		output, err := process.Call(ctx, source)
		exit, died := errors.AsType[*worker.Exit](err)
		switch {
		case !died:
			return output, err
		case !exit.WasExecuting || exit.Reason == worker.Stopped:
		case !hasRetried && exit.Reason != worker.OutOfTime:
			hasRetried = true
		case exit.Reason == worker.Crashed:
			return Output{}, exit
		default:
			message := fmt.Sprintf("the compiler %s on this source; its limits are %v and %d MB", exit.Reason, getTimeLimit(source), workerKind.Memory/limits.MB)
			return newFailedOutput(apierror.LimitExceeded, message, "Simplify types that are computed from other types, and keep large data in documents or files."), nil
		}
	}
}

// newFailedOutput returns the output for an error without a source location.
func newFailedOutput(code, message, hint string) (output Output) {
	output.Errors = []Diagnostic{report.Location{}.Diagnostic(code, message, hint)}
	return output
}
