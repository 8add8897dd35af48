// Package guard checks, on DuckDB's parse tree, that a statement only reads a workspace's streams. It executes nothing.
package guard

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"croft/internal/apierror"
)

// The codes of a query's errors.
const (
	SQLError      = "sql_error"
	SQLNotAllowed = "sql_not_allowed"
)

type node = map[string]any

// Tree is a statement as json_serialize_sql gives it.
type Tree struct {
	root node
	// streams holds the folded names of the streams that exist.
	streams map[string]bool
	// reads has the table references that name a stream, by their position in the text.
	reads map[any]bool
}

var (
	queryNodes     = []string{"SELECT_NODE", "SET_OPERATION_NODE", "RECURSIVE_CTE_NODE", "CTE_NODE"}
	tableFunctions = []string{"range", "generate_series", "unnest", "repeat", "json_each", "json_tree", "pg_timezone_names"}
	// These scalar functions show or change the database's own state, or bind SQL that was never checked.
	deniedFunctions = []string{
		"current_setting", "getvariable", "json_serialize_plan", "write_log", "nextval", "currval", "setval",
		"pg_get_viewdef", "pg_get_constraintdef", "get_block_size",
	}
	systemPrefixes = []string{"duckdb_", "pragma_", "sqlite_", "pg_"}
)

func newNotAllowedError(format string, args ...any) *apierror.Error {
	return apierror.New(SQLNotAllowed, format, args...).
		WithHint("A query is one SELECT over this workspace's streams. SHOW TABLES and DESCRIBE name them and their columns.")
}

// Check parses the output of json_serialize_sql, and returns an error unless it is one query that reads only streams.
func Check(serialized []byte, streams map[string]bool) (*Tree, error) {
	t := &Tree{streams: streams, reads: map[any]bool{}}
	decoder := json.NewDecoder(bytes.NewReader(serialized))
	decoder.UseNumber()
	if err := decoder.Decode(&t.root); err != nil {
		return nil, apierror.New(SQLError, "the query is nested too deeply")
	}
	statements, _ := t.root["statements"].([]any)
	switch failed := t.root["error"] == true; {
	case failed && t.root["error_type"] != "not implemented":
		return nil, ErrSyntax
	case failed:
		return nil, newNotAllowedError("only a single SELECT can run here, and a PIVOT must list its values, as in ON item IN ('tea', 'jam')")
	case len(statements) == 0:
		return nil, apierror.New(SQLError, "the query is empty")
	case len(statements) > 1:
		return nil, newNotAllowedError("a query is one statement, and this has %d", len(statements))
	}
	return t, t.checkSubtree(statements[0], nil)
}

// ErrSyntax means that the text did not parse. DuckDB says why when asked to prepare it.
var ErrSyntax = apierror.New(SQLError, "the query does not parse")

// checkSubtree checks value and its descendants. ctes holds the case-folded names of the common table expressions in
// scope.
func (t *Tree) checkSubtree(value any, ctes []string) error {
	if list, isList := value.([]any); isList {
		for _, item := range list {
			if err := t.checkSubtree(item, ctes); err != nil {
				return err
			}
		}
		return nil
	}
	n, isNode := value.(node)
	if !isNode {
		return nil
	}
	definitions, _ := getChild(n, "cte_map")["map"].([]any)
	for _, item := range definitions {
		definition, _ := item.(node)
		if err := t.checkSubtree(definition["value"], ctes); err != nil {
			return err
		}
		ctes = append(slices.Clip(ctes), getFoldedString(definition, "key"))
	}
	if err := t.checkNode(n, ctes); err != nil {
		return err
	}
	var missing error
	for key, descendants := range n {
		visible := ctes
		if key == "right" && n["type"] == "RECURSIVE_CTE_NODE" {
			visible = append(slices.Clip(ctes), getFoldedString(n, "cte_name"))
		}
		if key == "cte_map" {
			continue
		}
		// sql_not_allowed takes precedence over a missing stream, regardless of map iteration order.
		if err := t.checkSubtree(descendants, visible); apierror.GetCode(err) == SQLNotAllowed {
			return err
		} else if err != nil {
			missing = err
		}
	}
	return missing
}

func (t *Tree) checkNode(n node, ctes []string) error {
	kind, _ := n["type"].(string)
	switch function := getFoldedString(n, "function_name"); {
	case strings.HasSuffix(kind, "_NODE") && !slices.Contains(queryNodes, kind):
		return newNotAllowedError("a query cannot hold a %s statement", strings.TrimSuffix(kind, "_QUERY_NODE"))
	case slices.Contains(deniedFunctions, function):
		return newNotAllowedError("the function %s is not available", function)
	case kind == "TABLE_FUNCTION":
		if function := getFoldedString(getChild(n, "function"), "function_name"); !slices.Contains(tableFunctions, function) {
			return newNotAllowedError("the table function %s is not available; these are: %s", function, strings.Join(tableFunctions, ", "))
		}
	case kind == "SHOW_REF" && n["query"] == nil:
		if shown := getFoldedString(n, "table_name"); shown != `"tables"` && !t.streams[shown] || len(getNamePath(n)) != 1 {
			return newNotAllowedError("SHOW can only list the streams (SHOW TABLES) or describe one")
		}
	case kind == "BASE_TABLE":
		return t.checkTable(n, ctes)
	}
	return nil
}

func (t *Tree) checkTable(n node, ctes []string) error {
	table, parts := getFoldedString(n, "table_name"), getNamePath(n)
	system := slices.ContainsFunc(systemPrefixes, func(prefix string) bool { return strings.HasPrefix(table, prefix) })
	switch {
	case len(parts) == 1 && slices.Contains(ctes, table):
	case t.streams[table] && (len(parts) == 1 || len(parts) == 2 && getFoldedString(n, "schema_name") == "main"):
		t.reads[n["query_location"]] = true
	case len(parts) != 1 || system || strings.ContainsAny(table, `./\:*`):
		return newNotAllowedError("%q is not a stream, and a query cannot read files or system tables", strings.Join(parts, "."))
	default:
		return apierror.New(SQLError, "the stream %q does not exist yet", table).
			WithHint("A stream is created by its first append.").WithDetails(map[string]any{"missing_stream": table})
	}
	return nil
}

func getChild(n node, key string) node {
	descendants, _ := n[key].(node)
	return descendants
}

// getFoldedString lowercases only ASCII letters, as DuckDB does.
func getFoldedString(n node, key string) string {
	text, _ := n[key].(string)
	return strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' {
			return r - 'A' + 'a'
		}
		return r
	}, text)
}

func getNamePath(n node) (parts []string) {
	list, _ := getChild(n, "qualified_name")["path"].([]any)
	for _, part := range list {
		parts = append(parts, fmt.Sprint(part))
	}
	return parts
}
