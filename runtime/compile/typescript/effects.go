package typescript

import (
	"slices"
	"strings"

	"github.com/microsoft/typescript-go/internal/ast"
	"github.com/microsoft/typescript-go/internal/checker"
)

// effects records which parts of the source create steps.
type effects struct {
	// steps maps each call that is a step to its name, such as "sleep" or "email.send".
	steps map[*ast.Node]string
	// uses maps each user function to the calls that invoke it or receive it as an argument.
	uses map[*ast.Node][]*ast.Node
	// firstArguments maps a parameter to its argument in the first call of its function.
	firstArguments map[*ast.Node]*ast.Node
	// effectful holds the steps, their ancestors within a function and, transitively, the uses of those functions.
	effectful map[*ast.Node]bool
}

// computedName represents a path element that is known only at run time.
const computedName = "…"

// The members of ctx that are steps themselves, and those that are plain values.
var (
	directSteps = []string{"step", "sleep", "sleep_until", "hook"}
	plainValues = []string{"run", "trigger"}
)

func (a *analysis) findEffects() {
	a.effects = effects{map[*ast.Node]string{}, map[*ast.Node][]*ast.Node{}, map[*ast.Node]*ast.Node{}, map[*ast.Node]bool{}}
	for _, call := range a.calls {
		for _, passed := range call.Arguments() {
			if function := a.resolveFunction(passed); function != nil {
				a.uses[function] = append(a.uses[function], call)
			}
		}
		if function := a.resolveFunction(call.Expression()); function != nil {
			a.uses[function] = append(a.uses[function], call)
			for i, parameter := range function.Parameters() {
				if a.firstArguments[parameter] == nil {
					a.firstArguments[parameter] = getArgument(call, i)
				}
			}
		}
	}
	var queue []*ast.Node
	for _, call := range a.calls {
		if name := a.getStepName(call); name != "" {
			a.steps[call] = name
			queue = append(queue, call)
		}
	}
	for ; len(queue) > 0; queue = queue[1:] {
		for node := queue[0]; node != nil && !a.effectful[node]; node = node.Parent {
			if a.effectful[node] = true; ast.IsFunctionLike(node) {
				queue = append(queue, a.uses[node]...)
				break
			}
		}
	}
}

func (a *analysis) getStepName(call *ast.Node) string {
	callee := call.Expression()
	if isTimer(call) && getOrigin(a.findDeclaration(callee)) == originLibrary {
		return "sleep"
	}
	path, _ := a.getContextPath(callee, 0)
	if len(path) == 1 && slices.Contains(directSteps, path[0]) || len(path) == 2 && !slices.Contains(directSteps, path[0]) && !slices.Contains(plainValues, path[0]) {
		return strings.Join(path, ".")
	}
	return ""
}

func isTimer(call *ast.Node) bool {
	return isNamed(call.Expression(), "setTimeout") || isNamed(call.Expression(), "setInterval")
}

// getContextPath returns the property names from ctx to node. It follows casts, variables and untyped parameters, which the
// checker does not.
func (a *analysis) getContextPath(node *ast.Node, hops int) (path []string, fromContext bool) {
	if node == nil || hops > maxHops {
		return nil, false
	}
	node = getInnerExpression(node)
	owner, name := splitMemberAccess(node)
	switch {
	case ast.IsIdentifier(node):
		return a.getDeclarationContextPath(a.findDeclaration(node), hops+1)
	case owner == nil:
		return nil, false
	case (name == "ctx" || name == "context") && a.isContext(a.checker.GetTypeAtLocation(node), name):
		return nil, true
	}
	if path, fromContext = a.getContextPath(owner, hops+1); fromContext && name == "" {
		var isConstant bool
		if name, isConstant = a.evaluateString(node.AsElementAccessExpression().ArgumentExpression); !isConstant {
			name = computedName
		}
	}
	return extendPath(path, fromContext, name)
}

func (a *analysis) getDeclarationContextPath(declaration *ast.Node, hops int) (path []string, fromContext bool) {
	if !isKind(declaration, ast.KindParameter, ast.KindVariableDeclaration, ast.KindBindingElement) || getOrigin(declaration) != originUser {
		return nil, false
	}
	switch t, passed := a.checker.GetTypeAtLocation(declaration), a.firstArguments[declaration]; {
	case t == a.context:
		return nil, true
	case ast.IsVariableDeclaration(declaration):
		return a.getContextPath(declaration.Initializer(), hops)
	case passed != nil && (getDeclaredName(declaration) != "ctx" || !isNamed(passed, "ctx")): // a parameter named ctx that receives ctx is the context at any call depth
		return a.getContextPath(passed, hops)
	case a.isContext(t, getDeclaredName(declaration)):
		return nil, true
	case ast.IsObjectBindingPattern(declaration.Parent) && getDeclaredName(declaration) != "":
		path, fromContext = a.getDeclarationContextPath(declaration.Parent.Parent, hops+1)
		return extendPath(path, fromContext, getDeclaredName(declaration))
	}
	return nil, false
}

func extendPath(path []string, fromContext bool, name string) ([]string, bool) {
	if !fromContext {
		return nil, false
	}
	return append(path, name), true
}

// isContext assumes that an untyped variable named ctx is the context.
func (a *analysis) isContext(t *checker.Type, name string) bool {
	return t == a.context || name == "ctx" && t.Flags()&checker.TypeFlagsAny != 0
}
