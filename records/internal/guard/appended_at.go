package guard

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	"croft/internal/apierror"
	"croft/records/internal/rows"
)

// TimestampedSchema holds a second view of each stream, with _appended_at as its last column.
const TimestampedSchema = "with time"

// RewriteForAppendedAt makes _appended_at selectable without including it in *, since DuckDB has no hidden columns. A
// SELECT that references it is redirected to the views in TimestampedSchema, and its stars exclude the column. timestamped
// is the set of streams with such a view. The result is input for json_deserialize_sql, or nil if nothing changed.
func (t *Tree) RewriteForAppendedAt(timestamped map[string]bool) (serialized []byte, err error) {
	changed := false
	visitNodes(t.root, func(n node) bool {
		if n["type"] != "SELECT_NODE" || !referencesAppendedAt(n) {
			return true
		}
		var aliases []string
		for _, table := range flattenJoins(getChild(n, "from_table")) {
			stream := getFoldedString(table, "table_name")
			if table["type"] == "BASE_TABLE" && t.reads[table["query_location"]] && timestamped[stream] {
				table["schema_name"], table["qualified_name"] = TimestampedSchema, node{"path": []string{TimestampedSchema, stream}}
				table["alias"] = cmp.Or(getFoldedString(table, "alias"), stream)
				aliases = append(aliases, getFoldedString(table, "alias"))
			}
		}
		if len(aliases) > 1 && slices.ContainsFunc(flattenJoins(getChild(n, "from_table")), isNatural) {
			err = apierror.New(SQLError, "a NATURAL JOIN would also match on %s; join with USING instead", rows.AppendedAt)
		}
		excludeFromStars(n, aliases)
		changed = changed || len(aliases) > 0
		return true
	})
	if err != nil || !changed {
		return nil, err
	}
	return json.Marshal(t.root)
}

func isNatural(table node) bool { return table["ref_type"] == "NATURAL" }

// visitNodes calls fn on each node from value down, but not below one for which it returns false.
func visitNodes(value any, fn func(node) bool) {
	descendants, _ := value.([]any)
	if n, isNode := value.(node); isNode && fn(n) {
		descendants = slices.Collect(maps.Values(n))
	}
	for _, item := range descendants {
		visitNodes(item, fn)
	}
}

// referencesAppendedAt also searches subqueries, since they may refer to the outer query's tables.
func referencesAppendedAt(query node) (found bool) {
	visitNodes(query, func(n node) bool {
		if names, _ := n["column_names"].([]any); n["class"] == "COLUMN_REF" && len(names) > 0 {
			last, _ := names[len(names)-1].(string)
			found = found || rows.FoldCase(last) == rows.AppendedAt
		}
		return !found
	})
	return found
}

// flattenJoins returns the tables of a FROM clause and the joins between them.
func flattenJoins(table node) []node {
	if table["type"] == "JOIN" {
		return slices.Concat(flattenJoins(getChild(table, "left")), flattenJoins(getChild(table, "right")), []node{table})
	}
	return []node{table}
}

func excludeFromStars(query node, aliases []string) {
	visitNodes(slices.Collect(maps.Values(query)), func(n node) bool {
		// COLUMNS('pattern') takes no EXCLUDE.
		if n["class"] == "STAR" && n["expr"] == nil {
			excluded, _ := n["qualified_exclude_list"].([]any)
			for _, alias := range aliases {
				if relation := getFoldedString(n, "relation_name"); relation == "" || relation == alias {
					excluded = append(excluded, node{"catalog": "", "schema": "", "table": alias, "column": rows.AppendedAt})
				}
			}
			n["qualified_exclude_list"] = append([]any{}, excluded...)
		}
		// A subquery's stars are handled with that subquery, and the star in count(*) selects no columns.
		return n["type"] != "SELECT_NODE" && getFoldedString(n, "function_name") != "count"
	})
}
