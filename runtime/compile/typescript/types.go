package typescript

import (
	"slices"

	"github.com/microsoft/typescript-go/internal/ast"
	"github.com/microsoft/typescript-go/internal/checker"
)

func getTypeOrigin(t *checker.Type) origin {
	switch symbol := t.Symbol(); {
	case symbol != nil && len(symbol.Declarations) > 0:
		return getOrigin(symbol.Declarations[0])
	case checker.IsTupleType(t) || t.Flags()&checker.TypeFlagsVoid != 0:
		return originLibrary
	}
	return originUser
}

// isOpaqueType reports whether a type has no information about members, like unknown or {}.
func (a *analysis) isOpaqueType(t *checker.Type) bool {
	const open = checker.TypeFlagsAnyOrUnknown | checker.TypeFlagsNever | checker.TypeFlagsNonPrimitive | checker.TypeFlagsInstantiable | checker.TypeFlagsNullable
	return t == nil || t.Flags()&open != 0 || a.checker.IsEmptyAnonymousObjectType(t) || isGlobalType(t, "Object")
}

func isGlobalType(t *checker.Type, name string) bool {
	return t.Symbol() != nil && t.Symbol().Name == name && getTypeOrigin(t) == originLibrary
}

func (a *analysis) isPromise(t *checker.Type) bool {
	return t.Flags()&checker.TypeFlagsObject != 0 && a.checker.GetPromisedTypeOfPromise(t) != nil
}

// mayHaveMember reports whether any of a union's types has a member.
func (a *analysis) mayHaveMember(t *checker.Type, name string) bool {
	return slices.ContainsFunc(t.Distributed(), func(t *checker.Type) bool {
		return a.isOpaqueType(t) || a.checker.GetPropertyOfType(a.checker.GetApparentType(t), name) != nil
	})
}

// mayChangeType reports whether node is a variable or field whose type was inferred from an initial value that later values
// need not match.
func (a *analysis) mayChangeType(node *ast.Node) bool {
	if node == nil {
		return false
	}
	variable := a.findDeclaration(node)
	if _, field := splitMemberAccess(node); field != "" && a.assignedProperties[field] {
		return getOrigin(variable) == originUser && variable.Type() == nil
	}
	if !isKind(variable, ast.KindVariableDeclaration, ast.KindParameter, ast.KindBindingElement) || variable.Type() != nil {
		return false
	}
	if !ast.IsVariableDeclaration(variable) && variable.Initializer() != nil || isAccumulator(variable) {
		return true
	}
	const maxAssignments = 20
	values := a.assignedValues[variable]
	return len(values) > maxAssignments || slices.ContainsFunc(values, func(value *ast.Node) bool {
		t := a.checker.GetTypeAtLocation(value)
		return a.isOpaqueType(t) || !a.checker.IsTypeAssignableTo(t, a.checker.GetTypeAtLocation(variable))
	})
}

// isAccumulator reports whether a variable is the first parameter of reduce's function.
func isAccumulator(variable *ast.Node) bool {
	function := variable.Parent
	if !ast.IsParameterDeclaration(variable) || !ast.IsCallExpression(function.Parent) || function.Parameters()[0] != variable {
		return false
	}
	_, method := splitMemberAccess(function.Parent.Expression())
	return method == "reduce" || method == "reduceRight"
}

// mayBeAssignable reports whether some value of type given is valid for type expected. TypeScript requires that every value
// is, so it rejects {format: "csv"} once it is stored in a variable.
func (a *analysis) mayBeAssignable(given, expected *checker.Type, depth int) bool {
	const maxDepth = 6
	switch {
	case depth > maxDepth || a.isOpaqueType(given) || a.isOpaqueType(expected) && !given.IsStringLike() || expected == nil || a.checker.IsTypeAssignableTo(given, expected):
		return true
	case given.IsUnion():
		return slices.ContainsFunc(given.Types(), func(t *checker.Type) bool { return a.mayBeAssignable(t, expected, depth+1) })
	case expected.IsUnion():
		return slices.ContainsFunc(expected.Types(), func(t *checker.Type) bool { return a.mayBeAssignable(given, t, depth+1) })
	case a.checker.GetBaseTypeOfLiteralType(expected) == given:
		return true
	case expected.IsString(): // these are encoded as strings in a step's arguments
		return given.Flags()&checker.TypeFlagsBigIntLike != 0 || isGlobalType(given, "Date") || isGlobalType(given, "URL")
	case (given.Flags()|expected.Flags())&checker.TypeFlagsPrimitive != 0 || a.isPromise(given) != a.isPromise(expected):
		return false
	case a.checker.IsArrayLikeType(expected):
		return a.checker.IsArrayLikeType(given) && a.mayBeAssignable(a.checker.GetNumberIndexType(given), a.checker.GetNumberIndexType(expected), depth+1)
	case len(a.checker.GetCallSignatures(expected)) > 0:
		return len(a.checker.GetCallSignatures(given)) > 0
	case a.isPromise(expected):
		return true
	}
	for _, field := range a.checker.GetPropertiesOfType(expected) {
		if has := a.checker.GetTypeOfPropertyOfType(given, field.Name); has != nil {
			if !a.mayBeAssignable(has, a.checker.GetTypeOfSymbol(field), depth+1) {
				return false
			}
		} else if field.Flags&ast.SymbolFlagsOptional == 0 && !a.assignedProperties[field.Name] && a.checker.GetStringIndexType(given) == nil {
			return false
		}
	}
	return !a.checker.IsArrayLikeType(given)
}
