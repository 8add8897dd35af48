package connector

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/google/uuid"

	"croft/internal/apierror"
	"croft/internal/limits"
	"croft/kv"
	"croft/oauth/account"
	"croft/runtime/connector/provider"
	"croft/runtime/connector/providers"
)

var errNotAdmin = apierror.New(apierror.Forbidden, "only an owner or admin of the org, signed in on the web, can manage connections")

// CreateRequest describes a connection to create.
type CreateRequest struct {
	Provider string
	// Alias is the provider's name by default.
	Alias string
	// Settings is a JSON object; it may be empty.
	Settings json.RawMessage
	// Org makes it an org connection, initially exposed only to the caller's workspace.
	Org bool
	// Replace allows it to replace a connection with the same alias, which is otherwise a conflict.
	Replace bool
	// KeepHiddenSettings, with Replace, copies the hidden settings that Settings omits, unless the address changes.
	KeepHiddenSettings bool
}

// Connect creates a connection. For an invalid setting, the error's message and details.field name the setting. Use Test to
// check that the provider accepts the settings.
func (s *Service) Connect(ctx context.Context, access account.Access, request CreateRequest) (Connection, error) {
	row, settings, err := s.prepareRow(access, request)
	if err != nil {
		return Connection{}, err
	}
	if err := s.checkCredential(row, settings); err != nil {
		return Connection{}, err
	}
	return s.storeConnection(ctx, access, row, settings, request.Replace)
}

// prepareRow validates request and returns the row to store.
func (s *Service) prepareRow(access account.Access, request CreateRequest) (row connectionRow, settings provider.Args, err error) {
	if !access.CanAdminister() {
		return row, nil, errNotAdmin
	}
	definition := providers.FindByName(request.Provider)
	if definition == nil {
		var names []string
		for _, known := range providers.All {
			names = append(names, known.Name)
		}
		return row, nil, provider.NewFieldError("provider", "must be one of: %s; got %.80q", strings.Join(names, ", "), request.Provider)
	}
	row = connectionRow{ID: kv.NewID(), Owner: access.Workspace(), Alias: cmp.Or(strings.TrimSpace(request.Alias), definition.Name), Provider: definition.Name}
	row.ByOperator, row.CreatedBy = access.IsOperator(), access.Actor()
	if request.Org {
		row.Owner, row.IsOrgOwned, row.Exposed = access.Org(), true, []uuid.UUID{access.Workspace()}
	}
	if err := CheckAlias(row.Alias); err != nil {
		return row, nil, err
	}
	if settings, err = parseSettings(definition, request.Settings); err != nil {
		return row, nil, err
	}
	if request.Replace && request.KeepHiddenSettings {
		s.copyHiddenSettings(access, &row, settings)
	}
	if err := checkSettings(definition, settings); err != nil {
		return row, nil, err
	}
	if settings.Has("command") && request.Org {
		return row, nil, apierror.New(apierror.Forbidden, "a local command belongs to one workspace, and only the operator can use it")
	}
	return row, settings, s.checkLocalCommand(access, settings)
}

// parseSettings parses and normalizes settings from a form or a pasted file.
func parseSettings(definition *provider.Provider, text []byte) (provider.Args, error) {
	text = bytes.TrimSpace(bytes.TrimPrefix(text, []byte("\ufeff")))
	if len(text) > limits.MB {
		return nil, apierror.Limit("the settings have %d bytes, past the limit of 1 MB", len(text))
	}
	if len(text) > 0 && (!json.Valid(text) || text[0] != '{') {
		return nil, apierror.Invalid("the settings must be one JSON object, with double quotes around names and text")
	}
	settings := provider.ParseObject(text)
	for _, field := range definition.Fields() {
		if !bytes.HasPrefix(settings[field.Name], []byte(`"`)) {
			continue
		}
		value := settings.String(field.Name)
		if field.Name != "password" {
			value = strings.TrimSpace(value)
		}
		switch {
		case value == "":
			delete(settings, field.Name)
		case strings.ContainsFunc(value, unicode.IsControl):
			return nil, provider.NewFieldError(field.Name, "must be one line of text")
		case field.Type.String() == "number" && strings.Trim(value, "0123456789") == "" && json.Valid([]byte(value)):
			settings[field.Name] = json.RawMessage(value)
		default:
			settings = settings.With(field.Name, value)
		}
	}
	return settings, nil
}

