package records

import (
	"fmt"

	"croft/records/internal/rows"
)

// Imported is the result of an import. Its first two fields are those of Appended.
type Imported struct {
	Appended int      `json:"appended"`
	Columns  []string `json:"columns"`
	// NewColumns has each column that the import added, or whose type it set or changed.
	NewColumns []NewColumn `json:"new_columns"`
}

// NewColumn is a column and, where its type could be unexpected, the reason for that type.
type NewColumn struct {
	Column
	Reason string `json:"reason,omitempty"`
}

// String returns the column's name, type and reason.
func (c NewColumn) String() string {
	if c.Reason == "" {
		return c.Name + " " + c.Type
	}
	return fmt.Sprintf("%s %s (%s)", c.Name, c.Type, c.Reason)
}

// findNewColumns compares a stream's schema before and after the append of batch.
func findNewColumns(before, after rows.Schema, batch *Batch) []NewColumn {
	newColumns := []NewColumn{}
	for i, column := range after.Columns {
		if i < len(before.Columns) {
			if previous := before.Columns[i].Kinds; previous.Type() == column.Kinds.Type() && (previous == 0) == (column.Kinds == 0) {
				continue
			}
		}
		newColumn := NewColumn{Column: Column{Name: column.Name, Type: string(column.Kinds.Type())}}
		if cause, found := batch.textCauses[rows.FoldCase(column.Name)]; found {
			newColumn.Reason = fmt.Sprintf("row %d has %.40q", cause.Row, cause.Value)
		} else if column.Kinds == 0 {
			newColumn.Reason = "only nulls so far"
		}
		newColumns = append(newColumns, newColumn)
	}
	return newColumns
}
