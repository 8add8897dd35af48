package query_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"croft/app/apptest"
	"croft/internal/instant"
	"croft/kv"
	"croft/runtime/query"
	"croft/runtime/store"
	"croft/runtime/workflow"
)

func TestMain(m *testing.M) { apptest.Main(m) }

func TestAnExecutionPathHoldsOnlyTheEdgesThatWereSurelyTaken(t *testing.T) {
	s := apptest.New(t)
	for body, expected := range map[string][]string{
		`if (input.yes) await ctx.step("A", () => 1); else await ctx.step("B", () => 1);`: {"On demand > input.yes?", "input.yes? > A", "A > Done"},
		`if (input.no) await ctx.step("A", () => 1); await ctx.step("B", () => 1);`:       {"On demand > input.no?", "input.no? > B", "B > Done"},
		`if (input.no) return; if (input.yes) return; await ctx.step("A", () => 1);`:      {"On demand > input.no?"},
		`await Promise.all([ctx.step("A", () => 1), ctx.step("B", () => 1)]);`:            {"On demand > All at once", "All at once > A", "All at once > B", "A > Done", "B > Done"},
		`for (const n of input.list) await ctx.step("A", () => n);`:                       {"On demand > For each n of input.list", "For each n of input.list > A", "A > For each n of input.list", "For each n of input.list > Done"},
	} {
		s.Write("flow", "", body)
		id := s.Run("flow", apptest.Args{"yes": true, "list": []int{1, 2}})
		s.WaitForStatus(id, "completed")
		path, err := kv.Read(s.DB, func(tx *kv.Tx) (*query.ExecutionPath, error) { return query.GetExecutionPath(tx, s.Access, id) })
		require.NoError(t, err)
		labels := map[string]string{}
		for _, node := range path.Graph.Nodes {
			labels[node.ID] = node.Label
		}
		var taken []string
		for i := range path.Taken {
			taken = append(taken, fmt.Sprint(labels[path.Graph.Edges[i].From], " > ", labels[path.Graph.Edges[i].To]))
		}
		assert.ElementsMatch(t, expected, taken, body)
	}
}

func TestRunsByWorkflowAndStatusTogether(t *testing.T) {
	s := apptest.New(t)
	for _, name := range []string{"a", "b"} {
		s.Write(name, "", `if (input.fail) throw new Error("no");`)
	}
	var expected []string
	for _, kind := range "AABabBAbaaBBAB" { // a capital fails
		name, fails := strings.ToLower(string(kind)), kind < 'a'
		id := s.Call("workflow_run", apptest.Args{"workflow": name, "input": apptest.Args{"fail": fails}}).Get("run_id").Str
		if kind == 'A' {
			expected = append([]string{id}, expected...)
		}
	}
	var got []string
	for filter := (query.RunFilter{Workflow: "a", Status: store.Failed}); ; filter.Before = got[len(got)-1] {
		page, err := kv.Read(s.DB, func(tx *kv.Tx) ([]query.RunReport, error) { return s.Engine.ListRuns(tx, s.Access, filter, 3) })
		require.NoError(t, err)
		if len(page) == 0 {
			break
		}
		for _, run := range page {
			got = append(got, run.ID.String())
		}
	}
	assert.Equal(t, expected, got)
}

func TestAFailureIsUnresolvedUntilALaterRunCompletes(t *testing.T) {
	s := apptest.New(t)
	s.Write("flow", "", `if (input.wait) await ctx.hook("go"); if (input.fail) throw new Error("no");`)
	stands := func() bool {
		run, err := kv.Read(s.DB, func(tx *kv.Tx) (*query.RunReport, error) {
			w, _ := workflow.Find(tx, s.Access, "flow")
			return s.Engine.FindUnresolvedFailure(tx, s.Access, w)
		})
		require.NoError(t, err)
		return run != nil
	}
	s.WaitForStatus(s.Run("flow", apptest.Args{"fail": true}), "failed")
	s.WaitForStatus(s.Run("flow", apptest.Args{"wait": true}), "waiting")
	assert.True(t, stands())
	s.Clock.Advance(time.Hour)
	s.WaitForStatus(s.Run("flow", nil), "completed")
	assert.False(t, stands())

	recent, err := kv.Read(s.DB, func(tx *kv.Tx) ([]query.RunReport, error) {
		return s.Engine.ListRuns(tx, s.Access, query.RunFilter{Since: instant.Of(s.Clock.Now())}, 10)
	})
	require.NoError(t, err)
	assert.Len(t, recent, 1)
}

func TestAnExecutionPathStartsAtWhatStartedTheRun(t *testing.T) {
	s := apptest.New(t)
	s.Write("flow", `triggers: [{schedule: "0 8 * * *"}, {webhook: true}]`, `await ctx.step("A", () => 1);`)
	reached := func(id string) (labels []string) {
		s.WaitForStatus(id, "completed")
		path, err := kv.Read(s.DB, func(tx *kv.Tx) (*query.ExecutionPath, error) { return query.GetExecutionPath(tx, s.Access, id) })
		require.NoError(t, err)
		for _, node := range path.Graph.Nodes {
			if _, visited := path.Visits[node.ID]; visited {
				labels = append(labels, node.Label)
			}
		}
		return labels
	}
	assert.Equal(t, []string{"On demand", "A", "Done"}, reached(s.Run("flow", nil)))
	_, accepted := apptest.Post(t, regexp.MustCompile(`http[^"]+`+workflow.WebhookTokenPrefix+`[\w-]+`).FindString(s.Read("/workflows/flow").Raw), "{}")
	assert.Equal(t, []string{"Webhook", "A", "Done"}, reached(accepted.Get("run_id").Str))
}
