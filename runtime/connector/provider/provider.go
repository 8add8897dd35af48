// Package provider owns the parts common to all providers: the declaration of settings and methods, and the HTTP layer, which
// classifies each failure. It never retries, waits or stores anything.
package provider

import (
	"net/http"
	"time"
)

// The error codes of calls.
const (
	BadSignature  = "bad_signature"
	HTTPError     = "http_error"
	NeedsReauth   = "needs_reauth"
	NetworkError  = "network_error"
	ProviderError = "provider_error"
	RateLimited   = "rate_limited"
)

// Provider declares one kind of connection.
type Provider struct {
	// Summary is shown when connecting, and Doc in the SDK reference.
	Name, Title, Summary, Doc string
	// Settings are the provider-specific fields. Fields adds those implied by Key, BaseURL, Verify and OAuth.
	Settings []Field
	// Check validates settings beyond their types. Its error message starts with the field's name.
	Check func(Args) error
	// Secrets extracts secrets from settings that are only partly secret.
	Secrets func(Args) []string
	// Switch marks a provider that is enabled with a toggle instead of a sign-in.
	Switch bool
	// Key is the setting for an API key or token. KeyEnv names the environment variable with the server's key.
	Key    Field
	KeyEnv string
	// KeyOptional allows a connection without a key, such as to a local model.
	KeyOptional bool
	OAuth       *OAuth

	// BaseURL is the default of the base_url setting.
	BaseURL string
	// Address, if set, returns the service's URL instead of base_url.
	Address func(Args) string
	// Route returns the base URL for a path, unless base_url is set.
	Route func(path string) string
	// Prepare adds the credential and default headers. The default is SetBearerToken.
	Prepare func(*Connection, *http.Request)
	// ClassifyResponse interprets the provider's responses. The default is ClassifyStatus.
	ClassifyResponse func(response *Response, now time.Time) Classification
	// Raw marks a generic provider, whose errors all have the code http_error.
	Raw bool
	// Form means that request bodies are forms, not JSON.
	Form bool
	// IdempotencyHeader names the header that Keyed methods send.
	IdempotencyHeader func(*Connection) string

	// Test makes one read-only call to check the connection.
	Test func(*Call) (any, error)
	// LoadMetadata, if set, is called when a connection is created, to fill its Metadata.
	LoadMetadata func(*Call) (any, error)
	// Verify checks a webhook against the webhook_secret setting.
	Verify  func(Webhook) (Delivery, error)
	Methods []*Method
}

// OAuth describes a browser flow.
type OAuth struct {
	AuthURL, TokenURL string
	// Params are added to the consent URL.
	Params map[string]string
	PKCE   bool
	// Console is where the operator registers a client.
	Console string
	// Discover, if set, finds the endpoints and registers a client for one connection.
	Discover func(call *Call, redirectURL string) (*Discovery, error)
}

// Discovery is the browser flow of one server.
type Discovery struct {
	OAuth
	// Settings are added to the connection's settings: the client credentials and token_url.
	Settings Args
	// BasicAuth means that the token endpoint accepts the client secret only in the Authorization header.
	BasicAuth bool
}

// Safety says whether a method writes and, if so, how an unknown outcome is resolved.
type Safety int

// The zero value is the most conservative.
const (
	Unresolvable Safety = iota // the outcome cannot be determined, so a person is asked
	Read                       // changes nothing
	Keyed                      // repeated with the same idempotency key
	Idempotent                 // repeated, because it is idempotent
	Verifiable                 // resolved by Method.Lookup
)

// KeyLifetime is how long an idempotency key is trusted. Stripe may prune one after 24 hours.
const KeyLifetime = 23 * time.Hour

// Method declares one call. Validation, types, the catalog and the docs are generated from it.
type Method struct {
	Name, Doc string
	// Leading are positional arguments, before the object that Args describes.
	Leading []Field
	Args    []Field
	// AllowsExtraFields accepts fields that Args does not list, for a provider that validates them itself.
	AllowsExtraFields bool
	// Returns is a TypeScript type; the default is any.
	Returns string

	Safety Safety
	// GetSafety, if set, overrides Safety for each call.
	GetSafety func(*Connection, Args) Safety
	// OnUnknown documents what Lookup or GetSafety does.
	OnUnknown string
	Timeout   time.Duration

	// Do runs one attempt. In a write, the request with the side effect must be the last.
	Do func(*Call) (any, error)
	// Lookup returns the result of an earlier attempt, or ErrWriteNotFound.
	Lookup func(*Call) (any, error)
}

// FindMethod returns the method of that name, or nil.
func (p *Provider) FindMethod(name string) *Method {
	for _, method := range p.Methods {
		if method.Name == name {
			return method
		}
	}
	return nil
}

// Fields lists every setting that a connection may have.
func (p *Provider) Fields() []Field {
	var fields []Field
	if p.Key.Name != "" {
		fields = append(fields, p.Key.AsSecret())
	}
	fields = append(fields, p.Settings...)
	if p.Verify != nil {
		fields = append(fields, OptionalField("webhook_secret", String).AsSecret().WithDoc("Verifies the signatures of webhooks"))
	}
	if p.BaseURL != "" {
		fields = append(fields, OptionalField("base_url", URL).AsAdvanced().WithDoc("Default: "+p.BaseURL))
	}
	if p.OAuth != nil {
		fields = append(fields, grantFields...)
	}
	return fields
}

// grantFields hold the result of a browser flow. They can also be entered manually on a server without a browser.
var grantFields = []Field{
	OptionalField("access_token", String).AsSecret().AsAdvanced(),
	OptionalField("refresh_token", String).AsSecret().AsAdvanced(),
	OptionalField("client_id", String).AsAdvanced().WithDoc("The OAuth client that the tokens belong to, if not the server's"),
	OptionalField("client_secret", String).AsSecret().AsAdvanced(),
	OptionalField("token_url", URL).AsAdvanced().WithDoc("Needs client_id"),
}

// SetBearerToken sets the Authorization header if the connection has a token.
func SetBearerToken(connection *Connection, request *http.Request) {
	if connection.Token != "" {
		request.Header.Set("Authorization", "Bearer "+connection.Token)
	}
}

// Webhook is a delivery to be verified.
type Webhook struct {
	Secret string
	Header http.Header
	Body   []byte
	Now    time.Time
}

// Delivery is a webhook request with a valid signature.
type Delivery struct {
	// ID is the same when the provider redelivers the event. It is empty if the provider sends none.
	ID string
	// Reply, if not nil, is a JSON response to send instead of starting a run.
	Reply []byte
}
