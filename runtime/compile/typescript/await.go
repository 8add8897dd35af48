package typescript

import (
	"fmt"

	"github.com/microsoft/typescript-go/internal/ast"
)

var combinators = []string{"all", "allSettled", "race", "any"}

// isDefinitePromise reports whether an expression is certainly a promise: the result of a step, an async function or a Promise
// combinator, or a constant that holds one.
func (a *analysis) isDefinitePromise(node *ast.Node) bool {
	if node = getInnerExpression(node); ast.IsIdentifier(node) {
		node = a.resolveValue(node)
	}
	if !ast.IsCallExpression(node) {
		return false
	}
	if a.steps[node] != "" {
		return !isTimer(node)
	}
	if function := a.resolveFunction(node.Expression()); function != nil {
		return function.BodyData().AsteriskToken == nil && (isAsync(function) || a.effectful[function] && a.steps[getInnerExpression(function.Body())] != "" && !isTimer(getInnerExpression(function.Body())))
	}
	return isCallOf(node, "Promise", combinators...)
}

// findMissingAwaits finds promises in positions that accept any value, which TypeScript does not report.
func (a *analysis) findMissingAwaits() {
	for _, nodes := range [][]*ast.Node{a.calls, a.identifiers} {
		for _, node := range nodes {
			if a.needsResolvedValue(node) && a.isDefinitePromise(node) {
				a.reportMissingAwait(node)
			}
		}
	}
}

// needsResolvedValue reports whether a promise would be an error in node's position.
func (a *analysis) needsResolvedValue(node *ast.Node) bool {
	for ast.IsParenthesizedExpression(node.Parent) {
		node = node.Parent
	}
	parent := node.Parent
	switch {
	case getOuterExpression(node) != node || parent.Name() == node && !ast.IsShorthandPropertyAssignment(parent): // a cast, or not an expression
		return false
	case isKind(parent, ast.KindTemplateSpan, ast.KindSpreadAssignment, ast.KindSwitchStatement, ast.KindForOfStatement, ast.KindForInStatement):
		return true
	case ast.IsAccessExpression(parent):
		owner, name := splitMemberAccess(parent)
		return owner == node && !promiseMembers[name] && !a.assignedProperties[name]
	case isUsedAsCondition(node):
		return !ast.IsTypeOfExpression(parent)
	case ast.IsBinaryExpression(parent):
		return needsResolvedOperands(parent.AsBinaryExpression())
	}
	call, _ := findEnclosingCall(node)
	return call != nil && (a.steps[call] != "" && !isTimer(call) || isCallOf(call, "JSON", "stringify", "parse") ||
		isNamed(call.Expression(), "String") || isNamed(call.Expression(), "Number"))
}

// promiseMembers includes the properties of a hook.
var promiseMembers = map[string]bool{"then": true, "catch": true, "finally": true, "constructor": true, "url": true, "answered_by": true}

func needsResolvedOperands(binary *ast.BinaryExpression) bool {
	switch binary.OperatorToken.Kind {
	case ast.KindPlusToken, ast.KindMinusToken, ast.KindAsteriskToken, ast.KindSlashToken, ast.KindPercentToken, ast.KindPlusEqualsToken, ast.KindMinusEqualsToken,
		ast.KindLessThanToken, ast.KindLessThanEqualsToken, ast.KindGreaterThanToken, ast.KindGreaterThanEqualsToken:
		return true
	case ast.KindEqualsEqualsEqualsToken, ast.KindExclamationEqualsEqualsToken, ast.KindEqualsEqualsToken, ast.KindExclamationEqualsToken:
		return ast.IsLiteralExpression(binary.Right) || ast.IsBooleanLiteral(binary.Right) || binary.Right.Kind == ast.KindNullKeyword
	}
	return false
}

// reportMissingAwait reports the error where the await belongs. For a constant, that is its initializer.
func (a *analysis) reportMissingAwait(promise *ast.Node) {
	at, use := a.resolveValue(promise), getLocation(promise)
	if !ast.IsCallExpression(at) {
		at = getInnerExpression(promise)
	}
	written := getSourceText(at, 60)
	if ast.IsCallExpression(at) {
		written = getSourceText(at.Expression(), 60) + "(…)"
	}
	message, hint := written+" is a promise, and is used as if it were the result", "Write await "+written+"."
	if at != getInnerExpression(promise) {
		message += fmt.Sprintf(" on line %d", use.Line)
	} else if ast.IsAccessExpression(getOuterExpression(at).Parent) {
		hint = fmt.Sprintf("Write (await %s).%s, with the brackets.", written, getSourceText(getNameNode(getOuterExpression(at).Parent), 40))
	}
	a.addError(at, "missing await: "+message, hint)
}