func checkSettings(definition *provider.Provider, settings provider.Args) error {
	if err := provider.CheckArgs(definition.Fields(), false, settings); err != nil {
		return err
	}
	if settings.Has("token_url") && !settings.Has("client_id") {
		return provider.NewFieldError("token_url", "requires client_id, because the server's client credentials are sent only to the provider's token URL")
	}
	if definition.Check != nil {
		return definition.Check(settings)
	}
	return nil
}

var (
	addressSettings = []string{"api", "base_url", "command", "host", "port", "tls", "token_url", "url"}
	grantSettings   = []string{"access_token", "refresh_token", "client_id", "client_secret", "token_url"}
)

// copyHiddenSettings copies the hidden settings of the connection that row replaces. It copies none if the address changes, so
// an admin cannot send a secret that they cannot read to another host.
func (s *Service) copyHiddenSettings(access account.Access, row *connectionRow, settings provider.Args) {
	old, err := s.getManagedConnection(access, Ref{row.Alias, row.IsOrgOwned})
	if err != nil || old.row.Provider != row.Provider {
		return
	}
	oldSettings := old.connection.Settings
	if slices.ContainsFunc(addressSettings, func(name string) bool { return settings.Has(name) && settings.String(name) != oldSettings.String(name) }) {
		return
	}
	key := old.connection.Provider.Key.Name
	switch {
	case old.row.UsesOAuthFlow || settings.Has(key):
		oldSettings = oldSettings.Without(grantSettings...)
	case settings.Has("refresh_token") || settings.Has("access_token"):
		oldSettings = oldSettings.Without(key, "access_token", "refresh_token")
	}
	for name, value := range oldSettings.Without(displayableSettings...) {
		if !settings.Has(name) {
			settings[name] = value
		}
	}
	row.ByOperator = row.ByOperator && old.row.ByOperator
}

// checkCredential rejects a connection that lacks a required credential.
func (s *Service) checkCredential(row connectionRow, settings provider.Args) error {
	definition := providers.FindByName(row.Provider)
	usesOAuth := definition.OAuth != nil && definition.OAuth.Discover == nil
	if !usesOAuth && definition.Key.Name == "" || definition.KeyOptional ||
		slices.ContainsFunc([]string{definition.Key.Name, "access_token", "refresh_token", "webhook_secret"}, settings.Has) {
		return nil
	}
	missing := provider.NewFieldError(cmp.Or(definition.Key.Name, "refresh_token"), "is required")
	switch {
	case s.getServerKey(row, definition, settings) != "":
		return nil
	case definition.KeyEnv != "":
		return missing.WithHint("Give the workspace's own key, or have the operator set %s.", definition.KeyEnv)
	case usesOAuth:
		return missing.WithHint("Or sign in with the Connect button on the Connections page.")
	}
	return missing
}

func checkAliasAvailable(tx *kv.Tx, row connectionRow, replace bool) error {
	if !replace && connections.Has(tx, row.key()) {
		return apierror.New(apierror.Conflict, "alias %q is taken by another connection", row.Alias).
			WithHint("Choose another alias, or replace that connection.").WithDetails(map[string]any{"field": "alias"})
	}
	return nil
}

func (s *Service) storeConnection(ctx context.Context, access account.Access, row connectionRow, settings provider.Args, replace bool) (Connection, error) {
	row.CreatedAt = s.options.Clock.Now().UTC()
	s.seal(&row, settings)
	err := s.options.DB.Update(func(tx *kv.Tx) error {
		if err := checkAliasAvailable(tx, row, replace); err != nil {
			return err
		}
		if old, found := connections.Get(tx, row.key()); found {
			row.Exposed = old.Exposed
		}
		s.saveRow(tx, row)
		return nil
	})
	if err != nil {
		return Connection{}, err
	}
	if loadMetadata := providers.FindByName(row.Provider).LoadMetadata; loadMetadata != nil {
		ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
		defer cancel()
		created := &openConnection{row, s.unseal(row)}
		_, _ = s.runProviderCall(created, s.newCall(ctx, access, created), loadMetadata) // on failure, the first successful call fills the metadata
	}
	return s.describeRow(row), nil
}
