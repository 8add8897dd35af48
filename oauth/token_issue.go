package oauth

import (
	"net/url"
	"regexp"
	"slices"
	"time"

	"golang.org/x/oauth2"

	"croft/internal/apierror"
	"croft/kv"
	"croft/oauth/account"
)

const (
	accessPrefix  = "croft_access_"
	refreshPrefix = "croft_refresh_"
)

var verifierPattern = regexp.MustCompile(`^[A-Za-z0-9._~-]{43,128}$`) // RFC 7636, section 4.1

// handleToken is the token endpoint.
func (s *Server) handleToken(clientID string, form url.Values) (object, error) {
	var exchange func(*kv.Tx, string, url.Values) (object, error)
	var required []string
	switch form.Get("grant_type") {
	case "authorization_code":
		exchange, required = s.exchangeCode, []string{"code", "code_verifier"}
	case "refresh_token":
		exchange, required = s.exchangeRefreshToken, []string{"refresh_token"}
	case "":
		required = []string{"grant_type"}
	default:
		return nil, apierror.New(unsupportedGrantType, "grant_type must be authorization_code or refresh_token, got %.40q", form.Get("grant_type"))
	}
	if err := requireParams(form, required...); err != nil {
		return nil, err
	}
	if err := s.checkResources(form["resource"]); err != nil {
		return nil, err
	}
	var grantErr error // returning it from the transaction would roll back a revocation
	result, err := kv.Write(s.db, func(tx *kv.Tx) (result object, _ error) {
		result, grantErr = exchange(tx, clientID, form)
		return result, nil
	})
	if err != nil {
		return nil, err
	}
	return result, grantErr
}

func requireParams(form url.Values, names ...string) error {
	for _, name := range names {
		if form.Get(name) == "" {
			return apierror.New(invalidRequest, "%s is missing", name)
		}
	}
	return nil
}

func (s *Server) exchangeCode(tx *kv.Tx, clientID string, form url.Values) (object, error) {
	key, verifier := account.HashSecret(form.Get("code")), form.Get("code_verifier")
	c, _ := codes.Get(tx, key)
	_, personErr := account.ForToken(tx, c.Grant.Person, c.Grant.ID, nil)
	switch {
	case s.hasExpired(c.Expires) || c.Grant.ClientID != clientID || personErr != nil:
		return nil, apierror.New(invalidGrant, "the code is unknown, has expired, or is another client's")
	case form.Get("redirect_uri") != "" && form.Get("redirect_uri") != c.Redirect: // OAuth 2.1 lets a client leave it out
		return nil, apierror.New(invalidGrant, "redirect_uri differs from the one in the authorization request")
	case !verifierPattern.MatchString(verifier) || oauth2.S256ChallengeFromVerifier(verifier) != c.Challenge:
		return nil, apierror.New(invalidGrant, "code_verifier does not match the code_challenge")
	case c.Exchanged: // checked last, so that the code alone cannot revoke the grant
		s.deleteGrant(tx, c.Grant)
		return nil, apierror.New(invalidGrant, "the code was used before, so its tokens are now revoked")
	}
	c.Exchanged = true
	codes.Put(tx, key, c)
	return s.issueTokens(tx, c.Grant, c.Grant.Scopes), nil
}

func (s *Server) exchangeRefreshToken(tx *kv.Tx, clientID string, form url.Values) (object, error) {
	valid, found := s.findToken(tx, refreshTokens, form.Get("refresh_token"))
	if !found || valid.grant.ClientID != clientID {
		return nil, apierror.New(invalidGrant, "the refresh token is unknown, has expired, was revoked, or is another client's")
	}
	grant := valid.grant
	if s.isRotatedOut(valid) {
		s.deleteGrant(tx, grant)
		return nil, apierror.New(invalidGrant, "the refresh token was used before, so its grant is now revoked")
	}
	scopes, err := parseScopes(form.Get("scope"), grant.Scopes)
	if err != nil {
		return nil, err
	}
	// A reuse within refreshGrace gets tokens of the current generation instead of a separate chain, so a stolen token is
	// still detected at a later refresh.
	if valid.Generation == grant.Generation {
		grant.Generation++
		grant.RotatedAt = append(s.filterWithinGrace(grant.RotatedAt), s.clock.Now())
	}
	return s.issueTokens(tx, grant, scopes), nil
}

// isRotatedOut reports whether a refresh token's generation was replaced more than refreshGrace ago.
func (s *Server) isRotatedOut(valid validToken) bool {
	return valid.grant.Generation-valid.Generation > len(s.filterWithinGrace(valid.grant.RotatedAt))
}

func (s *Server) filterWithinGrace(times []time.Time) []time.Time {
	return slices.DeleteFunc(slices.Clone(times), func(at time.Time) bool { return s.clock.Since(at) > refreshGrace })
}

func (s *Server) issueTokens(tx *kv.Tx, grant Grant, scopes []account.Scope) object {
	now, access, refresh := s.clock.Now(), account.NewSecret(accessPrefix), account.NewSecret(refreshPrefix)
	grant.Refreshed, grant.Expires = now, now.Add(refreshTokenLifetime)
	grants.Put(tx, grant.key(), grant)
	s.extendRegistration(tx, grant.ClientID)
	accessTokens.Put(tx, account.HashSecret(access), token{Grant: grant.key(), Scopes: scopes, Issued: now, Expires: now.Add(accessTokenLifetime)})
	refreshTokens.Put(tx, account.HashSecret(refresh), token{
		Grant: grant.key(), Scopes: grant.Scopes, Generation: grant.Generation, Issued: now, Expires: grant.Expires,
	})
	return object{
		"access_token": access, "token_type": "Bearer", "expires_in": int(accessTokenLifetime.Seconds()),
		"refresh_token": refresh, "scope": joinScopes(scopes),
	}
}
