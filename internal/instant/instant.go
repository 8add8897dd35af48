// Package instant defines the timestamp type of runs, which is stored as an integer and shown as ISO 8601.
package instant

import (
	"encoding/json"
	"time"
)

// Instant is milliseconds since 1970. Zero means "not set".
type Instant int64

// Of rounds a time down to an Instant.
func Of(t time.Time) Instant { return Instant(t.UnixMilli()) }

// Time returns the instant in UTC.
func (i Instant) Time() time.Time { return time.UnixMilli(int64(i)).UTC() }

// Add returns the first instant that is at least d later.
func (i Instant) Add(d time.Duration) Instant {
	return i + Instant((d + time.Millisecond - 1).Milliseconds())
}

// Earliest returns the earlier of two instants, ignoring one that is not set.
func Earliest(a, b Instant) Instant {
	if a == 0 || b == 0 {
		return a + b
	}
	return min(a, b)
}

// MarshalJSON writes ISO 8601.
func (i Instant) MarshalJSON() ([]byte, error) { return json.Marshal(i.Time()) }

// UnmarshalJSON reads ISO 8601.
func (i *Instant) UnmarshalJSON(data []byte) error {
	var t time.Time
	err := json.Unmarshal(data, &t)
	*i = Of(t)
	return err
}
