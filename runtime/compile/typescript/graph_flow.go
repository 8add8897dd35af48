package typescript

import (
	"slices"

	"github.com/microsoft/typescript-go/croft/report"
	"github.com/microsoft/typescript-go/internal/ast"
)

// jumpTarget is a loop, switch or labelled statement that is being visited.
type jumpTarget struct {
	statement         *ast.Node
	breaks, continues []openEdge
}

// visit adds the steps in a statement or expression, and the branches that lead to them or skip them.
func (b *graphBuilder) visit(node *ast.Node) {
	if node == nil || b.Graph.Truncated || ast.IsFunctionLike(node) || !b.effectful[node] && !exitsEarly(node) {
		return
	}
	switch node.Kind {
	case ast.KindIfStatement:
		b.visitConditional(node.Expression(), node.AsIfStatement().ThenStatement, node.AsIfStatement().ElseStatement)
	case ast.KindConditionalExpression:
		choice := node.AsConditionalExpression()
		b.visitConditional(choice.Condition, choice.WhenTrue, choice.WhenFalse)
	case ast.KindBinaryExpression:
		b.visitBinary(node.AsBinaryExpression())
	case ast.KindSwitchStatement:
		b.visitSwitch(node)
	case ast.KindForStatement, ast.KindForOfStatement, ast.KindForInStatement, ast.KindWhileStatement, ast.KindDoStatement:
		b.visitLoop(node)
	case ast.KindLabeledStatement:
		breaks := b.withJumpTarget(node, func() { b.visit(node.Statement()) }).breaks
		b.open = slices.Concat(b.open, breaks)
	case ast.KindTryStatement:
		b.visitTry(node.AsTryStatement())
	case ast.KindReturnStatement:
		b.visit(node.Expression())
		b.returns, b.open = append(b.returns, b.open...), nil
	case ast.KindThrowStatement:
		b.visit(node.Expression())
		b.throws, b.open = append(b.throws, b.open...), nil
	case ast.KindBreakStatement, ast.KindContinueStatement:
		b.visitJump(node)
	case ast.KindCallExpression, ast.KindNewExpression:
		b.visitCall(node)
	default:
		node.ForEachChild(func(child *ast.Node) bool { b.visit(child); return false })
	}
}

// exitsEarly reports whether a statement can skip the following ones, as a guard clause does.
func exitsEarly(node *ast.Node) bool {
	switch {
	case isKind(node, ast.KindReturnStatement, ast.KindThrowStatement, ast.KindBreakStatement, ast.KindContinueStatement):
		return true
	case isKind(node, ast.KindBlock, ast.KindIfStatement):
		return node.ForEachChild(exitsEarly)
	}
	return false
}

func (b *graphBuilder) visitConditional(condition, yes, no *ast.Node) {
	b.visit(condition)
	if !b.effectful[yes] && !b.effectful[no] && !exitsEarly(yes) && !exitsEarly(no) {
		return
	}
	id := b.addNode(report.Branch, formatCondition(condition), condition)
	b.open = slices.Concat(b.visitBranch(openEdge{id, "yes"}, yes), b.visitBranch(openEdge{id, "no"}, no))
}

func (b *graphBuilder) visitBinary(node *ast.BinaryExpression) {
	switch node.OperatorToken.Kind {
	case ast.KindAmpersandAmpersandToken, ast.KindAmpersandAmpersandEqualsToken:
		b.visitConditional(node.Left, node.Right, nil)
	case ast.KindBarBarToken, ast.KindBarBarEqualsToken, ast.KindQuestionQuestionToken, ast.KindQuestionQuestionEqualsToken:
		b.visitConditional(node.Left, nil, node.Right)
	default:
		b.visit(node.Left)
		b.visit(node.Right)
	}
}

