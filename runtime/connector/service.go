// Package connector owns connections: encrypted credentials, access rules, OAuth flows, and the conversion of a workflow's
// call into an effect. It sends a secret only to its provider. The engine handles retries, waits and steps.
//
// Start with plan.go (a call becomes an effect) and vault.go (storage). Package provider is the HTTP layer, and package
// providers declares each service.
package connector

//go:generate go test . -run TestDocsAreCurrent -update

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/jonboulle/clockwork"
	"golang.org/x/sync/singleflight"

	"croft/assets/file"
	"croft/internal/apierror"
	"croft/internal/mail"
	"croft/internal/secret"
	"croft/kv"
	"croft/oauth/account"
	"croft/runtime/connector/redact"
)

// Codes of this package's errors.
const (
	ConnectionNotDeclared = "connection_not_declared"
	ConnectionNotFound    = "connection_not_found"
	RecipientNotAllowed   = "recipient_not_allowed"
	OAuthNotConfigured    = "oauth_not_configured"
	OAuthFailed           = "oauth_failed"
)

// Options holds the service's dependencies.
type Options struct {
	DB    *kv.DB
	Clock clockwork.Clock
	Key   *secret.Key
	Files *file.Store
	// Mailer is the server's mailer. It may be nil.
	Mailer *mail.Mailer
	// BaseURL is the server's public address.
	BaseURL string
	// NoLocalCommands disables local commands, even for the operator.
	NoLocalCommands bool
	// Getenv reads the operator's OAuth clients and search key. The default is os.Getenv.
	Getenv func(string) string
}

// Service implements the operations on connections. It is safe for concurrent use.
type Service struct {
	options Options
	// cache maps a cacheKey to an *openConnection. Any change to a connection replaces it with an empty map.
	cache         atomic.Pointer[sync.Map]
	refreshes     singleflight.Group
	mailerSecrets redact.Redactor
}

// New returns a service. It starts no goroutines and needs no cleanup.
func New(options Options) *Service {
	if options.Getenv == nil {
		options.Getenv = os.Getenv
	}
	options.BaseURL = strings.TrimSuffix(options.BaseURL, "/")
	service := &Service{options: options}
	service.cache.Store(new(sync.Map))
	if options.Mailer != nil {
		service.mailerSecrets = service.mailerSecrets.With(options.Mailer.Password())
	}
	return service
}

var (
	aliasPattern = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_-]{0,62}$`)
	ctxNames     = []string{"step", "sleep", "sleep_until", "hook", "data", "files", "records", "workflows", "run", "trigger", "then"}
	// Every JavaScript object has these properties, and the language calls some of them implicitly.
	objectNames = []string{"constructor", "toString", "toLocaleString", "toJSON", "valueOf", "hasOwnProperty", "isPrototypeOf", "propertyIsEnumerable"}
)

// CheckAlias returns an error for an invalid or reserved alias.
func CheckAlias(alias string) error {
	details := map[string]any{"field": "alias"}
	if !aliasPattern.MatchString(alias) {
		return apierror.Invalid("alias %.80q must start with a letter and have at most 63 letters, digits, _ and -", alias).WithDetails(details)
	}
	if slices.Contains(ctxNames, alias) || slices.Contains(objectNames, alias) {
		return apierror.Invalid("alias %q is one of ctx's own names", alias).
			WithHint("ctx.%s needs no connection, and no connection can have one of these names: %s.", alias, strings.Join(ctxNames, ", ")).WithDetails(details)
	}
	return nil
}

// getConnectionsURL returns the URL of the workspace's Connections page.
func (s *Service) getConnectionsURL(access account.Access) string {
	return s.options.BaseURL + "/" + access.Path() + "/connections"
}
