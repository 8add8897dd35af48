package provider

import (
	"bytes"
	"cmp"
	"encoding/json"
	"math"
	"net/http"
	"strconv"
	"strings"
	"time"

	"croft/internal/apierror"
	"croft/runtime/effect"
)

// ReconnectHint is the hint of a NeedsReauth error.
const ReconnectHint = "An owner or admin must reconnect it on the Connections page."

// Outcome is the result of a request according to its response.
type Outcome int

// The outcomes.
const (
	Succeeded     Outcome = iota
	Rejected              // no side effect, and a retry will not help
	Unauthorized          // no side effect; the credential was rejected
	Throttled             // no side effect; a rate limit was hit
	Uncertain             // a side effect is possible
	Indeterminate         // a side effect is possible, and a retry cannot determine it
)

// Classification is a provider's interpretation of a response.
type Classification struct {
	Outcome Outcome
	// RetryAfter is the delay that the provider requests.
	RetryAfter time.Duration
}

const (
	maxRetryAfter = 40 * 24 * time.Hour // longer than a monthly quota period
	// The maximum bytes of a response in an error's details and message.
	maxDetailBytes, maxMessageBytes = 16 << 10, 300
)

// ClassifyStatus classifies a response by standard HTTP semantics.
func ClassifyStatus(response *Response, now time.Time) Classification {
	if response.Succeeded() {
		return Classification{}
	}
	delay := parseRetryAfter(response.Header, now)
	switch status := response.Status; {
	case status == http.StatusUnauthorized:
		return Classification{Outcome: Unauthorized}
	case status == http.StatusTooManyRequests:
		return Classification{Throttled, delay}
	// A gateway can return any of these, even with Retry-After, after the upstream service has performed the write.
	case status == http.StatusRequestTimeout, status == http.StatusTooEarly, status >= 500 && status != http.StatusNotImplemented:
		return Classification{Uncertain, delay}
	}
	return Classification{Outcome: Rejected}
}

// parseRetryAfter parses seconds or a date.
func parseRetryAfter(header http.Header, now time.Time) time.Duration {
	value := header.Get("Retry-After")
	if at, err := http.ParseTime(value); err == nil {
		return GetDelayUntil(at, header, now)
	}
	return ParseSeconds(value)
}

// GetDelayUntil returns the delay until at, at least one second. It uses the response's Date header, because clocks differ.
func GetDelayUntil(at time.Time, header http.Header, now time.Time) time.Duration {
	if serverNow, err := http.ParseTime(header.Get("Date")); err == nil {
		now = serverNow
	}
	return min(max(at.Sub(now), time.Second), maxRetryAfter)
}

// ParseSeconds parses a delay in seconds. It returns zero for an invalid value.
func ParseSeconds(value string) time.Duration {
	seconds, err := strconv.ParseFloat(strings.TrimSpace(value), 64)
	if err != nil || math.IsNaN(seconds) || seconds <= 0 {
		return 0
	}
	return time.Duration(min(seconds, maxRetryAfter.Seconds()) * float64(time.Second))
}

// checkResponse converts a response to an error for the engine. A response from outside the base URL is not the provider's, so
// it cannot invalidate the credential.
func (c *Call) checkResponse(response *Response, trusted bool) error {
	classify := ClassifyStatus
	if custom := c.Conn.Provider.ClassifyResponse; custom != nil && trusted {
		classify = custom
	}
	classification := classify(response, c.Clock.Now())
	if classification.Outcome == Unauthorized && !trusted {
		classification.Outcome = Rejected
	}
	return c.ToError(response, classification)
}

// ToError returns the error for a classification, or nil if the request succeeded.
func (c *Call) ToError(response *Response, classification Classification) error {
	if classification.Outcome == Succeeded {
		return nil
	}
	failure := apierror.New(ProviderError, "%s answered %d: %s", c.Conn.Alias, response.Status, c.extractErrorMessage(response)).WithDetails(c.buildErrorDetails(response))
	switch {
	case c.Conn.Provider.Raw:
		failure.Code = HTTPError
	case classification.Outcome == Unauthorized:
		failure.Code, failure.Hint = NeedsReauth, ReconnectHint
	case classification.Outcome == Throttled:
		failure.Code = RateLimited
	}
	if classification.RetryAfter > 0 {
		failure.Details["retry_after"] = classification.RetryAfter.Seconds()
	}
	switch {
	case classification.Outcome == Indeterminate && response.mayHaveWritten:
		return &effect.Doubt{Err: failure}
	case classification.Outcome == Uncertain && response.mayHaveWritten:
		return &effect.Unknown{Err: failure, After: classification.RetryAfter}
	case classification.Outcome == Uncertain, classification.Outcome == Throttled:
		return &effect.Retry{Err: failure, After: classification.RetryAfter}
	}
	return failure
}

// extractErrorMessage returns the provider's error text. It redacts before truncating, so that no partial secret remains.
func (c *Call) extractErrorMessage(response *Response) string {
	body := response.Object()
	message := cmp.Or(body.Object("error").String("message"), body.String("message"), body.String("error"), body.Object("error").String("detail"))
	if message == "" && !strings.Contains(response.Header.Get("Content-Type"), "html") && response.IsText() {
		message = response.Text()
	}
	return cmp.Or(truncate(strings.Join(strings.Fields(c.Conn.Redactor.Text(message)), " "), maxMessageBytes), http.StatusText(response.Status))
}

func (c *Call) buildErrorDetails(response *Response) map[string]any {
	details := map[string]any{"status": response.Status, "headers": response.Headers()}
	if len(response.Body) <= maxDetailBytes {
		details["body"] = response.Value()
	} else {
		details["body"] = truncate(c.Conn.Redactor.Text(response.Text()), maxDetailBytes)
	}
	return details
}

// DecodeDetails decodes the details of a failed call. Numbers in the provider's body are
// json.Number, which keeps every digit; Croft's own, such as status, are float64.
func DecodeDetails(encoded json.RawMessage) map[string]any {
	var details map[string]any
	for name, text := range ParseObject(encoded) {
		decoder := json.NewDecoder(bytes.NewReader(text))
		if name == "body" {
			decoder.UseNumber()
		}
		var value any
		_ = decoder.Decode(&value) // Fields returns valid JSON
		if details == nil {
			details = map[string]any{}
		}
		details[name] = value
	}
	return details
}

func truncate(text string, maxBytes int) string {
	if len(text) <= maxBytes {
		return text
	}
	return strings.ToValidUTF8(text[:maxBytes], "") + "…"
}
