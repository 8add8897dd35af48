package typescript

import (
	"fmt"
	"slices"
	"strings"

	"github.com/microsoft/typescript-go/croft/report"
	"github.com/microsoft/typescript-go/internal/ast"
	"github.com/microsoft/typescript-go/internal/checker"
	"github.com/microsoft/typescript-go/internal/core"
)

// typeDiagnostic is a TypeScript diagnostic with its node.
type typeDiagnostic struct {
	*ast.Diagnostic
	node *ast.Node
}

// formatMessage appends the innermost cause, which names the invalid field.
func (d typeDiagnostic) formatMessage() string {
	cause := d.Diagnostic
	for len(cause.MessageChain()) > 0 {
		cause = cause.MessageChain()[0]
	}
	if cause == d.Diagnostic {
		return d.String()
	}
	return truncate(d.String(), 300) + " " + cause.String()
}

// classifyDiagnostics filters TypeScript's diagnostics, many of which concern code that runs correctly. One becomes an error
// only if the code will fail, and a lint if it may. Unlisted codes are dropped.
func (a *analysis) classifyDiagnostics(diagnostics []*ast.Diagnostic) {
	for _, diagnostic := range diagnostics {
		if len(a.Errors) == report.MaxDiagnostics {
			return
		}
		d := typeDiagnostic{diagnostic, a.findDiagnosticNode(diagnostic)}
		if d.node == nil || a.reported[d.node] {
			continue
		}
		switch d.Code() {
		case 2304, 2552, 2580, 2581, 2582, 2583, 2584, 2591, 2592, 2593, 2662, 2663, 2867, 2868, 18004:
			a.checkUnknownName(d)
		case 2339, 2550, 2551, 2576:
			a.checkUnknownMember(d)
		case 2554, 2555, 2575:
			a.checkArgumentCount(d)
		case 2322, 2345, 2559, 2560, 2739, 2740, 2741, 2769, 2820:
			a.checkTypeMismatch(d, false)
		case 2353, 2561:
			a.checkTypeMismatch(d, true)
		case 2348, 2349, 2351:
			a.checkNotCallable(d)
		case 2461, 2488, 2495, 2504:
			a.checkNotIterable(d)
		case 2367, 2678:
			a.checkComparison(d)
		case 2448, 2449, 2450:
			a.addError(d.node, d.formatMessage(), "Move the declaration above its first use.")
		case 1361, 2693:
			a.addError(d.node, d.formatMessage(), "A type does not exist when the code runs.")
		case 2305, 2724: // the bundler has already rejected imports that are used as values
			a.addLint(d.node, codeDoubtfulType, d.formatMessage(), "Remove the import, or see croft://sdk/types for the names.")
		}
	}
}

func (a *analysis) checkUnknownName(d typeDiagnostic) {
	if !ast.IsIdentifier(d.node) || ast.IsTypeOfExpression(d.node.Parent) {
		return
	}
	name := d.node.Text()
	message, hint := fmt.Sprintf("%.80q is not defined", name), "Declare it, or import it from the file that has it."
	switch module := a.findExportingModule(name); {
	case module != "":
		hint = fmt.Sprintf("Add: import { %s } from %q;", name, module)
	case name == "ctx" || name == "input":
		hint = "It is a parameter of the workflow's function, async (ctx, input) => …; pass it on to the helpers that need it."
	case d.Code() == 2552:
		hint = fmt.Sprintf("Did you mean %s?", d.MessageArgs()[1])
	}
	if ast.IsPartOfTypeNode(d.node) || ast.IsPartOfTypeQuery(d.node) {
		a.addLint(d.node, codeDoubtfulType, "the type "+message, hint)
	} else if !a.assignedProperties[name] { // for example by globalThis.name = …
		a.addError(d.node, message, hint)
	}
}

func (a *analysis) findExportingModule(name string) string {
	for module, path := range map[string]string{"croft": "croft.d.ts", "croft/std": "std.d.ts"} {
		if file := a.program.GetSourceFile(sdkDir + path); file != nil && file.Symbol != nil && file.Symbol.Exports[name] != nil {
			return module
		}
	}
	return ""
}

