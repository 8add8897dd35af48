package oauth

import (
	"cmp"
	"net/http"
	"strings"

	"croft/oauth/account"
)

const resourceMetadataPath = "/.well-known/oauth-protected-resource"

// getServerMetadata is the document of RFC 8414.
func (s *Server) getServerMetadata(*http.Request) object {
	return object{
		"issuer":                                         s.url,
		"authorization_endpoint":                         s.url + "/oauth/authorize",
		"token_endpoint":                                 s.url + "/oauth/token",
		"registration_endpoint":                          s.url + "/oauth/register",
		"revocation_endpoint":                            s.url + "/oauth/revoke",
		"introspection_endpoint":                         s.url + "/oauth/introspect",
		"scopes_supported":                               account.AllScopes,
		"response_types_supported":                       []string{"code"},
		"response_modes_supported":                       []string{"query"},
		"grant_types_supported":                          grantTypes,
		"code_challenge_methods_supported":               []string{"S256"},
		"token_endpoint_auth_methods_supported":          authMethods,
		"revocation_endpoint_auth_methods_supported":     authMethods,
		"introspection_endpoint_auth_methods_supported":  authMethods,
		"authorization_response_iss_parameter_supported": true,
		"client_id_metadata_document_supported":          s.http != nil,
	}
}

// getResourceMetadata is the document of RFC 9728.
func (s *Server) getResourceMetadata(r *http.Request) object {
	return object{
		"resource":                 s.getRequestOrigin(r) + cmp.Or(strings.TrimPrefix(r.URL.Path, resourceMetadataPath), mcpPath),
		"resource_name":            "Croft",
		"authorization_servers":    []string{s.url},
		"scopes_supported":         account.AllScopes,
		"bearer_methods_supported": []string{"header"},
	}
}
