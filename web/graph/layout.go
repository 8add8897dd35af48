package graph

import (
	"cmp"
	"slices"

	"croft/runtime/workflow"
)

// The layout is layered (Sugiyama-style). Nodes are in the even rows. An edge has a bend in each row that it
// crosses, so it never passes through a node, and its first bend holds its label. All back edges of a loop
// end at one vertex below its body, the foot, from which a single route returns to the loop's head.

// vertex is a node, a loop's foot or a bend of an edge. x and y are its centre.
type vertex struct {
	x, y, width, height float64
	row                 int
	above, below        []*vertex
	// isLongEdge marks a bend of a back edge, or of an edge that skips a row of nodes. Nodes take priority over it.
	isLongEdge bool
	// loopHead is the head of the loop that a node follows.
	loopHead *vertex
}

// edgeRoute is a polyline through vertices, from top to bottom.
type edgeRoute struct {
	top, bottom *vertex
	vertices    []*vertex
	// edges are the indexes of the graph edges that the route represents.
	edges []int
	label string
	// isBackEdge marks the route from a loop's foot up to its head. endsAtLoopFoot marks a route to the foot.
	isBackEdge, endsAtLoopFoot bool
}

type layout struct {
	nodes         []*vertex // in the order of the graph's nodes
	routes        []*edgeRoute
	rows          [][]*vertex
	width, height float64
}

// dimensions are the sizes that computeLayout uses.
type dimensions struct {
	measureNode                func(index int) (width, height float64)
	measureLabel               func(text string) (width, height float64)
	horizontalGap, verticalGap float64 // in pixels
}

func computeLayout(graph workflow.Graph, m dimensions) *layout {
	l := &layout{}
	byID := map[string]*vertex{}
	for i, node := range graph.Nodes {
		v := &vertex{}
		v.width, v.height = m.measureNode(i)
		l.nodes, byID[node.ID] = append(l.nodes, v), v
	}
	backRoutes := map[*vertex]*edgeRoute{}
	for i, back := range findBackEdges(graph) {
		edge := graph.Edges[i]
		route := &edgeRoute{top: byID[edge.From], bottom: byID[edge.To], edges: []int{i}, label: edge.Label, endsAtLoopFoot: back}
		if head := route.bottom; back {
			if backRoutes[head] == nil {
				backRoutes[head] = &edgeRoute{top: head, bottom: &vertex{}, isBackEdge: true}
				l.routes = append(l.routes, backRoutes[head])
			}
			route.bottom, backRoutes[head].edges = backRoutes[head].bottom, append(backRoutes[head].edges, i)
			if route.label == "next" { // the back edge makes this label redundant
				route.label = ""
			}
		}
		l.routes = append(l.routes, route)
	}
	slices.SortStableFunc(l.routes, func(a, b *edgeRoute) int { return cmp.Compare(a.getSide(), b.getSide()) })
	l.assignRows(backRoutes)
	for _, route := range l.routes {
		if route.insertBends(); route.label != "" {
			route.vertices[1].width, route.vertices[1].height = m.measureLabel(route.label)
		}
	}
	l.fillRows()
	l.reduceCrossings()
	l.alignVertices(m.horizontalGap)
	l.straightenLongEdges(m.horizontalGap)
	l.assignCoordinates(m.verticalGap)
	return l
}

func (l *edgeRoute) leavesLoop() bool { return l.label == "done" }

// getSide returns the sort key that puts a loop's back edge left of its body, and its exit edge on the right.
func (l *edgeRoute) getSide() int {
	switch {
	case l.isBackEdge:
		return -1
	case l.leavesLoop():
		return 1
	}
	return 0
}

// findBackEdges reports for each edge whether it closes a cycle.
func findBackEdges(graph workflow.Graph) []bool {
	back, outgoing := make([]bool, len(graph.Edges)), map[string][]int{}
	for i, edge := range graph.Edges {
		outgoing[edge.From] = append(outgoing[edge.From], i)
	}
	seen, onPath := map[string]bool{}, map[string]bool{}
	var walk func(id string)
	walk = func(id string) {
		if seen[id] {
			return
		}
		seen[id], onPath[id] = true, true
		for _, i := range outgoing[id] {
			back[i] = onPath[graph.Edges[i].To]
			walk(graph.Edges[i].To)
		}
		onPath[id] = false
	}
	for _, node := range graph.Nodes {
		walk(node.ID)
	}
	return back
}

// assignRows puts each node below all its predecessors, and a loop's successor below the loop's foot.
func (l *layout) assignRows(backRoutes map[*vertex]*edgeRoute) {
	successors := map[*vertex][]*vertex{}
	for _, route := range l.routes {
		successors[route.top] = append(successors[route.top], route.bottom)
	}
	var canReach func(from, to *vertex, seen map[*vertex]bool) bool
	canReach = func(from, to *vertex, seen map[*vertex]bool) bool {
		seen[from] = true
		return from == to || slices.ContainsFunc(successors[from], func(next *vertex) bool { return !seen[next] && canReach(next, to, seen) })
	}
	for _, route := range l.routes {
		if loop := backRoutes[route.top]; loop != nil && route.leavesLoop() && !canReach(route.bottom, loop.bottom, map[*vertex]bool{}) {
			successors[loop.bottom], route.bottom.loopHead = append(successors[loop.bottom], route.bottom), route.top
		}
	}
	inDegree := map[*vertex]int{}
	for _, vertices := range successors {
		for _, v := range vertices {
			inDegree[v]++
		}
	}
	ready := slices.DeleteFunc(slices.Clone(l.nodes), func(v *vertex) bool { return inDegree[v] > 0 })
	for ; len(ready) > 0; ready = ready[1:] {
		for _, v := range successors[ready[0]] {
			v.row = max(v.row, ready[0].row+2)
			if inDegree[v]--; inDegree[v] == 0 {
				ready = append(ready, v)
			}
		}
	}
}

func (l *edgeRoute) insertBends() {
	l.vertices = []*vertex{l.top}
	isLongEdge := l.isBackEdge || l.bottom.row > l.top.row+2
	for last := l.top; last != l.bottom; last = l.vertices[len(l.vertices)-1] {
		next := l.bottom
		if last.row+1 < l.bottom.row {
			next = &vertex{row: last.row + 1, isLongEdge: isLongEdge}
		}
		last.below, next.above, l.vertices = append(last.below, next), append(next.above, last), append(l.vertices, next)
	}
}

// assignCoordinates sets each vertex's y and the layout's size, and translates the layout to the origin.
func (l *layout) assignCoordinates(gap float64) {
	var left float64
	for i, row := range l.rows {
		if edge := row[0].x - row[0].width/2; i == 0 || edge < left {
			left = edge
		}
	}
	for i, row := range l.rows {
		if i > 0 {
			l.height += gap
		}
		var height float64
		for _, v := range row {
			height = max(height, v.height)
		}
		for _, v := range row {
			if v.x, v.y = v.x-left, l.height+height/2; v.isLongEdge {
				v.height = height
			}
			l.width = max(l.width, v.x+v.width/2)
		}
		l.height += height
	}
}
