package workflow

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/microsoft/typescript-go/croft/report"

	"croft/kv"
	"croft/runtime/schedule"
)

// Graph is a workflow's control flow, derived from its source.
type Graph = report.Graph

// graphs is keyed like programs. It is a separate table, so that starting a run does not read the graph.
var graphs = kv.NewWorkspaceTable[Graph]("workflow_graphs")

// GetGraph returns the graph for a program hash, or an empty graph if there is none.
func GetGraph(tx *kv.Tx, workspace uuid.UUID, program string) Graph {
	graph, _ := graphs.Get(tx, kv.ID(workspace).Text(program))
	return graph
}

// maxTriggerNodes limits the number of edges, because each trigger repeats the start node's.
const maxTriggerNodes = 10

// withTriggers replaces the graph's start node with one node per trigger, whose Call is the trigger's type.
func withTriggers(graph Graph, triggers []Trigger, locations map[string]report.Field) Graph {
	if len(graph.Nodes) == 0 {
		return graph
	}
	start := graph.Nodes[0]
	graph.Nodes[0].Label = "On demand"
	for i, trigger := range triggers[:min(len(triggers), maxTriggerNodes)] {
		node := start
		if at := locations[triggerLocationKey(i)].Value; at.File != "" {
			node.File, node.Line = at.File, at.Line
		}
		if node.Label, node.Call = trigger.Describe(), trigger.Type; i == 0 {
			graph.Nodes[0] = node
			continue
		}
		node.ID = "t" + strconv.Itoa(i)
		graph.Nodes = slices.Insert(graph.Nodes, i, node)
		for _, edge := range graph.Edges {
			if edge.From == start.ID && edge.Label == "" {
				graph.Edges = append(graph.Edges, report.Edge{From: node.ID, To: edge.To})
			}
		}
	}
	graph.Truncated = graph.Truncated || len(triggers) > maxTriggerNodes
	return graph
}

// Describe returns a human-readable description of when the trigger fires.
func (t Trigger) Describe() string {
	switch t.Type {
	case TriggerAt:
		return "Once, on " + t.At.Format("2 January 2006 at 15:04 UTC")
	case TriggerPoll:
		return "Poll " + describeInterval(time.Duration(t.Every))
	case TriggerWebhook:
		if t.Verify != "" {
			return "Webhook from " + t.Verify
		}
		return "Webhook"
	}
	return describeSchedule(strings.ToLower(strings.Join(strings.Fields(t.Schedule), " ")), t.Timezone)
}

func describeInterval(interval time.Duration) string {
	for _, unit := range []struct {
		size time.Duration
		name string
	}{{24 * time.Hour, "day"}, {time.Hour, "hour"}, {time.Minute, "minute"}, {time.Second, "second"}} {
		if interval == unit.size {
			return "every " + unit.name
		} else if interval%unit.size == 0 {
			return fmt.Sprintf("every %d %ss", interval/unit.size, unit.name)
		}
	}
	return "every " + interval.String()
}

// describeSchedule falls back to the cron expression if it has no short description.
func describeSchedule(line, zoneName string) string {
	if zone, err := schedule.LoadZone(zoneName); err == nil {
		if parsed, err := schedule.Parse(line, zone); err == nil && parsed.Describe() != "" {
			return parsed.Describe()
		}
	}
	return fmt.Sprintf("Schedule %.60s (%s)", line, zoneName)
}
