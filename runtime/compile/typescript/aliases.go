package typescript

import (
	"fmt"
	"slices"
	"strings"

	"github.com/microsoft/typescript-go/croft/report"
	"github.com/microsoft/typescript-go/internal/ast"
	"github.com/microsoft/typescript-go/internal/core"
)

// contextMemberHints are hints for names that other workflow engines have on ctx.
var contextMemberHints = map[string]string{
	"input": "The input is the function's second parameter: async (ctx, input) => …",
	"env":   "Keys belong in connections, and settings in documents: await ctx.data.get(name).",
	"log":   "Use console.log.", "logger": "Use console.log.",
	"now":   "Use new Date(), or ctx.trigger.scheduled_at for a schedule's own time.",
	"fetch": missingGlobals["fetch"].hint,
	"wait":  "Use ctx.sleep(duration), or ctx.hook(name) to wait for an answer.",
}

// maxAliases limits the size of the report.
const maxAliases = 200

// findAliases lists the properties read from ctx. Which of them are declared is known only after the config is evaluated.
func (a *analysis) findAliases() {
	seen := map[string]bool{}
	use := func(node, name *ast.Node, path []string) {
		switch {
		case len(path) != 1 || seen[path[0]] || a.isBuiltinName(path[0]):
		case path[0] == computedName || len(a.Aliases) == maxAliases:
			a.ComputedAlias = true
		default:
			seen[path[0]] = true
			a.Aliases = append(a.Aliases, report.Alias{Name: path[0], At: getLocation(name), TypoError: a.buildTypoError(node, name, path[0])})
		}
	}
	for _, access := range a.accesses {
		path, _ := a.getContextPath(access, 0)
		use(access, getNameNode(access), path)
	}
	for _, binding := range a.bindings {
		path, _ := a.getDeclarationContextPath(binding, 0)
		use(binding, binding, path)
	}
}

// isBuiltinName reports whether ctx has the property without any connection.
func (a *analysis) isBuiltinName(name string) bool {
	property := a.checker.GetPropertyOfType(a.context, name)
	return property != nil && (property.ValueDeclaration == nil || getDeclaredName(property.ValueDeclaration.Parent) != "Connections")
}

// buildTypoError returns the error for an unknown ctx property that is more likely a typo than an alias, or nil.
func (a *analysis) buildTypoError(use, at *ast.Node, name string) *report.Diagnostic {
	if a.checker.GetPropertyOfType(a.context, name) != nil || ast.IsAssignmentTarget(use) || a.assignedProperties[name] || isIgnored(at) {
		return nil
	}
	if ast.IsAccessExpression(use) && a.checker.GetTypeAtLocation(use.Expression()) != a.context { // it is cast
		return nil
	}
	own := slices.DeleteFunc(a.listMemberNames(a.context), func(name string) bool { return !a.isBuiltinName(name) })
	nearest := core.GetSpellingSuggestionForStrings(name, slices.Values(own))
	hint := contextMemberHints[name]
	switch {
	case nearest != "":
		hint = fmt.Sprintf("Did you mean ctx.%s?", nearest)
	case hint == "" && (ast.IsBindingElement(use) || findCallOfCallee(use) == nil && (!ast.IsAccessExpression(use.Parent) || findCallOfCallee(use.Parent) != nil)):
		return nil
	}
	hint = strings.TrimSpace(fmt.Sprintf("%s ctx has %s, and the aliases in the config's connections.", hint, strings.Join(own, ", ")))
	return new(getLocation(at).Diagnostic(codeTypeError, fmt.Sprintf("ctx has no %.80q", name), hint))
}
