package oauth

import (
	"context"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"croft/internal/apierror"
	"croft/kv"
	"croft/oauth/account"
)

var challengePattern = regexp.MustCompile(`^[A-Za-z0-9_-]{43}$`) // a SHA-256 in base64url

// Authorization is a client's request for a person's consent.
type Authorization struct {
	// ClientName is self-declared and unverified.
	ClientName string
	// Publisher is the host of the client's metadata document, if it has one.
	Publisher string
	// Destination is the redirect URI's host, or an app's custom scheme with "://".
	Destination string
	// Local means that the destination is on the person's own computer.
	Local  bool
	Scopes []account.Scope

	issuer, clientID, redirect, state, challenge string
}

type authorizationCode struct {
	Grant     Grant     `cbor:"Grant"` // stored when the code is exchanged
	Redirect  string    `cbor:"Redirect"`
	Challenge string    `cbor:"Challenge"`
	Exchanged bool      `cbor:"Traded"`
	Expires   time.Time `cbor:"Expires"`
}

var codes = kv.NewTable[authorizationCode]("oauth_codes") // by hash

// ReadAuthorization validates the query of /oauth/authorize. If it returns an Authorization with the error, send the error to
// the client with GetErrorURL. Otherwise the redirect URI is untrusted, and the error must only be displayed.
func (s *Server) ReadAuthorization(ctx context.Context, query url.Values) (*Authorization, error) {
	if len(query["client_id"]) != 1 || len(query["redirect_uri"]) > 1 {
		return nil, apierror.New(invalidRequest, "the request must have one client_id and one redirect_uri")
	}
	c, err := s.findClient(ctx, query.Get("client_id"))
	if err != nil {
		return nil, err
	}
	redirect := query.Get("redirect_uri")
	if redirect == "" && len(c.Redirects) == 1 {
		redirect = c.Redirects[0]
	}
	target, err := url.Parse(redirect)
	if err != nil || !slices.ContainsFunc(c.Redirects, func(registered string) bool { return isSameRedirect(registered, redirect) }) {
		return nil, apierror.New(invalidRequest, "the redirect_uri is not one that the app registered: %.200q", redirect)
	}
	a := &Authorization{
		ClientName: c.Name, Destination: getASCIIHost(target), Local: isLoopback(target),
		issuer: s.url, clientID: c.ID, redirect: redirect, state: query.Get("state"), challenge: query.Get("code_challenge"),
	}
	if target.Scheme != "http" && target.Scheme != "https" { // with a custom scheme, the host is arbitrary
		a.Destination, a.Local = target.Scheme+"://", true
	}
	if document, err := url.Parse(c.ID); err == nil && isDocumentURL(c.ID) {
		a.Publisher = getASCIIHost(document)
	}
	if err := s.checkAuthorization(query); err != nil {
		return a, err
	}
	a.Scopes, err = parseScopes(query.Get("scope"), account.AllScopes)
	return a, err
}

// getASCIIHost escapes non-ASCII characters, so that a homograph is visible.
func getASCIIHost(u *url.URL) string {
	return strings.TrimPrefix((&url.URL{Host: u.Host}).String(), "//")
}

func (s *Server) checkAuthorization(query url.Values) error {
	switch err := checkDuplicateParams(query); {
	case err != nil:
		return err
	case query.Get("response_type") == "":
		return apierror.New(invalidRequest, "response_type is missing")
	case query.Get("response_type") != "code":
		return apierror.New(unsupportedResponseType, "response_type must be code, got %.40q", query.Get("response_type"))
	case query.Get("code_challenge_method") != "S256" || !challengePattern.MatchString(query.Get("code_challenge")):
		return apierror.New(invalidRequest, "PKCE is required: send a code_challenge, with code_challenge_method S256")
	}
	return s.checkResources(query["resource"])
}

// Approve grants the requested scopes that are also in chosen, and returns the redirect URL. The person must be signed in on
// the web.
func (s *Server) Approve(identity account.Identity, a *Authorization, chosen []account.Scope) (string, error) {
	person, err := requirePerson(identity)
	if err != nil {
		return "", err
	}
	scopes := slices.DeleteFunc(slices.Clone(a.Scopes), func(scope account.Scope) bool { return !slices.Contains(chosen, scope) })
	if len(scopes) == 0 {
		return "", apierror.Invalid("nothing is ticked").WithHint("Tick what the app may do, or choose Deny.")
	}
	secret := account.NewSecret("")
	err = s.db.Update(func(tx *kv.Tx) error {
		s.extendRegistration(tx, a.clientID)
		codes.Put(tx, account.HashSecret(secret), authorizationCode{
			Redirect: a.redirect, Challenge: a.challenge, Expires: s.clock.Now().Add(codeLifetime),
			Grant: Grant{
				ID: kv.NewID(), Person: person, ClientID: a.clientID, ClientName: a.ClientName, Destination: a.Destination,
				Scopes: scopes, Audience: s.getAudience(), Created: s.clock.Now(),
			},
		})
		return nil
	})
	return a.buildRedirectURL(url.Values{"code": {secret}}), err
}

// GetDenialURL returns the redirect URL for a denied request.
func (a *Authorization) GetDenialURL() string {
	return a.GetErrorURL(apierror.New(accessDenied, "the request was denied"))
}

// GetErrorURL returns the redirect URL that reports err to the client.
func (a *Authorization) GetErrorURL(err error) string {
	public := apierror.ToPublic(err)
	return a.buildRedirectURL(url.Values{"error": {public.Code}, "error_description": {formatErrorDescription(public)}})
}

func (a *Authorization) buildRedirectURL(params url.Values) string {
	params.Set("iss", a.issuer) // RFC 9207
	if a.state != "" {
		params.Set("state", a.state)
	}
	if strings.Contains(a.redirect, "?") {
		return a.redirect + "&" + params.Encode()
	}
	return a.redirect + "?" + params.Encode()
}

func requirePerson(identity account.Identity) (uuid.UUID, error) {
	return identity.Actor().Person, identity.RequireInteractive()
}
