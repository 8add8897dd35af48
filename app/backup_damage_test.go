package app_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"croft/app/apptest"
)

func flipByte(t *testing.T, path string, getOffset func(content []byte) int) {
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	content[getOffset(content)] ^= 0x40
	require.NoError(t, os.WriteFile(path, content, 0o600))
}

func getHealth(s *apptest.Server) (status int, text string) {
	response := httptest.NewRecorder()
	s.Handler.ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/healthz", nil))
	return response.Code, response.Body.String()
}

func TestDamagedRecordsFailTheBackupTheHealthCheckAndQueries(t *testing.T) {
	findValue := func(content []byte) int { return strings.Index(string(content), "needle") }
	for name, c := range map[string]struct {
		damage func(t *testing.T, file string)
		cause  string
	}{
		"block":       {func(t *testing.T, file string) { flipByte(t, file, findValue) }, "fails a checksum"},
		"log":         {func(t *testing.T, file string) { flipByte(t, file+".wal", findValue) }, "write-ahead log"},
		"missing log": {func(t *testing.T, file string) { require.NoError(t, os.Remove(file+".wal")) }, "hold 1 journal entries, expected 2"},
		"missing directory": {
			func(t *testing.T, file string) { require.NoError(t, os.RemoveAll(filepath.Dir(filepath.Dir(file)))) }, "file is missing",
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := apptest.New(t)
			query := apptest.Args{"sql": "SELECT max(text) FROM notes"}
			appendRow := func() {
				s.Call("records_append", apptest.Args{"stream": "notes", "rows": []apptest.Args{{"text": "needle"}}})
				s.Call("records_query", query)
			}
			appendRow()
			require.NoError(t, s.Backup(t.Context(), io.Discard, false)) // which moves the first row from the log to the file
			appendRow()
			status, _ := getHealth(s)
			require.Equal(t, http.StatusOK, status)

			c.damage(t, filepath.Join(s.DataDir, "records", s.Access.Workspace().String(), "workspace.duckdb"))
			err := s.Backup(t.Context(), io.Discard, false)
			assert.ErrorContains(t, err, apptest.Scope)
			assert.ErrorContains(t, err, c.cause)
			assert.Contains(t, s.RequireError("storage_failed", "records_query", query).Raw, c.cause)
			status, text := getHealth(s)
			assert.Equal(t, http.StatusServiceUnavailable, status)
			assert.Contains(t, text, c.cause)
			assert.NotContains(t, text, apptest.Scope)
		})
	}
}

func TestDamageIsFoundAtStartupWithoutAQuery(t *testing.T) {
	s := apptest.New(t)
	s.Call("records_append", apptest.Args{"stream": "notes", "rows": []apptest.Args{{"text": "needle"}}})
	s.Call("records_query", apptest.Args{"sql": "FROM notes"})
	require.NoError(t, s.Backup(t.Context(), io.Discard, false))
	s.Stop()
	file := filepath.Join(s.DataDir, "records", s.Access.Workspace().String(), "workspace.duckdb")
	offset := 0
	flipByte(t, file, func(content []byte) int { offset = strings.Index(string(content), "needle"); return offset })
	s.Open()
	apptest.WaitUntil(t, "the failed health check", func() bool { status, _ := getHealth(s); return status == http.StatusServiceUnavailable })

	flipByte(t, file, func([]byte) int { return offset })
	apptest.WaitUntil(t, "the next verification", func() bool {
		s.Clock.Advance(24 * time.Hour)
		status, _ := getHealth(s)
		return status == http.StatusOK
	})
}

func TestDamagedFileContentFailsTheBackup(t *testing.T) {
	s := apptest.New(t)
	hash := s.Call("file_put", apptest.Args{"name": "report.txt", "text": "content"}).Get("hash").Str
	content := filepath.Join(s.DataDir, "files", s.Access.Workspace().String(), hash)
	flipByte(t, content, func([]byte) int { return 0 })
	assert.ErrorContains(t, s.Backup(t.Context(), io.Discard, false), apptest.Scope+" does not match its SHA-256")
	require.NoError(t, os.Remove(content))
	assert.ErrorContains(t, s.Backup(t.Context(), io.Discard, false), `file "report.txt" in workspace `+apptest.Scope)
	s.Call("file_put", apptest.Args{"name": "report.txt", "text": "content"})
	assert.NoError(t, s.Backup(t.Context(), io.Discard, false))
}
