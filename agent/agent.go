// Package agent owns chats: the built-in agent's conversations and their sources, permissions, skills and schedules. Each turn
// is a run of the engine, which handles waits, retries and recovery. Models and MCP servers are called through connections.
// The package renders no HTML.
//
// Start with send.go (a message starts a turn), turn.go (the turn's state machine) and tool.go (the tools that the model can
// call).
package agent

import (
	"context"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/jonboulle/clockwork"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"croft/agent/filesystem"
	"croft/internal/instant"
	"croft/kv"
	"croft/oauth/account"
	"croft/runtime"
	"croft/runtime/connector"
	"croft/runtime/engine"
	"croft/runtime/trigger"
)

// Options holds the service's dependencies.
type Options struct {
	DB         *kv.DB
	Clock      clockwork.Clock
	Engine     *runtime.Engine
	Triggers   *trigger.Service
	Connectors *connector.Service
	// DirectoryPolicy restricts which host directories the operator may attach.
	DirectoryPolicy filesystem.Policy
	// OpenMCPSession opens an in-process session with Croft's own MCP server.
	OpenMCPSession func(context.Context, account.Identity) (*sdk.ClientSession, error)
}

// Service implements the operations on chats. Each requires a signed-in person, and can access only that person's chats. It is
// safe for concurrent use.
type Service struct {
	Options
	live     *liveTurns
	catalogs *lru.Cache[string, catalog]
}

// New returns a service without starting it. Register Turns with the engine and Schedules with the trigger service.
func New(options Options) *Service {
	catalogs, _ := lru.New[string, catalog](256)
	return &Service{Options: options, live: newLiveTurns(), catalogs: catalogs}
}

// Turns returns the driver for the runs of chat turns.
func (s *Service) Turns() engine.RunDriver { return turnDriver{s} }

// Schedules returns the trigger job that starts scheduled chats.
func (s *Service) Schedules() trigger.Job { return scheduledChats{s} }

func (s *Service) now() instant.Instant { return instant.Of(s.Clock.Now()) }
