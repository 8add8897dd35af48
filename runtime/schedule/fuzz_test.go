package schedule

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func FuzzSchedule(f *testing.F) {
	for _, seed := range []string{"0 8 * * 1-5", "*/15 2 * 3 SUN", "@daily", "30 2 29 2 *", "0 9,17 1-7 * ?", "0 0 30 2 *"} {
		f.Add(seed, uint32(1_806_192_000))
	}
	zone, err := LoadZone("Europe/Stockholm")
	require.NoError(f, err)
	f.Fuzz(func(t *testing.T, expression string, seconds uint32) {
		schedule, err := Parse(expression, zone)
		if err != nil {
			return
		}
		require.NotContains(t, schedule.Describe(), "%!")
		now := time.Unix(int64(seconds), 0)
		if next := schedule.Next(now); !next.IsZero() {
			require.True(t, next.After(now), "%v is not after %v", next, now)
			require.Equal(t, next, schedule.Next(next.Add(-time.Second)))
		}
	})
}
