// Package duration parses durations such as "90 seconds" and "1h 30m".
package duration

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// Duration is, in JSON, milliseconds or text such as "90 seconds".
type Duration time.Duration

const (
	day         = 24 * time.Hour
	maxDuration = 100 * 365 * day
)

var (
	termPattern = regexp.MustCompile(`^(\d+(?:\.\d+)?)\s*([a-z]+)[\s,]*(?:and\s+)?`)
	units       = map[string]time.Duration{
		"ms": time.Millisecond, "millisecond": time.Millisecond,
		"s": time.Second, "sec": time.Second, "second": time.Second,
		"m": time.Minute, "min": time.Minute, "minute": time.Minute,
		"h": time.Hour, "hr": time.Hour, "hour": time.Hour,
		"d": day, "day": day, "w": 7 * day, "week": 7 * day,
	}
)

// Parse reads text such as "500ms", "7 days" or "1h 30m". Months and years
// are refused, because their length varies.
func Parse(text string) (time.Duration, error) {
	var total float64
	for rest := strings.ToLower(strings.TrimSpace(text)); ; {
		match := termPattern.FindStringSubmatch(rest)
		if match == nil {
			return 0, newSyntaxError(strconv.Quote(text))
		}
		unit, known := units[match[2]]
		if !known {
			unit, known = units[strings.TrimSuffix(match[2], "s")]
		}
		count, err := strconv.ParseFloat(match[1], 64)
		if !known || err != nil {
			return 0, newSyntaxError(strconv.Quote(text))
		}
		total += count * float64(unit)
		if rest = rest[len(match[0]):]; rest == "" {
			return clampDuration(total)
		}
	}
}

func clampDuration(nanoseconds float64) (time.Duration, error) {
	if nanoseconds > float64(maxDuration) {
		return 0, fmt.Errorf("a duration can be at most %d days", maxDuration/day)
	}
	return time.Duration(max(nanoseconds, 0)), nil
}

func newSyntaxError(quoted string) error {
	return fmt.Errorf(`%.60s is not a duration; write milliseconds as a number, or text such as "500ms", "90 seconds", "2 hours" or "7 days"`, quoted)
}

// UnmarshalJSON parses milliseconds or text. A negative number means zero, as for setTimeout.
func (d *Duration) UnmarshalJSON(data []byte) error {
	var written any
	if err := json.Unmarshal(data, &written); err != nil {
		return err
	}
	parsed, err := time.Duration(0), error(nil)
	switch written := written.(type) {
	case nil:
	case float64:
		parsed, err = clampDuration(written * float64(time.Millisecond))
	case string:
		parsed, err = Parse(written)
	default:
		err = newSyntaxError(string(data))
	}
	*d = Duration(parsed)
	return err
}

// MarshalJSON writes milliseconds.
func (d Duration) MarshalJSON() ([]byte, error) { return json.Marshal(time.Duration(d).Milliseconds()) }

// UnmarshalText reads a command-line flag.
func (d *Duration) UnmarshalText(text []byte) error {
	parsed, err := Parse(string(text))
	*d = Duration(parsed)
	return err
}
