package engine

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"croft/internal/apierror"
	"croft/records/internal/guard"
	"croft/records/internal/rows"
)

// addSchemaHints appends the existing streams and columns to the message of a sql_error.
func (c *catalog) addSchemaHints(err error, sql string) error {
	if getDamageReason(err) != "" {
		return err
	}
	err = classifyError(err, func(message string) *apierror.Error { return apierror.New(guard.SQLError, "%s", message) })
	if apierror.GetCode(err) != guard.SQLError {
		return err
	}
	explained := *apierror.ToPublic(err)
	folded := rows.FoldCase(sql)
	var mentioned, others []string
	for _, name := range slices.Sorted(maps.Keys(c.schemas)) {
		if !strings.Contains(folded, name) {
			others = append(others, formatSchema(c.schemas[name]))
			continue
		}
		mentioned = append(mentioned, formatSchema(c.schemas[name]))
		// A syntax error at a bare name means a keyword, such as order.
		unquotable := quoteIfNeeded(name) != name || strings.Contains(rows.FoldCase(explained.Message), `at or near "`+name+`"`)
		if unquotable && !strings.Contains(folded, `"`+name+`"`) {
			explained.Message += fmt.Sprintf("\nThe stream's name needs double quotes: FROM %q.", name)
		}
	}
	if len(c.schemas) == 0 {
		explained.Message += "\nThis workspace has no streams."
	} else {
		explained.Message += fmt.Sprintf("\nStreams: %.4000s", strings.Join(append(mentioned, others...), ", "))
	}
	return &explained
}

func formatSchema(schema rows.Schema) string {
	columns := make([]string, len(schema.Columns))
	for i, column := range schema.Columns {
		columns[i] = quoteIfNeeded(column.Name) + " " + string(column.Kinds.Type())
	}
	return quoteIfNeeded(schema.Name) + "(" + strings.Join(columns, ", ") + ")"
}

// quoteIfNeeded quotes name unless it is a plain SQL identifier.
func quoteIfNeeded(name string) string {
	const digits = "0123456789"
	if name != "" && !strings.Contains(digits, name[:1]) && strings.Trim(rows.FoldCase(name), "abcdefghijklmnopqrstuvwxyz_"+digits) == "" {
		return name
	}
	return rows.QuoteIdentifier(name)
}
