package connector

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/google/uuid"

	"croft/internal/apierror"
	"croft/kv"
	"croft/oauth/account"
)

// Ref identifies a connection of the caller's workspace or, with Org, of its org.
type Ref struct {
	Alias string
	Org   bool
}

// getManagedRow returns a row that the caller may manage.
func (s *Service) getManagedRow(access account.Access, ref Ref) (connectionRow, error) {
	if !access.CanAdminister() {
		return connectionRow{}, errNotAdmin
	}
	owner := access.Workspace()
	if ref.Org {
		owner = access.Org()
	}
	return kv.Read(s.options.DB, func(tx *kv.Tx) (connectionRow, error) {
		row, found := connections.Get(tx, kv.ID(owner).Text(ref.Alias))
		if !found {
			return row, apierror.NewNotFound()
		}
		return row, nil
	})
}

// getManagedConnection is getManagedRow with the settings decrypted.
func (s *Service) getManagedConnection(access account.Access, ref Ref) (*openConnection, error) {
	row, err := s.getManagedRow(access, ref)
	if err != nil {
		return nil, err
	}
	found := &openConnection{row, s.unseal(row)}
	return found, s.checkUsable(access, ref.Alias, found)
}

// Test makes one read-only call, and returns nil if the provider accepted it.
func (s *Service) Test(ctx context.Context, access account.Access, ref Ref) error {
	found, err := s.getManagedConnection(access, ref)
	if err != nil || found.connection.Provider.Test == nil {
		return err
	}
	if err := s.checkLocalCommand(access, found.connection.Settings); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	if _, err = s.runProviderCall(found, s.newCall(ctx, access, found), found.connection.Provider.Test); err != nil {
		return apierror.ToPublic(err)
	}
	return nil
}

// Revoke deletes a connection and its secrets. After it returns, Plan no longer finds the connection.
func (s *Service) Revoke(access account.Access, ref Ref) error {
	row, err := s.getManagedRow(access, ref)
	if err != nil {
		return err
	}
	return s.options.DB.Update(func(tx *kv.Tx) error {
		connections.Delete(tx, row.key())
		revocations.Put(tx, row.key(), s.options.Clock.Now().UTC())
		s.invalidateCache(tx)
		return nil
	})
}

// SetExposed grants or revokes the use of an org connection by the caller's workspace.
func (s *Service) SetExposed(access account.Access, alias string, exposed bool) error {
	row, err := s.getManagedRow(access, Ref{alias, true})
	if err != nil {
		return err
	}
	_, err = s.updateRow(row, func(row *connectionRow) {
		row.Exposed = slices.DeleteFunc(row.Exposed, func(id uuid.UUID) bool { return id == access.Workspace() })
		if exposed {
			row.Exposed = append(row.Exposed, access.Workspace())
		}
	})
	return err
}

// SetSwitch turns web or web_search on, replacing any earlier settings, or off.
func (s *Service) SetSwitch(ctx context.Context, access account.Access, name string, on bool, settings json.RawMessage) error {
	if !isSwitch(name) {
		return apierror.Invalid("name must be web or web_search, got %.80q", name)
	}
	if on {
		_, err := s.Connect(ctx, access, CreateRequest{Provider: name, Settings: settings, Replace: true})
		return err
	}
	if err := s.Revoke(access, Ref{Alias: name}); apierror.GetCode(err) != apierror.NotFound {
		return err
	}
	return nil
}

// SetWebhookSecret updates only webhook_secret, which a provider often issues after the webhook URL is registered.
func (s *Service) SetWebhookSecret(access account.Access, ref Ref, secret string) error {
	found, err := s.getManagedConnection(access, ref)
	if err != nil {
		return err
	}
	const name = "webhook_secret"
	changed, _ := json.Marshal(found.connection.Settings.With(name, secret))
	checked, err := parseSettings(found.connection.Provider, changed)
	if err == nil {
		err = checkSettings(found.connection.Provider, checked)
	}
	if err != nil {
		return err
	}
	_, err = s.updateRow(found.row, func(row *connectionRow) { s.seal(row, s.unseal(*row).Settings.With(name, checked[name])) })
	return err
}
