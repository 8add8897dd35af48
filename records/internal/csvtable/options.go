package csvtable

import (
	"croft/internal/apierror"
	"croft/records/internal/rows"
)

// Options are what is known about a file's cells from outside the file.
type Options struct {
	// IsImport means that the rows go to a stream, where a column's type outlasts the file.
	IsImport bool
	// StoredColumns has the target stream's columns. A column's type limits how its cells are read.
	StoredColumns []rows.Column
	// Widen reads a column as text, instead of failing, if a cell does not fit the stored type.
	Widen bool
	// Decimal and DateOrder are empty, or choose the format of a column that matches two.
	Decimal, DateOrder string
}

var (
	decimalFormats   = map[string]int{"point": decimalPoint, "comma": decimalComma}
	dateOrderFormats = map[string]int{"dmy": dayFirst, "mdy": monthFirst}
)

// Validate refuses an unknown Decimal or DateOrder.
func (o Options) Validate() error {
	if _, known := decimalFormats[o.Decimal]; !known && o.Decimal != "" {
		return apierror.Invalid(`decimal must be "point" or "comma", got %.40q`, o.Decimal)
	}
	if _, known := dateOrderFormats[o.DateOrder]; !known && o.DateOrder != "" {
		return apierror.Invalid(`date_order must be "dmy" or "mdy", got %.40q`, o.DateOrder)
	}
	return nil
}
