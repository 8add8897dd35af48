package engine

import (
	"fmt"

	"croft/internal/capability"
	"croft/records/internal/duck"
)

// Every view masks hook and webhook tokens in its text columns, unless the connection has set
// revealVariable. So no expression, filter or error message of a query's sees one by default.
const revealVariable = "reveal_tokens"

// viewVersionTable holds the version of the views in a file. A file of data format 1 has none, and its views do not mask.
const (
	viewVersionTable = `"stream rows"."view version"`
	viewVersion      = "2"
)

// buildMaskExpression returns the SQL of a text column in a view. DuckDB folds the variable when it plans a query.
func buildMaskExpression(column string) string {
	return fmt.Sprintf(`CASE WHEN getvariable(%[1]s) IS NOT NULL THEN %[2]s WHEN contains(%[2]s, %[3]s) OR contains(%[2]s, %[4]s)
		THEN regexp_replace(%[2]s, %[5]s, '\1xxxx', 'g') ELSE %[2]s END`,
		duck.QuoteLiteral(revealVariable), column, duck.QuoteLiteral(capability.HookPrefix), duck.QuoteLiteral(capability.WebhookPrefix), duck.QuoteLiteral(capability.Pattern))
}

// upgradeViews replaces the views of a file that an earlier release wrote.
func (c *catalog) upgradeViews(conn *duck.Conn) error {
	versions, err := conn.QueryStrings("SELECT version FROM " + viewVersionTable)
	if err != nil || len(versions) == 1 && versions[0] == viewVersion {
		return err
	}
	statements := []string{"BEGIN", "DELETE FROM " + viewVersionTable, "INSERT INTO " + viewVersionTable + " VALUES (" + duck.QuoteLiteral(viewVersion) + ")"}
	for _, schema := range c.schemas {
		statements = append(statements, buildViews(schema)...)
	}
	return conn.Exec(append(statements, "COMMIT")...)
}
