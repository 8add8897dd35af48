package typescript

import (
	"slices"

	"github.com/microsoft/typescript-go/internal/ast"
	"github.com/microsoft/typescript-go/internal/scanner"
)

// syntaxIndex is collected in one pass over the user's files, in source order.
type syntaxIndex struct {
	calls, identifiers, accesses, bindings, functions []*ast.Node
	// mentions counts each identifier's occurrences, whatever they refer to.
	mentions map[string]int
	// assignedProperties holds the names of the properties that are assigned anywhere.
	assignedProperties map[string]bool
	// assignedValues maps a variable's declaration to the values assigned to it later.
	assignedValues map[*ast.Node][]*ast.Node
	// nodesByOffset holds the nodes that start at each TypeScript diagnostic, outermost first.
	nodesByOffset map[fileOffset][]*ast.Node
}

type fileOffset struct {
	file *ast.SourceFile
	at   int
}

func (a *analysis) indexFiles(files []*ast.SourceFile, diagnostics []*ast.Diagnostic) {
	a.syntaxIndex = syntaxIndex{mentions: map[string]int{}, assignedProperties: map[string]bool{}, assignedValues: map[*ast.Node][]*ast.Node{}, nodesByOffset: map[fileOffset][]*ast.Node{}}
	for _, diagnostic := range diagnostics {
		a.nodesByOffset[fileOffset{diagnostic.File(), diagnostic.Pos()}] = nil
	}
	for _, file := range files {
		for _, statement := range file.Statements.Nodes {
			walk(statement, func(node *ast.Node) bool {
				if len(diagnostics) > 0 {
					start := fileOffset{file, scanner.GetTokenPosOfNode(node, file, false)}
					if nodes, found := a.nodesByOffset[start]; found {
						a.nodesByOffset[start] = append(nodes, node)
					}
				}
				a.indexNode(node)
				return true
			})
		}
	}
}

func (a *analysis) indexNode(node *ast.Node) {
	switch {
	case ast.IsIdentifier(node):
		a.identifiers = append(a.identifiers, node)
		a.mentions[node.Text()]++
	case ast.IsCallOrNewExpression(node):
		a.calls = append(a.calls, node)
		a.indexMergedFields(node)
	case ast.IsAccessExpression(node):
		a.accesses = append(a.accesses, node)
		if _, name := splitMemberAccess(node); ast.IsAssignmentTarget(node) {
			a.assignedProperties[name] = true
		}
	case ast.IsBindingElement(node):
		a.bindings = append(a.bindings, node)
	case ast.IsFunctionLikeDeclaration(node) && node.Body() != nil:
		a.functions = append(a.functions, node)
	case ast.IsAssignmentExpression(node, false):
		if assignment := node.AsBinaryExpression(); ast.IsIdentifier(assignment.Left) {
			if variable := a.findDeclaration(assignment.Left); variable != nil {
				a.assignedValues[variable] = append(a.assignedValues[variable], assignment.Right)
			}
		}
	}
}

// indexMergedFields adds to assignedProperties the fields that a call adds to an object or a collection.
func (a *analysis) indexMergedFields(call *ast.Node) {
	if _, method := splitMemberAccess(call.Expression()); method != "assign" && !slices.Contains(mutators, method) {
		return
	}
	for _, passed := range call.Arguments() {
		if ast.IsObjectLiteralExpression(passed) {
			for _, property := range passed.Properties() {
				a.assignedProperties[getDeclaredName(property)] = true
			}
		}
	}
}

// findDiagnosticNode returns the node that a TypeScript diagnostic refers to, or nil.
func (a *analysis) findDiagnosticNode(diagnostic *ast.Diagnostic) (subject *ast.Node) {
	for i, node := range a.nodesByOffset[fileOffset{diagnostic.File(), diagnostic.Pos()}] {
		if i == 0 || node.End() == diagnostic.End() {
			subject = node
		}
	}
	return subject
}
