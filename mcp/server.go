// Package mcp is the MCP adapter: tools, resources and prompts over the domain packages. It parses arguments and formats
// results, and holds no business rules.
package mcp

import (
	"context"
	"fmt"
	"runtime/debug"
	"slices"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"croft/assets/artifact"
	"croft/assets/file"
	"croft/assets/search"
	"croft/kv"
	"croft/oauth"
	"croft/oauth/account"
	"croft/records"
	"croft/runtime"
	"croft/runtime/connector"
	"croft/runtime/replay"
	"croft/runtime/trigger"
	"croft/runtime/workflow"
)

// Server answers MCP requests with the services that it is given.
type Server struct {
	Version    string
	BaseURL    string
	DB         *kv.DB
	Accounts   *account.Service
	OAuth      *oauth.Server
	Workflows  *workflow.Service
	Engine     *runtime.Engine
	Triggers   *trigger.Service
	Replay     *replay.Service
	Records    *records.Store
	Files      *file.Store
	Artifacts  *artifact.Service
	Search     *search.Index
	Connectors *connector.Service
}

const instructions = `Croft runs TypeScript workflows durably: on schedules, webhooks and polls, with connections, approvals and SQL.
Read croft://workspaces for the scope ("org/workspace") that every tool takes, and croft://sdk/reference before you write a workflow.
croft://{org}/{workspace} lists what a workspace holds. A write that compiles is live at once; then try it with workflow_run.`

// NewCatalogServer returns a server that answers the handshake and list requests like the endpoint at path, without any
// services. The caller must add a middleware that handles every other request.
func NewCatalogServer(version, path string) *sdk.Server {
	return (&Server{Version: version}).newCatalogServer(getEndpointTools(path))
}

func (s *Server) newCatalogServer(offered []*tool) *sdk.Server {
	server := sdk.NewServer(&sdk.Implementation{Name: "croft", Title: "Croft", Version: s.Version}, &sdk.ServerOptions{
		Instructions: instructions,
		// A stateless server cannot send list-changed notifications.
		Capabilities: &sdk.ServerCapabilities{
			Tools: &sdk.ToolCapabilities{}, Resources: &sdk.ResourceCapabilities{}, Prompts: &sdk.PromptCapabilities{},
		},
		CompletionHandler: s.completeArgument,
		SetCacheable:      func(_ context.Context, _ sdk.Request, c *sdk.Cacheable) { *c = privateCache },
	})
	for _, t := range offered {
		server.AddTool(t.buildDefinition(), s.newToolHandler(t))
	}
	s.addResources(server)
	for _, p := range prompts {
		server.AddPrompt(p.buildDefinition(), s.newPromptHandler(p))
	}
	return server
}

// newProtocolServer returns an SDK server with the offered tools. It reads the caller from each request's context.
func (s *Server) newProtocolServer(offered []*tool) *sdk.Server {
	server := s.newCatalogServer(offered)
	server.AddReceivingMiddleware(func(next sdk.MethodHandler) sdk.MethodHandler {
		return func(ctx context.Context, method string, request sdk.Request) (result sdk.Result, err error) {
			defer func() {
				if cause := recover(); cause != nil {
					result, err = nil, newProtocolError("", fmt.Errorf("panic in %s: %v\n%s", method, cause, debug.Stack()))
				}
			}()
			// The SDK's own routing would refuse names with spaces or accents in them.
			if read, ok := request.(*sdk.ReadResourceRequest); ok && read.Params != nil {
				return s.readResource(ctx, read)
			}
			if result, err = next(ctx, method, request); err != nil {
				return nil, err
			}
			return result, s.filterForCaller(oauth.IdentityFrom(ctx), offered, result)
		}
	})
	return server
}

// Every response depends on the caller, and may change at any time.
var privateCache = sdk.Cacheable{CacheScope: "private"}

// filterForCaller removes the tools that the caller cannot use from a tool list, and adds the caller's workspaces to a resource
// list.
func (s *Server) filterForCaller(caller account.Identity, offered []*tool, result sdk.Result) error {
	switch list := result.(type) {
	case *sdk.ListToolsResult:
		list.Tools = slices.DeleteFunc(list.Tools, func(listed *sdk.Tool) bool {
			return slices.ContainsFunc(offered, func(t *tool) bool { return t.name == listed.Name && !t.isAllowed(caller) })
		})
	case *sdk.ListResourcesResult:
		workspaces, err := s.Accounts.ListWorkspaces(caller)
		if err != nil {
			return newProtocolError("", err)
		}
		for _, w := range workspaces {
			list.Resources = append(list.Resources, &sdk.Resource{
				URI: scheme + w.Scope, Name: w.Scope, Title: w.Name, MIMEType: jsonType, Description: "What this workspace holds",
			})
		}
	}
	return nil
}
