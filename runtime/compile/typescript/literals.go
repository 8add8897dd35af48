package typescript

import (
	"encoding/json"
	"strings"

	"github.com/microsoft/typescript-go/croft/report"
	"github.com/microsoft/typescript-go/internal/ast"
)

// collectLiterals collects a step's duration and schema literals, which the server validates as a run would.
func (a *analysis) collectLiterals(call *ast.Node) {
	target, method, _ := strings.Cut(a.steps[call], ".")
	switch arguments := call.Arguments(); {
	case target == "sleep":
		a.collectLiteral(&a.Durations, getArgument(call, 0))
	case target == "hook":
		a.collectLiteral(&a.Durations, a.getLiteralField(getArgument(call, 1), "timeout"))
		a.collectLiteral(&a.Schemas, a.getLiteralField(getArgument(call, 1), "schema"))
	case method != "" && len(arguments) > 1 && !isBuiltinTarget(target):
		options := arguments[len(arguments)-1]
		a.collectLiteral(&a.Durations, a.getLiteralField(options, "timeout"))
		a.collectLiteral(&a.Durations, a.getLiteralField(a.getLiteralField(options, "retry"), "backoff"))
	}
}

func isBuiltinTarget(name string) bool {
	return name == "data" || name == "files" || name == "records" || name == "workflows"
}

// getLiteralField returns the value of an object literal's property, or nil.
func (a *analysis) getLiteralField(object *ast.Node, name string) *ast.Node {
	if object == nil || !ast.IsObjectLiteralExpression(a.resolveValue(object)) {
		return nil
	}
	for _, property := range a.resolveValue(object).Properties() {
		if !ast.IsSpreadAssignment(property) && getDeclaredName(property) == name {
			return getInitializer(property)
		}
	}
	return nil
}

func (a *analysis) collectLiteral(list *[]report.Literal, node *ast.Node) {
	budget := maxConfigFields
	if value, isConstant := a.evaluateLiteral(node, &budget); isConstant && len(*list) < report.MaxDiagnostics {
		text, _ := json.Marshal(value) // it contains only JSON types
		*list = append(*list, report.Literal{JSON: text, At: getLocation(node)})
	}
}

// evaluateLiteral returns the value of a constant expression.
func (a *analysis) evaluateLiteral(node *ast.Node, budget *int) (value any, isConstant bool) {
	if *budget--; node == nil || *budget < 0 {
		return nil, false
	}
	switch node = a.resolveValue(node); node.Kind {
	case ast.KindTrueKeyword, ast.KindFalseKeyword:
		return node.Kind == ast.KindTrueKeyword, true
	case ast.KindNumericLiteral:
		return json.Number(node.Text()), json.Valid([]byte(node.Text()))
	case ast.KindArrayLiteralExpression:
		items := make([]any, len(node.Elements()))
		for i, element := range node.Elements() {
			if items[i], isConstant = a.evaluateLiteral(element, budget); !isConstant {
				return nil, false
			}
		}
		return items, true
	case ast.KindObjectLiteralExpression:
		fields := map[string]any{}
		for _, property := range node.Properties() {
			if ast.IsSpreadAssignment(property) || getDeclaredName(property) == "" {
				return nil, false
			}
			if fields[getDeclaredName(property)], isConstant = a.evaluateLiteral(getInitializer(property), budget); !isConstant {
				return nil, false
			}
		}
		return fields, true
	}
	return a.evaluateString(node)
}
