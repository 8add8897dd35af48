package connector

import (
	"cmp"
	"encoding/json"
	"net/url"
	"strings"

	"croft/internal/apierror"
	"croft/internal/egress"
	"croft/kv"
	"croft/oauth/account"
	"croft/runtime/connector/provider"
	"croft/runtime/connector/providers"
)

// CallbackPath is the path of the OAuth redirect URI.
const CallbackPath = "/oauth/connections/callback"

// clientConfig holds Croft's client credentials and endpoints for one authorization server. ID and Secret are stored as JSON
// under those names.
type clientConfig struct {
	ID, Secret        string
	authURL, tokenURL string
	guard             egress.Guard
}

// oauthClients holds the operator's encrypted clients, by provider.
var oauthClients = kv.NewTable[[]byte]("connection_oauth_clients")

// OAuthClient describes the configuration state of a provider's browser flow.
type OAuthClient struct {
	Provider, Title string
	// ClientID is empty until the operator supplies one.
	ClientID string
	// FromEnv means that the variables EnvPrefix + "CLIENT_ID" and "CLIENT_SECRET" are set. They override a stored client.
	FromEnv   bool
	EnvPrefix string
	// Console is the provider's page for registering a client, which must have RedirectURL as its redirect URI.
	Console, RedirectURL string
}

func getEnvPrefix(definition *provider.Provider) string {
	return strings.ToUpper(definition.Name) + "_OAUTH_"
}

func usesServerClient(definition *provider.Provider) bool {
	return definition != nil && definition.OAuth != nil && definition.OAuth.Discover == nil
}

// ListOAuthClients lists the providers whose browser flow needs a client from the operator.
func (s *Service) ListOAuthClients() ([]OAuthClient, error) {
	var all []OAuthClient
	for _, definition := range providers.All {
		if !usesServerClient(definition) {
			continue
		}
		client, err := s.getServerClient(definition)
		if err != nil {
			return nil, err
		}
		all = append(all, OAuthClient{
			Provider: definition.Name, Title: definition.Title, ClientID: client.ID, EnvPrefix: getEnvPrefix(definition),
			FromEnv: s.options.Getenv(getEnvPrefix(definition)+"CLIENT_ID") != "",
			Console: definition.OAuth.Console, RedirectURL: s.options.BaseURL + CallbackPath,
		})
	}
	return all, nil
}

// SetOAuthClient stores the operator's client for a provider. An empty id removes it.
func (s *Service) SetOAuthClient(identity account.Identity, name, id, secret string) error {
	if !identity.IsOperator() {
		return apierror.New(apierror.Forbidden, "only the server's operator can set OAuth clients")
	}
	if !usesServerClient(providers.FindByName(name)) {
		return provider.NewFieldError("provider", "has no browser flow that needs a client")
	}
	client := clientConfig{ID: strings.TrimSpace(id), Secret: strings.TrimSpace(secret)}
	if client.ID != "" && client.Secret == "" {
		return provider.NewFieldError("client_secret", "is required")
	}
	plaintext, _ := json.Marshal(client)
	return s.options.DB.Update(func(tx *kv.Tx) error {
		if client.ID == "" {
			oauthClients.Delete(tx, kv.Text(name))
		} else {
			oauthClients.Put(tx, kv.Text(name), s.options.Key.Seal(plaintext, kv.Text(name)))
		}
		return nil
	})
}

// getServerClient returns the operator's client. Its ID is empty if none is configured.
func (s *Service) getServerClient(definition *provider.Provider) (clientConfig, error) {
	env := func(name string) string { return strings.TrimSpace(s.options.Getenv(getEnvPrefix(definition) + name)) }
	client := clientConfig{
		ID: env("CLIENT_ID"), Secret: env("CLIENT_SECRET"), guard: newGuardAllowing(env("TOKEN_URL")),
		authURL: cmp.Or(env("AUTH_URL"), definition.OAuth.AuthURL), tokenURL: cmp.Or(env("TOKEN_URL"), definition.OAuth.TokenURL),
	}
	if client.ID != "" {
		return client, nil
	}
	err := s.options.DB.View(func(tx *kv.Tx) error {
		sealed, _ := oauthClients.Get(tx, kv.Text(definition.Name))
		if plaintext, decryptErr := s.options.Key.Open(sealed, kv.Text(definition.Name)); decryptErr == nil {
			return json.Unmarshal(plaintext, &client)
		}
		return nil
	})
	return client, err
}

// getConnectionClient returns the client for a connection's tokens: its own, or else the operator's.
func (s *Service) getConnectionClient(row connectionRow, connection *provider.Connection) (clientConfig, error) {
	definition, settings := connection.Provider, connection.Settings
	if settings.Has("client_id") {
		client := clientConfig{
			ID: settings.String("client_id"), Secret: settings.String("client_secret"), guard: connection.Guard,
			authURL: definition.OAuth.AuthURL, tokenURL: cmp.Or(settings.String("token_url"), definition.OAuth.TokenURL),
		}
		// A discovered token URL was not entered by the operator, so it gets no egress exception.
		if discovered := row.UsesOAuthFlow && definition.OAuth.Discover != nil; row.ByOperator && !discovered {
			client.guard = newGuardAllowing(client.tokenURL)
		}
		return client, nil
	}
	client, err := s.getServerClient(definition)
	if err == nil && client.ID == "" {
		err = apierror.New(OAuthNotConfigured, "this server has no OAuth client for %s", definition.Title).
			WithHint("The operator registers one at %s, with the redirect %s, and enters it under Settings, OAuth clients, or as %[3]sCLIENT_ID and %[3]sCLIENT_SECRET.",
				definition.OAuth.Console, s.options.BaseURL+CallbackPath, getEnvPrefix(definition))
	}
	return client, err
}

// newGuardAllowing returns an egress guard with an exception for address, which the operator entered.
func newGuardAllowing(address string) egress.Guard {
	if parsed, err := url.Parse(address); err == nil && parsed.Host != "" {
		return egress.Guard{Except: egress.GetHostPort(parsed)}
	}
	return egress.Guard{}
}
