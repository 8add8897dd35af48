package oauth

import (
	"errors"
	"fmt"
	"net/http"
	"strings"

	"croft/internal/apierror"
	"croft/internal/httpjson"
	"croft/internal/ratelimit"
)

// Error codes of RFC 6749, 6750, 7591 and 8707.
const (
	accessDenied            = "access_denied"
	invalidClient           = "invalid_client"
	invalidClientMetadata   = "invalid_client_metadata"
	invalidGrant            = "invalid_grant"
	invalidRedirectURI      = "invalid_redirect_uri"
	invalidRequest          = "invalid_request"
	invalidScope            = "invalid_scope"
	invalidTarget           = "invalid_target"
	invalidToken            = "invalid_token"
	serverError             = "server_error"
	temporarilyUnavailable  = "temporarily_unavailable"
	unsupportedGrantType    = "unsupported_grant_type"
	unsupportedResponseType = "unsupported_response_type"
)

type object = map[string]any

func newMetadataHandler(build func(*http.Request) object) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if allowMethod(w, r, http.MethodGet) {
			writeJSON(w, http.StatusOK, build(r))
		}
	})
}

func newPostHandler(limiter *ratelimit.Limiter, success int, serve func(*http.Request) (object, error)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !allowMethod(w, r, http.MethodPost) {
			return
		}
		if !limiter.AllowRequest(w, r) {
			writeError(w, http.StatusTooManyRequests, apierror.New(temporarilyUnavailable, "too many requests from this address"))
			return
		}
		r.Body = http.MaxBytesReader(w, r.Body, maxBodyBytes)
		result, err := serve(r)
		switch {
		case err == nil:
			writeJSON(w, success, result)
		case apierror.GetCode(err) == invalidClient:
			w.Header().Set("WWW-Authenticate", `Basic realm="Croft"`)
			writeError(w, http.StatusUnauthorized, err)
		default:
			writeError(w, http.StatusBadRequest, err)
		}
	})
}

func allowMethod(w http.ResponseWriter, r *http.Request, method string) bool {
	if r.Method != method {
		w.Header().Set("Allow", method)
		writeError(w, http.StatusMethodNotAllowed, apierror.New(invalidRequest, "use %s", method))
	}
	return r.Method == method
}

// writeError responds with status for an API error, and with 500 for an internal one.
func writeError(w http.ResponseWriter, status int, err error) {
	public := apierror.ToPublic(err)
	code := public.Code
	if code == apierror.Internal || code == apierror.StorageFailed {
		status, code = http.StatusInternalServerError, serverError
	}
	writeJSON(w, status, object{"error": code, "error_description": formatErrorDescription(public)})
}

// formatErrorDescription limits the text to the characters that RFC 6749 allows in error_description.
func formatErrorDescription(err *apierror.Error) string {
	text := err.Message
	if err.Hint != "" {
		text += ". " + err.Hint
	}
	return strings.Map(func(r rune) rune {
		switch {
		case r == '"':
			return '\''
		case r < ' ' || r > '~' || r == '\\':
			return '?'
		}
		return r
	}, text)
}

// newBodyError returns the error for a body that could not be parsed.
func newBodyError(code, format string, err error) error {
	reason := err.Error()
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		reason = fmt.Sprintf("it is past the limit of %d KB", maxBodyBytes>>10)
	}
	return apierror.New(code, "cannot read the body as %s: %s", format, reason)
}

func writeJSON(w http.ResponseWriter, status int, body object) {
	w.Header().Set("Pragma", "no-cache") // RFC 6749, section 5.1
	httpjson.Write(w, status, body)
}
