package e2e

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"croft/app/apptest"
)

func TestImportAndExport(t *testing.T) {
	s, dir := startServer(t).login(), t.TempDir()
	const clean = "item,zip,total\ntea,00501,1234.5\n'=mug,02134,12.5\n"
	saved := filepath.Join(dir, "Sales March.CSV")
	require.NoError(t, os.WriteFile(saved, []byte("\ufeffSales\r\n\r\nitem;zip;total\r\ntea;00501;1.234,50\r\n=mug;02134;12,50\r\n"), 0o600))
	stdout, stderr, err := s.tryCommand("", "import", "sales", saved)
	require.NoError(t, err, stderr)
	assert.Empty(t, stderr, "no bar without a terminal")
	assert.EqualValues(t, 2, gjson.Get(stdout, "appended").Int())
	assert.JSONEq(t, `["VARCHAR", "VARCHAR", "DOUBLE"]`, gjson.Get(stdout, "new_columns.#.type").Raw)
	exported := s.runCommand("", "export", "sales")
	assert.Equal(t, clean, strings.ReplaceAll(strings.TrimPrefix(exported, "\ufeff"), "\r", ""))

	for _, format := range []string{"csv", "jsonl", "parquet"} {
		file := filepath.Join(dir, "copy."+format)
		s.runCommand("", "export", "sales", file, "--scope", apptest.Scope)
		s.runCommand("", "import", format, file)
		s.runCommand(s.runCommand("", "export", "sales", "--format", format), "import", "piped-"+format, "-", "--format", format)
		assert.Equal(t, exported, s.runCommand("", "export", format))
		assert.Equal(t, exported, s.runCommand("", "export", "piped-"+format))
	}

	assertFails := func(expectedMessage, stdin string, args ...string) {
		t.Helper()
		_, stderr, err := s.tryCommand(stdin, args...)
		require.Error(t, err)
		assert.Contains(t, stderr, expectedMessage)
	}
	assertFails("03/04/2026", "item,date\ntea,03/04/2026\n", "import", "sales", "-")
	assertFails("nested", strings.Repeat(`{"item": "tea"}`+"\n", 5000)+`{"item": {}}`, "import", "sales", "-", "--format", "jsonl")
	abortingServer := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		panic(http.ErrAbortHandler)
	}))
	defer abortingServer.Close()
	assertFails("count the stream's rows", clean, "import", "sales", "-", "--scope", apptest.Scope, "--url", abortingServer.URL)
	assertFails("is a directory", "", "import", "sales", dir)
	assertFails("--format", "", "export", "sales", "sales.xlsx")
	assertFails("not found", "", "export", "absent", filepath.Join(dir, "copy.csv"))
	assertFails("not found", "", "export", "sales", "--scope", "rival/main")
	assert.Equal(t, exported, s.runCommand("", "export", "sales"), "a failed import adds no rows")
	content, err := os.ReadFile(filepath.Join(dir, "copy.csv"))
	require.NoError(t, err)
	assert.Equal(t, exported, string(content), "a failed export leaves its file alone")
}
