package csvtable

import (
	"regexp"

	"croft/internal/apierror"
	"croft/records/internal/rows"
)

var (
	// roundedNumberPattern matches a number of 12 or more digits as Excel saves it: rounded to 6 significant digits.
	roundedNumberPattern = regexp.MustCompile(`^[1-9]([.,]\d{1,5})?E\+(1[1-9]|[2-9]\d)$`)
	idNamePattern        = regexp.MustCompile(`(?i:(^|[ _-])(id|no|nr|number|code|barcode|ean|upc|gtin|isbn|sku|imei|phone)\.?)$|[a-z]I[dD]$`)
)

// checkRoundedID refuses an import's cell such as 1.23457E+15 in a column of identifiers or of stored integers.
func (t *Table) checkRoundedID(c *column) error {
	expectsExactValues := c.storedKinds.Type() == rows.IntegerType || c.storedKinds.Type() != rows.DoubleType && idNamePattern.MatchString(c.uniqueName)
	if !t.options.IsImport || c.roundedNumber.Row == 0 || !expectsExactValues {
		return nil
	}
	return apierror.Invalid("%q in column %q, row %d below the header, looks like a long number that a spreadsheet has rounded", c.roundedNumber.Value, c.uniqueName, c.roundedNumber.Row).
		WithHint("Export the data again with that column formatted as text, or write the number in full.")
}
