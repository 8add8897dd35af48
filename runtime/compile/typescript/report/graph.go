package report

// Graph is a workflow's control flow, derived from its source.
type Graph struct {
	Nodes []Node `json:"nodes"`
	Edges []Edge `json:"edges"`
	// Truncated means that nodes or edges were omitted.
	Truncated bool `json:"truncated,omitempty"`
}

// The kinds of node.
const (
	Trigger  = "trigger"
	Step     = "step"
	Branch   = "branch"
	Loop     = "loop"
	Parallel = "parallel"
	Try      = "try"
	// Call is one of several uses of a Function, whose steps are drawn once.
	Call     = "call"
	Function = "function"
	End      = "end"
)

// Start is the id of the first node.
const Start = "n0"

// Node is a step or a control-flow construct.
type Node struct {
	ID    string `json:"id"`
	Kind  string `json:"kind"`
	Label string `json:"label"`
	File  string `json:"file"`
	Line  int    `json:"line"`
	// Call is a step's call, such as "email.send".
	Call string `json:"call,omitempty"`
	// From and To bound the positions that a source map can give for a step's call.
	From Position `cbor:"from" json:"-"`
	To   Position `cbor:"to" json:"-"`
}

// Position is a 1-based line and column. The column counts UTF-16 units, as source maps do.
type Position [2]int

func (p Position) isAfter(q Position) bool { return p[0] > q[0] || p[0] == q[0] && p[1] > q[1] }

// Edge says that To can follow From.
type Edge struct {
	From  string `json:"from"`
	To    string `json:"to"`
	Label string `json:"label,omitempty"`
}

// FindStepAt returns the id of the step whose call is at that position, or "".
func (g Graph) FindStepAt(file string, line, column int) string {
	at := Position{line, column}
	for i := range g.Nodes {
		if node := &g.Nodes[i]; node.Kind == Step && !node.From.isAfter(at) && !at.isAfter(node.To) && node.File == file {
			return node.ID
		}
	}
	return ""
}
