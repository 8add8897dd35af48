package app_test

import (
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"croft/app/apptest"
	"croft/internal/secret"
)

func TestAChangedKeyIsLoggedAtEachStartFor30Days(t *testing.T) {
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	require.NoError(t, err)
	defer log.Close()
	defer slog.SetDefault(slog.Default())
	slog.SetDefault(slog.New(slog.NewTextHandler(log, nil)))

	s := apptest.New(t)
	original, other, day := "", strings.Repeat("k", 32), 24*time.Hour
	warnings := 0
	for i, start := range []struct {
		key   string
		after time.Duration
		warns bool
	}{
		{original, 0, false},
		{other, 0, true}, {other, day, true},
		{original, 0, true}, {original, 0, false},
		{other, 0, true}, {other, 29 * day, true}, {other, 2 * day, false},
	} {
		t.Setenv(secret.EnvName, start.key)
		s.Restart(start.after)
		logged, err := os.ReadFile(log.Name())
		require.NoError(t, err)
		before := warnings
		warnings = strings.Count(string(logged), "key has changed")
		assert.Equal(t, start.warns, warnings > before, "start %d", i)
	}
}
