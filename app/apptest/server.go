// Package apptest runs a complete server inside a test, with a fake clock, and calls it through a real MCP client. The
// test's package needs `func TestMain(m *testing.M) { apptest.Main(m) }`.
package apptest

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jonboulle/clockwork"
	"github.com/stretchr/testify/require"

	"croft/app"
	"croft/oauth/account"
	"croft/runtime/connector"
)

// Main lets the test binary serve as its own workers.
func Main(m *testing.M) {
	app.ServeIfWorker()
	os.Exit(m.Run())
}

// Start is where the fake clock begins: a Monday.
var Start = time.Date(2027, 1, 4, 7, 0, 0, 0, time.UTC)

// Server is an app with a client that holds every scope in the workspace Scope.
type Server struct {
	*app.App
	*Client
	Clock *clockwork.FakeClock
	// Access is the owner's, as for croft admin.
	Access account.Access
	APIKey string

	config  app.Config
	handler atomic.Pointer[http.Handler]
}

// New starts a server on an empty data directory. Each option may change its config.
func New(t testing.TB, options ...func(*app.Config)) *Server {
	t.Helper()
	s := &Server{Clock: clockwork.NewFakeClockAt(Start), Client: &Client{T: t}}
	listener := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { (*s.handler.Load()).ServeHTTP(w, r) }))
	s.config = app.Config{DataDir: t.TempDir(), URL: listener.URL, OpenSignup: true, Version: "test", Console: io.Discard, Clock: s.Clock}
	for _, option := range options {
		option(&s.config)
	}
	s.Open()
	t.Cleanup(func() {
		s.Stop()
		listener.Close()
	})
	var err error
	s.APIKey, err = s.Accounts.AdminKey(Owner, Scope)
	require.NoError(t, err)
	s.Access, err = s.Accounts.AdminAccess(Owner, Scope)
	require.NoError(t, err)
	s.Client = Connect(t, s.URL+"/mcp", s.APIKey)
	return s
}

// Open starts a stopped server again, at the same address.
func (s *Server) Open() {
	s.T.Helper()
	var err error
	s.App, err = app.Open(s.config)
	require.NoError(s.T, err)
	s.handler.Store(&s.Handler)
}

// Stop closes the server without waiting for writes in progress, so for them it is equivalent to a crash.
func (s *Server) Stop() {
	s.T.Helper()
	cancelled, cancel := context.WithCancel(context.Background())
	cancel()
	require.NoError(s.T, s.Close(cancelled))
}

// Restart stops the server, lets time pass, and opens it again.
func (s *Server) Restart(downtime time.Duration) {
	s.T.Helper()
	s.Stop()
	s.Clock.Advance(downtime)
	s.Open()
}

// CreateConnection makes a connection as the operator, so it may reach a server on loopback.
func (s *Server) CreateConnection(provider, alias string, settings Args) {
	s.T.Helper()
	encoded, err := json.Marshal(settings)
	require.NoError(s.T, err)
	_, err = s.Connectors.Connect(s.T.Context(), s.Access, connector.CreateRequest{Provider: provider, Alias: alias, Settings: encoded})
	require.NoError(s.T, err)
}

// ConnectWithScopes returns a client whose key has only these scopes.
func (s *Server) ConnectWithScopes(scopes ...account.Scope) *Client {
	s.T.Helper()
	key, err := s.Accounts.CreateKey(s.Access, "limited", scopes)
	require.NoError(s.T, err)
	return Connect(s.T, s.URL+"/mcp", key)
}
