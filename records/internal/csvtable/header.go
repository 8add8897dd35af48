package csvtable

import (
	"regexp"
	"slices"
	"strings"

	"croft/internal/apierror"
)

// findHeader returns the record that names the columns.
func findHeader(records []record, delimiter rune) (record, error) {
	header := skipNarrowTitles(records)
	if header > 0 && delimiter != '\t' && mayBeSingleColumnHeader(records[header-1], records[header:]) {
		return record{}, apierror.Invalid("line %d could be a title, or the header of a single column whose values contain %q, as in line %d",
			records[0].line, delimiter, records[header].line).
			WithHint("Delete the lines above the header, or put double quotes around each value of a single column.")
	}
	records, err := skipWideTitles(records[header:])
	if err != nil {
		return record{}, err
	}
	if unit := findUnit(records[1:]); unit != "" {
		return record{}, apierror.Invalid("line %d, with %.40q, looks like a row of units rather than data", records[1].line, unit).
			WithHint("Delete it, or move the units into the header.")
	}
	return records[0], checkHeader(records[0])
}

// skipNarrowTitles skips what is narrower than the table: lines of one cell, and
// longer ones that a blank line sets apart or that hold a value ("Printed, 2026-03-01").
func skipNarrowTitles(records []record) int {
	extent, _ := findMostFrequent(records, func(r record) int { return r.extent })
	first := slices.IndexFunc(records, func(r record) bool { return r.extent >= extent && (r.filledCount > 1 || r.extent <= 2) })
	if i := slices.IndexFunc(records, record.hasValue) - 1; extent == 0 && i > 0 && followsBlankLine(records[i:]) && holdsValues(records[i+1:], 0) {
		return i // below the titles of a single column
	}
	header := max(first, 0)
	// If the rows contain only text, a wider one may be data with an unquoted delimiter.
	isOnlyText := !slices.ContainsFunc(records[header:min(header+2, len(records))], record.hasValue)
	for i := header - 1; i >= 0 && !records[i+1].afterBlank; i-- {
		if r := records[i]; r.filledCount > 1 && !r.hasValue() && !r.isCaption() && (records[header].hasValue() || isOnlyText && len(r.cells) < extent) {
			header = i // it lacks a name for the last column
		}
	}
	return header
}

// isColumnWithCommas reports whether the lines are a name above numbers or dates, some with a comma in them.
func isColumnWithCommas(lines []record) bool {
	first := slices.IndexFunc(lines, func(r record) bool { return r.hasValue() || isMissing(r.cells[0]) })
	hasComma := func(r record) bool { return strings.Contains(r.cells[0], ",") }
	return first > 0 && !slices.ContainsFunc(lines[:first], hasComma) && slices.ContainsFunc(lines[first:], hasComma) &&
		!slices.ContainsFunc(lines, func(r record) bool { return len(r.cells) > 1 }) && holdsValues(lines[first:], 0)
}

// mayBeSingleColumnHeader reports whether table could also be one column of values like "Smith, Ann", with above as its
// header.
func mayBeSingleColumnHeader(above record, table []record) bool {
	header, withValues, even := table[0], 0, true
	for _, r := range table[1:] {
		if len(r.cells) > 1 && r.hasValue() {
			withValues++
		}
		even = even && len(r.cells) == len(header.cells)
	}
	switch {
	case len(above.cells) > 1 || len(header.cells) == 1 || strings.HasPrefix(above.cells[0], "#"):
		return false
	case withValues*2 >= len(table) && !isValue(header.cells[0]) && (!header.hasValue() || !header.hasSpaceAfterDelimiter):
		return false
	}
	return header.hasSpaceAfterDelimiter || !even || len(header.cells) == 2 && !followsBlankLine(table)
}

