// Package schedule computes when a cron expression fires in a time zone. It has no state and reads no clock.
package schedule

import (
	"errors"
	"fmt"
	"math/bits"
	"strings"
	"time"
	_ "time/tzdata" // a host may have no zone files

	"github.com/netresearch/go-cron"
)

// Schedule follows the wall clock of its zone. Across a daylight-saving transition, an expression that matches every hour
// keeps its interval. One with specific hours fires once for a repeated time, and at the transition for a skipped time.
type Schedule struct {
	wall      *cron.SpecSchedule // matches wall-clock times, written as if in UTC
	zone      *time.Location
	everyHour bool
}

var parser = cron.MustNewParser(cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow | cron.Descriptor |
	cron.DowOrDom | cron.DomL | cron.DomW | cron.DowNth | cron.DowLast)

// LoadZone loads an IANA zone; "" is UTC.
func LoadZone(name string) (*time.Location, error) {
	zone, err := time.LoadLocation(name)
	if err != nil || name == "Local" {
		return nil, fmt.Errorf("%q is not a time zone", name)
	}
	return zone, nil
}

// Parse parses a five-field cron expression or a descriptor such as @daily.
func Parse(expression string, zone *time.Location) (Schedule, error) {
	if strings.Contains(expression, "TZ=") {
		return Schedule{}, errors.New("the zone goes in the trigger's timezone field")
	}
	parsed, err := parser.Parse(strings.ToLower(strings.TrimSpace(expression)))
	if err != nil {
		return Schedule{}, err
	}
	wall, ok := parsed.(*cron.SpecSchedule)
	if !ok {
		return Schedule{}, errors.New("the @ forms are @hourly, @daily, @weekly, @monthly and @yearly")
	}
	wall.Location, wall.MaxSearchYears = time.UTC, 9 // 29 February can be eight years away
	if wall.Next(time.Unix(0, 0)).IsZero() {
		return Schedule{}, errors.New("that date never occurs")
	}
	return Schedule{wall: wall, zone: zone, everyHour: bits.OnesCount32(uint32(wall.Hour)) == 24}, nil
}

// Next returns the first fire time after the given one, in UTC.
func (s Schedule) Next(after time.Time) time.Time {
	from := after.Truncate(time.Second).Add(time.Second).UTC()
	for {
		// Within these bounds the zone's offset is fixed.
		start, end := from.In(s.zone).ZoneBounds()
		offset := s.getOffset(from)
		if !start.IsZero() && !s.everyHour {
			if repeated := s.getOffset(start.Add(-time.Second)) - offset; from.Before(start.Add(repeated)) {
				from = start.Add(repeated).UTC()
			} else if from.Equal(start) && s.matchFrom(start, offset+repeated).Before(start.Add(-repeated)) {
				return from // the wall-clock time was skipped
			}
		}
		next := s.matchFrom(from, offset)
		if end.IsZero() || next.Before(end) {
			return next
		}
		from = end.UTC()
	}
}

// matchFrom is the first match at or after from, on a clock with a fixed offset.
func (s Schedule) matchFrom(from time.Time, offset time.Duration) time.Time {
	return s.wall.Next(from.UTC().Add(offset - time.Second)).Add(-offset)
}

func (s Schedule) getOffset(at time.Time) time.Duration {
	_, seconds := at.In(s.zone).Zone()
	return time.Duration(seconds) * time.Second
}
