package ui

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"croft/internal/apierror"
	"croft/oauth/account"
)

// Capitalize converts the first letter of text to upper case.
func Capitalize(text string) string {
	first, size := utf8.DecodeRuneInString(text)
	if size == 0 {
		return ""
	}
	return string(unicode.ToUpper(first)) + text[size:]
}

// getInitial returns the first letter of name in upper case.
func getInitial(name string) string {
	first, _ := utf8.DecodeRuneInString(name)
	return string(unicode.ToUpper(first))
}

// FormatError formats apiErr's message and hint as sentences.
func FormatError(apiErr *apierror.Error) string {
	text := apiErr.Message
	first, rest, _ := strings.Cut(text, " ")
	if apiErr.Details["field"] == first {
		text = Humanize(first) + " " + rest
	} else if !strings.ContainsAny(first, "@_") { // an address or an identifier keeps its case
		text = Capitalize(text)
	}
	return strings.TrimSpace(text + ". " + apiErr.Hint)
}

// Truncate limits text to maxLength characters, ending with an ellipsis if it was longer.
func Truncate(text string, maxLength int) string {
	if cut := fmt.Sprintf("%.*s", maxLength, text); len(cut) < len(text) {
		return fmt.Sprintf("%.*s…", maxLength-1, cut)
	}
	return text
}

// EnglishPrinter formats numbers with English digit grouping.
var EnglishPrinter = message.NewPrinter(language.English)

// FormatNumber formats n with thousands separators.
func FormatNumber(n int) string { return EnglishPrinter.Sprint(n) }

// FormatCount returns n with noun, in the plural unless n is 1.
func FormatCount(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return FormatNumber(n) + " " + noun
}

// FormatSize formats a byte count with a unit, such as "1.5 MB".
func FormatSize(bytes int64) string {
	size, units := float64(bytes), []string{"kB", "MB", "GB", "TB"}
	if size < 1024 {
		return FormatCount(int(bytes), "byte")
	}
	for size /= 1024; size >= 1024 && len(units) > 1; size /= 1024 {
		units = units[1:]
	}
	return fmt.Sprintf("%.1f %s", size, units[0])
}

var (
	camelCaseBoundary = regexp.MustCompile(`([a-z0-9])([A-Z][a-z])`)
	acronyms          = []string{"ai", "api", "id", "sku", "tls", "url"}
)

// Humanize turns a name from code into a label: "base_url" and "baseUrl" give "Base URL".
func Humanize(name string) string {
	spaced := camelCaseBoundary.ReplaceAllStringFunc(name, func(boundary string) string { return boundary[:1] + " " + strings.ToLower(boundary[1:]) })
	words := strings.Fields(strings.ReplaceAll(spaced, "_", " "))
	for i, word := range words {
		if slices.Contains(acronyms, word) {
			words[i] = strings.ToUpper(word)
		}
	}
	return Capitalize(strings.Join(words, " "))
}

// JoinHint joins a field's description and its format hint into one text.
func JoinHint(description, formatHint string) string {
	if description == "" || formatHint == "" {
		return description + formatHint
	}
	return strings.TrimSuffix(description, ".") + ". " + formatHint
}

// FormatActor names the author of a change, and the API key if one was used.
func FormatActor(actor account.Actor) string {
	if actor.Key != "" {
		return actor.Email + " with the key " + actor.Key
	}
	return cmp.Or(actor.Email, "Croft")
}