// skipWideTitles skips titles of one or two cells above a table that is no wider. With only one indication of a title the
// file is ambiguous, since a header can show any one of them too.
func skipWideTitles(records []record) ([]record, error) {
	top, table := records[0], records[1:]
	if next := slices.IndexFunc(table, func(r record) bool { return r.filledCount > 1 && !r.isCaption() }); top.isCaption() && next > 0 {
		table = table[next:]
	}
	if top.filledCount > 2 || len(table) < 2 || !table[0].mayBeHeaderBelow(top) || findUnit(table) != "" {
		return records, nil
	}
	namesValues := func(column int) bool {
		return len(table) > 2 && !isMissing(table[0].cells[column]) && holdsValues(table[1:], column)
	}
	var hints []string // one for each sign
	if top.isCaption() {
		hints = append(hints, "put a word before the date in it")
	}
	if followsBlankLine(table) {
		hints = append(hints, "delete the blank line below it")
	}
	if namesValues(0) || namesValues(table[0].extent-1) {
		hints = append(hints, "put a row with a number or a date first")
	}
	switch {
	case len(hints) > 1 || top.isLabelled():
		return skipWideTitles(table)
	case len(hints) == 0:
		return records, nil
	}
	return nil, apierror.Invalid("line %d could be the header, or a title above the header in line %d", top.line, table[0].line).
		WithHint("Delete it if it is a title. If it is the header, %s.", hints[0])
}

// mayBeHeaderBelow returns false for a row with values or empty cells, a row of dashes, and a repeat of top.
func (r record) mayBeHeaderBelow(top record) bool {
	isRule := r.filledCount > 1 && strings.Trim(strings.Join(r.cells, ""), "-") == ""
	return !r.hasValue() && r.filledCount == r.extent && !isRule && !slices.Equal(r.cells, top.cells)
}

var unitPattern = regexp.MustCompile(`^([` + currencySigns + `%]|\(.+\)|\[.+\]|°[CF]|[km]?g|[kcm]?m|m?s|m?l|h|min|pcs|kWh|EUR|USD|GBP|CHF)$`)

// findUnit returns a cell of the first row that would turn the numbers below it into text.
func findUnit(table []record) string {
	if len(table) == 0 || table[0].hasValue() {
		return ""
	}
	for i, cell := range table[0].cells {
		if unitPattern.MatchString(cell) && holdsValues(table[1:], i) {
			return cell
		}
	}
	return ""
}

// followsBlankLine reports whether a blank line precedes the first record but not the second.
func followsBlankLine(records []record) bool {
	return len(records) > 1 && records[0].afterBlank && !records[1].afterBlank
}

// holdsValues reports whether a column has numbers or dates, and no text.
func holdsValues(records []record, column int) (found bool) {
	for _, r := range records {
		if column < r.extent && r.cells[column] != "" && !isMissing(r.cells[column]) {
			if found = isValue(r.cells[column]); !found {
				break
			}
		}
	}
	return found
}

func (r record) hasValue() bool { return slices.ContainsFunc(r.cells, isValue) }

// isLabelled returns true for "Exported:,today" and "# Source: the shop", and false for the header "Name:,City:".
func (r record) isLabelled() bool {
	if r.extent == 1 {
		return strings.HasPrefix(r.cells[0], "#") && strings.Contains(r.cells[0], ": ")
	}
	return r.extent == 2 && strings.HasSuffix(r.cells[0], ":") && !strings.HasSuffix(r.cells[1], ":")
}

// isCaption returns true for a labelled line, and for one that ends in a date or a month, like "Sales,March 2026".
func (r record) isCaption() bool {
	return r.isLabelled() || r.extent == 2 && !isValue(r.cells[0]) && (isDate(r.cells[1]) || isDate("1 "+r.cells[1]))
}

var yearPattern = regexp.MustCompile(`^(19|20)\d\d$`)

// checkHeader rejects a header that looks like data, so that a file without a header does not lose its first row. It
// allows years, and dates after the first column, since pivot tables use them as column names.
func checkHeader(header record) error {
	for i, cell := range header.cells {
		if isNumber(cell) && !yearPattern.MatchString(cell) || i == 0 && isValue(cell) {
			return apierror.Invalid("line %d should name the columns, but has the value %q", header.line, cell).
				WithHint("Put a header row above the data, and quote or replace any delimiter inside a value.")
		}
	}
	return nil
}
