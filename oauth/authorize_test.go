package oauth

import (
	"net/url"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"croft/internal/apierror"
	"croft/oauth/account"
)

func TestRedirectMatching(t *testing.T) {
	f := newFixture(t, Options{})
	f.clientID = f.registerPublic(callback, "http://localhost:3000/cb", "http://127.0.0.1/cb", "http://[::1]:1/cb", "cursor://trusted.example/cb").getString("client_id")
	for redirect, destination := range map[string]string{
		callback:                      "app.example",
		"http://localhost:49152/cb":   "localhost:49152",
		"http://127.0.0.1:49152/cb":   "127.0.0.1:49152",
		"http://[::1]:49152/cb":       "[::1]:49152",
		"cursor://trusted.example/cb": "cursor://",
	} {
		request, err := f.readAuthorization("redirect_uri", redirect)
		require.NoError(t, err)
		assert.Equal(t, destination, request.Destination)
		f.requireOK(f.exchange(f.approve("redirect_uri", redirect), "redirect_uri", redirect))
	}
	for _, redirect := range []string{
		"", callback + "/", callback + "?a=b", callback + "#", "https://app.example:8443/callback", "http://localhost:3000/other",
		"http://localhost.other.example/cb", "http://localhost:3000@other.example/cb",
	} {
		request, err := f.readAuthorization("redirect_uri", redirect)
		assert.Nil(t, request, "nothing may be sent to %q", redirect)
		assert.Equal(t, "invalid_request", apierror.GetCode(err))
	}
}

func TestAuthorizationErrorsGoToTheClient(t *testing.T) {
	f := newFixture(t, Options{})
	for _, c := range [][3]string{
		{"unsupported_response_type", "response_type", "token"},
		{"invalid_request", "response_type", ""},
		{"invalid_request", "code_challenge", ""},
		{"invalid_request", "code_challenge_method", "plain"},
		{"invalid_request", "code_challenge_method", ""},
		{"invalid_scope", "scope", "everything"},
		{"invalid_target", "resource", "https://other.example/mcp"},
		{"invalid_target", "resource", issuer + "/other"},
	} {
		request, err := f.readAuthorization(c[1], c[2])
		require.Error(t, err, c)
		assert.Subset(t, f.parseQuery(request.GetErrorURL(err)), url.Values{"error": {c[0]}, "state": {"a b&c"}, "iss": {issuer}})
	}
}

func TestApproveAndDeny(t *testing.T) {
	f := newFixture(t, Options{})
	f.clientID = f.registerPublic(callback + "?tenant=1").getString("client_id")
	request, err := f.readAuthorization("redirect_uri", "", "scope", "data:read runs:read")
	require.NoError(t, err)
	assert.Equal(t, "access_denied", f.parseQuery(request.GetDenialURL()).Get("error"))

	_, err = f.Approve(f.person, request, []account.Scope{account.DataWrite})
	assert.Equal(t, apierror.InvalidArgument, apierror.GetCode(err))
	location, err := f.Approve(f.person, request, []account.Scope{account.DataRead, account.DataWrite})
	require.NoError(t, err)
	assert.Subset(t, f.parseQuery(location), url.Values{"tenant": {"1"}, "state": {"a b&c"}, "iss": {issuer}})
	tokens := f.requireOK(f.exchange(f.parseQuery(location).Get("code"), "redirect_uri", ""))
	assert.Equal(t, "data:read", tokens.getString("scope"))

	app, err := f.Authenticate(tokens.getString("access_token"))
	require.NoError(t, err)
	_, err = f.Approve(app, request, account.AllScopes)
	assert.Equal(t, apierror.Forbidden, apierror.GetCode(err), "a token cannot approve more for itself")
}
