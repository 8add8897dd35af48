package csvtable

import (
	"bytes"
	"cmp"
	"regexp"
	"slices"

	"croft/internal/apierror"
	"croft/records/internal/rows"
)

// Table reads the rows below a header in two passes: call ScanRow for each row, then ChooseFormats, then ReadRow for each
// row.
type Table struct {
	layout          Layout
	options         Options
	columns         []column
	scannedRowCount int
	hasEndMarker    bool
	// footerError is set while the last rows scanned look like totals or a note.
	footerError error
}

// NewTable returns a Table for a file with this layout.
func NewTable(layout Layout, options Options) *Table {
	t := &Table{layout: layout, options: options, columns: make([]column, layout.Width)}
	for i, name := range layout.Header {
		t.columns[i].name = UnescapeFormula(name)
	}
	t.assignUniqueNames()
	t.matchStoredNames()
	storedKinds := (&rows.Schema{Columns: options.StoredColumns}).GetKindsByName()
	for i := range t.columns {
		c := &t.columns[i]
		c.maxFractions = maxTrackedFractions / layout.Width
		c.restrictToKinds(storedKinds[rows.FoldCase(c.uniqueName)])
	}
	return t
}

// isData trims the cells, and reports whether they are neither blank nor the header again.
func (t *Table) isData(cells [][]byte) bool {
	if t.hasEndMarker = string(cells[0]) == endMarker; t.hasEndMarker {
		return false
	}
	// A row of dashes is a rule or a row of units, and backticks are a Markdown fence.
	wide := len(t.layout.Header) > 1
	blank, header := true, wide
	for i := range cells {
		cells[i] = bytes.TrimSpace(cells[i])
		blank = blank && (len(cells[i]) == 0 || wide && len(bytes.Trim(cells[i], "-")) == 0 || string(cells[i]) == markdownFence)
		header = header && string(cells[i]) == t.columns[i].name
	}
	return !blank && !header
}

// ScanRow excludes the formats that a row's cells do not match.
func (t *Table) ScanRow(cells [][]byte) error {
	if !t.isData(cells) {
		return nil
	}
	t.scannedRowCount++
	// A single-cell line below totals or a note continues the same footer.
	if t.footerError == nil || slices.ContainsFunc(cells[1:], isFilled) {
		t.footerError = t.checkFooter(cells)
	}
	if label := cells[slices.IndexFunc(cells, isFilled)]; t.footerError != nil && subtotalLabel.Match(label) {
		return t.newRowError(label, "a subtotal", "Delete the rows of subtotals and totals.")
	}
	for i, cell := range cells {
		if len(cell) == 0 {
			continue
		}
		if i >= len(t.layout.Header) {
			return apierror.Invalid("row %d below the header has more cells than the header's %d, starting with %.40q", t.scannedRowCount, len(t.layout.Header), cell).
				WithHint("Put double quotes around any value that contains %q, name the missing columns, or put a blank line below a title.", t.layout.Delimiter)
		}
		t.columns[i].scanCell(string(cell), t.scannedRowCount)
	}
	return nil
}

var (
	totalLabel    = regexp.MustCompile(`(?i)^((grand |sub)?totals?|sum|summe|gesamt|totaal|totale)\s*:?$`)
	subtotalLabel = regexp.MustCompile(`(?i)^(sub|grand )total`)
	// In a text column, only the wording distinguishes a note from a row whose other cells are empty.
	noteStart = regexp.MustCompile(`(?i)^((sources?|notes?|quelle)\s*:|(printed|generated|exported|downloaded)( on | at | by | from |:| \d)|page \d+ of \d|end of report|©)`)
)

func isFilled(cell []byte) bool { return len(cell) > 0 }

// checkFooter returns an error if the row looks like totals or a note. Importing it would count values twice or turn a
// column into text.
func (t *Table) checkFooter(cells [][]byte) error {
	first := slices.IndexFunc(cells, isFilled)
	label, rest := cells[first], cells[first+1:]
	description := "a row of totals"
	switch c := t.columns[first]; {
	case t.scannedRowCount == 1:
		return nil
	case !slices.ContainsFunc(rest, isFilled):
		typed := c.hasValues && slices.Contains(c.excluded[:boolean], false)
		if description = "a note"; len(t.layout.Header) == 1 || !typed && !noteStart.Match(label) || isValue(string(label)) {
			return nil
		}
	case len(label) > len("grand totals :") || !totalLabel.Match(label):
		return nil
	}
	return t.newRowError(label, description, "It is at the end of the table. Delete it or, if it is data, move it up.")
}

func (t *Table) newRowError(label []byte, description, hint string) error {
	return apierror.Invalid("row %d below the header, which starts with %.40q, looks like %s rather than data", t.scannedRowCount, label, description).WithHint("%s", hint)
}

// ChooseFormats selects each column's format, and adds the columns to builder.
func (t *Table) ChooseFormats(builder *rows.Builder) error {
	if !t.hasEndMarker {
		return apierror.Invalid("row %d below the header opens a double quote that is never closed", t.scannedRowCount+1).
			WithHint(`Close it. Inside a quoted value, write a quote as "".`)
	}
	if t.footerError != nil {
		return t.footerError
	}
	for i := range t.columns {
		c := &t.columns[i]
		if c.name == "" && !c.hasCells {
			continue
		}
		if err := cmp.Or(c.checkSerialDates(), t.checkRoundedID(c)); err != nil {
			return err
		}
		var err error
		if c.format, err = t.chooseFormat(c); err != nil {
			return err
		}
		if c.index, err = builder.GetOrAddColumn([]byte(c.uniqueName)); err != nil {
			return err
		}
	}
	return nil
}

// ReadRow adds a row to the builder.
func (t *Table) ReadRow(cells [][]byte, builder *rows.Builder) error {
	if !t.isData(cells) {
		return nil
	}
	for i, cell := range cells {
		c, text, kind := &t.columns[i], string(cell), rows.Text
		switch {
		case text == "" || c.format != asText && isMissing(text):
			continue
		case c.format == asText:
			cell = []byte(UnescapeFormula(text))
		default:
			text, _ = cellParsers[c.format](text) // ScanRow verified that it matches
			cell = []byte(text)
			kind = getKind(c.format, cell)
		}
		if err := builder.Set(c.index, kind, cell); err != nil {
			return err
		}
	}
	builder.EndRow()
	return nil
}
