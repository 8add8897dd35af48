package csvtable

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"croft/records/internal/rows"
)

// maxTrackedFractions bounds, over all columns, the distinct numbers that are compared for a second spelling.
const maxTrackedFractions = 1 << 20

// column holds what ScanRow has found in one column.
type column struct {
	// name is as in the header, and uniqueName as in the stream.
	name, uniqueName string
	// storedKinds is 0 unless the stream already has a type for the column.
	storedKinds rows.Kinds
	// excluded marks the formats that some cell does not match. mismatch is the cell that excluded the last format.
	excluded            [formatCount]bool
	mismatch            rows.Sample
	hasCells, hasValues bool
	firstValueRow       int
	// hasNA means that a cell is "NA", which is also a country code.
	hasNA bool
	// roundedNumber is the first cell that matches roundedNumberPattern.
	roundedNumber rows.Sample
	// hasAmounts means that some cell does not have the shape of an address or a code.
	hasAmounts bool
	currency   rune
	// ambiguousCell is the first cell that the two formats of a pair parse differently.
	ambiguousCell string
	ambiguousRow  int
	serialDates   serialDateTracker

	// For each format, numberKinds has the kinds of the column's numbers, and inexact has the first number that no numeric
	// type can hold together with the others.
	numberKinds [formatCount]rows.Kinds
	inexact     [formatCount]rows.Sample
	// fractionLengths maps a number without trailing zeros to the length of its first spelling.
	fractionLengths map[string]int
	maxFractions    int
	// hasInteger and hasPaddedFraction describe cells such as 950 and 1.200, and hasDottedDate 25.03.2026.
	hasInteger, hasPaddedFraction, hasDottedDate bool

	format, index int
}

var (
	// codePattern matches 192.168.100.200 and the phone number 555 123 456, which could also be parsed as numbers.
	codePattern = regexp.MustCompile(`^\d{1,3}(\.\d{3}){3}$|^\d{3}( \d{3}){2}$`)
	// Programs write an exponent with a sign or after a fraction, so 12E3 is an identifier.
	bareExponent = regexp.MustCompile(`^\d+[eE]\d+$`)
)

// restrictToKinds excludes the formats whose values a column of these kinds cannot hold.
func (c *column) restrictToKinds(stored rows.Kinds) {
	if c.storedKinds = stored; stored == 0 {
		return
	}
	allowed := map[rows.Type][]int{
		rows.IntegerType: {decimalPoint, decimalComma}, rows.DoubleType: {decimalPoint, decimalComma},
		rows.DateType: {dayFirst, monthFirst}, rows.TimestampType: {dayFirst, monthFirst}, rows.BooleanType: {boolean},
	}[stored.Type()]
	for format := range c.excluded {
		c.excluded[format] = !slices.Contains(allowed, format)
	}
}

func (c *column) hasFormat() bool { return slices.Contains(c.excluded[:], false) }

func (c *column) scanCell(cell string, row int) {
	if c.hasCells = true; isMissing(cell) {
		c.hasNA = c.hasNA || cell == "NA"
		return
	}
	c.firstValueRow = cmp.Or(c.firstValueRow, row)
	if c.roundedNumber.Row == 0 && strings.Contains(cell, "E+") && roundedNumberPattern.MatchString(cell) {
		c.roundedNumber = rows.NewSample(row, rows.Double, cell)
	}
	c.hasValues, c.hasAmounts = true, c.hasAmounts || !codePattern.MatchString(cell)
	var values [formatCount]string
	for i, read := range cellParsers {
		if !c.excluded[i] {
			var ok bool
			values[i], ok = read(cell)
			c.excluded[i] = !ok
		}
	}
	isDate := !c.excluded[dayFirst] || !c.excluded[monthFirst]
	c.serialDates.scanCell(cell, row, isDate)
	c.hasDottedDate = c.hasDottedDate || isDate && strings.Contains(cell[:3], ".")
	if c.ambiguousCell == "" && (values[decimalPoint] != values[decimalComma] || values[dayFirst] != values[monthFirst]) {
		c.ambiguousCell, c.ambiguousRow = cell, row
	}
	if !c.excluded[decimalPoint] || !c.excluded[decimalComma] {
		c.scanNumber(cell, row, values[:decimalComma+1])
	}
	if c.mismatch.Row == 0 && !c.hasFormat() {
		c.mismatch = rows.NewSample(row, rows.Text, cell)
	}
}

// scanNumber excludes the number formats that would lose information. values holds the cell as each of them parses it.
func (c *column) scanNumber(cell string, row int, values []string) {
	// Amounts in several currencies are not numbers that can be added up.
	sign := getCurrencySign(cell)
	c.currency = cmp.Or(c.currency, sign)
	isText := sign != 0 && sign != c.currency
	hasSecondSpelling := c.trackFraction(cell)
	if c.storedKinds == 0 {
		isText = isText || hasSecondSpelling || strings.ContainsAny(cell, "eE") && bareExponent.MatchString(cell)
	}
	for format, value := range values {
		if c.excluded[format] = c.excluded[format] || isText; c.excluded[format] || c.inexact[format].Row != 0 {
			continue
		}
		if c.numberKinds[format] |= rows.GetNumberKind([]byte(value)); (c.storedKinds | c.numberKinds[format]).Type() == rows.TextType {
			c.inexact[format] = rows.NewSample(row, rows.Text, cell)
		}
	}
}

// trackFraction reports whether an earlier cell is the same number with other trailing zeros, as the versions 1.1 and 1.10 are.
func (c *column) trackFraction(cell string) bool {
	units, fraction, hasPoint := strings.Cut(cell, ".")
	c.hasInteger = c.hasInteger || !hasPoint
	if !isDigits(units) || !isDigits(fraction) {
		return false
	}
	trimmed := strings.TrimRight(cell, "0")
	c.hasPaddedFraction = c.hasPaddedFraction || trimmed != cell
	if c.storedKinds != 0 || strings.HasSuffix(trimmed, ".") {
		return false
	}
	length, seen := c.fractionLengths[trimmed]
	if !seen && len(c.fractionLengths) < c.maxFractions {
		if c.fractionLengths == nil {
			c.fractionLengths = map[string]int{}
		}
		c.fractionLengths[trimmed] = len(cell)
	}
	return seen && length != len(cell)
}
