package providers

import (
	"encoding/base64"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"golang.org/x/net/http/httpguts"

	"croft/runtime/connector/provider"
)

const httpOnUnknown = "With idempotency_header, repeated under the same key for 23 hours; without it a person is asked"

var headersSetting = optional("headers", provider.Map(text)).WithDoc("Sent with every request, such as Authorization")

// HTTP calls any API under one base URL.
var HTTP = &provider.Provider{
	Name: "http", Title: "HTTP API", Summary: "Any API under one base URL", Raw: true,
	Doc: "Calls any HTTP API under one base URL. A reply other than 2xx throws http_error. Webhooks are verified as Standard Webhooks.",
	Settings: fields{
		required("base_url", provider.URL), headersSetting,
		optional("idempotency_header", text).WithDoc("The header under which this API honours idempotency keys, such as Idempotency-Key"),
	},
	Check: func(settings args) error {
		if settings.Has("idempotency_header") && !httpguts.ValidHeaderFieldName(settings.String("idempotency_header")) {
			return provider.NewFieldError("idempotency_header", "must be a header's name, such as Idempotency-Key")
		}
		if settings.Has("webhook_secret") && getStandardWebhookKeys(settings.String("webhook_secret")) == nil {
			return provider.NewFieldError("webhook_secret", "must be base64 after whsec_")
		}
		return checkHeaders(settings)
	},
	Secrets:           func(settings args) []string { return findSecrets(settings, "base_url") },
	IdempotencyHeader: func(connection *provider.Connection) string { return connection.Settings.String("idempotency_header") },
	Test: func(c *call) (any, error) {
		_, err := c.Send(provider.Request{})
		// An API's root is rarely a resource, so any 4xx other than 401 or 403 passes.
		if status := getHTTPStatus(err); status/100 == 4 && status != http.StatusUnauthorized && status != http.StatusForbidden {
			return nil, nil
		}
		return nil, err
	},
	Verify: verifyStandardWebhook,
	Methods: []*provider.Method{
		newHTTPMethod(http.MethodGet), newHTTPMethod(http.MethodPost), newHTTPMethod(http.MethodPut), newHTTPMethod(http.MethodPatch), newHTTPMethod(http.MethodDelete),
		provider.NewRequestMethod(getHTTPWriteSafety, httpOnUnknown),
	},
}

func newHTTPMethod(httpMethod string) *provider.Method {
	method := &provider.Method{
		Name: strings.ToLower(httpMethod), Doc: "Sends a " + httpMethod, Leading: fields{required("path", text)},
		Args: provider.RawReadArgs, Returns: provider.RawType, Safety: provider.Read,
		Do: func(c *call) (any, error) { return c.SendRaw(httpMethod) },
	}
	if httpMethod != http.MethodGet {
		method.Args, method.Safety, method.OnUnknown = provider.RawArgs, provider.Keyed, httpOnUnknown
		method.GetSafety = func(connection *provider.Connection, _ args) provider.Safety {
			return getHTTPWriteSafety(connection, httpMethod)
		}
	}
	return method
}

// getHTTPWriteSafety ignores the HTTP method, because many APIs' PUT and DELETE are not idempotent.
func getHTTPWriteSafety(connection *provider.Connection, _ string) provider.Safety {
	if connection.Settings.Has("idempotency_header") {
		return provider.Keyed
	}
	return provider.Unresolvable
}

func checkHeaders(settings args) error {
	_, err := provider.ParseHeaders("headers", settings.Object("headers"))
	return err
}

var (
	secretName       = regexp.MustCompile(`(?i)auth|key|token|secret|pass|cookie|sig|cred|session`)
	publicHeaderName = regexp.MustCompile(`(?i)^(accept.*|content-type|user-agent|origin|referer|prefer|cache-control|.*version)$`)
	publicValue      = regexp.MustCompile(`^([A-Za-z]{0,12}|[\d.-]{0,10})$`)
	// A long alphanumeric path segment is treated as a token, as in a chat service's webhook URL.
	pathToken = regexp.MustCompile(`^[\w:-]{24,}$`)
)

// findSecrets returns the likely credentials in the headers and the URL. Treating every value as one would also redact
// "application/json" or "production" from responses.
func findSecrets(settings args, addressField string) (secrets []string) {
	add := func(name, value string) {
		if publicHeaderName.MatchString(name) || publicValue.MatchString(value) && !secretName.MatchString(name) {
			return
		}
		scheme, rest, _ := strings.Cut(value, " ")
		if decoded, err := base64.StdEncoding.DecodeString(rest); err == nil && strings.EqualFold(scheme, "Basic") {
			user, password, _ := strings.Cut(string(decoded), ":")
			secrets = append(secrets, password)
			if len(password) < 2 { // the key is then the user name
				secrets = append(secrets, user)
			}
		}
		secrets = append(secrets, value, rest)
		for pair := range strings.SplitSeq(value, ";") {
			if _, inner, found := strings.Cut(pair, "="); found && !publicValue.MatchString(inner) {
				secrets = append(secrets, strings.Trim(inner, `"`))
			}
		}
	}
	headers := settings.Object("headers")
	for name := range headers {
		add(name, strings.TrimSpace(headers.String(name)))
	}
	if address, err := url.Parse(settings.String(addressField)); err == nil {
		for name, values := range address.Query() {
			add(name, values[0])
		}
		for segment := range strings.SplitSeq(address.Path, "/") {
			if pathToken.MatchString(segment) && segment != strings.ToLower(segment) {
				secrets = append(secrets, segment)
			}
		}
	}
	return secrets
}
