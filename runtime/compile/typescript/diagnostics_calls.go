package typescript

import (
	"fmt"
	"slices"

	"github.com/microsoft/typescript-go/internal/ast"
	"github.com/microsoft/typescript-go/internal/checker"
)

// getResolvedCallee returns the declaration of the signature that a call was checked against, or nil.
func (a *analysis) getResolvedCallee(call *ast.Node) *ast.Node {
	return a.checker.GetResolvedSignature(call).Declaration()
}

func (a *analysis) checkArgumentCount(d typeDiagnostic) {
	call, isExcess := d.node.Parent, true
	if !ast.IsCallOrNewExpression(call) || !slices.Contains(call.Arguments(), d.node) {
		call, isExcess = ast.FindAncestor(d.node, ast.IsCallOrNewExpression), false
	}
	if call == nil {
		return
	}
	callee := a.getResolvedCallee(call)
	message := fmt.Sprintf("%s: %s", getSourceText(call.Expression(), 60), d.formatMessage())
	switch from := getOrigin(callee); {
	case from == originSDK:
		a.addError(d.node, message, a.buildSignatureHint(callee))
	case isExcess || from == originNone || len(callee.Parameters()) <= len(call.Arguments()):
	case from == originUser && callee.Parameters()[len(call.Arguments())].Type() != nil: // an untyped parameter may be optional
		a.addError(d.node, message, a.buildSignatureHint(callee))
	case from == originLibrary && !ast.IsFunctionTypeNode(callee): // a promise's resolve is a function type node
		a.addLint(d.node, codeDoubtfulType, message, a.buildSignatureHint(callee))
	}
}

// checkTypeMismatch handles a value of the wrong type or, if isExcess, a field that the expected type lacks.
func (a *analysis) checkTypeMismatch(d typeDiagnostic, isExcess bool) {
	value := getDiagnosedValue(d.node)
	if value == nil {
		return
	}
	call, position := findEnclosingCall(value)
	if call != nil && a.definesWorkflow(call) {
		return // config validation has the real values, and clearer messages
	}
	var callee *ast.Node
	if call != nil {
		callee = a.getResolvedCallee(call)
	}
	from := getOrigin(callee)
	if !isExcess && (call != nil || isAnnotated(value)) && a.isDefinitePromise(value) {
		a.reportMissingAwait(value)
		return
	}
	switch {
	case from == originSDK:
		if isExcess || !a.mayBeValidArgument(call, position) {
			a.addError(d.node, fmt.Sprintf("%s: %s", getSourceText(call.Expression(), 60), d.formatMessage()), a.buildSignatureHint(callee))
		}
	case isExcess:
	case from == originUser:
		if parameters := callee.Parameters(); position < len(parameters) && parameters[position].Type() != nil && !a.mayBeValidArgument(call, position) {
			a.addLint(d.node, codeDoubtfulType, d.formatMessage(), a.buildSignatureHint(callee))
		}
	case isAnnotated(value):
		if !a.mayBeAssignable(a.checker.GetTypeAtLocation(value), a.checker.GetContextualType(value, checker.ContextFlagsNone), 0) {
			a.addLint(d.node, codeDoubtfulType, d.formatMessage(), "Change the value, or the type that is declared for it.")
		}
	}
}

// getDiagnosedValue returns the expression whose type a diagnostic at node concerns, or nil.
func getDiagnosedValue(node *ast.Node) *ast.Node {
	switch {
	case ast.IsReturnStatement(node):
		return node.Expression()
	case node.Parent.Name() == node && !ast.IsExpression(node.Parent):
		return getInitializer(node.Parent)
	}
	return node
}

// isAnnotated reports whether the author wrote a type for the variable or result that an expression gives.
func isAnnotated(value *ast.Node) bool {
	switch parent := value.Parent; {
	case ast.IsReturnStatement(parent):
		function := ast.GetContainingFunction(parent)
		return function != nil && function.Type() != nil
	case isKind(parent, ast.KindVariableDeclaration, ast.KindArrowFunction):
		return parent.Type() != nil
	case isKind(parent, ast.KindPropertyAssignment, ast.KindShorthandPropertyAssignment, ast.KindObjectLiteralExpression, ast.KindArrayLiteralExpression):
		return isAnnotated(parent)
	}
	return false
}

func (a *analysis) mayBeValidArgument(call *ast.Node, position int) bool {
	passed := getArgument(call, position)
	return a.mayChangeType(passed) ||
		a.mayBeAssignable(a.checker.GetTypeAtLocation(passed), a.checker.GetContextualTypeForArgumentAtIndex(call, position), 0)
}
