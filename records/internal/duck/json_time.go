package duck

import (
	"math"
	"strconv"
	"time"

	"github.com/duckdb/duckdb-go/v2/mapping"
)

// newTimeEncoder writes ISO 8601. Queries run in UTC, so a timestamp without a zone is in UTC.
func newTimeEncoder(id mapping.Type, v vector) encoder {
	switch id {
	case mapping.TypeDate:
		return newEncoder(v, func(out []byte, days int32) []byte {
			if days == math.MaxInt32 || days == -math.MaxInt32 {
				return appendInfinity(out, days < 0)
			}
			return appendTime(out, time.Unix(int64(days)*secondsPerDay, 0), time.DateOnly)
		})
	case mapping.TypeTime:
		return newEncoder(v, func(out []byte, micros int64) []byte {
			if micros == secondsPerDay*1e6 {
				return append(out, `"24:00:00"`...)
			}
			return appendTime(out, time.UnixMicro(micros), "15:04:05.999999")
		})
	case mapping.TypeInterval:
		return newEncoder(v, appendInterval)
	case mapping.TypeTimestampS:
		return newTimestampEncoder(v, 1)
	case mapping.TypeTimestampMS:
		return newTimestampEncoder(v, 1e3)
	case mapping.TypeTimestampNS:
		return newTimestampEncoder(v, 1e9)
	default:
		return newTimestampEncoder(v, 1e6)
	}
}

func newTimestampEncoder(v vector, perSecond int64) encoder {
	return newEncoder(v, func(out []byte, ticks int64) []byte {
		if ticks == math.MaxInt64 || ticks == -math.MaxInt64 {
			return appendInfinity(out, ticks < 0)
		}
		return appendTime(out, time.Unix(ticks/perSecond, ticks%perSecond*(1e9/perSecond)), time.RFC3339Nano)
	})
}

func appendTime(out []byte, at time.Time, layout string) []byte {
	return append(at.UTC().AppendFormat(append(out, '"'), layout), '"')
}

type interval struct {
	months, days int32
	micros       int64
}

func appendInterval(out []byte, span interval) []byte {
	part := func(amount float64, unit byte) {
		if amount != 0 {
			out = append(strconv.AppendFloat(out, amount, 'f', -1, 64), unit)
		}
	}
	if span == (interval{}) {
		return append(out, `"PT0S"`...)
	}
	out = append(out, `"P`...)
	part(float64(span.months/12), 'Y')
	part(float64(span.months%12), 'M')
	part(float64(span.days), 'D')
	if span.micros != 0 {
		const minute = 60_000_000
		out = append(out, 'T')
		part(float64(span.micros/minute/60), 'H')
		part(float64(span.micros/minute%60), 'M')
		part(float64(span.micros%minute)/1e6, 'S')
	}
	return append(out, '"')
}
