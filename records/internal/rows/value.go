package rows

import (
	"bytes"
	"slices"
	"strconv"
	"time"
)

// MaxSafeInteger is the bound up to which a double holds every integer.
const MaxSafeInteger = 1 << 53

// GetNumberKind returns the kind of a JSON number: Text, if no numeric type holds its digits.
func GetNumberKind(number []byte) Kinds {
	isInteger := bytes.IndexByte(number, '.') < 0 && !hasExponent(number) && string(number) != "-0"
	if isInteger {
		if n, err := strconv.ParseInt(string(number), 10, 64); err == nil {
			if n > MaxSafeInteger || n < -MaxSafeInteger {
				return WideInteger
			}
			return Integer
		}
	}
	if isPlainDouble(number) {
		return Double
	}
	value, err := strconv.ParseFloat(string(number), 64)
	if err != nil {
		return Text
	}
	digits := getSignificand(number)
	if bytes.Equal(digits, getSignificand(strconv.AppendFloat(nil, value, 'e', -1, 64))) {
		return Double
	}
	// C's %.17g spells a double with more digits than it needs.
	if !isInteger && len(digits) == 17 && bytes.Equal(digits, getSignificand(strconv.AppendFloat(nil, value, 'e', 16, 64))) {
		return Double
	}
	return Text
}

func hasExponent(number []byte) bool {
	return slices.ContainsFunc(number, func(c byte) bool { return c > '9' })
}

func getSignificand(number []byte) []byte {
	if i := bytes.IndexAny(number, "eE"); i >= 0 {
		number = number[:i]
	}
	return bytes.Trim(bytes.ReplaceAll(number, []byte("."), nil), "-0")
}

// IsRespelled reports whether a value of this type would not print as this text.
func IsRespelled(t Type, text []byte) bool {
	return t == DoubleType && !isPlainDouble(text) || t == TimestampType && !isPlainTimestamp(text)
}

// isPlainDouble reports whether a double holds a JSON number exactly, and DuckDB would print it as the same text, apart
// from the ".0" after an integer.
func isPlainDouble(number []byte) bool {
	number = bytes.TrimPrefix(number, []byte("-"))
	return len(number) <= 15 && !hasExponent(number) && !bytes.HasPrefix(number, []byte("0.0000")) &&
		(number[len(number)-1] != '0' || bytes.IndexByte(number, '.') < 0)
}

// isPlainTimestamp reports whether a timestamp is spelled as JavaScript's toISOString would.
func isPlainTimestamp(text []byte) bool {
	return len(text) == len("2006-01-02T15:04:05.000Z") && text[19] == '.' && text[23] == 'Z'
}

// ClassifyString is GetStringKind, but returns IntegerString for the digits of an integer that JavaScript cannot hold.
func ClassifyString(text []byte) Kinds {
	const shortest, longest = len("9007199254740992"), len("-9223372036854775808")
	if len(text) >= shortest && len(text) <= longest && text[4] != '-' {
		n, err := strconv.ParseInt(string(text), 10, 64)
		if err == nil && (n >= MaxSafeInteger || n <= -MaxSafeInteger) && strconv.FormatInt(n, 10) == string(text) {
			return IntegerString
		}
	}
	return GetStringKind(text)
}

// GetStringKind returns Date or Timestamp for strict ISO 8601, else Text.
func GetStringKind(text []byte) Kinds {
	_, kind := ParseTime(text)
	return kind
}

var timestampLayouts = []string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04Z07:00", "2006-01-02T15:04"}

// ParseTime reads a date, or a timestamp that is in UTC unless it has an offset.
// Whatever is neither, or is finer than DuckDB's microseconds, is Text.
func ParseTime(text []byte) (time.Time, Kinds) {
	const dateLength, minuteLength, longest = 10, 16, len(time.RFC3339Nano)
	switch {
	case len(text) < dateLength || len(text) > longest || text[4] != '-' || text[7] != '-' || string(text[:4]) == "0000":
	case len(text) == dateLength:
		// Go parses RFC 3339 several times faster than any other layout.
		if at, err := time.Parse(time.RFC3339, string(text)+"T00:00:00Z"); err == nil {
			return at, Date
		}
	case len(text) >= minuteLength && text[10] == 'T' && text[13] == ':' && !isFinerThanMicroseconds(text):
		for _, layout := range timestampLayouts {
			if at, err := time.Parse(layout, string(text)); err == nil {
				return at, Timestamp
			}
		}
	}
	return time.Time{}, Text
}

func isFinerThanMicroseconds(timestamp []byte) bool {
	const point = len("2006-01-02T15:04:05")
	if len(timestamp) <= point || timestamp[point] != '.' && timestamp[point] != ',' {
		return false
	}
	fraction := timestamp[point+1:]
	if zone := bytes.IndexAny(fraction, "Z+-"); zone >= 0 {
		fraction = fraction[:zone]
	}
	return len(bytes.TrimRight(fraction, "0")) > 6
}
