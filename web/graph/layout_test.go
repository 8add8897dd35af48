package graph

import (
	"math"
	"strconv"
	"testing"

	"github.com/microsoft/typescript-go/croft/report"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"croft/internal/seeded"
	"croft/runtime/workflow"
)

func TestLayoutIncludesEveryEdgeWithoutOverlap(t *testing.T) {
	seeded.Check(t, 200, func(t *rapid.T) {
		var graph workflow.Graph
		for i := range rapid.IntRange(1, 50).Draw(t, "nodes") {
			graph.Nodes = append(graph.Nodes, report.Node{ID: strconv.Itoa(i), Label: rapid.String().Draw(t, "label")})
		}
		node, label := rapid.SampledFrom(graph.Nodes), rapid.SampledFrom([]string{"", "yes", "each", "next", "done"})
		for range rapid.IntRange(0, 80).Draw(t, "edges") {
			graph.Edges = append(graph.Edges, report.Edge{From: node.Draw(t, "from").ID, To: node.Draw(t, "to").ID, Label: label.Draw(t, "label")})
		}
		l := layOutGraph(graph, func(report.Node) string { return "" })
		for _, row := range l.rows {
			edge := 0.0
			for _, v := range row {
				require.GreaterOrEqual(t, v.x-v.width/2, edge-0.1)
				edge = v.x + v.width/2
			}
			require.False(t, edge > l.width || math.IsNaN(edge))
		}
		routedEdges := map[int]bool{}
		for _, route := range l.routes {
			require.Less(t, route.top.y, route.bottom.y)
			require.NotContains(t, route.buildSVGPath(), "NaN")
			routedEdges[route.edges[0]] = true
		}
		require.Len(t, routedEdges, len(graph.Edges))
	})
}
