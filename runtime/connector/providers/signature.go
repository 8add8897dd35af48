package providers

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"slices"
	"strconv"
	"strings"
	"time"

	"croft/internal/apierror"
	"croft/runtime/connector/provider"
)

// timestampTolerance is the maximum clock difference for a signed timestamp, as in Stripe, Slack and Standard Webhooks.
const timestampTolerance = 5 * time.Minute

var errSignatureMismatch = apierror.New(provider.BadSignature, "the webhook's signature is missing or does not match its body").
	WithHint("Check that the connection's webhook_secret is the one that the sender signs with.")

func sign(key []byte, prefix string, body []byte) []byte {
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(prefix))
	mac.Write(body)
	return mac.Sum(nil)
}

func signHex(webhook provider.Webhook, prefix string) string {
	return hex.EncodeToString(sign([]byte(webhook.Secret), prefix, webhook.Body))
}

// matchesSignature reports whether one of offered equals expected, in constant time.
func matchesSignature(expected string, offered ...string) bool {
	return slices.ContainsFunc(offered, func(signature string) bool { return hmac.Equal([]byte(signature), []byte(expected)) })
}

// checkSignedTimestamp accepts a webhook whose signature matched and whose timestamp, in Unix seconds, is recent.
func checkSignedTimestamp(webhook provider.Webhook, matched bool, timestamp string) error {
	seconds, err := strconv.ParseInt(timestamp, 10, 64)
	if !matched || err != nil {
		return errSignatureMismatch
	}
	if webhook.Now.Sub(time.Unix(seconds, 0)).Abs() > timestampTolerance {
		return apierror.New(provider.BadSignature, "the webhook was signed more than five minutes from now").
			WithHint("It may be a replay. If not, check the clocks of the sender and of this server.")
	}
	return nil
}

// getStandardWebhookKeys returns the candidate keys for secret. Without the whsec_ prefix, the reference libraries still
// decode base64, but custom senders use the raw text.
func getStandardWebhookKeys(secret string) (keys [][]byte) {
	encoded, prefixed := strings.CutPrefix(secret, "whsec_")
	if key, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(encoded, "=")); err == nil && len(key) > 0 {
		keys = append(keys, key)
	}
	if !prefixed {
		keys = append(keys, []byte(secret))
	}
	return keys
}

func verifyStandardWebhook(webhook provider.Webhook) (provider.Delivery, error) {
	id, timestamp := webhook.Header.Get("Webhook-Id"), webhook.Header.Get("Webhook-Timestamp")
	matched := slices.ContainsFunc(getStandardWebhookKeys(webhook.Secret), func(key []byte) bool {
		expected := "v1," + base64.StdEncoding.EncodeToString(sign(key, id+"."+timestamp+".", webhook.Body))
		return matchesSignature(expected, strings.Fields(webhook.Header.Get("Webhook-Signature"))...)
	})
	return provider.Delivery{ID: id}, checkSignedTimestamp(webhook, matched && id != "", timestamp)
}
