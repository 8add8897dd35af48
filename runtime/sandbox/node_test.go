package sandbox_test

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"croft/internal/testtool"
	"croft/runtime/sandbox/intl"
)

// describe is JavaScript that gives a function's result as JSON with sorted keys, or the name of what it threw.
const describe = `const sorted = (_, v) => v?.constructor === Object ? Object.fromEntries(Object.entries(v).sort()) : v;
const describe = async (f) => { try { return JSON.stringify(await f(), sorted); } catch (error) { return "throws " + error.name; } };
`

func runNode(t *testing.T, script string, input []byte) []byte {
	t.Helper()
	command := exec.CommandContext(t.Context(), testtool.Find(t, "node"), "--input-type=module", "--eval", script)
	command.Env, command.Stdin, command.Stderr = []string{"TZ=UTC", "LANG=en_US.UTF-8"}, bytes.NewReader(input), os.Stderr
	result, err := command.Output()
	require.NoError(t, err)
	return result
}

// compareWithNode runs a function body in Node and in the sandbox. Its input is cases, and it must return one string per case.
func compareWithNode[Case any](t *testing.T, body string, cases []Case) {
	t.Helper()
	if versions := string(runNode(t, `console.log(Boolean(Array.fromAsync), process.versions.cldr)`, nil)); versions != "true "+intl.CLDRVersion()+"\n" {
		t.Skipf("this needs Node 22 or later with CLDR %s, as make test installs", intl.CLDRVersion())
	}
	input, err := json.Marshal(cases)
	require.NoError(t, err)
	var expected, actual []string
	require.NoError(t, json.Unmarshal(runNode(t, `import { json } from "node:stream/consumers";
		console.log(JSON.stringify(await (async (input) => {`+describe+body+`})(await json(process.stdin))));`, input), &expected))
	for some := range slices.Chunk(cases, 2000) { // a result has a size limit
		var results []string
		require.NoError(t, json.Unmarshal([]byte(runBody(t, describe+body, some)), &results))
		actual = append(actual, results...)
	}
	require.Len(t, expected, len(cases))
	require.Len(t, actual, len(cases))
	differing := 0
	for i := range cases {
		if expected[i] != actual[i] {
			if differing++; differing <= 12 {
				described, _ := json.Marshal(cases[i])
				t.Logf("%s\nNode:    %s\nsandbox: %s", described, expected[i], actual[i])
			}
		}
	}
	assert.Zero(t, differing, "of %d cases", len(cases))
}

func TestExpressionsAsInNode(t *testing.T) {
	text, err := os.ReadFile("testdata/expressions.js")
	require.NoError(t, err)
	expressions := strings.Split(strings.TrimSpace(string(text)), "\n")[1:]
	compareWithNode(t, "return Promise.all([() => "+strings.Join(expressions, ",\n() => ")+"].map(describe));", expressions)
}
