// Package graph lays out a workflow's control-flow graph and renders it as SVG.
package graph

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/microsoft/typescript-go/croft/report"

	"croft/runtime/workflow"
	"croft/web/ui"
)

const (
	nodeHeight         = 34
	thumbnailNodeSize  = 22
	maxLabelLength     = 36
	maxEdgeLabelLength = 16
)

func formatPixels(n float64) string { return strconv.FormatFloat(math.Round(n*2)/2, 'f', -1, 64) }

// estimateTextWidth overestimates text's width in pixels, because the server does not know the viewer's font.
func estimateTextWidth(text string) (width float64) {
	for _, r := range text {
		switch {
		case strings.ContainsRune(" .,:;'!|()iljtfr", r):
			width += 4.6
		case r > 0x2e00 || strings.ContainsRune("mwMW@%…", r):
			width += 13
		case unicode.IsUpper(r):
			width += 9.2
		default:
			width += 7.8
		}
	}
	return width
}

// layOutGraph sizes each node for its icon, its label and the suffix that formatCount returns.
func layOutGraph(graph workflow.Graph, formatCount func(report.Node) string) *layout {
	return computeLayout(graph, dimensions{
		measureNode: func(i int) (float64, float64) {
			return estimateTextWidth(ui.Truncate(graph.Nodes[i].Label, maxLabelLength)+formatCount(graph.Nodes[i])) + 48, nodeHeight
		},
		measureLabel: func(text string) (float64, float64) {
			return estimateTextWidth(ui.Truncate(text, maxEdgeLabelLength))*0.9 + 8, 16
		},
		horizontalGap: 18, verticalGap: 16,
	})
}

// layOutThumbnail lays out the first nodes of graph as icons without labels.
func layOutThumbnail(graph workflow.Graph) (workflow.Graph, *layout) {
	const maxNodes = 14
	start := workflow.Graph{Nodes: graph.Nodes[:min(len(graph.Nodes), maxNodes)]}
	has := func(id string) bool {
		return slices.ContainsFunc(start.Nodes, func(node report.Node) bool { return node.ID == id })
	}
	for _, edge := range graph.Edges {
		if has(edge.From) && has(edge.To) {
			start.Edges = append(start.Edges, report.Edge{From: edge.From, To: edge.To, Label: edge.Label})
		}
	}
	return start, computeLayout(start, dimensions{
		measureNode:   func(int) (float64, float64) { return thumbnailNodeSize, thumbnailNodeSize },
		measureLabel:  func(string) (float64, float64) { return 0, 0 },
		horizontalGap: 6, verticalGap: 6,
	})
}

// computePortX returns the x at which the edge to neighbour attaches to node: as close to neighbour as the node's other edges
// allow.
func computePortX(node, neighbour *vertex, neighbours []*vertex) float64 {
	var before, after float64
	for _, other := range neighbours {
		if other.x < neighbour.x {
			before++
		} else if other != neighbour {
			after++
		}
	}
	maxOffset := max(node.width/2-nodeHeight/2, 0)
	if before+after == 0 {
		return node.x
	}
	spacing := min(12, 2*maxOffset/(before+after))
	return min(max(neighbour.x, node.x-maxOffset+before*spacing), node.x+maxOffset-after*spacing)
}

// buildSVGPath returns the route's SVG path data, in the direction of control flow.
func (l *edgeRoute) buildSVGPath() string {
	top, bottom := l.top, l.bottom
	points := [][2]float64{{computePortX(top, l.vertices[1], top.below), top.y + top.height/2}}
	for _, bend := range l.vertices[1 : len(l.vertices)-1] {
		if bend.row%2 == 0 { // the bend is in a row of nodes
			points = append(points, [2]float64{bend.x, bend.y - bend.height/2}, [2]float64{bend.x, bend.y + bend.height/2})
		} else if bend.width > 0 {
			points = append(points, [2]float64{bend.x, bend.y})
		}
	}
	last := l.vertices[len(l.vertices)-2]
	end := [2]float64{computePortX(bottom, last, bottom.above), bottom.y - bottom.height/2}
	var d strings.Builder
	if l.isBackEdge { // a back edge leaves the loop's foot horizontally
		turn := math.Copysign(min(math.Abs(last.x-end[0]), 10), last.x-end[0])
		points = append(points, [2]float64{last.x, end[1] - math.Abs(turn)})
		slices.Reverse(points)
		fmt.Fprintf(&d, "M%s %sH%sQ%s %[2]s %[4]s %[5]s", formatPixels(end[0]), formatPixels(end[1]), formatPixels(last.x-turn), formatPixels(last.x), formatPixels(points[0][1]))
	} else {
		points = append(points, end)
		d.WriteString("M" + formatPixels(points[0][0]) + " " + formatPixels(points[0][1]))
	}
	for i, to := range points[1:] {
		from := points[i]
		if halfway := formatPixels((from[1] + to[1]) / 2); math.Abs(from[0]-to[0]) < 0.5 {
			d.WriteString("V" + formatPixels(to[1]))
		} else {
			d.WriteString("C" + strings.Join([]string{formatPixels(from[0]), halfway, formatPixels(to[0]), halfway, formatPixels(to[0]), formatPixels(to[1])}, " "))
		}
	}
	return d.String()
}

var (
	kindIcons = map[string]string{
		report.Trigger: "bolt", report.Branch: "branch", report.Loop: "repeat", report.Parallel: "split", report.Try: "shield",
		report.Call: "code", report.Function: "code", report.End: "flag",
	}
	callIcons = map[string]string{
		"step": "code", "sleep": "clock", "sleep_until": "clock", "hook": "person", "records": "table", "data": "file", "files": "file",
		"workflows": "flow", "email": "mail", "ai": "spark",
	}
)

// GetCallIcon returns the icon name for a ctx call, such as "data.get".
func GetCallIcon(call string) string {
	family, _, _ := strings.Cut(call, ".")
	return cmp.Or(callIcons[family], "plug")
}

func getNodeIconURL(node report.Node) string {
	return ui.GetStaticURL("icons.svg") + "#" + cmp.Or(kindIcons[node.Kind], GetCallIcon(node.Call))
}
