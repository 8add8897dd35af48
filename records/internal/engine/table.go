package engine

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"croft/records/internal/duck"
	"croft/records/internal/guard"
	"croft/records/internal/rows"
)

// A stream is stored as one table and two views. The table has the append time, and a column v<i> for each stream column
// that has had a value. A double or timestamp column may also have a column s<i>, with the original text of each value
// that buildTextCast would format differently. So a column that is converted to text returns exactly what was appended.
const (
	tableSchema = "stream rows"
	// No stream's name has a space.
	markTable   = `"stream rows"."journal mark"`
	schemaTable = `"stream rows"."stream schemas"`
	timeColumn  = "appended"
)

func getValueColumnName(index int) string    { return fmt.Sprint("v", index) }
func getSpellingColumnName(index int) string { return fmt.Sprint("s", index) }

func buildTextCast(t rows.Type, column string) string {
	switch t {
	case rows.DoubleType:
		return fmt.Sprintf(`regexp_replace(%s::VARCHAR, '\.0$', '')`, column)
	case rows.TimestampType:
		return fmt.Sprintf(`strftime(%s, '%%Y-%%m-%%dT%%H:%%M:%%S.%%gZ')`, column)
	default:
		return column + "::VARCHAR"
	}
}

func qualifyName(schema, name string) string {
	return rows.QuoteIdentifier(schema) + "." + rows.QuoteIdentifier(name)
}

// hasTimestampedView is false where _appended_at is in the plain view: as one of the
// stream's own columns, or because a view needs at least one.
func hasTimestampedView(schema rows.Schema) bool {
	_, own := schema.GetIndexesByName()[rows.AppendedAt]
	return !own && len(schema.Columns) > 0
}

// buildMigration returns the statements that change a stream's table from one schema to a later one. A schema with ID 0
// means that the stream does not exist.
func buildMigration(name string, from, to rows.Schema) (statements []string) {
	if from.ID == to.ID && slices.Equal(from.Columns, to.Columns) {
		return nil
	}
	table := qualifyName(tableSchema, name)
	statements = []string{
		"DROP VIEW IF EXISTS " + qualifyName(guard.TimestampedSchema, name),
		"DELETE FROM " + schemaTable + " WHERE name = " + duck.QuoteLiteral(name),
	}
	if from.ID != to.ID && from.ID != 0 {
		statements = append(statements, "DROP VIEW "+qualifyName("main", name), "DROP TABLE "+table)
	}
	switch to.ID {
	case 0:
		return statements
	case from.ID:
		for i, column := range to.Columns {
			var previousKinds rows.Kinds
			if i < len(from.Columns) {
				previousKinds = from.Columns[i].Kinds
			}
			for _, change := range buildWideningChanges(i, previousKinds, column.Kinds) {
				statements = append(statements, "ALTER TABLE "+table+" "+change)
			}
		}
	default:
		definitions := []string{timeColumn + " TIMESTAMPTZ"}
		for i, column := range to.Columns {
			definitions = append(definitions, buildColumnDefinitions(i, column.Kinds)...)
		}
		statements = append(statements, "CREATE TABLE "+table+" ("+strings.Join(definitions, ", ")+")")
	}
	definition, _ := json.Marshal(to) // names and numbers always encode
	return append(append(statements, buildViews(to)...),
		"INSERT INTO "+schemaTable+" VALUES ("+duck.QuoteLiteral(name)+", "+duck.QuoteLiteral(string(definition))+")")
}

func buildColumnDefinitions(index int, kinds rows.Kinds) (definitions []string) {
	if kinds != 0 {
		definitions = append(definitions, getValueColumnName(index)+" "+string(kinds.Type()))
	}
	if kinds.KeepsSpelling() {
		definitions = append(definitions, getSpellingColumnName(index)+" VARCHAR")
	}
	return definitions
}

func buildWideningChanges(index int, previousKinds, newKinds rows.Kinds) (changes []string) {
	value, spelling := getValueColumnName(index), getSpellingColumnName(index)
	from, to := previousKinds.Type(), newKinds.Type()
	retype := func(column string, to rows.Type, using string) string {
		return fmt.Sprintf("ALTER %s TYPE %s USING %s", column, to, using)
	}
	switch {
	case previousKinds == 0:
		for _, definition := range buildColumnDefinitions(index, newKinds) {
			changes = append(changes, "ADD COLUMN "+definition)
		}
		return changes
	case previousKinds.KeepsSpelling() && to == rows.TextType:
		return []string{retype(value, to, "coalesce("+spelling+", "+buildTextCast(from, value)+")"), "DROP COLUMN " + spelling}
	case from != to && to == rows.TextType:
		return []string{retype(value, to, buildTextCast(from, value))}
	case newKinds.KeepsSpelling() && !previousKinds.KeepsSpelling():
		changes = []string{"ADD COLUMN " + spelling + " VARCHAR"}
		if from == rows.DateType {
			changes = append(changes, retype(spelling, rows.TextType, buildTextCast(from, value)))
		}
	}
	if from != to {
		changes = append(changes, retype(value, to, value+"::"+string(to)))
	}
	return changes
}

func buildViews(schema rows.Schema) []string {
	var selected []string
	for i, column := range schema.Columns {
		value := getValueColumnName(i)
		if column.Kinds == 0 {
			value = "NULL::VARCHAR"
		} else if column.Kinds.Type() == rows.TextType {
			value = buildMaskExpression(value)
		}
		selected = append(selected, value+" AS "+rows.QuoteIdentifier(column.Name))
	}
	view := func(in string, selected []string) string {
		return fmt.Sprintf("CREATE OR REPLACE VIEW %s AS SELECT %s FROM %s",
			qualifyName(in, schema.Name), strings.Join(selected, ", "), qualifyName(tableSchema, schema.Name))
	}
	timestamped := append(slices.Clone(selected), timeColumn+" AS "+rows.AppendedAt)
	switch {
	case hasTimestampedView(schema):
		return []string{view("main", selected), view(guard.TimestampedSchema, timestamped)}
	case len(selected) == 0:
		return []string{view("main", timestamped)}
	}
	return []string{view("main", selected)}
}
