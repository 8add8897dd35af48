package csvtable

import (
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/text/width"

	"croft/records/internal/rows"
)

// A cellParser implements one cell format. It returns the cell's value as JSON text without quotes, or false if the cell
// does not match the format.
type cellParser func(cell string) (string, bool)

// The cell formats, which index cellParsers. The first four form two pairs, and a column can match both formats of a pair.
const (
	decimalPoint = iota
	decimalComma
	dayFirst
	monthFirst
	boolean
	formatCount
)

var cellParsers = [formatCount]cellParser{
	decimalPoint: newNumberParser(".", ","),
	decimalComma: newNumberParser(",", "."),
	dayFirst:     newDateParser("2/1/2006", "2/1/06", "2-1-2006"),
	monthFirst:   newDateParser("1/2/2006", "1/2/06", "1-2-2006"),
	boolean: func(cell string) (string, bool) {
		cell = strings.ToLower(cell)
		return cell, cell == "true" || cell == "false"
	},
}

func getKind(format int, text []byte) rows.Kinds {
	switch format {
	case decimalPoint, decimalComma:
		return rows.GetNumberKind(text)
	case boolean:
		return rows.Boolean
	}
	return rows.GetStringKind(text)
}

func matchesAny(cell string, candidates []cellParser) bool {
	return slices.ContainsFunc(candidates, func(read cellParser) bool { _, ok := read(cell); return ok })
}

func isNumber(cell string) bool { return matchesAny(cell, cellParsers[:dayFirst]) }
func isDate(cell string) bool   { return matchesAny(cell, cellParsers[dayFirst:boolean]) }
func isValue(cell string) bool  { return matchesAny(cell, cellParsers[:boolean]) }

// isMissing reports whether cell is a placeholder for a missing value. Placeholders apply only in a column that is not
// text.
func isMissing(cell string) bool {
	switch cell {
	case "-", "–", "—", "NA", "N/A", "n/a", "#N/A", "NULL", "null", `\N`, "NaN", "nan",
		"#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!":
		return true
	}
	return false
}

const currencySigns = "$€£¥₹"

// getCurrencySign returns the sign that an amount carries, or 0.
func getCurrencySign(cell string) rune {
	for _, r := range width.Fold.String(cell) {
		if r > '9' && strings.ContainsRune(currencySigns, r) || r == '$' {
			return r
		}
	}
	return 0
}

// newNumberParser returns a parser that rejects a leading zero or plus sign, which indicate postcodes and phone numbers.
func newNumberParser(decimal, group string) cellParser {
	const space, currency = ` \x{a0}\x{202f}`, `(?:[` + currencySigns + `][ \x{a0}\x{202f}]?)?`
	groups := regexp.QuoteMeta(group)
	whole := `0|[1-9]\d*|[1-9]\d{0,2}(?:[` + groups + `'’` + space + `]\d{3})+|[1-9]\d?(?:,\d\d)+,\d{3}`
	pattern := regexp.MustCompile(`^([-−(]?)` + currency + `([-−(]?)(` + whole + `)?(?:` + regexp.QuoteMeta(decimal) +
		`(\d+))?([eE][-+]?\d+)?(\)?)(?:[` + space + `]?[` + currencySigns + `])?([-)]?)$`)
	return func(cell string) (string, bool) {
		if units, fraction, split := strings.Cut(strings.TrimPrefix(cell, "-"), decimal); isDigits(units) &&
			(units[0] != '0' || units == "0") && (!split || isDigits(fraction)) {
			return strings.Replace(cell, decimal, ".", 1), true // the fast path for plain numbers
		}
		parts := pattern.FindStringSubmatch(width.Fold.String(cell))
		if parts == nil {
			return "", false
		}
		before, after, units, fraction, exponent, closing := parts[1], parts[2], parts[3], parts[4], parts[5], parts[6]+parts[7]
		if closing == "-" { // as accounting systems write it
			after, closing = after+"-", ""
		}
		if len([]rune(before+after)) > 1 || units+fraction == "" || len(closing) > 1 ||
			(before+after == "(") != (closing == ")") || strings.Contains(units, decimal) {
			return "", false
		}
		number := strings.Map(keepDigit, units)
		if number == "" {
			number = "0"
		}
		if before+after != "" {
			number = "-" + number
		}
		if fraction != "" {
			number += "." + fraction
		}
		return number + exponent, true
	}
}

func keepDigit(r rune) rune {
	if r < '0' || r > '9' {
		return -1
	}
	return r
}

func isDigits(text string) bool {
	return text != "" && !strings.ContainsFunc(text, func(r rune) bool { return keepDigit(r) < 0 })
}

var (
	// Dates with dots are day first wherever they are written.
	plainDateLayouts = []string{
		"2006-1-2", "2006/1/2", "2.1.2006", "02.01.06", "2006.1.2",
		"2 Jan 2006", "2 January 2006", "2-Jan-2006", "2-Jan-06", "Jan 2, 2006", "January 2, 2006", "Jan 2 2006",
		"Monday, January 2, 2006", "Monday, 2 January 2006", "Mon, 2 Jan 2006",
	}
	timeOfDayPattern = regexp.MustCompile(`^(.+?),?[ T](\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?)[ \x{202f}]?([AaPp][Mm])? ?(Z|UTC|GMT|[-+]\d\d(?::?\d\d)?)?$`)
)

// maxTwoDigitYear is the latest year that two digits can mean. Go's limit of 2068 would put birth dates in the future.
const maxTwoDigitYear = 2049

func newDateParser(ordered ...string) cellParser {
	layouts := slices.Concat(ordered, plainDateLayouts)
	return func(cell string) (string, bool) {
		if rows.GetStringKind([]byte(cell)) != rows.Text {
			return cell, true
		}
		cell = width.Fold.String(cell)
		date, clock := cell, ""
		if parts := timeOfDayPattern.FindStringSubmatch(cell); parts != nil {
			date, clock = parts[1], formatISOTime(parts[2], parts[3], parts[4])
		}
		for _, layout := range layouts {
			if day, err := time.Parse(layout, date); err == nil {
				if !strings.Contains(layout, "2006") && day.Year() > maxTwoDigitYear {
					day = day.AddDate(-100, 0, 0)
				}
				iso := day.Format(time.DateOnly) + clock
				return iso, rows.GetStringKind([]byte(iso)) != rows.Text
			}
		}
		return "", false
	}
}

// formatISOTime returns the part of an ISO 8601 timestamp from the T onwards. The result is invalid if the arguments are.
func formatISOTime(clock, half, zone string) string {
	hour, rest, _ := strings.Cut(clock, ":")
	if half != "" {
		at, err := time.Parse("3PM", hour+strings.ToUpper(half))
		if err != nil {
			return "T"
		}
		hour = at.Format("15")
	}
	switch digits := strings.ReplaceAll(zone, ":", ""); {
	case zone == "UTC" || zone == "GMT":
		zone = "Z"
	case len(digits) > 1:
		zone = digits[:3] + ":" + (digits + "00")[3:5]
	}
	return "T" + strings.Repeat("0", 2-len(hour)) + hour + ":" + rest + zone
}
