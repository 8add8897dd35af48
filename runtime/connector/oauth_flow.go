package connector

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"maps"
	"net/url"
	"slices"
	"time"

	"golang.org/x/oauth2"

	"croft/internal/apierror"
	"croft/kv"
	"croft/oauth/account"
	"croft/runtime/connector/provider"
	"croft/runtime/connector/providers"
)

const flowLifetime = 15 * time.Minute

// pendingFlow is a browser flow that has started.
type pendingFlow struct {
	Row     connectionRow `cbor:"Row"`
	Replace bool          `cbor:"Replace"`
	// Path is the workspace in which it started.
	Path      string    `cbor:"Path"`
	ExpiresAt time.Time `cbor:"Ends"`
	PKCE      bool      `cbor:"PKCE"`
}

// flows are keyed by the hash of their state.
var flows = kv.NewTable[pendingFlow]("connection_flows")

var errFlowNotFound = apierror.New(OAuthFailed, "this sign-in has expired, was already used, or was begun by someone else").
	WithHint("Start again from the Connections page.")

// BeginOAuth starts a browser flow, and returns the URL of the provider's consent page. With Replace and no settings it
// reconnects: the connection keeps all settings except its credential.
func (s *Service) BeginOAuth(ctx context.Context, access account.Access, request CreateRequest) (string, error) {
	enteredByOperator := true
	if request.Replace && len(request.Settings) == 0 {
		request.Settings, enteredByOperator = s.getSettingsForReconnect(access, request)
	}
	row, settings, err := s.prepareRow(access, request)
	if err != nil {
		return "", err
	}
	definition := providers.FindByName(row.Provider)
	if definition.OAuth == nil {
		return "", provider.NewFieldError("provider", "%s has no browser flow", definition.Name)
	}
	row.UsesOAuthFlow, row.ByOperator = true, row.ByOperator && enteredByOperator
	settings = settings.Without(definition.Key.Name, "access_token", "refresh_token")
	s.seal(&row, settings)
	consent := definition.OAuth
	if consent.Discover != nil {
		if consent, err = s.discoverEndpoints(ctx, access, &row, settings); err != nil {
			return "", err
		}
	}
	client, err := s.getConnectionClient(row, s.unseal(row))
	if err != nil {
		return "", err
	}
	state := account.NewSecret("")
	address, err := s.buildConsentURL(consent, client, state)
	if err != nil {
		return "", err
	}
	now := s.options.Clock.Now()
	return address, s.options.DB.Update(func(tx *kv.Tx) error {
		deleteExpiredFlows(tx, now)
		flows.Put(tx, account.HashSecret(state), pendingFlow{row, request.Replace, access.Path(), now.Add(flowLifetime), consent.PKCE})
		return checkAliasAvailable(tx, row, request.Replace)
	})
}

// getSettingsForReconnect also reports whether the operator entered them. An admin's address must not gain the operator's
// egress exception.
func (s *Service) getSettingsForReconnect(access account.Access, request CreateRequest) (_ json.RawMessage, byOperator bool) {
	old, err := s.getManagedConnection(access, Ref{cmp.Or(request.Alias, request.Provider), request.Org})
	if err != nil || old.row.Provider != request.Provider {
		return nil, true
	}
	encoded, _ := json.Marshal(old.connection.Settings)
	return encoded, old.row.ByOperator
}

// discoverEndpoints runs the provider's OAuth discovery, and stores the result encrypted in row.
func (s *Service) discoverEndpoints(ctx context.Context, access account.Access, row *connectionRow, settings provider.Args) (*provider.OAuth, error) {
	ctx, cancel := context.WithTimeout(ctx, tokenTimeout)
	defer cancel()
	call := s.newCall(ctx, access, &openConnection{*row, s.unseal(*row)})
	found, err := call.Conn.Provider.OAuth.Discover(call, s.options.BaseURL+CallbackPath)
	if err != nil {
		return nil, apierror.ToPublic(redactError(call.Conn.Redactor, err))
	}
	maps.Copy(settings, found.Settings)
	row.Resource, row.BasicAuth = s.options.Key.Seal([]byte(found.Params["resource"]), row.key()), found.BasicAuth
	s.seal(row, settings)
	return &found.OAuth, nil
}

