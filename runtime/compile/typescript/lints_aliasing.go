package typescript

import (
	"slices"

	"github.com/microsoft/typescript-go/internal/ast"
)

var (
	// iterationMethods call a function with each element of a collection.
	iterationMethods = []string{"forEach", "map", "flatMap", "filter", "some", "every", "find"}
	// aliasingMethods return references to a collection's elements.
	aliasingMethods = []string{"filter", "slice", "values", "entries", "find", "findLast", "at", "get", "toSorted", "toReversed"}
)

// findOuterVariable returns the variable declared outside function that holds the object which expression refers to. It
// follows loop variables, callback parameters and aliases.
func (a *analysis) findOuterVariable(expression, function *ast.Node) *ast.Node {
	for range 20 { // aliases can be circular
		expression = getInnerExpression(expression)
		if ast.IsAccessExpression(expression) {
			expression = expression.Expression()
			continue
		}
		variable := a.findDeclaration(expression)
		if !ast.IsIdentifier(expression) || getOrigin(variable) != originUser {
			return nil
		}
		if !ast.IsNodeDescendantOf(variable, function) {
			return expression
		}
		if expression = getAliasedExpression(ast.GetRootDeclaration(variable)); expression == nil {
			return nil
		}
	}
	return nil
}

// getAliasedExpression returns the expression whose object, or one of whose elements, a local variable refers to.
func getAliasedExpression(variable *ast.Node) *ast.Node {
	switch {
	case variable.Kind == ast.KindParameter:
		if call, position := findEnclosingCall(variable.Parent); call != nil && position == 0 {
			if owner, method := splitMemberAccess(call.Expression()); slices.Contains(iterationMethods, method) {
				return getSourceCollection(owner)
			}
		}
	case !ast.IsVariableDeclaration(variable):
	case variable.Parent.Parent.Kind == ast.KindForOfStatement:
		return getSourceCollection(variable.Parent.Parent.Expression())
	case variable.Initializer() != nil:
		if _, method := splitMemberAccess(unwrapCallee(variable.Initializer())); slices.Contains([]string{"find", "findLast", "at", "get"}, method) {
			return getSourceCollection(variable.Initializer())
		}
		return variable.Initializer()
	}
	return nil
}

// getSourceCollection unwraps the calls that return a collection's elements without copying them.
func getSourceCollection(collection *ast.Node) *ast.Node {
	for {
		if isCallOf(getInnerExpression(collection), "Object", "values", "entries") && getArgument(getInnerExpression(collection), 0) != nil {
			collection = getArgument(getInnerExpression(collection), 0)
		} else if owner, method := splitMemberAccess(unwrapCallee(collection)); slices.Contains(aliasingMethods, method) && ast.IsCallExpression(getInnerExpression(collection)) {
			collection = owner
		} else {
			return collection
		}
	}
}

// unwrapCallee returns a call's callee, or the expression itself if it is not a call.
func unwrapCallee(expression *ast.Node) *ast.Node {
	if expression = getInnerExpression(expression); ast.IsCallExpression(expression) {
		return expression.Expression()
	}
	return expression
}
