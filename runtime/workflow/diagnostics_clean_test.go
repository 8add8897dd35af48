package workflow_test

import (
	"io/fs"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"croft/app/apptest"
	"croft/docs"
	"croft/examples"
)

func TestCorrectWorkflowsGetNoErrorAndNoLint(t *testing.T) {
	text, err := os.ReadFile("testdata/correct.txt")
	require.NoError(t, err)
	workflows := strings.Split(string(text), "\n=== ")[1:]
	require.GreaterOrEqual(t, len(workflows), 20)
	s := newServerWithOrders(t)
	for _, workflow := range workflows {
		name, source, _ := strings.Cut(workflow, "\n")
		envelope := dryRunWrite(s, "import { workflow } from 'croft';"+source)
		if found := listDiagnostics(envelope); len(found) > 0 {
			t.Errorf("%s: %s", name, found)
		}
	}
}

// expectClean ignores unknown_stream, because the samples read streams that this workspace lacks.
func expectClean(s *apptest.Server, name string, files map[string]string) {
	for _, d := range listDiagnostics(s.Call("workflow_write", apptest.Args{"workflow": "flow", "files": files, "dry_run": true})) {
		assert.Equal(s.T, "unknown_stream", d.Get("code").Str, "%s: %s", name, d)
	}
}

func TestTheReferenceAndTheExamplesCompileClean(t *testing.T) {
	s := newServerWithOrders(t)
	snippets := regexp.MustCompile("(?s)```ts\n(.*?)```").FindAllStringSubmatch(docs.SDK, -1)
	require.NotEmpty(t, snippets)
	for _, snippet := range snippets {
		expectClean(s, snippet[1], map[string]string{"index.ts": snippet[1]})
	}
	directories, err := examples.Files.ReadDir(".")
	require.NoError(t, err)
	require.NotEmpty(t, directories)
	for _, directory := range directories {
		files := map[string]string{}
		paths, _ := fs.Glob(examples.Files, directory.Name()+"/*")
		for _, path := range paths {
			text, err := examples.Files.ReadFile(path)
			require.NoError(t, err)
			files[strings.TrimPrefix(path, directory.Name()+"/")] = string(text)
		}
		expectClean(s, directory.Name(), files)
	}
}
