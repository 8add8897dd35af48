package duration

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func FuzzDuration(f *testing.F) {
	for _, seed := range []string{`"1h 30m"`, `"7 days"`, `".5s"`, `1e300`, `-1`, `"1 month"`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, written []byte) {
		var read, again Duration
		if json.Unmarshal(written, &read) != nil {
			return
		}
		require.True(t, read >= 0 && time.Duration(read) <= maxDuration, read)
		stored, err := json.Marshal(read)
		require.NoError(t, err)
		require.NoError(t, json.Unmarshal(stored, &again))
		require.InDelta(t, int64(read), int64(again), float64(2*time.Millisecond))
	})
}
