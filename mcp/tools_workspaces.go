package mcp

import (
	"encoding/json"

	"croft/oauth/account"
)

var workspaceTools = []*tool{{
	name: "workspace_create", title: "Create a workspace", requiredScope: account.WorkspacesWrite,
	description: `Creates an empty workspace in the same org as scope, and an API key that opens it alone and is shown only once. ` +
		`The workspace has no connections, and the key has no more scopes than you do.`,
	arguments: []argument{newRequiredArgument("name", stringType, "The new workspace's name.")},
	run: func(s *Server, c *toolCall) (any, error) {
		path, key, err := s.Accounts.CreateWorkspace(c.access, c.getString("name"))
		return map[string]string{"scope": path, "api_key": key}, err
	},
}}

var resourceRead = &tool{
	name: "resource_read", title: "Read a resource", hints: readOnly,
	description: "Reads a croft:// resource. Start with croft://workspaces.\n\n" + listURITemplates(),
	arguments:   []argument{newRequiredArgument("uri", stringType, "The resource's URI.")},
	run: func(s *Server, c *toolCall) (any, error) {
		content, err := s.Read(c.ctx, c.caller, c.getString("uri"))
		switch {
		case content.Blob != nil:
			return map[string]any{"mime_type": content.MIMEType, "base64": content.Blob}, err
		case content.isObject:
			return json.RawMessage(content.Text), err
		}
		return map[string]string{"mime_type": content.MIMEType, "text": content.Text}, err
	},
}
