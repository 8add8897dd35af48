package csvtable

import (
	"slices"
	"strings"

	"croft/internal/apierror"
	"croft/records/internal/rows"
)

// asText is the cell format of a column whose cells are stored as written.
const asText = -1

// chooseFormat returns the cell format of a column that has been scanned.
func (t *Table) chooseFormat(c *column) (int, error) {
	format, err := t.inferCellFormat(c)
	mismatch := c.mismatch
	switch {
	case err != nil:
		return 0, err
	case format != asText:
		if mismatch = c.inexact[format]; mismatch.Row == 0 {
			return format, nil
		}
	}
	if c.storedKinds.Type() != rows.TextType && !t.options.Widen {
		return 0, rows.NewConflictError(c.uniqueName, c.storedKinds.Type(), mismatch, "")
	}
	c.mismatch = mismatch
	return asText, nil
}

// inferCellFormat returns the cell format that all of a column's cells match, or asText.
func (t *Table) inferCellFormat(c *column) (int, error) {
	switch format := slices.Index(c.excluded[:], false); {
	case t.options.IsImport && c.storedKinds == 0 && !c.hasValues && !c.hasNA:
		return format, nil // every cell is null, so a later file chooses the type
	case format < 0 || c.storedKinds == 0 && !c.hasAmounts:
		return asText, nil
	case c.ambiguousCell == "" || format != decimalPoint && format != dayFirst || c.excluded[format+1]:
		return format, nil
	case format == decimalPoint:
		return t.chooseDecimalSeparator(c)
	}
	return t.chooseDateOrder(c)
}

func (t *Table) chooseDecimalSeparator(c *column) (int, error) {
	if format, given := decimalFormats[t.options.Decimal]; given {
		return format, nil
	}
	beforeComma, _, hasComma := strings.Cut(c.ambiguousCell, ",")
	switch point, comma := t.hasEvidence(decimalPoint, decimalComma), t.hasEvidence(decimalComma, decimalPoint); {
	case comma && !point:
		return decimalComma, nil
	case comma:
	case point,
		// These signs precede an amount where a comma separates thousands. The euro sign does so under both conventions.
		hasComma && strings.ContainsAny(beforeComma, "$£¥₹"),
		!hasComma && t.isProgramOutput(c):
		return decimalPoint, nil
	}
	return 0, newAmbiguityError(c, decimalPoint, "decimal").
		WithHint("Set the option decimal to point or comma, or save the file without thousands separators.")
}

// isProgramOutput reports whether a column of numbers such as 1.234 is formatted as programs format decimals:
// bare, with a fixed number of digits or with no trailing zeros, and with no sign of a locale that groups by points.
func (t *Table) isProgramOutput(c *column) bool {
	hasDottedDates := slices.ContainsFunc(t.columns, func(other column) bool { return other.hasDottedDate && other.hasFormat() })
	return c.currency == 0 && (!c.hasInteger || !c.hasPaddedFraction) && c.storedKinds.Type() != rows.IntegerType &&
		t.layout.Delimiter != ';' && !hasDottedDates
}

func (t *Table) chooseDateOrder(c *column) (int, error) {
	if format, given := dateOrderFormats[t.options.DateOrder]; given {
		return format, nil
	}
	switch day, month := t.hasEvidence(dayFirst, monthFirst), t.hasEvidence(monthFirst, dayFirst); {
	case day && !month:
		return dayFirst, nil
	case month && !day:
		return monthFirst, nil
	}
	return 0, newAmbiguityError(c, dayFirst, "date_order").
		WithHint("Set the option date_order (--date-order for croft import) to dmy or mdy, or write the dates as year-month-day, such as 2026-03-04.")
}

// hasEvidence reports whether some column matches format and does not match alternative.
func (t *Table) hasEvidence(format, alternative int) bool {
	return slices.ContainsFunc(t.columns, func(c column) bool { return !c.excluded[format] && c.excluded[alternative] })
}

// newAmbiguityError is for a column that matches both format and format+1. option is the import option that chooses
// between them.
func newAmbiguityError(c *column, format int, option string) *apierror.Error {
	first, _ := cellParsers[format](c.ambiguousCell)
	second, _ := cellParsers[format+1](c.ambiguousCell)
	return apierror.Invalid("%q in column %q, row %d below the header, is ambiguous: it could be %s or %s, and no other value settles which",
		c.ambiguousCell, c.uniqueName, c.ambiguousRow, first, second).WithDetails(map[string]any{"option": option})
}

// GetTextCauses returns, by folded name, the cell that made a column text although an earlier cell was a number,
// a date or a boolean. Call it after ChooseFormats.
func (t *Table) GetTextCauses() map[string]rows.Sample {
	causes := map[string]rows.Sample{}
	for _, c := range t.columns {
		if c.format == asText && c.mismatch.Row > c.firstValueRow {
			causes[rows.FoldCase(c.uniqueName)] = c.mismatch
		}
	}
	return causes
}
