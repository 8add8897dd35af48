package sandbox_test

import (
	"encoding/json"
	"os"
	"testing"
	"time"

	"github.com/microsoft/typescript-go/croft/report"
	"github.com/stretchr/testify/require"

	"croft/runtime/compile"
	"croft/runtime/sandbox"
)

var compiler = compile.New()

// These tests cover run-time behavior, so they bundle without type checking.
func TestMain(m *testing.M) {
	compile.ServeIfWorker(func(report.Request) report.Analysis { return report.Analysis{} })
	time.Local = time.UTC // as in a worker
	status := m.Run()
	compiler.Close()
	os.Exit(status)
}

// bundle compiles a workflow whose function has this body, on line 2.
func bundle(t testing.TB, imports, body string) sandbox.Program {
	t.Helper()
	source := `import { workflow } from "croft"; ` + imports + "export default workflow(async (ctx, input) => {\n" + body + "\n});"
	output, err := compiler.Compile(t.Context(), compile.Source{Files: map[string]string{compile.Entry: source}})
	require.NoError(t, err)
	require.Empty(t, output.Errors)
	return output.Program
}

func newBegin(t testing.TB, input any) sandbox.Begin {
	t.Helper()
	text, err := json.Marshal(input)
	require.NoError(t, err)
	return sandbox.Begin{Entry: "run", Context: json.RawMessage(`{"run":{},"trigger":{}}`), Input: text}
}

// requireOutput returns the JSON output of a successful run.
func requireOutput(t testing.TB, progress sandbox.Progress) string {
	t.Helper()
	require.NotNil(t, progress.End)
	require.Nil(t, progress.End.Failure)
	return string(progress.End.Value.JSON)
}

func runBody(t testing.TB, body string, input any) string {
	t.Helper()
	return requireOutput(t, sandbox.InProcess(bundle(t, "", body))(newBegin(t, input)))
}
