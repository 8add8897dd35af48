// Package logging configures the server's log, and redacts any secret that reaches it.
package logging

import (
	"fmt"
	"io"
	"log/slog"
	"regexp"
)

// secretPatterns match secrets. Redaction keeps only the first group of a match.
var secretPatterns = []*regexp.Regexp{
	regexp.MustCompile(`(crhk_|crwh_|croft_(?:key|session|client|access|refresh)_)[\w-]+`),
	regexp.MustCompile(`(/(?:signin/link|claim|invite|share|uploads)/)[\w.~-]{20,}`),
	// Another service's URL may hold a secret anywhere but in its host.
	regexp.MustCompile(`(://)[^\s/"]+@`),
	regexp.MustCompile(`(://[^\s/?"]+[/?])[^\s"]+`),
}

// New returns a logger that writes a line for each record: JSON, or else key=value text.
func New(to io.Writer, asJSON bool) *slog.Logger {
	options := &slog.HandlerOptions{ReplaceAttr: redactSecrets}
	if asJSON {
		return slog.New(slog.NewJSONHandler(to, options))
	}
	return slog.New(slog.NewTextHandler(to, options))
}

// redactSecrets is called for each attribute, including the message.
func redactSecrets(_ []string, attr slog.Attr) slog.Attr {
	if kind := attr.Value.Kind(); kind != slog.KindString && kind != slog.KindAny {
		return attr
	}
	text := fmt.Sprint(attr.Value.Any())
	for _, secret := range secretPatterns {
		text = secret.ReplaceAllString(text, "${1}…")
	}
	return slog.String(attr.Key, text)
}
