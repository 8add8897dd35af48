package typescript

import (
	"path"
	"slices"
	"strings"
	"testing/fstest"

	"github.com/microsoft/typescript-go/croft/report"
	"github.com/microsoft/typescript-go/internal/ast"
	"github.com/microsoft/typescript-go/internal/bundled"
	"github.com/microsoft/typescript-go/internal/collections"
	"github.com/microsoft/typescript-go/internal/compiler"
	"github.com/microsoft/typescript-go/internal/core"
	"github.com/microsoft/typescript-go/internal/tsoptions"
	"github.com/microsoft/typescript-go/internal/tspath"
	"github.com/microsoft/typescript-go/internal/vfs/iovfs"
)

// The directories of the checker's in-memory filesystem.
const (
	sdkDir    = "/croft/"
	sourceDir = "/source/"
)

// origin identifies where a declaration comes from.
type origin int

const (
	originNone origin = iota
	originUser
	originSDK // the SDK and the connections
	originLibrary
)

func getFileOrigin(file *ast.SourceFile) origin {
	switch {
	case strings.HasPrefix(file.FileName(), sourceDir):
		return originUser
	case strings.HasPrefix(file.FileName(), sdkDir) && ast.IsExternalModule(file):
		return originSDK
	}
	return originLibrary
}

func getOrigin(node *ast.Node) origin {
	if node == nil {
		return originNone
	}
	return getFileOrigin(ast.GetSourceFileOfNode(node))
}

// libraries declare the language features that the sandbox has, plus a few in missingGlobals.
var libraries = []string{"lib.es2025.d.ts", "lib.esnext.array.d.ts", "lib.esnext.collection.d.ts", "lib.esnext.error.d.ts", "lib.esnext.typedarrays.d.ts"}

func newProgram(request report.Request) *compiler.Program {
	files, roots := fstest.MapFS{}, []string{sourceDir + report.Entry}
	for dir, texts := range map[string]map[string]string{sdkDir: request.Declarations, sourceDir: request.Files} {
		for name, text := range texts {
			files[dir[1:]+name] = &fstest.MapFile{Data: []byte(text)}
			if tspath.IsDeclarationFileName(name) {
				roots = append(roots, dir+name)
			}
		}
	}
	slices.Sort(roots)
	modules := &collections.OrderedMap[string, []string]{}
	modules.Set("croft", []string{sdkDir + "croft.d.ts"})
	modules.Set("croft/*", []string{sdkDir + "*.d.ts"})
	options := &core.CompilerOptions{
		Strict: core.TSFalse, NoEmit: core.TSTrue, SkipLibCheck: core.TSTrue,
		Target: core.ScriptTargetESNext, Lib: libraries, Types: []string{},
		Module: core.ModuleKindPreserve, ModuleResolution: core.ModuleResolutionKindBundler, ModuleDetection: core.ModuleDetectionKindForce,
		Paths: modules, PathsBasePath: "/", AllowJs: core.TSTrue, AllowImportingTsExtensions: core.TSTrue, ResolveJsonModule: core.TSTrue,
	}
	return compiler.NewProgram(compiler.ProgramOptions{
		Host:           cachingHost{compiler.NewCompilerHost("/", bundled.WrapFS(iovfs.From(files, true)), bundled.LibPath(), nil, nil), request},
		Config:         tsoptions.NewParsedCommandLine(options, roots, tspath.ComparePathsOptions{UseCaseSensitiveFileNames: true, CurrentDirectory: "/"}),
		SingleThreaded: core.TSTrue,
	})
}

// parsedFiles caches the syntax trees of the library and SDK files. Checkers share them and never modify them.
var parsedFiles = map[string]*ast.SourceFile{}

type cachingHost struct {
	compiler.CompilerHost
	request report.Request
}

func (h cachingHost) GetSourceFile(options ast.SourceFileParseOptions) *ast.SourceFile {
	name := options.FileName
	if strings.HasPrefix(name, sourceDir) {
		return h.CompilerHost.GetSourceFile(options)
	}
	if file := parsedFiles[name]; file != nil && (bundled.IsBundled(name) || file.Text() == h.request.Declarations[path.Base(name)]) {
		return file
	}
	file := h.CompilerHost.GetSourceFile(options)
	if file != nil {
		parsedFiles[name] = file
	}
	return file
}
