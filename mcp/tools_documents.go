package mcp

import (
	"croft/assets/document"
	"croft/kv"
	"croft/oauth/account"
)

var documentName = newRequiredArgument("name", stringType, `The document's name, such as "settings" or "customers/42".`)

var documentTools = []*tool{
	{
		name: "data_put", title: "Save a document", requiredScope: account.DataWrite, hints: destructive | idempotent,
		description: `Saves a named JSON document of up to 5 MB, replacing any of that name. Workflows read it with ctx.data.get(name), ` +
			`and you at croft://{org}/{workspace}/data/{name}. Use documents for settings and state, and streams for rows that grow.`,
		arguments: []argument{
			documentName,
			newRequiredArgument("value", anyJSONType, "Any JSON value. A string is stored as a string, so pass an object as an object."),
			newOptionalArgument("expected_hash", stringType, "Fail with conflict unless the document still has this hash."),
		},
		run: func(s *Server, c *toolCall) (any, error) {
			draft, err := document.Prepare(c.getString("name"), c.arguments["value"])
			if err != nil {
				return nil, err
			}
			hash, err := kv.Write(s.DB, func(tx *kv.Tx) (string, error) {
				return document.Put(tx, c.access, draft, c.getString("expected_hash"))
			})
			return map[string]string{"hash": hash}, err
		},
	},
	{
		name: "data_delete", title: "Delete a document", requiredScope: account.DataWrite, hints: destructive | idempotent,
		description: "Deletes one of the workspace's documents. deleted says whether there was one. An org's document of that name stays.",
		arguments:   []argument{documentName},
		run: func(s *Server, c *toolCall) (any, error) {
			deleted, err := kv.Write(s.DB, func(tx *kv.Tx) (bool, error) { return document.Delete(tx, c.access, c.getString("name")) })
			return map[string]bool{"deleted": deleted}, err
		},
	},
}
