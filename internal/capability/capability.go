// Package capability owns the form of the tokens in hook and webhook URLs, so that every layer can mask them.
package capability

// The prefixes of the tokens.
const (
	HookPrefix    = "crhk_"
	WebhookPrefix = "crwh_"
)

// Pattern is a regular expression for a token, with its prefix as the first group.
const Pattern = `(` + HookPrefix + `|` + WebhookPrefix + `)[\w-]+`
