package csvtable

import (
	"cmp"
	"fmt"
	"strings"

	"croft/records/internal/rows"
)

// assignUniqueNames numbers a repeated name, and names a column that has none by its position.
func (t *Table) assignUniqueNames() {
	taken := map[string]bool{}
	for _, c := range t.columns {
		taken[rows.FoldCase(c.name)] = false
	}
	for i := range t.columns {
		c := &t.columns[i]
		base := cmp.Or(c.name, fmt.Sprint("column_", i+1))
		c.uniqueName = base
		for n := 1; ; n++ {
			if isTaken, inHeader := taken[rows.FoldCase(c.uniqueName)]; !isTaken && (!inHeader || c.uniqueName == c.name) {
				break
			}
			c.uniqueName = fmt.Sprint(base, "_", n)
		}
		taken[rows.FoldCase(c.uniqueName)] = true
	}
}

var separatorRemover = strings.NewReplacer(" ", "", "_", "", "-", "")

// matchStoredNames reads the header "Order Id" as the stream's column order_id, if each is the other's only match.
// Otherwise one field's values would be split over two columns.
func (t *Table) matchStoredNames() {
	storedNames, columns := map[string][]string{}, map[string][]*column{}
	for _, stored := range t.options.StoredColumns {
		key := separatorRemover.Replace(rows.FoldCase(stored.Name))
		storedNames[key] = append(storedNames[key], stored.Name)
	}
	for i := range t.columns {
		key := separatorRemover.Replace(rows.FoldCase(t.columns[i].uniqueName))
		columns[key] = append(columns[key], &t.columns[i])
	}
	for key, matches := range columns {
		if key != "" && len(matches) == 1 && len(storedNames[key]) == 1 {
			matches[0].uniqueName = storedNames[key][0]
		}
	}
}
