package typescript

import (
	"slices"

	"github.com/microsoft/typescript-go/croft/report"
	"github.com/microsoft/typescript-go/internal/ast"
	"github.com/microsoft/typescript-go/internal/checker"
)

// maxQueries is how many statements of a workflow are checked against the streams.
const maxQueries = 30

func (a *analysis) lintSQL(sql *ast.Node) {
	if sql == nil {
		return
	}
	if text, isConstant := a.evaluateString(sql); isConstant {
		if len(a.Queries) < maxQueries && !slices.ContainsFunc(a.Queries, func(q report.Query) bool { return q.SQL == text }) {
			a.Queries = append(a.Queries, report.Query{SQL: text, At: getLocation(a.resolveValue(sql))})
		}
		return
	}
	parts := []*ast.Node{sql}
	if variable := a.findDeclaration(sql); a.assignedValues[variable] != nil && getInitializer(variable) != nil {
		parts = append([]*ast.Node{getInitializer(variable)}, a.assignedValues[variable][:min(len(a.assignedValues[variable]), maxParts)]...)
	}
	for _, part := range parts {
		// A statement that is a single value, such as a helper's parameter, is not concatenated here.
		if stringParts := a.splitStringParts(part); len(stringParts) > 1 {
			if i := slices.IndexFunc(stringParts, func(part *ast.Node) bool { return !a.isSafeInSQL(part, 0) }); i >= 0 {
				a.addLint(stringParts[i], "sql_from_strings", getSourceText(stringParts[i], 60)+" is pasted into SQL, where a quote in it breaks the statement or changes its meaning",
					`Put ? in the statement and pass the value: ctx.records.query("… WHERE name = ?", [name]). IN (?) takes a list.`)
			}
		}
	}
}

// isSafeInSQL reports whether a part can only be a number or a string literal.
func (a *analysis) isSafeInSQL(part *ast.Node, depth int) bool {
	if isLiteralText(part) {
		return true
	}
	const fixed = checker.TypeFlagsNumberLike | checker.TypeFlagsBigIntLike | checker.TypeFlagsBooleanLike | checker.TypeFlagsStringLiteral
	if !slices.ContainsFunc(a.checker.GetTypeAtLocation(part).Distributed(), func(t *checker.Type) bool { return t.Flags()&fixed == 0 }) {
		return true
	}
	safe := func(node *ast.Node) bool {
		return depth < 3 && !slices.ContainsFunc(a.splitStringParts(node), func(part *ast.Node) bool { return !a.isSafeInSQL(part, depth+1) })
	}
	switch value := a.resolveValue(part); value.Kind {
	case ast.KindConditionalExpression:
		return safe(value.AsConditionalExpression().WhenTrue) && safe(value.AsConditionalExpression().WhenFalse)
	case ast.KindCallExpression:
		list, method := splitMemberAccess(value.Expression())
		if method != "join" {
			return false
		}
		// Either ids.map(() => "?").join(), or a list of clauses.
		if list = a.resolveValue(list); ast.IsCallExpression(list) && getArgument(list, 0) != nil {
			if each := a.resolveFunction(getArgument(list, 0)); each != nil {
				return !ast.IsBlock(each.Body()) && safe(each.Body())
			}
			return safe(getArgument(list, 0))
		}
		return ast.IsArrayLiteralExpression(list) && !slices.ContainsFunc(list.Elements(), func(element *ast.Node) bool { return !safe(element) })
	}
	return false
}
