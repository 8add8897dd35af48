package connector

import (
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"croft/internal/apierror"
	"croft/kv"
	"croft/oauth/account"
	"croft/runtime/connector/provider"
	"croft/runtime/connector/providers"
)

// The statuses of a connection.
const (
	StatusOK          = "ok"
	StatusNeedsReauth = provider.NeedsReauth
	StatusNotFound    = "not_found"
	StatusDisabled    = "disabled"
)

// Connection describes a connection without its secrets.
type Connection struct {
	Alias    string `json:"alias"`
	Provider string `json:"provider"`
	Status   string `json:"status"`
	// Org means that the connection belongs to the org, not to one workspace.
	Org bool `json:"org"`
	// Exposed lists the workspaces that can use an org connection. Only ListOrg sets it.
	Exposed []uuid.UUID `json:"-"`
	// Host is the host that it sends requests to.
	Host string `json:"host,omitempty"`
	// Settings contains only displayable settings: no secrets, headers or URLs.
	Settings provider.Args `json:"settings,omitempty"`
	// UsesOAuthFlow means that it was created by a browser flow, and is reconnected by one.
	UsesOAuthFlow bool `json:"-"`
	// VerifiesWebhooks means that it has a webhook_secret.
	VerifiesWebhooks bool `json:"verifies_webhooks,omitempty"`
	// Local marks a command on the server, which only the operator's chats can use.
	Local     bool          `json:"local,omitempty"`
	CreatedBy account.Actor `json:"-"`
	CreatedAt time.Time     `json:"created_at"`
}

// Issue is a reason why a workflow cannot use a connection that it declares.
type Issue struct {
	Alias  string `json:"alias"`
	Status string `json:"status"`
	URL    string `json:"url"`
}

var displayableSettings = []string{"api", "model", "allowed_domains", "from", "idempotency_header"}

func (l *openConnection) getStatus() string {
	if l.connection == nil || l.row.Rejected {
		return StatusNeedsReauth
	}
	return StatusOK
}

func (s *Service) describeRow(row connectionRow) Connection {
	unsealed := s.unseal(row)
	described := Connection{
		Alias: row.Alias, Provider: row.Provider, Status: (&openConnection{row, unsealed}).getStatus(), Org: row.IsOrgOwned,
		Settings: provider.Args{}, UsesOAuthFlow: row.UsesOAuthFlow, CreatedBy: row.CreatedBy, CreatedAt: row.CreatedAt,
	}
	if unsealed == nil {
		return described
	}
	described.VerifiesWebhooks, described.Local = unsealed.Settings.Has("webhook_secret"), isLocalCommand(unsealed)
	if unsealed.Base != nil {
		described.Host = unsealed.Base.Host
	}
	for _, name := range displayableSettings {
		if unsealed.Settings.Has(name) {
			described.Settings[name] = unsealed.Settings[name]
		}
	}
	return described
}

// List returns the connections available to the workspace, sorted by alias. A switch is included while it is on.
func (s *Service) List(access account.Access) ([]Connection, error) {
	if access.Workspace() == uuid.Nil {
		return nil, apierror.NewNotFound()
	}
	return kv.Read(s.options.DB, func(tx *kv.Tx) ([]Connection, error) {
		all := []Connection{}
		for _, row := range slices.Concat(connections.ListRows(tx, kv.ID(access.Workspace())), connections.ListRows(tx, kv.ID(access.Org()))) {
			if available, found := findAvailableRow(tx, access, row.Alias); found && available.ID == row.ID {
				all = append(all, s.describeRow(row))
			}
		}
		slices.SortFunc(all, func(a, b Connection) int { return strings.Compare(a.Alias, b.Alias) })
		return all, nil
	})
}

// ListOrg returns all org connections, with the workspaces that each is exposed to.
func (s *Service) ListOrg(access account.Access) ([]Connection, error) {
	if !access.CanAdminister() {
		return nil, errNotAdmin
	}
	return kv.Read(s.options.DB, func(tx *kv.Tx) ([]Connection, error) {
		all := []Connection{}
		for _, row := range connections.Scan(tx, kv.ID(access.Org())) {
			described := s.describeRow(row)
			described.Exposed = row.Exposed
			all = append(all, described)
		}
		return all, nil
	})
}

// ListIssues reports which of aliases a workflow cannot use now.
func (s *Service) ListIssues(access account.Access, aliases []string) ([]Issue, error) {
	issues := []Issue{}
	for i, alias := range aliases {
		found, err := s.findConnection(access, alias)
		if err != nil {
			return nil, err
		}
		status := StatusNotFound
		switch {
		case found != nil && found.connection != nil && isLocalCommand(found.connection), found == nil && isSwitch(alias):
			status = StatusDisabled
		case found != nil:
			status = found.getStatus()
		case alias == providers.Email.Name:
			status = StatusOK
		}
		if status != StatusOK && !slices.Contains(aliases[:i], alias) {
			issues = append(issues, Issue{alias, status, s.getConnectionsURL(access) + "?alias=" + url.QueryEscape(alias)})
		}
	}
	return issues, nil
}
