package connector

import (
	"cmp"
	"encoding/json"
	"net/url"
	"slices"
	"sync"
	"time"

	"github.com/google/uuid"

	"croft/internal/apierror"
	"croft/internal/egress"
	"croft/kv"
	"croft/oauth/account"
	"croft/runtime/connector/provider"
	"croft/runtime/connector/providers"
)

// connectionRow is a stored connection.
type connectionRow struct {
	ID uuid.UUID `cbor:"ID"`
	// Owner is a workspace id or, if IsOrgOwned, an org id. Exposed lists the workspaces that can use an org connection.
	Owner      uuid.UUID   `cbor:"Owner"`
	IsOrgOwned bool        `cbor:"OfOrg"`
	Exposed    []uuid.UUID `cbor:"Exposed"`
	Alias      string      `cbor:"Alias"`
	Provider   string      `cbor:"Provider"`
	// Sealed holds all settings and tokens, encrypted.
	Sealed   []byte    `cbor:"Sealed"`
	Expires  time.Time `cbor:"Expires"`
	Metadata []byte    `cbor:"Memo"`
	// ByOperator grants an egress exception for the connection's host and port.
	ByOperator bool `cbor:"ByOperator"`
	// UsesOAuthFlow means that its tokens came from a browser flow.
	UsesOAuthFlow bool `cbor:"Browser"`
	// Resource (encrypted) and BasicAuth are request options for a discovered token endpoint.
	Resource  []byte `cbor:"Resource"`
	BasicAuth bool   `cbor:"BasicAuth"`
	// Rejected is for display only. Calls are still made, and the first success clears it.
	Rejected  bool          `cbor:"Rejected"`
	CreatedBy account.Actor `cbor:"MadeBy"`
	CreatedAt time.Time     `cbor:"Made"`
}

var connections = kv.NewWorkspaceTable[connectionRow]("connections")

// revocations holds when each owner last revoked each alias. An org connection with that alias may have applied since then.
var revocations = kv.NewWorkspaceTable[time.Time]("connection_revocations")

func (row connectionRow) key() kv.Key { return kv.ID(row.Owner).Text(row.Alias) }

// findAvailableRow finds the workspace's own connection, or else one that its org exposes to it.
func findAvailableRow(tx *kv.Tx, access account.Access, alias string) (connectionRow, bool) {
	if row, found := connections.Get(tx, kv.ID(access.Workspace()).Text(alias)); found {
		return row, true
	}
	row, found := connections.Get(tx, kv.ID(access.Org()).Text(alias))
	return row, found && slices.Contains(row.Exposed, access.Workspace())
}

// openConnection is a row with its decrypted connection, which is nil if the server's key has changed.
type openConnection struct {
	row        connectionRow
	connection *provider.Connection
}

type cacheKey struct {
	workspace uuid.UUID
	alias     string
}

// findConnection returns nil if the workspace has no connection with that alias.
func (s *Service) findConnection(access account.Access, alias string) (*openConnection, error) {
	// Load the map before reading the row, so that a concurrently changed row is cached only in a discarded map.
	cache, key := s.cache.Load(), cacheKey{access.Workspace(), alias}
	if cached, ok := cache.Load(key); ok {
		return cached.(*openConnection), nil
	}
	return kv.Read(s.options.DB, func(tx *kv.Tx) (*openConnection, error) {
		row, found := findAvailableRow(tx, access, alias)
		if !found {
			return nil, nil
		}
		unsealed := &openConnection{row, s.unseal(row)}
		cache.Store(key, unsealed)
		return unsealed, nil
	})
}

// requireConnection is findConnection with an error for a missing or undecryptable connection.
func (s *Service) requireConnection(access account.Access, alias string) (*openConnection, error) {
	found, err := s.findConnection(access, alias)
	if err != nil {
		return nil, err
	}
	return found, s.checkUsable(access, alias, found)
}

