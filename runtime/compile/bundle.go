package compile

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"strings"
	"unicode/utf8"

	"github.com/evanw/esbuild/pkg/api"
	"github.com/microsoft/typescript-go/croft/report"

	"croft/runtime/sandbox"
)

func bundle(source Source) Output {
	if _, ok := source.Files[Entry]; !ok {
		return newFailedOutput("no_workflow", "there is no "+Entry, MinimalWorkflow)
	}
	result := api.Build(api.BuildOptions{
		EntryPoints:    []string{sdkEntry},
		Outfile:        "bundle.js",
		Bundle:         true,
		Format:         api.FormatIIFE,
		Platform:       api.PlatformNeutral,
		Target:         api.ES2022,
		Supported:      map[string]bool{"async-generator": false, "for-await": false, "dynamic-import": false},
		Sourcemap:      api.SourceMapExternal,
		SourcesContent: api.SourcesContentExclude,
		LegalComments:  api.LegalCommentsNone,
		LogOverride:    map[string]api.LogLevel{"unsupported-source-map-comment": api.LogLevelSilent},
		Plugins:        []api.Plugin{newModulePlugin(source.Files)},
	})
	var output Output
	output.Errors, output.Lints = convertMessages(result.Errors, "syntax_error"), convertMessages(result.Warnings, "suspicious_code")
	if len(output.Errors) > 0 {
		return output
	}
	hash := sha256.New()
	for _, file := range result.OutputFiles {
		hash.Write(file.Contents)
		if strings.HasSuffix(file.Path, ".map") {
			output.Program.SourceMap = stripSourceNamespace(file.Contents)
		} else {
			output.Program.Code = string(file.Contents)
		}
	}
	output.Program.Hash = hex.EncodeToString(hash.Sum(nil)[:16])
	return output
}

// MinimalWorkflow is the hint for source that has no workflow in it.
const MinimalWorkflow = `index.ts needs: import { workflow } from "croft"; export default workflow({}, async (ctx, input) => { … });`

// stripSourceNamespace removes the esbuild namespace from the paths in a source map.
func stripSourceNamespace(sourceMap []byte) []byte {
	var parsed struct {
		Version  int      `json:"version"`
		Sources  []string `json:"sources"`
		Mappings string   `json:"mappings"`
	}
	if err := json.Unmarshal(sourceMap, &parsed); err != nil {
		panic(err) // esbuild wrote it
	}
	for i, path := range parsed.Sources {
		parsed.Sources[i] = strings.TrimPrefix(path, sourceNamespace+":")
	}
	plain, _ := json.Marshal(parsed)
	return plain
}

func convertMessages(messages []api.Message, code string) []Diagnostic {
	var found []Diagnostic
	for _, message := range messages[:min(len(messages), report.MaxDiagnostics)] {
		d := Diagnostic{File: Entry, Line: 1, Column: 1, Code: code, Message: withoutNamespaces(message.Text)}
		if len(message.Notes) > 0 {
			d.Hint = withoutNamespaces(message.Notes[0].Text)
		}
		if message.PluginName != "" {
			d.Code = "import_not_found"
		}
		switch at := message.Location; {
		case at == nil:
		case strings.HasPrefix(at.File, sandbox.SDKNamespace): // the SDK imports only the default export
			d.Code, d.Message, d.Hint = "no_workflow", Entry+" has no default export", MinimalWorkflow
		default:
			d.File, d.Line = strings.TrimPrefix(at.File, sourceNamespace+":"), at.Line
			d.Column = utf8.RuneCountInString(at.LineText[:min(at.Column, len(at.LineText))]) + 1
		}
		if strings.HasPrefix(d.Message, "Top-level await") {
			d.Message, d.Hint = "await cannot be used at the top of a module", "Move it into the workflow's function."
		}
		found = append(found, d)
	}
	return found
}

var withoutNamespaces = strings.NewReplacer(`"`+sourceNamespace+":", `"`, sandbox.SDKNamespace+"index.ts", "croft").Replace
