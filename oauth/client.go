package oauth

import (
	"cmp"
	"crypto/subtle"
	"mime"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
	"unicode"

	"croft/internal/apierror"
	"croft/kv"
	"croft/oauth/account"
)

const (
	unusedClientLifetime = 30 * 24 * time.Hour
	// Apps cache their registration, and few can recover when it is deleted.
	usedClientLifetime = 2 * 365 * 24 * time.Hour
)

var (
	grantTypes  = []string{"authorization_code", "refresh_token"}
	authMethods = []string{"none", "client_secret_basic", "client_secret_post"}
)

type client struct {
	ID        string    `cbor:"ID"`
	Name      string    `cbor:"Name"`
	Redirects []string  `cbor:"Redirects"`
	Secret    kv.Key    `cbor:"Secret"` // the secret's hash; nil for a public client
	Used      bool      `cbor:"Used"`
	Expires   time.Time `cbor:"Expires"`
}

var clients = kv.NewTable[client]("oauth_clients")

// clientMetadata holds the fields that Croft reads from a registration or a metadata document.
type clientMetadata struct {
	ID            string   `json:"client_id"`
	Name          string   `json:"client_name"`
	Redirects     []string `json:"redirect_uris"`
	GrantTypes    []string `json:"grant_types"`
	ResponseTypes []string `json:"response_types"`
	Secret        string   `json:"client_secret"`
	AuthMethod    string   `json:"token_endpoint_auth_method"`
	AuthMethods   []string `json:"token_endpoint_auth_methods_supported"`
}

// toClient validates the metadata. Unsupported grant types are ignored, as RFC 7591 allows.
func (m clientMetadata) toClient() (client, error) {
	if len(m.Redirects) == 0 {
		return client{}, apierror.New(invalidRedirectURI, "redirect_uris must list at least one URI")
	}
	for _, uri := range m.Redirects {
		if err := checkRedirect(uri); err != nil {
			return client{}, err
		}
	}
	if len(m.GrantTypes) > 0 && !slices.Contains(m.GrantTypes, "authorization_code") {
		return client{}, apierror.New(invalidClientMetadata, "grant_types must include authorization_code")
	}
	if len(m.ResponseTypes) > 0 && !slices.Contains(m.ResponseTypes, "code") {
		return client{}, apierror.New(invalidClientMetadata, "response_types must include code")
	}
	// Invisible and bidirectional control characters could spoof the text around the name.
	name := []rune(strings.Join(strings.FieldsFunc(m.Name, func(r rune) bool { return !unicode.IsPrint(r) || r == ' ' }), " "))
	const maxNameLength = 60
	return client{Name: cmp.Or(string(name[:min(len(name), maxNameLength)]), "An unnamed app"), Redirects: m.Redirects}, nil
}

func (s *Server) getRegisteredClient(id string) (client, error) {
	return kv.Read(s.db, func(tx *kv.Tx) (client, error) {
		c, _ := clients.Get(tx, kv.Text(id))
		if s.hasExpired(c.Expires) {
			return client{}, apierror.New(invalidClient, "this server does not know that client_id").
				WithHint("Remove Croft from the app and add it again.")
		}
		return c, nil
	})
}

// extendRegistration marks a client as used and extends its expiry.
func (s *Server) extendRegistration(tx *kv.Tx, id string) {
	if c, found := clients.Get(tx, kv.Text(id)); found {
		c.Used, c.Expires = true, s.clock.Now().Add(usedClientLifetime)
		clients.Put(tx, kv.Text(id), c)
	}
}

// withClientAuth parses the form and authenticates the client before calling serve.
func (s *Server) withClientAuth(serve func(clientID string, form url.Values) (object, error)) func(*http.Request) (object, error) {
	return func(r *http.Request) (object, error) {
		const formType = "application/x-www-form-urlencoded"
		if sent, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); sent != formType {
			return nil, apierror.New(invalidRequest, "the body must be %s", formType)
		}
		if err := r.ParseForm(); err != nil {
			return nil, newBodyError(invalidRequest, "a form", err)
		}
		if err := checkDuplicateParams(r.PostForm); err != nil {
			return nil, err
		}
		id, err := s.authenticateClient(r)
		if err != nil {
			return nil, err
		}
		return serve(id, r.PostForm)
	}
}

// authenticateClient accepts the secret in the header or the form, because clients do not always use the method that they
// registered.
func (s *Server) authenticateClient(r *http.Request) (id string, err error) {
	id, secret := r.PostForm.Get("client_id"), r.PostForm.Get("client_secret")
	if user, password, ok := r.BasicAuth(); ok {
		if user, err = url.QueryUnescape(user); err != nil || id != "" && id != user {
			return "", apierror.New(invalidClient, "the Authorization header and client_id name different clients")
		}
		id, secret = user, password // a secret has no characters that need escaping
	}
	var c client // a client identified by a metadata document is public, and was validated at approval
	if !isDocumentURL(id) {
		if c, err = s.getRegisteredClient(id); err != nil {
			return "", err
		}
	}
	if (c.Secret != nil || secret != "") && subtle.ConstantTimeCompare(c.Secret, account.HashSecret(secret)) != 1 {
		return "", apierror.New(invalidClient, "the client_secret is wrong or missing")
	}
	return id, nil
}

func checkDuplicateParams(params url.Values) error {
	for name, values := range params {
		if len(values) > 1 && name != "resource" {
			return apierror.New(invalidRequest, "the parameter %.40q is given more than once", name)
		}
	}
	return nil
}
