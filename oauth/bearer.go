package oauth

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	"croft/internal/apierror"
	"croft/kv"
	"croft/oauth/account"
)

// Authenticate returns the identity of an access token or an API key. An invalid credential has the code
// account.Unauthenticated; any other error is a server error.
func (s *Server) Authenticate(bearer string) (account.Identity, error) {
	if strings.HasPrefix(bearer, account.KeyPrefix) {
		return s.accounts.AuthenticateKey(bearer)
	}
	return kv.Read(s.db, func(tx *kv.Tx) (account.Identity, error) {
		valid, found := s.findToken(tx, accessTokens, bearer)
		if !found {
			return account.Identity{}, apierror.New(account.Unauthenticated, "the token is unknown, has expired, was revoked, or is for another server")
		}
		return valid.identity, nil
	})
}

// BuildChallenge returns the WWW-Authenticate header for a 401 from an MCP endpoint.
func (s *Server) BuildChallenge(r *http.Request) string {
	path := mcpPath
	if strings.HasPrefix(r.URL.Path, toolsPath) {
		path = toolsPath
	}
	challenge := fmt.Sprintf("Bearer resource_metadata=%q", s.getRequestOrigin(r)+resourceMetadataPath+path)
	if getBearerToken(r) != "" { // RFC 6750 omits the error code if the request has no credential
		challenge += fmt.Sprintf(", error=%q", invalidToken)
	}
	return challenge
}

func getBearerToken(r *http.Request) string {
	scheme, secret, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(secret)
}

type identityKey struct{}

// Protect handles CORS preflights, and rejects requests without a valid token or key before reading the body. next gets the
// caller from IdentityFrom.
func (s *Server) Protect(next http.Handler) http.Handler {
	return CORS(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		bearer := getBearerToken(r)
		identity, err := s.Authenticate(bearer)
		if err == nil {
			next.ServeHTTP(w, r.WithContext(WithIdentity(r.Context(), identity)))
			return
		}
		if apierror.GetCode(err) == account.Unauthenticated {
			reason := formatErrorDescription(apierror.ToPublic(err))
			if bearer == "" {
				reason = "sign in with OAuth, or send an API key as Authorization: Bearer"
			}
			err = apierror.New(invalidToken, "%s", reason)
			w.Header().Set("WWW-Authenticate", s.BuildChallenge(r))
		}
		writeError(w, http.StatusUnauthorized, err)
	}))
}

// WithIdentity sets the identity of an in-process caller, whose requests bypass Protect.
func WithIdentity(ctx context.Context, identity account.Identity) context.Context {
	return context.WithValue(ctx, identityKey{}, identity)
}

// IdentityFrom returns the authenticated caller, or the zero Identity, which has no permissions.
func IdentityFrom(ctx context.Context) account.Identity {
	identity, _ := ctx.Value(identityKey{}).(account.Identity)
	return identity
}
