package providers

import (
	"cmp"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"croft/internal/apierror"
	"croft/runtime/connector/provider"
)

// discoverOAuth implements MCP authorization discovery: it fetches the resource and authorization server metadata, and
// registers a client unless the connection has one.
func discoverOAuth(c *call, redirectURL string) (*provider.Discovery, error) {
	if c.Conn.Base == nil {
		return nil, provider.NewFieldError("url", "is required for a browser flow")
	}
	client := &http.Client{Transport: c.Conn.Guard}
	resource, scope := fetchResourceMetadata(c, client)
	server, err := auth.GetAuthServerMetadata(c.Context, resource.AuthorizationServers[0], client)
	if err != nil || server == nil {
		return nil, newDiscoveryError("describe an authorization server that Croft can use", err)
	}
	found := &provider.Discovery{Settings: args{}.With("token_url", server.TokenEndpoint)}
	found.OAuth = provider.OAuth{AuthURL: server.AuthorizationEndpoint, PKCE: true, Params: map[string]string{"resource": resource.Resource}}
	if scope != "" {
		found.Params["scope"] = scope
	}
	methods := server.TokenEndpointAuthMethodsSupported
	if c.Conn.Settings.Has("client_id") {
		found.BasicAuth = c.Conn.Settings.Has("client_secret") && !slices.Contains(methods, "client_secret_post")
		return found, nil
	}
	if server.RegistrationEndpoint == "" {
		return nil, provider.NewFieldError("client_id", "is required, since this server registers no clients itself; register one with the redirect %s", redirectURL)
	}
	method := "none"
	if len(methods) > 0 && !slices.Contains(methods, method) {
		method = methods[max(0, slices.IndexFunc(methods, func(name string) bool {
			return strings.HasPrefix(name, "client_secret_") && name != "client_secret_jwt"
		}))]
	}
	registered, err := oauthex.RegisterClient(c.Context, server.RegistrationEndpoint, &oauthex.ClientRegistrationMetadata{
		ClientName: "Croft", RedirectURIs: []string{redirectURL}, TokenEndpointAuthMethod: method,
		GrantTypes: []string{"authorization_code", "refresh_token"}, ResponseTypes: []string{"code"},
	}, client)
	if err != nil {
		return nil, newDiscoveryError("register Croft as a client", err)
	}
	found.Settings = found.Settings.With("client_id", registered.ClientID).With("client_secret", registered.ClientSecret)
	found.BasicAuth = registered.TokenEndpointAuthMethod == "client_secret_basic"
	return found, nil
}

// fetchResourceMetadata falls back to the server's own origin as the authorization server, which older servers expect.
func fetchResourceMetadata(c *call, client *http.Client) (_ *oauthex.ProtectedResourceMetadata, scope string) {
	base := c.Conn.Base
	origin := base.Scheme + "://" + base.Host
	address, wellKnown := origin+base.EscapedPath(), origin+"/.well-known/oauth-protected-resource"
	challenge := fetchChallenge(c, client, base)
	for _, candidate := range [][2]string{
		{challenge["resource_metadata"], address}, {challenge["resource_metadata"], origin}, {wellKnown + base.EscapedPath(), address}, {wellKnown, address}, {wellKnown, origin},
	} {
		if described, err := oauthex.GetProtectedResourceMetadata(c.Context, candidate[0], candidate[1], client); err == nil && described != nil && len(described.AuthorizationServers) > 0 {
			return described, cmp.Or(challenge["scope"], strings.Join(described.ScopesSupported, " "))
		}
	}
	return &oauthex.ProtectedResourceMetadata{Resource: address, AuthorizationServers: []string{origin}}, challenge["scope"]
}

// fetchChallenge returns the parameters of the server's Bearer challenge, if any.
func fetchChallenge(c *call, client *http.Client, address *url.URL) map[string]string {
	request, err := http.NewRequestWithContext(c.Context, post, address.String(), strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"ping"}`))
	if err != nil {
		return nil
	}
	request.Header = http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
	response, err := client.Do(request)
	if err != nil {
		return nil
	}
	response.Body.Close()
	challenges, _ := oauthex.ParseWWWAuthenticate(response.Header.Values("WWW-Authenticate"))
	for _, challenge := range challenges {
		if challenge.Scheme == "bearer" {
			return challenge.Params
		}
	}
	return nil
}

func newDiscoveryError(what string, cause error) error {
	if coded, ok := errors.AsType[*apierror.Error](cause); ok {
		return coded
	}
	failure := apierror.New(provider.ProviderError, "the MCP server did not %s", what).WithHint("If it takes a token instead, connect with an Authorization header.")
	if cause != nil {
		failure.Message += ": " + cause.Error()
	}
	return failure
}
