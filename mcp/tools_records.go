package mcp

import (
	"croft/kv"
	"croft/oauth/account"
	"croft/records"
)

const maxQueryRows = 200

var recordTools = []*tool{
	{
		name: "records_query", title: "Query records", requiredScope: account.DataRead, hints: readOnly,
		description: `Runs one read-only SQL statement (DuckDB's dialect, in UTC) over the workspace's streams. Each stream is a table of its name; ` +
			`quote a name with a hyphen: "web-events". At most 200 rows come back, and truncated says if there were more, so aggregate in SQL. ` +
			`croft://{org}/{workspace} lists the streams, and …/records/{stream} gives one's columns and a sample.`,
		arguments: []argument{
			newRequiredArgument("sql", stringType, "One SELECT, with ? for each parameter."),
			newOptionalArgument("params", arrayType, "The values of the ? parameters, in order."),
		},
		run: func(s *Server, c *toolCall) (any, error) {
			return s.Records.Query(c.ctx, c.access, records.Query{
				SQL: c.getString("sql"), Params: c.arguments["params"], MaxRows: maxQueryRows, MaxBytes: maxResultBytes,
			})
		},
	},
	{
		name: "records_append", title: "Append records", requiredScope: account.DataWrite,
		description: `Appends rows to a stream, an append-only table that the first append makes. Rows are flat objects of strings, numbers, booleans and nulls. ` +
			`Columns and their types come from the values (ISO 8601 strings become dates and timestamps); a value that does not fit its column is a type_conflict. At most 100,000 rows and 32 MB a call.`,
		arguments: []argument{
			newRequiredArgument("stream", stringType, "Lowercase letters, digits, _ and -."),
			newRequiredArgument("rows", objectArrayType, "The rows. All are added, or none."),
			newOptionalArgument("idempotency_key", stringType, "A repeat of a call with the same key adds nothing."),
			newOptionalArgument("widen", booleanType, "Turn a column into text, permanently, if a value does not fit it."),
		},
		run: func(s *Server, c *toolCall) (any, error) {
			batch, err := records.NewBatch(c.getString("stream"), c.arguments["rows"])
			if err != nil {
				return nil, err
			}
			batch.Widen = c.getBool("widen")
			key := c.getString("idempotency_key")
			return kv.Write(s.DB, func(tx *kv.Tx) (records.Appended, error) { return s.Records.Append(tx, c.access, batch, key) })
		},
	},
}
