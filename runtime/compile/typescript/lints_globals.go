package typescript

import (
	"strings"

	"github.com/microsoft/typescript-go/internal/ast"
)

type missingGlobal struct{ code, hint string }

var (
	noNetwork = missingGlobal{"no_fetch", `Declare connections: ["web"] and call ctx.web.get(url) for a public page, or call an API through an http connection: ctx.<alias>.get(path), .post(path, {json}).`}
	noNode    = missingGlobal{"no_node", "Keys belong in connections, settings in documents (ctx.data) and files in ctx.files."}
	noGlobal  = missingGlobal{"no_such_global", "The sandbox has the language's own objects, Intl, URL, TextEncoder and timers, and reaches the outside through ctx."}
)

// missingGlobals are common globals of other JavaScript runtimes.
var missingGlobals = map[string]missingGlobal{
	"fetch": noNetwork, "XMLHttpRequest": noNetwork, "WebSocket": noNetwork,
	"process": noNode, "require": noNode, "__dirname": noNode, "__filename": noNode, "Deno": noNode, "Bun": noNode,
	"Buffer":  {"no_node", "Use Uint8Array, TextEncoder and TextDecoder, with btoa and atob for base64."},
	"WeakRef": noGlobal, "FinalizationRegistry": noGlobal, "SharedArrayBuffer": noGlobal, "Atomics": noGlobal,
}

func (a *analysis) lintGlobals() {
	for _, name := range a.identifiers {
		missing, listed := missingGlobals[name.Text()]
		if !listed {
			continue
		}
		use := name
		if ast.IsRightSideOfPropertyAccess(name) {
			if use = name.Parent; !isNamed(use.Expression(), "globalThis") {
				continue
			}
		}
		declaration := a.findDeclaration(use)
		own := getOrigin(declaration) == originUser && declaration.Flags&ast.NodeFlagsAmbient == 0
		if !own && ast.IsExpressionNode(use) && !ast.IsTypeOfExpression(getOuterExpression(use).Parent) {
			a.addLint(name, missing.code, "a workflow has no "+name.Text()+", so this throws when it runs", missing.hint)
		}
	}
	// The bundler rejects a package import that is used, but ignores an unused one.
	for _, file := range a.program.SourceFiles() {
		if getFileOrigin(file) != originUser {
			continue
		}
		for _, module := range file.Imports() {
			if !strings.HasPrefix(module.Text(), ".") && !a.program.GetResolvedModuleFromModuleSpecifier(file, module).IsResolved() {
				a.addLint(module, noNode.code, "a workflow cannot import "+getSourceText(module, 80), "Remove the import: there are no Node modules or npm packages. "+noNode.hint)
			}
		}
	}
}