func (s *Service) buildConsentURL(consent *provider.OAuth, client clientConfig, state string) (string, error) {
	address, err := url.Parse(cmp.Or(client.authURL, consent.AuthURL))
	if err != nil || (address.Scheme != "https" && address.Scheme != "http") {
		return "", apierror.New(OAuthFailed, "the provider's authorization endpoint is not an http or https URL")
	}
	var options []oauth2.AuthCodeOption
	for name, value := range consent.Params {
		options = append(options, oauth2.SetAuthURLParam(name, value))
	}
	if consent.PKCE {
		options = append(options, oauth2.S256ChallengeOption(s.derivePKCEVerifier(state)))
	}
	config := oauth2.Config{ClientID: client.ID, RedirectURL: s.options.BaseURL + CallbackPath, Endpoint: oauth2.Endpoint{AuthURL: address.String()}}
	return config.AuthCodeURL(state, options...), nil
}

// derivePKCEVerifier derives the code verifier from state and the server's key, so it need not be stored.
func (s *Service) derivePKCEVerifier(state string) string {
	return base64.RawURLEncoding.EncodeToString(s.options.Key.Sign("connection pkce", []byte(state)))
}

func deleteExpiredFlows(tx *kv.Tx, now time.Time) {
	var expiredKeys []kv.Key
	for key, flow := range flows.SkipDamaged().Scan(tx, nil) {
		if now.After(flow.ExpiresAt) {
			expiredKeys = append(expiredKeys, slices.Clone(key))
		}
	}
	for _, key := range expiredKeys {
		flows.Delete(tx, key)
	}
}

// GetOAuthWorkspace returns the workspace ("org/workspace") in which a flow started. The callback handler opens it for the
// signed-in person, and passes that access to FinishOAuth.
func (s *Service) GetOAuthWorkspace(state string) (string, error) {
	return kv.Read(s.options.DB, func(tx *kv.Tx) (string, error) {
		flow, found := flows.Get(tx, account.HashSecret(state))
		if !found {
			return "", errFlowNotFound
		}
		return flow.Path, nil
	})
}

// FinishOAuth creates the connection from the callback's state and code. Only the person who started the flow can finish it,
// and only once. An empty code means that they denied consent.
func (s *Service) FinishOAuth(ctx context.Context, access account.Access, state, code string) (Connection, error) {
	if !access.CanAdminister() {
		return Connection{}, errNotAdmin
	}
	flow, err := kv.Write(s.options.DB, func(tx *kv.Tx) (pendingFlow, error) {
		flow, found := flows.Get(tx, account.HashSecret(state))
		if !found || flow.Path != access.Path() || flow.Row.CreatedBy != access.Actor() || s.options.Clock.Now().After(flow.ExpiresAt) {
			return flow, errFlowNotFound
		}
		flows.Delete(tx, account.HashSecret(state))
		return flow, nil
	})
	if err != nil {
		return Connection{}, err
	}
	row, connection := flow.Row, s.unseal(flow.Row)
	if connection == nil {
		return Connection{}, errFlowNotFound
	}
	if code == "" {
		return Connection{}, apierror.New(OAuthFailed, "%s did not grant access, so nothing was connected", connection.Provider.Title)
	}
	form := url.Values{"grant_type": {"authorization_code"}, "code": {code}, "redirect_uri": {s.options.BaseURL + CallbackPath}}
	if flow.PKCE {
		form.Set("code_verifier", s.derivePKCEVerifier(state))
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), tokenTimeout)
	defer cancel()
	tokens, err := s.requestTokens(ctx, row, connection, form)
	if err != nil {
		return Connection{}, apierror.New(OAuthFailed, "%s", apierror.ToPublic(err).Message).WithHint("%s", errFlowNotFound.Hint)
	}
	settings := s.withTokens(&row, connection.Settings, tokens)
	return s.storeConnection(ctx, access, row, settings, flow.Replace)
}
