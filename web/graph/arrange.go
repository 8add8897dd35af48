package graph

import (
	"cmp"
	"math"
	"slices"
)

// fillRows adds the vertices to their rows in depth-first order, which keeps each branch's vertices adjacent.
func (l *layout) fillRows() {
	placed := map[*vertex]bool{}
	var addVertex func(v *vertex)
	addVertex = func(v *vertex) {
		if placed[v] {
			return
		}
		for placed[v] = true; len(l.rows) <= v.row; {
			l.rows = append(l.rows, nil)
		}
		v.x, l.rows[v.row] = float64(len(l.rows[v.row])), append(l.rows[v.row], v)
		for _, next := range v.below {
			addVertex(next)
		}
	}
	for _, node := range l.nodes {
		addVertex(node)
	}
}

// sweepRows calls visit for each row, in passes that alternate direction and end downwards. neighbours returns a vertex's
// neighbours in the previously visited row.
func (l *layout) sweepRows(passes int, visit func(row []*vertex, neighbours func(*vertex) []*vertex)) {
	for pass := range passes {
		rows, upward := slices.All(l.rows), (passes-pass)%2 == 0
		if upward {
			rows = slices.Backward(l.rows)
		}
		for _, row := range rows {
			visit(row, func(v *vertex) []*vertex {
				if upward || len(v.above) == 0 {
					return v.below
				}
				return v.above
			})
		}
	}
}

// computeMedianX returns the median x of the vertices that include accepts, or fallback if there are none.
func computeMedianX(vertices []*vertex, include func(*vertex) bool, fallback float64) float64 {
	xs := make([]float64, 0, 8)
	for _, v := range vertices {
		if include(v) {
			xs = append(xs, v.x)
		}
	}
	if len(xs) == 0 {
		return fallback
	}
	slices.Sort(xs)
	return (xs[len(xs)/2] + xs[(len(xs)-1)/2]) / 2
}

func includeAll(*vertex) bool { return true }

// computePreferredX returns the vertex's x, ignoring the rest of its row. Bends of long edges count only if there is no other
// neighbour, which keeps the main path straight.
func (v *vertex) computePreferredX(neighbours []*vertex) float64 {
	fallback := computeMedianX(neighbours, includeAll, v.x)
	if v.loopHead != nil {
		fallback = v.loopHead.x
	}
	return computeMedianX(neighbours, func(other *vertex) bool { return !other.isLongEdge }, fallback)
}

// reduceCrossings orders the rows so that few edges cross.
func (l *layout) reduceCrossings() {
	l.sweepRows(3, func(row []*vertex, neighbours func(*vertex) []*vertex) {
		for _, v := range row {
			v.x = computeMedianX(neighbours(v), includeAll, v.x)
		}
		slices.SortStableFunc(row, func(a, b *vertex) int { return cmp.Compare(a.x, b.x) })
		for i, v := range row {
			v.x = float64(i)
		}
	})
}

// alignVertices moves each vertex as close to its preferred x as its row allows. Overlapping vertices merge into a block placed
// at their weighted mean, where bends of long edges have negligible weight.
func (l *layout) alignVertices(gap float64) {
	type block struct {
		first       int
		sum, weight float64
	}
	var blocks []block
	var offsets []float64
	l.sweepRows(5, func(row []*vertex, neighbours func(*vertex) []*vertex) {
		blocks, offsets = blocks[:0], offsets[:0]
		var edge float64
		for i, v := range row {
			offsets, edge = append(offsets, edge+v.width/2), edge+v.width+gap
			weight := 1.0
			if v.isLongEdge {
				weight = 1e-6
			}
			b := block{i, weight * (v.computePreferredX(neighbours(v)) - offsets[i]), weight}
			for ; len(blocks) > 0; blocks = blocks[:len(blocks)-1] {
				left := blocks[len(blocks)-1]
				if left.sum/left.weight < b.sum/b.weight {
					break
				}
				b = block{left.first, left.sum + b.sum, left.weight + b.weight}
			}
			blocks = append(blocks, b)
		}
		for end := len(row); len(blocks) > 0; blocks = blocks[:len(blocks)-1] {
			b := blocks[len(blocks)-1]
			for i := b.first; i < end; i++ {
				row[i].x = b.sum/b.weight + offsets[i]
			}
			end = b.first
		}
	})
}

// straightenLongEdges gives all bends of a long edge the same x where space allows. The longest edges move first, which frees
// space for the others.
func (l *layout) straightenLongEdges(gap float64) {
	longEdges := slices.DeleteFunc(slices.Clone(l.routes), func(route *edgeRoute) bool { return !route.vertices[1].isLongEdge })
	slices.SortStableFunc(longEdges, func(a, b *edgeRoute) int { return cmp.Compare(len(b.vertices), len(a.vertices)) })
	for _, route := range slices.Concat(longEdges, longEdges) {
		bends := route.vertices[1 : len(route.vertices)-1]
		minX, maxX := math.Inf(-1), math.Inf(1)
		for _, v := range bends {
			row := l.rows[v.row]
			i := slices.Index(row, v)
			if i > 0 {
				minX = max(minX, row[i-1].x+(row[i-1].width+v.width)/2+gap)
			}
			if i+1 < len(row) {
				maxX = min(maxX, row[i+1].x-(row[i+1].width+v.width)/2-gap)
			}
		}
		for _, v := range bends {
			if minX <= maxX+0.01 {
				v.x = min(max(route.top.x, minX), maxX)
			}
		}
	}
}
