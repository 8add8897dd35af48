package mcp

import (
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"croft/docs"
	"croft/examples"
	"croft/internal/apierror"
	"croft/oauth/account"
	"croft/runtime/connector"
	"croft/runtime/sandbox"
)

var serverResources = []resource{
	{
		path: "workspaces", name: "workspaces", description: "Your workspaces, each with the scope that tools take",
		read: func(s *Server, r *readRequest) (any, error) {
			workspaces, err := s.Accounts.ListWorkspaces(r.caller)
			return map[string]any{"workspaces": workspaces}, err
		},
	},
	{
		path: "sdk/reference", name: "sdk-reference", description: "How to write a workflow. Read it before your first", mimeType: "text/markdown",
		read: func(*Server, *readRequest) (any, error) { return docs.SDK, nil },
	},
	{
		path: "sdk/types", name: "sdk-types", description: `The declarations of "croft", "croft/std" and the globals`, mimeType: typeScriptType,
		read: func(*Server, *readRequest) (any, error) { return sandbox.Declarations(), nil },
	},
	{
		path: "sdk/examples", name: "sdk-examples", description: "Whole workflows that work", mimeType: "text/markdown",
		read: func(*Server, *readRequest) (any, error) {
			paths, err := fs.Glob(examples.Files, "*/*")
			page := []string{"# Example workflows"}
			for _, path := range paths {
				source, _ := examples.Files.ReadFile(path) // Glob has just found it
				page = append(page, fmt.Sprintf("## %s\n\n```ts\n%s```", path, source))
			}
			return strings.Join(page, "\n\n"), err
		},
	},
	{
		path: "providers", name: "providers", description: "What can be connected, and each provider's methods",
		read: func(s *Server, _ *readRequest) (any, error) {
			return map[string]any{"providers": s.Connectors.GetCatalog()}, nil
		},
	},
	{
		path: "providers/{name}", name: "provider", description: "One provider's settings and methods",
		read: func(s *Server, r *readRequest) (any, error) {
			catalog := s.Connectors.GetCatalog()
			if i := slices.IndexFunc(catalog, func(p connector.ProviderInfo) bool { return p.Name == r.path["name"] }); i >= 0 {
				return catalog[i], nil
			}
			return nil, apierror.NewNotFound()
		},
	},
	{
		path: workspacePattern + "/types", name: "connection-types", description: "The declarations of ctx.<alias> in a workspace",
		requiredScope: account.WorkflowsRead, mimeType: typeScriptType,
		read: func(s *Server, r *readRequest) (any, error) { return s.Connectors.GenerateTypes(r.access, nil) },
	},
}

const typeScriptType = "text/typescript"