func (s *Service) checkUsable(access account.Access, alias string, found *openConnection) error {
	switch {
	case found == nil && isSwitch(alias):
		return apierror.New(ConnectionNotFound, "%s is switched off in this workspace", alias).
			WithHint("An owner or admin can switch it on at %s.", s.getConnectionsURL(access))
	case found == nil:
		return apierror.New(ConnectionNotFound, "this workspace has no connection named %q", alias).
			WithHint("An owner or admin can make it at %s.", s.getConnectionsURL(access))
	case found.connection == nil:
		return apierror.New(provider.NeedsReauth, "the connection %q was sealed under another server key", alias).
			WithHint("Restore that key, or make the connection again at %s.", s.getConnectionsURL(access))
	}
	return nil
}

func isSwitch(alias string) bool {
	definition := providers.FindByName(alias)
	return definition != nil && definition.Switch
}

func (s *Service) saveRow(tx *kv.Tx, row connectionRow) {
	connections.Put(tx, row.key(), row)
	s.invalidateCache(tx)
}

// invalidateCache makes a change visible to Plan before the transaction returns.
func (s *Service) invalidateCache(tx *kv.Tx) { tx.AfterCommit(func() { s.cache.Store(new(sync.Map)) }) }

// updateRow applies change to a connection, unless it was revoked or replaced after it was read.
func (s *Service) updateRow(previous connectionRow, change func(*connectionRow)) (row connectionRow, err error) {
	err = s.options.DB.Update(func(tx *kv.Tx) error {
		if row, err = reloadRow(tx, previous); err == nil {
			change(&row)
			s.saveRow(tx, row)
		}
		return err
	})
	return row, err
}

func reloadRow(tx *kv.Tx, previous connectionRow) (connectionRow, error) {
	row, _ := connections.Get(tx, previous.key())
	if row.ID != previous.ID {
		return row, apierror.New(ConnectionNotFound, "the connection %q was revoked or replaced during the call", previous.Alias)
	}
	return row, nil
}

func (s *Service) seal(row *connectionRow, settings provider.Args) {
	plaintext, _ := json.Marshal(settings)
	row.Sealed = s.options.Key.Seal(plaintext, row.key().ID(row.ID))
}

// unseal decrypts row. It returns nil if row was encrypted with another key.
func (s *Service) unseal(row connectionRow) *provider.Connection {
	plaintext, err := s.options.Key.Open(row.Sealed, row.key().ID(row.ID))
	if err != nil {
		return nil
	}
	definition, settings := providers.FindByName(row.Provider), provider.ParseObject(plaintext)
	connection := &provider.Connection{
		ID: row.ID, Alias: row.Alias, Provider: definition, Settings: settings, Metadata: provider.ParseObject(row.Metadata),
		Token: cmp.Or(settings.String("access_token"), settings.String(definition.Key.Name), s.getServerKey(row, definition, settings)), Expires: row.Expires,
	}
	address := cmp.Or(settings.String("base_url"), definition.BaseURL)
	if definition.Address != nil {
		address = definition.Address(settings)
	}
	if base, err := url.Parse(address); err == nil && address != "" {
		if connection.Base = base; row.ByOperator {
			connection.Guard.Except = egress.GetHostPort(base)
		}
	}
	connection.Header, _ = provider.ParseHeaders("headers", settings.Object("headers"))
	secrets := []string{connection.Token}
	for _, field := range definition.Fields() {
		if field.Secret {
			secrets = append(secrets, settings.String(field.Name))
		}
	}
	if definition.Secrets != nil {
		secrets = append(secrets, definition.Secrets(settings)...)
	}
	connection.Redactor = connection.Redactor.With(secrets...)
	return connection
}

// getServerKey returns the operator's API key for a provider. Only the operator can send it to a custom base_url.
func (s *Service) getServerKey(row connectionRow, definition *provider.Provider, settings provider.Args) string {
	if definition.KeyEnv == "" || settings.Has("base_url") && !row.ByOperator {
		return ""
	}
	return s.options.Getenv(definition.KeyEnv)
}
