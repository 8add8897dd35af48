package duration

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestDurationFormats(t *testing.T) {
	for written, expected := range map[string]time.Duration{
		`1500`: 1500 * time.Millisecond, `-1`: 0, `"500ms"`: 500 * time.Millisecond, `"90 seconds"`: 90 * time.Second,
		`" 1 Day "`: day, `"1.5h"`: 90 * time.Minute, `"1h30m"`: 90 * time.Minute, `"2 weeks, 1 day and 5 mins"`: 15*day + 5*time.Minute,
	} {
		var actual Duration
		require.NoError(t, json.Unmarshal([]byte(written), &actual), written)
		assert.Equal(t, expected, time.Duration(actual), written)
	}
	for _, written := range []string{`""`, `"5"`, `"1 month"`, `"2 years"`, `"-1s"`, `"1s later"`, `1e300`, `true`} {
		assert.Error(t, json.Unmarshal([]byte(written), new(Duration)), written)
	}
}