func (a *analysis) checkUnknownMember(d typeDiagnostic) {
	use := d.node.Parent
	var owner *ast.Node
	var t *checker.Type
	switch {
	case !ast.IsIdentifier(d.node):
		return
	case ast.IsPropertyAccessExpression(use):
		owner = use.Expression()
		t = a.checker.GetTypeAtLocation(owner)
	case ast.IsBindingElement(use):
		t = a.checker.GetTypeAtLocation(use.Parent)
		owner = use.Parent.Parent.Initializer()
	default:
		return
	}
	name := d.node.Text()
	if t == a.context || a.isOpaqueType(t) || a.mayChangeType(owner) || a.mayHaveMember(t, name) {
		return // findAliases handles the properties of ctx
	}
	if owner != nil && a.isPromise(t) {
		a.reportMissingAwait(owner)
		return
	}
	from := getTypeOrigin(a.checker.GetApparentType(t))
	nearest := core.GetSpellingSuggestionForStrings(name, slices.Values(a.listMemberNames(t)))
	// Error objects often have extra fields, and code may add a field to any object.
	if ast.IsAssignmentTarget(use) || a.assignedProperties[name] && from != originSDK || nearest == "" && a.checker.GetPropertyOfType(t, "stack") != nil {
		return
	}
	subject := "this value"
	if owner != nil {
		subject = getSourceText(owner, 60)
	}
	message, hint := fmt.Sprintf("%s has no %.80q", subject, name), a.buildMembersHint(t, nearest)
	switch {
	case isOptional(use) && from != originSDK && nearest == "":
	case isOptional(use) && from != originLibrary || from == originUser && nearest == "" || a.assignedProperties[name]:
		a.addLint(d.node, codeDoubtfulType, message, hint)
	default:
		a.addError(d.node, message, hint)
	}
}

// isOptional reports whether the code handles a missing member.
func isOptional(use *ast.Node) bool {
	if ast.IsBindingElement(use) {
		return use.Initializer() != nil
	}
	return isUsedAsCondition(use) || ast.IsLogicalOrCoalescingBinaryExpression(use.Parent) || ast.IsOptionalChainRoot(use.Parent)
}

func (a *analysis) checkNotCallable(d typeDiagnostic) {
	callee := d.node
	if ast.IsRightSideOfPropertyAccess(callee) {
		callee = callee.Parent
	} else if d.Code() == 2348 && ast.IsCallExpression(callee) {
		callee = callee.Expression()
	}
	t := a.checker.GetTypeAtLocation(callee)
	switch {
	case t.IsUnion() && !t.IsBooleanLike() || a.isOpaqueType(t) || a.mayChangeType(callee):
	case d.Code() == 2348:
		a.addError(d.node, d.formatMessage(), "Write new "+getSourceText(callee, 60)+"(…).")
	case getTypeOrigin(t) == originSDK:
		a.addError(d.node, getSourceText(callee, 60)+" is not a function", a.buildMembersHint(t, ""))
	default:
		a.addError(d.node, d.formatMessage(), fmt.Sprintf("%s is of type %s.", getSourceText(callee, 60), a.checker.TypeToString(t)))
	}
}

func (a *analysis) checkNotIterable(d typeDiagnostic) {
	value := d.node
	if ast.IsArrayBindingPattern(value) {
		if value = value.Parent.Initializer(); value == nil {
			return
		}
	}
	switch t := a.checker.GetTypeAtLocation(value); {
	case t.IsUnion() || a.isOpaqueType(t) || a.mayChangeType(value):
	case a.isPromise(t):
		a.reportMissingAwait(value)
	case getTypeOrigin(t) == originSDK:
		a.addError(d.node, getSourceText(value, 60)+" is not a list", a.buildMembersHint(t, ""))
	default:
		a.addError(d.node, d.formatMessage(), "To go through an object's fields, use Object.entries(…).")
	}
}

// checkComparison keeps only comparisons of an SDK field with an impossible value. TypeScript's other findings often miss an
// assignment in a callback.
func (a *analysis) checkComparison(d typeDiagnostic) {
	var field, value *ast.Node
	switch {
	case ast.IsBinaryExpression(d.node):
		field, value = d.node.AsBinaryExpression().Left, d.node.AsBinaryExpression().Right
	case ast.IsCaseClause(d.node.Parent):
		field, value = d.node.Parent.Parent.Parent.Expression(), d.node
	default:
		return
	}
	if declaration := a.findDeclaration(field); getOrigin(declaration) == originSDK && ast.IsStringLiteralLike(value) &&
		!a.checker.IsTypeAssignableTo(a.checker.GetTypeAtLocation(value), a.checker.GetTypeAtLocation(declaration)) {
		a.addLint(d.node, codeDoubtfulType, fmt.Sprintf("%s is never %s", getSourceText(field, 60), getSourceText(value, 60)),
			"It is declared as "+strings.TrimSuffix(getSourceText(declaration, 300), ";")+".")
	}
}
