package typescript

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/microsoft/typescript-go/croft/report"
	"github.com/microsoft/typescript-go/internal/ast"
	"github.com/microsoft/typescript-go/internal/scanner"
)

// These limits keep the graph renderable and the envelope small.
const (
	maxNodes = 200
	maxEdges = 400
)

// openEdge is an edge without a target yet.
type openEdge struct{ from, label string }

// graphBuilder walks the code in execution order. Each call becomes at most one node, so a step's call site identifies its
// node, and the work is linear in the source's size.
type graphBuilder struct {
	*analysis
	// open holds the edges that lead to the next node.
	open []openEdge
	// returns holds the edges that leave the current function, and throws those that leave the innermost try.
	returns, throws []openEdge
	targets         []*jumpTarget
	// visited maps each function in the graph to its node id, or to "" if it is inlined.
	visited map[*ast.Node]string
}

func (a *analysis) buildGraph(run *ast.Node) {
	b := &graphBuilder{analysis: a, visited: map[*ast.Node]string{}}
	if run == nil {
		run = a.program.GetSourceFile(sourceDir + report.Entry).AsNode()
	}
	b.addNode(report.Trigger, "", run)
	if !ast.IsSourceFile(run) {
		b.inlineFunction(run)
	}
	if len(b.open) > 0 {
		b.addNode(report.End, "Done", run)
	}
	if b.open, b.throws = b.throws, nil; len(b.open) > 0 {
		b.addNode(report.End, "Fail", run)
	}
	b.addUnreachedFunctions()
}

// addUnreachedFunctions adds the functions whose callers cannot be traced, such as those in a handler table. It skips unused
// functions, and poll functions, which are not part of a run.
func (b *graphBuilder) addUnreachedFunctions() {
	for _, function := range b.functions {
		_, visited := b.visited[function]
		name, inObject := getFunctionName(function), isKind(function.Parent, ast.KindObjectLiteralExpression, ast.KindPropertyAssignment)
		if !visited && !b.Graph.Truncated && b.effectful[function] && len(b.uses[function]) == 0 && (inObject || b.mentions[name] != 1) && !slices.Contains(b.pollFetches, function) {
			b.addEdge(openEdge{report.Start, "may call"}, b.addSubgraph(function))
		}
	}
}

// addNode adds a node as the target of the open edges, and opens an edge from it.
func (b *graphBuilder) addNode(kind, label string, at *ast.Node) (id string) {
	if b.Graph.Truncated = b.Graph.Truncated || len(b.Graph.Nodes) == maxNodes; b.Graph.Truncated {
		return ""
	}
	id, location := "n"+strconv.Itoa(len(b.Graph.Nodes)), getLocation(at)
	b.Graph.Nodes = append(b.Graph.Nodes, report.Node{ID: id, Kind: kind, Label: truncate(label, 60), File: location.File, Line: location.Line})
	b.closeEdges(id, "")
	b.open = []openEdge{{from: id}}
	return id
}

// closeEdges connects the open edges to a node. label applies to those without one.
func (b *graphBuilder) closeEdges(to, label string) {
	for _, from := range b.open {
		if from.label == "" {
			from.label = label
		}
		b.addEdge(from, to)
	}
	b.open = nil
}

func (b *graphBuilder) addEdge(from openEdge, to string) {
	edge := report.Edge{From: from.from, To: to, Label: from.label}
	b.Graph.Truncated = b.Graph.Truncated || len(b.Graph.Edges) == maxEdges
	if !b.Graph.Truncated && !slices.Contains(b.Graph.Edges, edge) {
		b.Graph.Edges = append(b.Graph.Edges, edge)
	}
}

// visitBranch visits node starting from one edge, and returns the edges that leave it. node may be nil.
func (b *graphBuilder) visitBranch(from openEdge, node *ast.Node) []openEdge {
	b.open = []openEdge{from}
	b.visit(node)
	return b.open
}

func (b *graphBuilder) addStep(call *ast.Node) {
	name := getNameNode(call.Expression())
	if b.addNode(report.Step, b.getStepLabel(call), name) == "" {
		return
	}
	file, from := getStart(name)
	to := call.End() - 1
	if first := getArgument(call, 0); first != nil {
		_, to = getStart(getInnerExpression(first))
	}
	node := &b.Graph.Nodes[len(b.Graph.Nodes)-1]
	node.Call, node.From, node.To = b.steps[call], getPosition(file, from), getPosition(file, to)
}

func getPosition(file *ast.SourceFile, offset int) report.Position {
	line, column := scanner.GetECMALineAndUTF16CharacterOfPosition(file, offset)
	return report.Position{line + 1, int(column) + 1}
}

// visitFunctionUse adds a function at a call site. It inlines a function that has only one use.
func (b *graphBuilder) visitFunctionUse(function, call *ast.Node) {
	if _, visited := b.visited[function]; !visited && len(b.uses[function]) == 1 {
		b.inlineFunction(function)
		return
	}
	id := b.addNode(report.Call, getCallLabel(function, call), call)
	b.addEdge(openEdge{id, "calls"}, b.addSubgraph(function))
}

func (b *graphBuilder) inlineFunction(function *ast.Node) {
	if _, visited := b.visited[function]; !visited {
		b.visited[function] = ""
	}
	returns, targets := b.returns, b.targets
	b.returns, b.targets = nil, nil
	b.visit(function.Body())
	b.open = slices.Concat(b.open, b.returns)
	b.returns, b.targets = returns, targets
}

// addSubgraph adds a function once as a separate subgraph, and returns the id of its first node.
func (b *graphBuilder) addSubgraph(function *ast.Node) string {
	if id, visited := b.visited[function]; visited {
		return cmp.Or(id, report.Start) // only the workflow's function can be both inlined and used again
	}
	open, throws := b.open, b.throws
	b.open = nil
	id := b.addNode(report.Function, cmp.Or(getFunctionName(function), "A function"), function)
	b.visited[function] = id
	b.inlineFunction(function)
	b.open, b.throws = open, throws
	return id
}
