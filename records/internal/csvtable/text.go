package csvtable

import "croft/records/internal/rows"

// KeepAsText forces the columns with this name to be text. Call it before ScanRow. It reports whether such a column
// exists.
func (t *Table) KeepAsText(name string) (found bool) {
	for i := range t.columns {
		if c := &t.columns[i]; c.name == name {
			found = true
			c.restrictToKinds(rows.Text)
		}
	}
	return found
}

// GetHeaderNames returns the header's names as KeepAsText takes them.
func (t *Table) GetHeaderNames() []string {
	names := make([]string, len(t.layout.Header))
	for i := range names {
		names[i] = t.columns[i].name
	}
	return names
}

// FindDelimiter is for text that has no header.
func FindDelimiter(text []byte) rune { return detectDelimiter(text[:min(len(text), sampleBytes)]) }
