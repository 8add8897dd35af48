package typescript

import (
	"strings"

	"github.com/microsoft/typescript-go/internal/ast"
)

// maxHops limits how far a name is followed, because names can be circular.
const maxHops = 16

// findDeclaration returns where an identifier or a.b is declared, through imports, or nil.
func (a *analysis) findDeclaration(node *ast.Node) *ast.Node {
	var symbol *ast.Symbol
	switch node = getInnerExpression(node); {
	case ast.IsIdentifier(node) && ast.IsShorthandPropertyAssignment(node.Parent):
		symbol = a.checker.GetShorthandAssignmentValueSymbol(node.Parent)
	case isKind(node, ast.KindIdentifier, ast.KindPropertyAccessExpression):
		symbol = a.checker.GetSymbolAtLocation(node)
	}
	if symbol == nil {
		return nil
	}
	symbol = a.checker.SkipAlias(symbol)
	for _, declaration := range symbol.Declarations {
		if declaration.Body() != nil { // the implementation, not an overload signature
			return declaration
		}
	}
	return symbol.ValueDeclaration
}

// resolveValue follows a name to the expression or function that it always refers to, as far as is statically known.
func (a *analysis) resolveValue(node *ast.Node) *ast.Node {
	for range maxHops {
		node = getInnerExpression(node)
		declaration := a.findDeclaration(node)
		if _, property := splitMemberAccess(node); getOrigin(declaration) != originUser || a.assignedValues[declaration] != nil || property != "" && a.assignedProperties[property] {
			break
		}
		value := getInitializer(declaration)
		if value == nil {
			break
		}
		node = value
	}
	return getInnerExpression(node)
}

func getInitializer(declaration *ast.Node) *ast.Node {
	switch declaration.Kind {
	case ast.KindVariableDeclaration, ast.KindPropertyAssignment, ast.KindPropertyDeclaration, ast.KindEnumMember:
		return declaration.Initializer()
	case ast.KindShorthandPropertyAssignment:
		return declaration.Name()
	case ast.KindExportAssignment:
		return declaration.Expression()
	case ast.KindFunctionDeclaration, ast.KindMethodDeclaration, ast.KindFunctionExpression:
		return declaration
	}
	return nil
}

// resolveFunction returns the user function that an expression refers to, or nil.
func (a *analysis) resolveFunction(node *ast.Node) *ast.Node {
	if node != nil {
		if node = a.resolveValue(node); ast.IsFunctionLikeDeclaration(node) && node.Body() != nil {
			return node
		}
	}
	return nil
}

// findProperty returns the value that an object literal gives a property, or nil.
func (a *analysis) findProperty(object *ast.Node, name string) *ast.Node {
	if object != nil {
		if object = a.resolveValue(object); ast.IsObjectLiteralExpression(object) {
			for _, property := range object.Properties() {
				if getDeclaredName(property) == name {
					return getInitializer(property)
				}
			}
		}
	}
	return nil
}

// maxParts limits the work per string, because constants can double its length at each hop.
const maxParts = 500

// splitStringParts splits a string expression into its literal parts and the expressions between them.
func (a *analysis) splitStringParts(node *ast.Node) (found []*ast.Node) {
	budget := maxParts
	var split func(*ast.Node)
	split = func(node *ast.Node) {
		value := a.resolveValue(node)
		switch budget--; {
		case budget < 0:
			found = append(found, node)
		case ast.IsTemplateExpression(value):
			found = append(found, value.AsTemplateExpression().Head)
			for _, span := range value.AsTemplateExpression().TemplateSpans.Nodes {
				split(span.Expression())
				found = append(found, span.AsTemplateSpan().Literal)
			}
		case ast.IsBinaryExpression(value) && getOperator(value) == ast.KindPlusToken && (isLeftOfSum(value) || a.checker.GetTypeAtLocation(value).IsStringLike()):
			split(value.AsBinaryExpression().Left)
			split(value.AsBinaryExpression().Right)
		case isLiteralText(value):
			found = append(found, value)
		default:
			found = append(found, node)
		}
	}
	split(node)
	return found
}

// isLeftOfSum avoids type-checking a long a + b + c again at each operator.
func isLeftOfSum(node *ast.Node) bool {
	return getOperator(node.Parent) == ast.KindPlusToken && node.Parent.AsBinaryExpression().Left == node
}

func isLiteralText(node *ast.Node) bool {
	return isKind(node, ast.KindStringLiteral, ast.KindNumericLiteral) || ast.IsTemplateLiteralKind(node.Kind)
}

// maxText is the maximum length of an evaluated string.
const maxText = 64 << 10

// evaluateString returns the string that an expression builds, with {name} for each part known only at run time.
func (a *analysis) evaluateString(node *ast.Node) (text string, isConstant bool) {
	if node == nil {
		return "", false
	}
	var builder strings.Builder
	isConstant = true
	for _, part := range a.splitStringParts(node) {
		if !isLiteralText(part) {
			isConstant = false
			builder.WriteString("{" + getSourceText(part, 24) + "}")
		} else if builder.WriteString(part.Text()); builder.Len() > maxText {
			return builder.String()[:maxText], false
		}
	}
	return builder.String(), isConstant
}
