package connector

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"math"
	"net/http"
	"net/url"
	"slices"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"croft/internal/apierror"
	"croft/kv"
	"croft/runtime/connector/provider"
	"croft/runtime/effect"
)

const tokenTimeout = 30 * time.Second

// revokedGrantErrors are the error codes for a permanently invalid grant in RFC 6749, Microsoft and Slack.
var revokedGrantErrors = []string{"invalid_grant", "interaction_required", "invalid_refresh_token", "token_revoked", "account_inactive"}

// tokenEndpoint classifies a token endpoint's responses for the HTTP layer.
var tokenEndpoint = &provider.Provider{ClassifyResponse: func(response *provider.Response, now time.Time) provider.Classification {
	classification := provider.ClassifyStatus(response, now)
	switch errorCode := response.Object().String("error"); {
	case response.Status < 500 && slices.Contains(revokedGrantErrors, errorCode):
		classification.Outcome = provider.Unauthorized
	case classification.Outcome == provider.Unauthorized, classification.Outcome == provider.Succeeded && errorCode != "":
		classification.Outcome = provider.Rejected // the client credentials are invalid, not the grant
	}
	return classification
}}

// tokenTransport sends the oauth2 library's request through a provider.Call, which applies the
// egress guard and the redirect policy and classifies failures.
type tokenTransport struct{ call *provider.Call }

func (t tokenTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	defer request.Body.Close()
	form, err := io.ReadAll(request.Body)
	if err != nil {
		return nil, err
	}
	header := request.Header.Clone()
	header.Set("Accept", "application/json") // GitHub's default is a form
	fields, err := t.call.FetchObject(provider.Request{Method: request.Method, Header: header, Body: form}, "access_token")
	if err != nil {
		return nil, err
	}
	// The library rejects a fractional expires_in, and a rotated refresh token would be lost with the response.
	body, err := json.Marshal(fields.With("expires_in", math.Ceil(provider.ParseSeconds(fields.String("expires_in")).Seconds())))
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(bytes.NewReader(body))}, err
}

// requestTokens sends exactly one token request, because reusing an authorization code revokes the tokens issued for it.
func (s *Service) requestTokens(ctx context.Context, row connectionRow, connection *provider.Connection, form url.Values) (*oauth2.Token, error) {
	client, err := s.getConnectionClient(row, connection)
	if err != nil {
		return nil, err
	}
	base, err := url.Parse(client.tokenURL)
	if err != nil {
		return nil, apierror.New(OAuthNotConfigured, "the token URL for %s is not a URL", connection.Provider.Title)
	}
	if resource, _ := s.options.Key.Open(row.Resource, row.key()); len(resource) > 0 {
		form.Set("resource", string(resource))
	}
	// clientcredentials accepts any grant_type and, unlike oauth2.Config, can send resource with a refresh.
	// AuthStyle is explicit because auto-detection repeats a failed request.
	config := clientcredentials.Config{ClientID: client.ID, ClientSecret: client.Secret, TokenURL: client.tokenURL, EndpointParams: form, AuthStyle: oauth2.AuthStyleInParams}
	if row.BasicAuth {
		config.AuthStyle = oauth2.AuthStyleInHeader
	}
	redactor := connection.Redactor.With(client.Secret, form.Get("code"))
	transport := tokenTransport{&provider.Call{Context: ctx, Safety: provider.Read, Clock: s.options.Clock, Conn: &provider.Connection{
		Alias: "the token endpoint of " + row.Alias, Provider: tokenEndpoint, Base: base, Guard: client.guard, Redactor: redactor,
	}}}
	token, err := config.Token(context.WithValue(ctx, oauth2.HTTPClient, &http.Client{Transport: transport}))
	if err == nil {
		return token, nil
	}
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		err = wrapper.Err
	} else {
		err = apierror.New(provider.ProviderError, "the token endpoint of %s sent an invalid response: %v", row.Alias, err)
	}
	if coded, ok := errors.AsType[*apierror.Error](err); ok {
		coded.Details = nil // a malformed response may hold a token that the redactor does not know
	}
	return nil, redactError(redactor, err)
}

// withTokens returns settings with the granted tokens, and sets row.Expires.
func (s *Service) withTokens(row *connectionRow, settings provider.Args, token *oauth2.Token) provider.Args {
	row.Expires, row.Rejected = time.Time{}, false
	if seconds, _ := token.Extra("expires_in").(float64); seconds > 0 { // token.Expiry ignores Options.Clock
		row.Expires = s.options.Clock.Now().Add(time.Duration(seconds) * time.Second)
	}
	settings = settings.With("access_token", token.AccessToken)
	if token.RefreshToken != "" {
		settings = settings.With("refresh_token", token.RefreshToken)
	}
	return settings
}

// tokenRefresher implements provider.Vault for one connection.
type tokenRefresher struct {
	service *Service
	opened  *openConnection
}

// SaveMetadata stores the provider's metadata.
func (r tokenRefresher) SaveMetadata(metadata provider.Args) error {
	text, _ := json.Marshal(metadata)
	_, err := r.service.updateRow(r.opened.row, func(row *connectionRow) { row.Metadata = text })
	return err
}

// RefreshToken shares one refresh among concurrent callers. The new tokens are committed before any caller uses them.
func (r tokenRefresher) RefreshToken(ctx context.Context, stale *provider.Connection) (*provider.Connection, error) {
	results := r.service.refreshes.DoChan(stale.ID.String(), func() (any, error) {
		// A rotating refresh token is consumed once sent, so the caller's cancellation must not abort the refresh.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), tokenTimeout)
		defer cancel()
		return r.service.refreshAndStoreToken(ctx, r.opened.row, stale)
	})
	select {
	case <-ctx.Done():
		return nil, &effect.Retry{Err: apierror.New(provider.NetworkError, "the token refresh for %s timed out", stale.Alias)}
	case result := <-results:
		if result.Err != nil {
			return nil, result.Err
		}
		refreshed := *result.Val.(*provider.Connection)
		refreshed.Redactor = stale.Redactor.With(refreshed.Token, refreshed.Settings.String("refresh_token"))
		return &refreshed, nil
	}
}

func (s *Service) refreshAndStoreToken(ctx context.Context, previous connectionRow, stale *provider.Connection) (*provider.Connection, error) {
	row, err := kv.Read(s.options.DB, func(tx *kv.Tx) (connectionRow, error) { return reloadRow(tx, previous) })
	if err != nil {
		return nil, err
	}
	current := s.unseal(row)
	if current.Token != stale.Token || !current.Expires.Equal(stale.Expires) {
		return current, nil // an earlier refresh has replaced the token
	}
	tokens, err := s.requestTokens(ctx, row, current, url.Values{
		"grant_type": {"refresh_token"}, "refresh_token": {current.Settings.String("refresh_token")},
	})
	if err != nil {
		return nil, err
	}
	row, err = s.updateRow(row, func(row *connectionRow) { s.seal(row, s.withTokens(row, s.unseal(*row).Settings, tokens)) })
	if err != nil {
		return nil, err
	}
	return s.unseal(row), nil
}