func (b *graphBuilder) visitSwitch(node *ast.Node) {
	b.visit(node.Expression())
	block := node.AsSwitchStatement().CaseBlock
	if !b.effectful[block] {
		return
	}
	id := b.addNode(report.Branch, formatCondition(node.Expression()), node)
	unmatched := []openEdge{{id, "otherwise"}}
	b.open = nil
	breaks := b.withJumpTarget(node, func() {
		for _, clause := range block.AsCaseBlock().Clauses.Nodes {
			if ast.IsDefaultClause(clause) {
				b.open, unmatched = append(b.open, unmatched...), nil
			} else {
				b.open = append(b.open, openEdge{id, b.formatText(clause.Expression())})
			}
			for _, statement := range clause.Statements() {
				b.visit(statement)
			}
		}
	}).breaks
	b.open = slices.Concat(b.open, breaks, unmatched)
}

func (b *graphBuilder) visitLoop(node *ast.Node) {
	var once, condition, next *ast.Node
	switch node.Kind {
	case ast.KindForStatement:
		once, condition, next = node.Initializer(), node.AsForStatement().Condition, node.AsForStatement().Incrementor
	case ast.KindForOfStatement, ast.KindForInStatement:
		once = node.Expression()
	default:
		condition = node.Expression()
	}
	b.visit(once)
	if !b.effectful[node.Statement()] && !b.effectful[condition] && !b.effectful[next] {
		return
	}
	label, ends := getLoopLabel(node, condition)
	id := b.addNode(report.Loop, label, node)
	b.open = []openEdge{{id, "each"}}
	if node.Kind != ast.KindDoStatement {
		b.visit(condition)
	}
	target := b.withJumpTarget(node, func() { b.visit(node.Statement()) })
	b.open = slices.Concat(b.open, target.continues)
	if b.visit(next); node.Kind == ast.KindDoStatement {
		b.visit(condition)
	}
	b.closeEdges(id, "next")
	if b.open = target.breaks; ends {
		b.open = append(b.open, openEdge{id, "done"})
	}
}

func (b *graphBuilder) withJumpTarget(statement *ast.Node, visitBody func()) *jumpTarget {
	target := &jumpTarget{statement: statement}
	b.targets = append(b.targets, target)
	visitBody()
	b.targets = b.targets[:len(b.targets)-1]
	return target
}

func (b *graphBuilder) visitJump(node *ast.Node) {
	isBreak := node.Kind == ast.KindBreakStatement
	for _, target := range slices.Backward(b.targets) {
		labelled := target.statement
		if !isBreak {
			labelled = labelled.Parent
		}
		reached := ast.IsIterationStatement(target.statement, false) || isBreak && ast.IsSwitchStatement(target.statement)
		if node.Label() != nil {
			reached = ast.IsLabeledStatement(labelled) && labelled.Label().Text() == node.Label().Text()
		}
		switch {
		case !reached:
			continue
		case isBreak:
			target.breaks = append(target.breaks, b.open...)
		default:
			target.continues = append(target.continues, b.open...)
		}
		b.open = nil
		return
	}
}

func (b *graphBuilder) visitTry(node *ast.TryStatement) {
	id := b.addNode(report.Try, "Try", node.AsNode())
	returns, throws := b.returns, b.throws
	b.returns, b.throws = nil, []openEdge{{id, "on error"}}
	b.visit(node.TryBlock)
	if node.CatchClause != nil {
		passed := b.open
		b.open, b.throws = b.throws, nil
		b.visit(node.CatchClause.AsCatchClause().Block)
		b.open = slices.Concat(passed, b.open)
	}
	if b.effectful[node.FinallyBlock] { // every exit passes through the finally block and then continues
		exits := []*[]openEdge{&b.open, &b.returns, &b.throws}
		taken := slices.DeleteFunc(exits, func(exit *[]openEdge) bool { return len(*exit) == 0 })
		b.open, b.returns, b.throws = slices.Concat(b.open, b.returns, b.throws), nil, nil
		b.visit(node.FinallyBlock)
		after := b.open
		b.open = nil
		for _, exit := range taken {
			*exit = slices.Concat(*exit, after)
		}
	}
	b.returns, b.throws = append(returns, b.returns...), append(throws, b.throws...)
}
