package typescript

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/microsoft/typescript-go/croft/report"
	"github.com/microsoft/typescript-go/internal/ast"
	"github.com/microsoft/typescript-go/internal/scanner"
)

func getStart(node *ast.Node) (*ast.SourceFile, int) {
	file := ast.GetSourceFileOfNode(node)
	return file, scanner.GetTokenPosOfNode(node, file, false)
}

func getLocation(node *ast.Node) report.Location {
	file, start := getStart(node)
	line, offset := scanner.GetECMALineAndByteOffsetOfPosition(file, start)
	return report.Location{
		File: strings.TrimPrefix(file.FileName(), sourceDir), Line: line + 1,
		Column: utf8.RuneCountInString(file.Text()[start-offset:start]) + 1,
	}
}

// isIgnored reports whether the line above a node has @ts-ignore or @ts-expect-error.
func isIgnored(node *ast.Node) bool {
	file, start := getStart(node)
	above := scanner.GetECMALineOfPosition(file, start) - 1
	return slices.ContainsFunc(file.CommentDirectives, func(directive ast.CommentDirective) bool {
		return scanner.GetECMALineOfPosition(file, directive.Loc.Pos()) == above
	})
}

// getSourceText returns a node's source on one line, truncated to size characters.
func getSourceText(node *ast.Node, size int) string {
	text := scanner.GetTextOfNode(node)
	return truncate(strings.Join(strings.Fields(text[:min(len(text), 20*size)]), " "), size)
}

func truncate(text string, size int) string {
	for i := range text {
		if size--; size < 0 {
			return text[:i] + "…"
		}
	}
	return text
}

// getInnerExpression strips the parentheses and casts from an expression.
func getInnerExpression(node *ast.Node) *ast.Node { return ast.SkipOuterExpressions(node, ast.OEKAll) }

// getOuterExpression returns node with its enclosing parentheses and casts.
func getOuterExpression(node *ast.Node) *ast.Node {
	for ast.IsOuterExpression(node.Parent, ast.OEKAll) {
		node = node.Parent
	}
	return node
}

func isKind(node *ast.Node, kinds ...ast.Kind) bool {
	return node != nil && slices.Contains(kinds, node.Kind)
}

// splitMemberAccess splits a.b or a["b"]. name is empty if it is computed, and owner is nil for any other node.
func splitMemberAccess(node *ast.Node) (owner *ast.Node, name string) {
	if node = getInnerExpression(node); !ast.IsAccessExpression(node) {
		return nil, ""
	}
	if ast.IsPropertyAccessExpression(node) {
		name = node.Name().Text()
	} else if key := getInnerExpression(node.AsElementAccessExpression().ArgumentExpression); ast.IsStringLiteralLike(key) {
		name = key.Text()
	}
	return node.Expression(), name
}

// getNameNode returns the b of a.b, where a diagnostic belongs, or node itself.
func getNameNode(node *ast.Node) *ast.Node {
	if node = getInnerExpression(node); ast.IsPropertyAccessExpression(node) {
		return node.Name()
	}
	return node
}

// getDeclaredName returns the literal name of a declaration or property, or "".
func getDeclaredName(node *ast.Node) string {
	name := node.Name()
	if ast.IsBindingElement(node) {
		name = node.PropertyNameOrName()
	}
	if isKind(name, ast.KindIdentifier, ast.KindStringLiteral) {
		return name.Text()
	}
	return ""
}

func isNamed(node *ast.Node, name string) bool {
	return node != nil && ast.IsIdentifier(getInnerExpression(node)) && getInnerExpression(node).Text() == name
}

// isCallOf reports whether a node calls one of these methods of a global, as in Promise.all(…).
func isCallOf(node *ast.Node, global string, methods ...string) bool {
	if !ast.IsCallExpression(node) {
		return false
	}
	owner, method := splitMemberAccess(node.Expression())
	return isNamed(owner, global) && slices.Contains(methods, method)
}

// findCallOfCallee returns the call that an expression is the callee of, or nil.
func findCallOfCallee(callee *ast.Node) *ast.Node {
	if callee = getOuterExpression(callee); ast.IsCallOrNewExpression(callee.Parent) && callee.Parent.Expression() == callee {
		return callee.Parent
	}
	return nil
}

// findEnclosingCall returns the call that receives node, directly or inside literals, and the argument's index.
func findEnclosingCall(node *ast.Node) (call *ast.Node, position int) {
	for isKind(node.Parent, ast.KindObjectLiteralExpression, ast.KindArrayLiteralExpression, ast.KindPropertyAssignment,
		ast.KindShorthandPropertyAssignment, ast.KindParenthesizedExpression, ast.KindConditionalExpression) {
		node = node.Parent
	}
	if ast.IsCallOrNewExpression(node.Parent) {
		if position = slices.Index(node.Parent.Arguments(), node); position >= 0 {
			return node.Parent, position
		}
	}
	return nil, 0
}

func getArgument(call *ast.Node, position int) *ast.Node {
	if arguments := call.Arguments(); position < len(arguments) {
		return arguments[position]
	}
	return nil
}

// getOperator returns the operator of a binary or prefix expression, and KindUnknown for any other node.
func getOperator(node *ast.Node) ast.Kind {
	switch node.Kind {
	case ast.KindBinaryExpression:
		return node.AsBinaryExpression().OperatorToken.Kind
	case ast.KindPrefixUnaryExpression:
		return node.AsPrefixUnaryExpression().Operator
	}
	return ast.KindUnknown
}

// isUsedAsCondition reports whether the code tests an expression for existence or truth.
func isUsedAsCondition(node *ast.Node) bool {
	node = getOuterExpression(node)
	switch parent := node.Parent; parent.Kind {
	case ast.KindIfStatement, ast.KindWhileStatement, ast.KindDoStatement, ast.KindTypeOfExpression:
		return true
	case ast.KindConditionalExpression:
		return parent.AsConditionalExpression().Condition == node
	case ast.KindBinaryExpression:
		return ast.IsLogicalOrCoalescingBinaryExpression(parent) && (parent.AsBinaryExpression().Left == node || isUsedAsCondition(parent))
	default:
		return getOperator(parent) == ast.KindExclamationToken
	}
}

func isAsync(function *ast.Node) bool {
	return function != nil && ast.HasSyntacticModifier(function, ast.ModifierFlagsAsync)
}

// walk visits a node and, wherever visit returns true, its children.
func walk(node *ast.Node, visit func(*ast.Node) bool) {
	var each ast.Visitor
	each = func(node *ast.Node) bool {
		if visit(node) {
			node.ForEachChild(each)
		}
		return false
	}
	each(node)
}
