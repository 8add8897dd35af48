package oauth

import (
	"slices"
	"strings"

	"croft/internal/apierror"
	"croft/oauth/account"
)

// Clients often add these scopes by default. Croft has no corresponding permissions.
var ignoredScopes = []string{"offline_access", "openid", "profile", "email"}

// parseScopes parses a scope parameter. An empty one requests all offered scopes.
func parseScopes(parameter string, offered []account.Scope) ([]account.Scope, error) {
	requested := slices.DeleteFunc(strings.Fields(parameter), func(name string) bool { return slices.Contains(ignoredScopes, name) })
	if len(requested) == 0 {
		return offered, nil
	}
	// RFC 6749 lets a server grant fewer scopes than requested, if the response lists them.
	scopes := slices.DeleteFunc(slices.Clone(offered), func(scope account.Scope) bool { return !slices.Contains(requested, string(scope)) })
	if len(scopes) == 0 {
		return nil, apierror.New(invalidScope, "scope must include at least one of: %s; got %.200q", joinScopes(offered), parameter)
	}
	return scopes, nil
}

func joinScopes(scopes []account.Scope) string {
	names := make([]string, len(scopes))
	for i, scope := range scopes {
		names[i] = string(scope)
	}
	return strings.Join(names, " ")
}
