package mcp

import (
	"context"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"croft/oauth"
	"croft/oauth/account"
)

// NewInMemoryConnector returns a function that opens an in-process session with the tools of ToolsPath. Close each session.
func (s *Server) NewInMemoryConnector() func(context.Context, account.Identity) (*sdk.ClientSession, error) {
	server := s.newProtocolServer(getEndpointTools(ToolsPath))
	client := sdk.NewClient(&sdk.Implementation{Name: "Croft", Version: s.Version}, nil)
	return func(ctx context.Context, caller account.Identity) (*sdk.ClientSession, error) {
		clientTransport, serverTransport := sdk.NewInMemoryTransports()
		if _, err := server.Connect(oauth.WithIdentity(ctx, caller), serverTransport, nil); err != nil {
			return nil, err
		}
		return client.Connect(ctx, clientTransport, nil)
	}
}
