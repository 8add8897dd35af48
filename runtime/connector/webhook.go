package connector

import (
	"net/http"

	"croft/internal/apierror"
	"croft/oauth/account"
	"croft/runtime/connector/provider"
)

// Delivery is a webhook request with a valid signature.
type Delivery = provider.Delivery

// VerifyWebhook checks a webhook's raw body against a connection's signature scheme.
// A missing, wrong or stale signature has the code bad_signature.
func (s *Service) VerifyWebhook(access account.Access, alias string, header http.Header, body []byte) (Delivery, error) {
	found, err := s.requireConnection(access, alias)
	if err != nil {
		return Delivery{}, err
	}
	verify, secret := found.connection.Provider.Verify, found.connection.Settings.String("webhook_secret")
	if verify == nil || secret == "" {
		return Delivery{}, apierror.New(ConnectionNotFound, "the connection %q has no webhook_secret, so it cannot verify webhooks", alias).
			WithHint("An owner or admin can set one at %s.", s.getConnectionsURL(access))
	}
	delivery, err := verify(provider.Webhook{Secret: secret, Header: header, Body: body, Now: s.options.Clock.Now()})
	if err != nil {
		return Delivery{}, err
	}
	return delivery, nil
}
