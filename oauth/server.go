// Package oauth is the authorization server: client registration, authorization codes, tokens and grants. A token identifies a
// person, and package account decides what that person may access. The consent page is in web.
package oauth

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/jonboulle/clockwork"
	"github.com/rs/cors"

	"croft/internal/ratelimit"
	"croft/kv"
	"croft/kv/sweep"
	"croft/oauth/account"
)

const (
	codeLifetime         = 5 * time.Minute
	accessTokenLifetime  = time.Hour
	refreshTokenLifetime = 90 * 24 * time.Hour
	// Clients refresh concurrently and retry lost responses, so a rotated refresh token stays valid this long.
	refreshGrace = 2 * time.Minute
	maxBodyBytes = 16 << 10
)

// Options configure a Server.
type Options struct {
	// URL is the server's public address, with no path. It is the issuer.
	URL string
	// HTTP fetches client ID metadata documents. Their URLs are untrusted, so it must reject private addresses. If it is nil,
	// clients must register.
	HTTP *http.Client
}

// Server is the authorization server. It is safe for concurrent use.
type Server struct {
	db        *kv.DB
	clock     clockwork.Clock
	accounts  *account.Service
	url       string
	http      *http.Client
	documents *lru.Cache[string, cachedDocument]
}

// New returns a server that stores its rows in db.
func New(db *kv.DB, clock clockwork.Clock, accounts *account.Service, options Options) *Server {
	documents, _ := lru.New[string, cachedDocument](256) // it fails only on a size below 1
	s := &Server{db: db, clock: clock, accounts: accounts, url: strings.TrimRight(options.URL, "/"), documents: documents}
	if options.HTTP != nil {
		client := *options.HTTP
		client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
		s.http = &client
	}
	return s
}

// Mount registers every endpoint except /oauth/authorize, which is a web page.
func (s *Server) Mount(mux *http.ServeMux) {
	// One IP address may be a hosted client that serves many people.
	registrations := ratelimit.New(s.clock, 60, 10*time.Second)
	tokens := ratelimit.New(s.clock, 300, 100*time.Millisecond)
	for path, handler := range map[string]http.Handler{
		"/.well-known/oauth-authorization-server": newMetadataHandler(s.getServerMetadata),
		resourceMetadataPath:                      newMetadataHandler(s.getResourceMetadata),
		resourceMetadataPath + mcpPath:            newMetadataHandler(s.getResourceMetadata),
		resourceMetadataPath + toolsPath:          newMetadataHandler(s.getResourceMetadata),
		"/oauth/register":                         newPostHandler(registrations, http.StatusCreated, s.handleRegister),
		"/oauth/token":                            newPostHandler(tokens, http.StatusOK, s.withClientAuth(s.handleToken)),
		"/oauth/revoke":                           newPostHandler(tokens, http.StatusOK, s.withClientAuth(s.handleRevoke)),
		"/oauth/introspect":                       newPostHandler(tokens, http.StatusOK, s.withClientAuth(s.handleIntrospect)),
	} {
		mux.Handle(path, CORS(handler))
	}
}

// CORS lets browser-based clients call next. It never allows credentials, so next must not rely on cookies.
func CORS(next http.Handler) http.Handler {
	return cors.New(cors.Options{
		AllowedOrigins: []string{"*"},
		AllowedMethods: []string{http.MethodGet, http.MethodPost, http.MethodDelete},
		AllowedHeaders: []string{"*"},
		ExposedHeaders: []string{"WWW-Authenticate", "Retry-After", "Mcp-Protocol-Version", "Mcp-Session-Id"},
		MaxAge:         7200,
	}).Handler(next)
}

// Run calls Sweep now and every hour, until ctx ends.
func (s *Server) Run(ctx context.Context) { sweep.RunHourly(ctx, s.clock, s.Sweep) }

// Sweep deletes expired rows, and those of revoked grants and deleted accounts.
func (s *Server) Sweep() error {
	isTokenInvalid := func(tx *kv.Tx, row token) bool { return s.hasExpired(row.Expires) || !grants.Has(tx, row.Grant) }
	return errors.Join(
		sweep.DeleteExpiredRows(s.db, grants, func(tx *kv.Tx, row Grant) bool {
			_, err := account.ForToken(tx, row.Person, row.ID, nil)
			return err != nil || s.hasExpired(row.Expires)
		}),
		sweep.DeleteExpiredRows(s.db, accessTokens, isTokenInvalid),
		sweep.DeleteExpiredRows(s.db, refreshTokens, isTokenInvalid),
		sweep.DeleteExpiredRows(s.db, codes, func(_ *kv.Tx, row authorizationCode) bool { return s.hasExpired(row.Expires) }),
		sweep.DeleteExpiredRows(s.db, clients, func(_ *kv.Tx, row client) bool { return s.hasExpired(row.Expires) }),
	)
}

func (s *Server) hasExpired(deadline time.Time) bool { return !s.clock.Now().Before(deadline) }
