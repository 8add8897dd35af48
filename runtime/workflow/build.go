package workflow

import (
	"cmp"
	"context"
	"slices"

	"github.com/microsoft/typescript-go/croft/report"

	"croft/internal/apierror"
	"croft/oauth/account"
	"croft/runtime/compile"
	"croft/runtime/sandbox"
)

// buildResult has a program and a graph unless it has errors.
type buildResult struct {
	program       Program
	graph         Graph
	locations     map[string]report.Field
	errors, lints []compile.Diagnostic
}

// build compiles the files, and loads the bundle once in the sandbox to read its config.
func (s *Service) build(ctx context.Context, access account.Access, files map[string]string) (buildResult, error) {
	connections, err := s.Connectors.GenerateTypes(access, nil)
	if err != nil {
		return buildResult{}, err
	}
	output, err := s.Compiler.Compile(ctx, compile.Source{Files: files, Connections: connections, Workspace: access.Workspace()})
	if err != nil || output.Program.Hash == "" {
		return buildResult{errors: output.Errors, lints: output.Lints}, err
	}
	output.Program.Workspace = access.Workspace()
	queryLints := make(chan []compile.Diagnostic, 1)
	go func() { queryLints <- s.lintQueries(ctx, access, output.Analysis, files) }()
	described, err := s.Sandbox.Evaluate(ctx, output.Program, sandbox.Begin{Entry: "describe", Clock: s.now()})
	found := <-queryLints
	if err != nil {
		return buildResult{}, err
	}
	output.Lints, output.Errors = append(output.Lints, found...), append(output.Errors, checkLiterals(output.Analysis)...)
	var result buildResult
	var config Config
	if failure := described.Failure; failure == nil {
		var configErrors []configError
		config, configErrors = readConfig(described.Value.JSON)
		for _, e := range configErrors[:min(len(configErrors), 20)] {
			output.Errors = append(output.Errors, e.toDiagnostic(described.Value.JSON, output.Config))
		}
		if len(configErrors) == 0 {
			checkAliases(&output.Analysis, config)
			result.locations = selectLocations(config, output.Config)
		}
	} else if d := toLoadDiagnostic(failure); !slices.ContainsFunc(output.Errors, func(e compile.Diagnostic) bool { return e.File == d.File && e.Line == d.Line }) {
		output.Errors = append(output.Errors, d) // unless the type checker reported that line
	}
	result.errors, result.lints = compile.SortDiagnostics(output.Errors), compile.SortDiagnostics(output.Lints)
	if len(result.errors) == 0 {
		result.program = Program{Program: output.Program, Config: config}
		result.graph = withTriggers(output.Graph, config.Triggers, result.locations)
	}
	return result, nil
}

func toLoadDiagnostic(failure *sandbox.Failure) compile.Diagnostic {
	d := compile.Diagnostic{
		File: cmp.Or(failure.File, compile.Entry), Line: max(failure.Line, 1), Column: 1,
		Code: failure.Code, Message: failure.Message, Hint: failure.Hint,
	}
	switch d.Code {
	case "no_workflow":
		d.Hint = compile.MinimalWorkflow
	case sandbox.CodeWorkflowError:
		d.Code, d.Hint = "load_error", "This happened as the module loaded, before any run."
	}
	return d
}

func getErrorMessage(err error) string { return apierror.ToPublic(err).Message }
