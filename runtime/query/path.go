package query

import (
	"cmp"
	"maps"
	"slices"

	"github.com/microsoft/typescript-go/croft/report"

	"croft/kv"
	"croft/oauth/account"
	"croft/runtime/sandbox"
	"croft/runtime/store"
	"croft/runtime/workflow"
)

// ExecutionPath is a run's path through its graph.
type ExecutionPath struct {
	Graph workflow.Graph
	// Visits has an entry for each node that the run reached, by id.
	Visits map[string]NodeVisit
	// Taken holds the indexes of the edges that the run followed. Only steps are
	// recorded, so where two paths lead from one step to the next, neither is here.
	Taken map[int]bool

	nodes         map[string]report.Node
	outgoingEdges map[string][]int
}

// NodeVisit is what a run did at a node. An end has only a Status, and other nodes that are not steps have nothing.
type NodeVisit struct {
	Count int
	// Step is the node's last step that has not completed, or else its last step. Status is that step's.
	Step   int
	Status store.Status
}

// stepLocation is the part of a Step that an execution path needs.
type stepLocation struct {
	N      int          `cbor:"1,keyasint"`
	Site   sandbox.Site `cbor:"4,keyasint"`
	Status store.Status `cbor:"5,keyasint"`
}

// GetExecutionPath follows a run through the graph of the version that it runs.
func GetExecutionPath(tx *kv.Tx, access account.Access, runID string) (*ExecutionPath, error) {
	run, err := readRun(tx, access, runID)
	if err != nil {
		return nil, err
	}
	p := &ExecutionPath{
		Graph: workflow.GetGraph(tx, access.Workspace(), run.Program), Visits: map[string]NodeVisit{}, Taken: map[int]bool{},
		nodes: map[string]report.Node{}, outgoingEdges: map[string][]int{},
	}
	last := p.markStart(run.Trigger)
	for _, node := range p.Graph.Nodes {
		p.nodes[node.ID] = node
	}
	for i, edge := range p.Graph.Edges {
		p.outgoingEdges[edge.From] = append(p.outgoingEdges[edge.From], i)
	}
	if len(last) == 0 {
		return p, nil
	}
	joined := map[[2]string]bool{}
	for _, step := range kv.Table[stepLocation](store.Steps).Scan(tx, run.Ref.Key()) {
		id := p.Graph.FindStepAt(step.Site.File, step.Site.Line, step.Site.Column)
		if id == "" {
			continue
		}
		if hop := [2]string{last[0], id}; !joined[hop] {
			joined[hop] = true
			p.markEdgesBetween(last, id)
		}
		visit := p.Visits[id]
		if visit.Count++; visit.Step == 0 || visit.Status == store.Completed || step.Status != store.Completed {
			visit.Step, visit.Status = step.N, step.Status
		}
		p.Visits[id], last = visit, append(last[:0], id)
	}
	p.markEnd(run, last)
	return p, nil
}

// markStart returns the nodes that may have started the run, and marks the one if there is only one.
// A run that none of the drawn triggers started gets a start of its own in their place.
func (p *ExecutionPath) markStart(trigger string) (starts []string) {
	var triggerNodes []string
	for _, node := range p.Graph.Nodes {
		if node.Kind == report.Trigger {
			if triggerNodes = append(triggerNodes, node.ID); node.Call == trigger {
				starts = append(starts, node.ID)
			}
		}
	}
	if len(starts) == 0 && len(triggerNodes) > 0 {
		starts, triggerNodes = triggerNodes[:1], triggerNodes[1:]
		p.Graph.Nodes = slices.DeleteFunc(p.Graph.Nodes, func(node report.Node) bool { return slices.Contains(triggerNodes, node.ID) })
		p.Graph.Edges = slices.DeleteFunc(p.Graph.Edges, func(edge report.Edge) bool { return slices.Contains(triggerNodes, edge.From) })
		p.Graph.Nodes[0].Label = cmp.Or(startLabels[trigger], "Trigger")
	}
	if len(starts) == 1 {
		p.markReached(starts[0])
	}
	return starts
}

var startLabels = map[string]string{store.TriggerManual: "On demand", store.TriggerChild: "From another run", store.TriggerFailure: "On a failure"}

func (p *ExecutionPath) markEnd(run store.Run, last []string) {
	threw := run.Status == store.Failed && run.Error != nil && run.Error.Step == 0
	for _, node := range p.Graph.Nodes {
		if node.Kind != report.End {
			continue
		}
		if fails := node.Label == "Fail"; !fails && run.Status == store.Completed || fails && threw {
			p.markEdgesBetween(last, node.ID)
			p.Visits[node.ID] = NodeVisit{Status: run.Status}
		}
	}
	// Steps that ran in parallel all lead on, though only one of them was the last.
	for id, visit := range p.Visits {
		if edges := p.outgoingEdges[id]; visit.Status == store.Completed && len(edges) == 1 {
			if _, reached := p.Visits[p.Graph.Edges[edges[0]].To]; reached {
				p.Taken[edges[0]] = true
			}
		}
	}
}

func (p *ExecutionPath) markReached(id string) {
	if _, reached := p.Visits[id]; !reached {
		p.Visits[id] = NodeVisit{}
	}
}

// markEdgesBetween marks the edges that every path from the last step to the next one has.
func (p *ExecutionPath) markEdgesBetween(from []string, to string) {
	path := p.findPath(from, to, -1)
	if path == nil { // the next step is parallel to the last, or follows a function's return
		from = slices.Sorted(maps.Keys(p.Visits))
		path = p.findPath(from, to, -1)
	}
	for _, i := range path {
		if p.findPath(from, to, i) == nil {
			p.Taken[i] = true
			p.markReached(p.Graph.Edges[i].From)
			p.markReached(p.Graph.Edges[i].To)
		}
	}
	p.markReached(to)
}

// findPath returns the edges of a shortest path that passes no other step and avoids one edge, or nil.
func (p *ExecutionPath) findPath(from []string, to string, avoidedEdge int) (edges []int) {
	arrivedBy := map[string]int{}
	for queue := slices.Clone(from); len(queue) > 0; queue = queue[1:] {
		for _, i := range p.outgoingEdges[queue[0]] {
			next := p.Graph.Edges[i].To
			_, seen := arrivedBy[next]
			switch {
			case i == avoidedEdge:
			case next == to:
				for found := true; found; i, found = arrivedBy[p.Graph.Edges[i].From] {
					edges = append(edges, i)
				}
				return edges
			case !seen && p.nodes[next].Kind != report.Step && !slices.Contains(from, next):
				arrivedBy[next] = i
				queue = append(queue, next)
			}
		}
	}
	return nil
}
