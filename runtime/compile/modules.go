package compile

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/evanw/esbuild/pkg/api"

	"croft/runtime/sandbox"
)

// Neither namespace is "file", and no module has a directory, so esbuild never looks at the disk.
const (
	sourceNamespace = "source"
	sdkNamespace    = "croft"
	sdkEntry        = "main.ts"
)

// packages are the imports that a workflow may use, with their files in the SDK.
var packages = map[string]string{"croft": "index.ts", "croft/std": "std_module.ts"}

// emptySourceMap is appended to each file. The last such comment wins, so one in the source cannot make esbuild read a file.
const emptySourceMap = "\n//# sourceMappingURL=data:application/json;base64,e30="

func newModulePlugin(files map[string]string) api.Plugin {
	return api.Plugin{Name: "croft", Setup: func(build api.PluginBuild) {
		build.OnResolve(api.OnResolveOptions{Filter: ".*"}, func(args api.OnResolveArgs) (api.OnResolveResult, error) {
			return resolveImport(files, args), nil
		})
		build.OnLoad(api.OnLoadOptions{Filter: ".*", Namespace: sdkNamespace}, func(args api.OnLoadArgs) (api.OnLoadResult, error) {
			text, err := sandbox.SDK.ReadFile("sdk/" + args.Path)
			if args.Path == sdkEntry {
				text = append([]byte(sandbox.BuildPrelude(files)), text...)
			}
			return api.OnLoadResult{Contents: new(string(text)), Loader: api.LoaderTS}, err
		})
		build.OnLoad(api.OnLoadOptions{Filter: ".*", Namespace: sourceNamespace}, func(args api.OnLoadArgs) (api.OnLoadResult, error) {
			text, loader := files[args.Path], api.LoaderText
			switch path.Ext(args.Path) {
			case ".ts", ".mts", ".js", ".mjs":
				text, loader = text+emptySourceMap, api.LoaderTS
			case ".json":
				loader = api.LoaderJSON
			}
			return api.OnLoadResult{Contents: &text, Loader: loader}, nil
		})
	}}
}

func resolveImport(files map[string]string, args api.OnResolveArgs) api.OnResolveResult {
	switch {
	case args.Kind == api.ResolveEntryPoint:
		return api.OnResolveResult{Namespace: sdkNamespace, Path: args.Path}
	case args.Namespace == sdkNamespace && args.Path == "workflow:index":
		return api.OnResolveResult{Namespace: sourceNamespace, Path: Entry}
	case args.Namespace == sdkNamespace:
		return api.OnResolveResult{Namespace: sdkNamespace, Path: path.Join(path.Dir(args.Importer), args.Path) + ".ts"}
	case packages[args.Path] != "":
		return api.OnResolveResult{Namespace: sdkNamespace, Path: packages[args.Path]}
	case !strings.HasPrefix(args.Path, "."):
		return newResolveError(fmt.Sprintf("the package %q is not available", args.Path), fmt.Sprintf(
			"A workflow imports only %s and its own files: no Node modules or npm packages. It reaches APIs through connections (ctx.<alias>), pages through ctx.web and files through ctx.files.", formatQuotedKeys(packages)))
	}
	target := path.Join(path.Dir(args.Importer), args.Path)
	for _, candidate := range []string{target, target + ".ts", strings.TrimSuffix(target, ".js") + ".ts", target + ".js", path.Join(target, Entry)} {
		if _, ok := files[candidate]; ok {
			return api.OnResolveResult{Namespace: sourceNamespace, Path: candidate}
		}
	}
	return newResolveError(fmt.Sprintf("there is no file for %q", args.Path), "This workflow's files are "+formatQuotedKeys(files)+".")
}

func newResolveError(message, hint string) api.OnResolveResult {
	return api.OnResolveResult{Errors: []api.Message{{Text: message, Notes: []api.Note{{Text: hint}}}}}
}

func formatQuotedKeys(set map[string]string) string {
	return `"` + strings.Join(slices.Sorted(maps.Keys(set)), `", "`) + `"`
}
