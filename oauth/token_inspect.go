package oauth

import (
	"net/url"
	"strings"

	"croft/internal/apierror"
	"croft/kv"
	"croft/oauth/account"
)

// findTokenByPrefix selects the table by the token's prefix, so token_type_hint is not needed.
func (s *Server) findTokenByPrefix(tx *kv.Tx, secret string) (valid validToken, isRefresh, found bool) {
	table := accessTokens
	if isRefresh = strings.HasPrefix(secret, refreshPrefix); isRefresh {
		table = refreshTokens
	}
	valid, found = s.findToken(tx, table, secret)
	return valid, isRefresh, found
}

// handleRevoke is the endpoint of RFC 7009. An invalid token is not an error.
func (s *Server) handleRevoke(clientID string, form url.Values) (object, error) {
	if err := requireParams(form, "token"); err != nil {
		return nil, err
	}
	return object{}, s.db.Update(func(tx *kv.Tx) error {
		switch valid, isRefresh, found := s.findTokenByPrefix(tx, form.Get("token")); {
		case !found:
		case valid.grant.ClientID != clientID:
			return apierror.New(invalidGrant, "the token is another client's")
		case isRefresh:
			s.deleteGrant(tx, valid.grant)
		default:
			accessTokens.Delete(tx, account.HashSecret(form.Get("token")))
		}
		return nil
	})
}

// handleIntrospect is the endpoint of RFC 7662. A client can inspect only its own tokens.
func (s *Server) handleIntrospect(clientID string, form url.Values) (object, error) {
	if err := requireParams(form, "token"); err != nil {
		return nil, err
	}
	return kv.Read(s.db, func(tx *kv.Tx) (object, error) {
		valid, isRefresh, found := s.findTokenByPrefix(tx, form.Get("token"))
		if !found || valid.grant.ClientID != clientID || isRefresh && s.isRotatedOut(valid) {
			return object{"active": false}, nil
		}
		result := object{
			"active": true, "scope": joinScopes(valid.Scopes), "client_id": clientID, "sub": valid.grant.Person,
			"aud": valid.grant.Audience, "iss": s.url, "iat": valid.Issued.Unix(), "exp": valid.Expires.Unix(),
		}
		if !isRefresh {
			result["token_type"] = "Bearer"
		}
		return result, nil
	})
}
