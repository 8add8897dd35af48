package schedule

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"croft/internal/seeded"
)

func listFireTimes(t require.TestingT, expression, zoneName string, from, until time.Time) (times []string) {
	zone, err := LoadZone(zoneName)
	require.NoError(t, err)
	s, err := Parse(expression, zone)
	require.NoError(t, err)
	for at := s.Next(from); at.Before(until); at = s.Next(at) {
		times = append(times, at.Format(time.RFC3339))
	}
	return times
}

func TestKnownCases(t *testing.T) {
	for _, c := range []struct {
		line, zone, from string
		days             int
		expected         []string
	}{
		{"30 2 * * *", "America/New_York", "2027-03-14", 1, []string{"2027-03-14T07:00:00Z"}},
		{"30 1 * * *", "America/New_York", "2027-11-07", 1, []string{"2027-11-07T05:30:00Z"}},
		{"0 9 * JAN Mon-tue", "Asia/Kolkata", "2027-01-01", 7, []string{"2027-01-04T03:30:00Z", "2027-01-05T03:30:00Z"}},
		{"0 0 * * 7", "", "2027-01-01", 7, []string{"2027-01-03T00:00:00Z"}},
		{"0 0 L * *", "", "2027-02-01", 28, []string{"2027-02-28T00:00:00Z"}},
		{"0 0 * * mon#2", "", "2027-02-01", 28, []string{"2027-02-08T00:00:00Z"}},
		{"@daily", "Asia/Tokyo", "2027-01-01", 1, []string{"2027-01-01T15:00:00Z"}},
		{"0 0 29 2 *", "UTC", "2096-03-01", 3000, []string{"2104-02-29T00:00:00Z"}},
		{"0 0 13 * 5", "UTC", "2026-12-31", 32, []string{
			"2027-01-01T00:00:00Z", "2027-01-08T00:00:00Z", "2027-01-13T00:00:00Z",
			"2027-01-15T00:00:00Z", "2027-01-22T00:00:00Z", "2027-01-29T00:00:00Z",
		}},
	} {
		from, err := time.Parse(time.DateOnly, c.from)
		require.NoError(t, err)
		assert.Equal(t, c.expected, listFireTimes(t, c.line, c.zone, from, from.AddDate(0, 0, c.days)), "%s in %s", c.line, c.zone)
	}
}

func TestInvalidExpressionsAndZones(t *testing.T) {
	for _, expression := range []string{"", "* * * *", "0 * * * * *", "60 * * * *", "0 0 30 2 *", "@every 1s", "@reboot", "TZ=UTC 0 0 * * *", "daily"} {
		_, err := Parse(expression, time.UTC)
		assert.Error(t, err, expression)
	}
	for _, name := range []string{"Local", "Mars/Olympus", "../etc/passwd"} {
		_, err := LoadZone(name)
		assert.Error(t, err, name)
	}
}

// field is the set of values that a cron field matches. nil means "*".
type field []int

func drawField(t *rapid.T, label string, values *rapid.Generator[int]) field {
	if rapid.IntRange(0, 2).Draw(t, label+" is *") == 0 {
		return nil
	}
	return rapid.SliceOfNDistinct(values, 1, 3, rapid.ID).Draw(t, label)
}

func (f field) has(n int) bool { return f == nil || slices.Contains(f, n) }

func (f field) String() string {
	if f == nil {
		return "*"
	}
	var parts []string
	for _, n := range f {
		parts = append(parts, strconv.Itoa(n))
	}
	return strings.Join(parts, ",")
}

func TestAgainstAMinuteByMinuteReference(t *testing.T) {
	zones := []string{
		"America/New_York", "Europe/Dublin", "Australia/Lord_Howe", "America/Havana", "America/Santiago",
		"Asia/Beirut", "Africa/Casablanca", "Pacific/Chatham", "Antarctica/Troll", "America/Nuuk", "Asia/Kathmandu",
	}
	seeded.Check(t, 60, func(t *rapid.T) {
		minutes := field(rapid.SliceOfNDistinct(rapid.SampledFrom([]int{0, 1, 15, 30, 45, 59}), 1, 3, rapid.ID).Draw(t, "minutes"))
		hours := drawField(t, "hours", rapid.SampledFrom([]int{0, 1, 2, 3, 12, 23}))
		days, weekdays := drawField(t, "days", rapid.IntRange(1, 31)), drawField(t, "weekdays", rapid.SampledFrom([]int{0, 0, 3, 6}))
		zoneName := rapid.SampledFrom(zones).Draw(t, "zone")
		zone, err := LoadZone(zoneName)
		require.NoError(t, err)
		matches := func(wall time.Time) bool {
			if !minutes.has(wall.Minute()) || !hours.has(wall.Hour()) {
				return false
			}
			if days != nil && weekdays != nil {
				return days.has(wall.Day()) || weekdays.has(int(wall.Weekday()))
			}
			return days.has(wall.Day()) && weekdays.has(int(wall.Weekday()))
		}
		wallAt := func(at time.Time) time.Time {
			_, offset := at.In(zone).Zone()
			return at.Add(time.Duration(offset) * time.Second)
		}

		from := time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)
		until := from.AddDate(1, 0, 0)
		var expected []string
		reached := wallAt(from) // the latest time that the wall clock has shown
		for at := from.Add(time.Minute); at.Before(until); at = at.Add(time.Minute) {
			wall, due := wallAt(at), false
			for reached.Before(wall) {
				reached = reached.Add(time.Minute)
				due = due || matches(reached)
			}
			if hours == nil {
				due = matches(wall)
			}
			if due {
				expected = append(expected, at.Format(time.RFC3339))
			}
		}
		require.Equal(t, expected, listFireTimes(t, fmt.Sprintf("%v %v %v * %v", minutes, hours, days, weekdays), zoneName, from, until))
	})
}
