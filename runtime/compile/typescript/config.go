package typescript

import (
	"strconv"
	"strings"

	"github.com/microsoft/typescript-go/croft/report"
	"github.com/microsoft/typescript-go/internal/ast"
)

// findDefinition returns the arguments of the workflow(…) call that the entry exports. Either may be nil.
func (a *analysis) findDefinition() (config, run *ast.Node) {
	var call *ast.Node
	if module := a.program.GetSourceFile(sourceDir + report.Entry).Symbol; module != nil {
		if exported := a.checker.TryGetMemberInModuleExports("default", module); exported != nil {
			if declaration := a.checker.SkipAlias(exported).ValueDeclaration; declaration != nil && getInitializer(declaration) != nil {
				call = a.resolveValue(getInitializer(declaration))
			}
		}
	}
	if call == nil || !a.definesWorkflow(call) { // a helper function may make the call
		call = nil
		for _, candidate := range a.calls {
			if a.definesWorkflow(candidate) {
				call = candidate
			}
		}
	}
	switch {
	case call == nil:
		return nil, nil
	case len(call.Arguments()) < 2:
		return nil, a.resolveFunction(getArgument(call, 0))
	}
	return getArgument(call, 0), a.resolveFunction(getArgument(call, 1))
}

func (a *analysis) definesWorkflow(call *ast.Node) bool {
	if !ast.IsCallExpression(call) {
		return false
	}
	callee := a.findDeclaration(call.Expression())
	return getOrigin(callee) == originSDK && getDeclaredName(callee) == "workflow"
}

const (
	// maxConfigDepth is the depth of "triggers.0.poll.every".
	maxConfigDepth  = 4
	maxConfigFields = 500
)

func (a *analysis) locateConfig(config *ast.Node) {
	if config != nil {
		a.Config = map[string]report.Field{}
		budget := maxConfigFields
		a.locateField(nil, config, config, &budget)
	}
}

func (a *analysis) locateField(path []string, name, value *ast.Node, budget *int) {
	if *budget--; *budget < 0 || value == nil {
		return
	}
	value = a.resolveValue(value)
	a.Config[strings.Join(path, ".")] = report.Field{Name: getLocation(name), Value: getLocation(value)}
	if len(path) == maxConfigDepth && path[2] == "poll" && path[3] == "fetch" && a.resolveFunction(value) != nil {
		a.checkFetch(name, value)
	}
	if len(path) < maxConfigDepth && (len(path) == 0 || path[0] != "input") {
		a.locateFields(path, value, budget)
	}
}

func (a *analysis) locateFields(path []string, value *ast.Node, budget *int) {
	switch value.Kind {
	case ast.KindObjectLiteralExpression:
		for _, property := range value.Properties() {
			if !ast.IsSpreadAssignment(property) {
				a.locateField(append(path, getDeclaredName(property)), property, getInitializer(property), budget)
			} else if *budget--; *budget > 0 {
				a.locateFields(path, a.resolveValue(property.Expression()), budget)
			}
		}
	case ast.KindArrayLiteralExpression:
		for i, element := range value.Elements() {
			if ast.IsSpreadElement(element) { // the indexes after a spread are unknown
				break
			}
			a.locateField(append(path, strconv.Itoa(i)), element, element, budget)
		}
	}
}

// checkFetch checks the return type of a poll's fetch function, which config validation cannot see.
func (a *analysis) checkFetch(name, fetch *ast.Node) {
	a.pollFetches = append(a.pollFetches, fetch)
	result := a.checker.GetReturnTypeOfSignature(a.checker.GetSignatureFromDeclaration(fetch))
	if awaited := a.checker.GetPromisedTypeOfPromise(result); awaited != nil {
		result = awaited
	}
	if !a.mayHaveMember(result, "items") && !a.assignedProperties["items"] {
		a.addError(name, "a poll's fetch must return {items, cursor}, but this one returns "+a.checker.TypeToString(result),
			"Write fetch: async (ctx, cursor) => ({ items: […], cursor: … }).")
	}
}
