package typescript

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/microsoft/typescript-go/internal/ast"
	"github.com/microsoft/typescript-go/internal/checker"
	"github.com/microsoft/typescript-go/internal/scanner"
)

func (a *analysis) listMemberNames(t *checker.Type) (names []string) {
	for _, property := range a.checker.GetPropertiesOfType(a.checker.GetApparentType(t)) {
		if !strings.HasPrefix(property.Name, ast.InternalSymbolNamePrefix) {
			names = append(names, property.Name)
		}
	}
	return names
}

// buildMembersHint suggests the nearest member, if any, and lists the type's members.
func (a *analysis) buildMembersHint(t *checker.Type, nearest string) string {
	hint := "It has " + strings.Join(a.listMemberNames(t), ", ") + "."
	if getTypeOrigin(a.checker.GetApparentType(t)) == originLibrary {
		hint = "It is of type " + a.checker.TypeToString(a.checker.GetBaseTypeOfLiteralType(t)) + "."
	}
	if nearest == "" {
		return hint
	}
	if property := a.checker.GetPropertyOfType(t, nearest); property != nil &&
		isKind(property.ValueDeclaration, ast.KindMethodSignature) && getOrigin(property.ValueDeclaration) == originSDK {
		hint = a.buildSignatureHint(property.ValueDeclaration)
	}
	return fmt.Sprintf("Did you mean %s? %s", nearest, hint)
}

var docComment = regexp.MustCompile(`(?s)/\*\*.*?\*/`)

// buildSignatureHint quotes a function's declaration and, for an SDK function, the interface of its options.
func (a *analysis) buildSignatureHint(function *ast.Node) string {
	text := scanner.GetTextOfNode(function)
	if body := function.Body(); body != nil {
		text = text[:len(text)-(function.End()-body.Pos())]
	}
	quotes := []string{toSingleLine(text)}
	for _, parameter := range function.Parameters() {
		if !isKind(parameter.Type(), ast.KindTypeReference) || getOrigin(function) != originSDK {
			continue
		}
		if options := a.sdk.Exports[getSourceText(parameter.Type(), 40)]; options != nil {
			quotes = append(quotes, toSingleLine(scanner.GetTextOfNode(options.Declarations[0])))
		}
	}
	return "The signature is " + strings.Join(quotes, ", with ") + "."
}

func toSingleLine(declaration string) string {
	line := strings.Join(strings.Fields(docComment.ReplaceAllString(declaration, "")), " ")
	return strings.TrimSuffix(strings.TrimSuffix(strings.TrimPrefix(line, "export "), ";"), " =>")
}
