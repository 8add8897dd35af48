package csvtable

import (
	"regexp"

	"croft/internal/apierror"
	"croft/records/internal/rows"
)

// serialDate is a cell that could be a spreadsheet's serial date, such as 46082 for 2026-03-01. It is never converted to a
// date: a workbook counts days from 1900 or from 1904, and a CSV file does not say which.
type serialDate struct {
	Column, Cell string
	Row          int
}

var (
	// serialDatePattern covers the years from 1927 to 2119, with or without a time of day.
	serialDatePattern = regexp.MustCompile(`^[1-7]\d{4}([.,]\d+)?$`)
	dateNamePattern   = regexp.MustCompile(`(?i:^day|(^|[ _-])date|datum|^fecha)$|[a-z]Date$`)
	toDateNamePattern = regexp.MustCompile(`(?i:[ _-]to[ _-]date)$|ToDate$`)
)

// serialDateTracker tracks whether a column holds only dates and serial dates.
type serialDateTracker struct {
	first               serialDate
	hasDates, hasOthers bool
}

func (d *serialDateTracker) scanCell(cell string, row int, knownDate bool) {
	switch {
	case d.hasOthers:
	case !knownDate && serialDatePattern.MatchString(cell):
		if d.first.Row == 0 {
			d.first = serialDate{Cell: cell, Row: row}
		}
	case knownDate || isDate(cell):
		d.hasDates = true
	default:
		d.hasOthers = true
	}
}

// checkSerialDates refuses serials where dates are expected.
func (c *column) checkSerialDates() error {
	first := c.serialDates.first
	if c.serialDates.hasOthers || first.Row == 0 {
		return nil
	}
	switch first.Column = c.uniqueName; {
	case c.storedKinds.Type() == rows.DateType || c.storedKinds.Type() == rows.TimestampType:
		return first.newError("the stream has dates in that column")
	case c.storedKinds != 0:
		return nil
	case c.serialDates.hasDates:
		return first.newError("the column's other values are dates")
	case dateNamePattern.MatchString(c.uniqueName) && !toDateNamePattern.MatchString(c.uniqueName):
		return first.newError("the column is named as one of dates").
			WithHint("Format the column as dates in the spreadsheet or, if it holds numbers, rename it.")
	}
	return nil
}

func (s serialDate) newError(reason string) *apierror.Error {
	return apierror.Invalid("%.40q in column %q, row %d below the header, looks like a spreadsheet's serial number for a date, and %s", s.Cell, s.Column, s.Row, reason).
		WithHint("Format the column as dates in the spreadsheet, and save it again.")
}
