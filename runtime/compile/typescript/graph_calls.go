package typescript

import (
	"slices"

	"github.com/microsoft/typescript-go/croft/report"
	"github.com/microsoft/typescript-go/internal/ast"
)

var groupLabels = map[string]string{"all": "All at once", "allSettled": "All at once", "race": "Whichever is first", "any": "Whichever succeeds first"}

func (b *graphBuilder) visitCall(call *ast.Node) {
	owner, method := splitMemberAccess(call.Expression())
	if list := getArgument(call, 0); isCallOf(call, "Promise", combinators...) && list != nil && ast.IsArrayLiteralExpression(getInnerExpression(list)) {
		b.visitPromiseGroup(call, groupLabels[method], getInnerExpression(list).Elements())
		return
	}
	b.visit(call.Expression())
	for _, passed := range call.Arguments() {
		b.visit(passed)
	}
	callee := b.resolveFunction(call.Expression())
	if b.steps[call] != "" {
		b.addStep(call)
	}
	if callee != nil {
		method = "" // a user-defined map or catch is not the built-in method
	} else if isCallOf(call, "Array", "from", "fromAsync") {
		owner, method = getArgument(call, 0), "map"
	}
	for _, passed := range call.Arguments() {
		if callback := b.resolveFunction(passed); b.effectful[callback] {
			b.visitCallback(callback, call, owner, method)
		}
	}
	if b.effectful[callee] {
		b.visitFunctionUse(callee, call)
	}
}

func (b *graphBuilder) visitPromiseGroup(call *ast.Node, label string, members []*ast.Node) {
	id := b.addNode(report.Parallel, label, call)
	var after []openEdge
	for _, member := range members {
		from := openEdge{from: id}
		if !b.effectful[member] { // such as a hook that was opened earlier
			from.label = getSourceText(member, 30)
		}
		after = append(after, b.visitBranch(from, member)...)
	}
	b.open = after
}

// visitCallback adds a function that is passed to a method of owner.
func (b *graphBuilder) visitCallback(function, call, owner *ast.Node, method string) {
	switch method {
	case "map", "flatMap", "forEach", "filter", "some", "every", "find": // these do not await one item before starting the next
		b.open = []openEdge{{b.addNode(report.Parallel, getIterationLabel(function, owner)+", at once", getNameNode(call.Expression())), "each"}}
		b.visitFunctionUse(function, call)
	case "reduce":
		id := b.addNode(report.Loop, "For each of "+getSourceText(owner, 40), getNameNode(call.Expression()))
		b.open = []openEdge{{id, "each"}}
		b.visitFunctionUse(function, call)
		b.closeEdges(id, "next")
		b.open = []openEdge{{id, "done"}}
	case "catch":
		passed := b.open
		b.open = nil
		for _, from := range passed {
			b.open = append(b.open, openEdge{from.from, "on error"})
		}
		b.visitFunctionUse(function, call)
		b.open = slices.Concat(passed, b.open)
	default:
		b.visitFunctionUse(function, call)
	}
}
