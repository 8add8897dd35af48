package typescript

import (
	"fmt"
	"slices"
	"strings"

	"github.com/microsoft/typescript-go/internal/ast"
	"github.com/microsoft/typescript-go/internal/checker"
	"github.com/microsoft/typescript-go/internal/core"
)

func (a *analysis) lintCalls() {
	for _, call := range a.calls {
		a.lintAsyncCallback(call)
		a.lintUnawaited(call)
		switch a.steps[call] {
		case "":
			continue
		case "step":
			a.lintStep(call)
		case "records.query", "records.export":
			a.lintSQL(getArgument(call, 0))
		case "records.append":
			if stream, isConstant := a.evaluateString(getArgument(call, 0)); !isConstant {
				a.ComputedAppend = true
			} else if !slices.Contains(a.Appends, stream) {
				a.Appends = append(a.Appends, stream)
			}
		}
		a.lintUntypedStep(call)
		a.collectLiterals(call)
	}
}

const awaitEach = "Write for (const item of items) { await … } for one at a time, or await Promise.all(items.map(async (item) => …)) for all at once."

func (a *analysis) lintAsyncCallback(call *ast.Node) {
	_, method := splitMemberAccess(call.Expression())
	callback := a.resolveFunction(getArgument(call, 0))
	if callback == nil || a.steps[call] != "" || !isAsync(callback) && !a.effectful[callback] || getOrigin(a.findDeclaration(call.Expression())) == originUser {
		return
	}
	at, parent := getNameNode(call.Expression()), getOuterExpression(call).Parent
	switch method {
	case "forEach":
		if isAsync(callback) || a.isDefinitePromise(callback.Body()) {
			a.addLint(at, "async_callback", "forEach does not wait for its function, so the code after it runs first and cannot catch its errors", awaitEach)
		}
	case "filter", "find", "findIndex", "some", "every", "sort":
		if isAsync(callback) {
			a.addLint(at, "async_callback", method+" does not wait for its function, and takes the promise for the answer",
				"Get the answers first, with await Promise.all(items.map(async (item) => …)), and then "+method+" by them.")
		}
	case "map", "flatMap":
		if isKind(parent, ast.KindExpressionStatement, ast.KindAwaitExpression) {
			a.addLint(at, "unawaited_effect", method+" gives an array of promises, and nothing waits for them", "Write await Promise.all(items."+method+"(…)).")
		}
	}
}

// lintUnawaited accepts void and .catch(…), which show that the missing await is intentional.
func (a *analysis) lintUnawaited(call *ast.Node) {
	if !a.effectful[call] || !a.isDefinitePromise(call) {
		return
	}
	result := getOuterExpression(call)
	for ast.IsPropertyAccessExpression(result.Parent) && result.Parent.Name().Text() == "then" && findCallOfCallee(result.Parent) != nil {
		result = getOuterExpression(findCallOfCallee(result.Parent))
	}
	for ast.IsLogicalOrCoalescingBinaryExpression(result.Parent) || ast.IsConditionalExpression(result.Parent) {
		result = getOuterExpression(result.Parent)
	}
	holder := result.Parent
	if ast.IsExpressionStatement(holder) || ast.IsVariableDeclaration(holder) && a.mentions[getDeclaredName(holder)] == 1 {
		written := getSourceText(call.Expression(), 60) + "(…)"
		a.addLint(call, "unawaited_effect", "nothing waits for "+written+", so the code after it runs first and cannot catch its error",
			"Write await "+written+", or void "+written+" if that is what you want.")
	}
}

// mutators are the methods that modify an array, a map or a set.
var mutators = []string{"push", "pop", "shift", "unshift", "splice", "set", "add", "delete", "clear", "sort", "reverse", "fill"}

func (a *analysis) lintStep(call *ast.Node) {
	const unwrap = "Every ctx call is a step already: await it outside, and keep ctx.step for pure computation."
	function := a.resolveFunction(getArgument(call, 1))
	if function == nil {
		return
	}
	if isAsync(function) {
		a.addLint(getArgument(call, 1), "async_step", "ctx.step's function cannot be async; this call will throw", "Remove async. "+unwrap)
	}
	if len(a.uses[function]) > 1 && a.uses[function][0] != call && a.steps[a.uses[function][0]] == "step" {
		return // its body was already checked
	}
	walk(function.Body(), func(node *ast.Node) bool {
		var changed *ast.Node
		switch {
		case ast.IsCallExpression(node) && (a.steps[node] != "" || a.effectful[a.resolveFunction(node.Expression())]):
			a.addLint(node.Expression(), "ctx_in_step", getSourceText(node.Expression(), 60)+" makes a step inside ctx.step, which throws", unwrap)
			return false
		case ast.IsCallExpression(node):
			if owner, method := splitMemberAccess(node.Expression()); slices.Contains(mutators, method) {
				changed = owner
			}
		case ast.IsAccessExpression(node) && ast.IsAssignmentTarget(node),
			ast.IsIdentifier(node) && ast.IsAssignmentTarget(node) && !ast.IsNodeDescendantOf(a.findDeclaration(node), function):
			changed = node
		}
		if changed == nil {
			return true
		}
		if root := a.findOuterVariable(changed, function); root != nil {
			a.addLint(changed, "outer_assignment", fmt.Sprintf("ctx.step's function changes %s, which is outside it; a replay skips the function, and the change is lost", root.Text()),
				"Return the value instead: const result = await ctx.step(name, () => …).")
		}
		return true
	})
}

// lintUntypedStep checks the method's name where ctx has no type, as in most helpers.
func (a *analysis) lintUntypedStep(call *ast.Node) {
	target, method, _ := strings.Cut(a.steps[call], ".")
	owner, _ := splitMemberAccess(call.Expression())
	t := a.checker.GetTypeOfPropertyOfType(a.context, target)
	if method == "" || method == computedName || owner == nil || a.isOpaqueType(t) || a.mayHaveMember(t, method) || a.checker.GetTypeAtLocation(owner).Flags()&checker.TypeFlagsAny == 0 {
		return
	}
	a.addLint(getNameNode(call.Expression()), codeDoubtfulType, fmt.Sprintf("ctx.%s has no %.80q", target, method),
		a.buildMembersHint(t, core.GetSpellingSuggestionForStrings(method, slices.Values(a.listMemberNames(t)))))
}
