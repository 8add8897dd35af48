package trigger_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"croft/app/apptest"
)

func TestMain(m *testing.M) { apptest.Main(m) }

type args = apptest.Args

// getTrigger is the first trigger of the workflow "flow", as its author sees it.
func getTrigger(s *apptest.Server) gjson.Result {
	s.T.Helper()
	return s.Read("/workflows/flow").Get("envelope.triggers.0")
}

// waitForOutputs waits for exactly that many runs of "flow" to complete, and returns their outputs, oldest first.
func waitForOutputs(s *apptest.Server, count int) (all []string) {
	s.T.Helper()
	var runs []gjson.Result
	apptest.WaitUntil(s.T, "runs", func() bool {
		runs = s.ListRuns("flow")
		return len(runs) >= count
	})
	require.Len(s.T, runs, count)
	for _, run := range slices.Backward(runs) {
		all = append(all, s.WaitForStatus(run.Get("run_id").Str, "completed").Get("output").String())
	}
	return all
}
