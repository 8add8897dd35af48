package account

import (
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"croft/internal/apierror"
)

const (
	maxSlugLength = 48
	maxNameLength = 80
)

var (
	slugPattern = regexp.MustCompile(`^[a-z0-9]+([-_][a-z0-9]+)*$`)
	notSlug     = regexp.MustCompile(`[^a-z0-9]+`)
)

// reservedSlugs are the first path segments of current and planned routes and croft:// URIs. An org with such a slug would
// conflict with the route.
var reservedSlugs = strings.Fields(`
	account admin answer api artifacts assets auth chats claim connect connections croft debug docs
	download events files healthz help hooks invite login logout mcp metrics oauth open operator
	providers sdk search settings share signin signout signup static upload uploads webhooks workspaces`)

// IsReserved reports whether no org may have this slug.
func IsReserved(slug string) bool { return slices.Contains(reservedSlugs, slug) }

func isSlug(text string) bool { return len(text) <= maxSlugLength && slugPattern.MatchString(text) }

// slugify converts name to a slug, or returns fallback if name has no Latin letter or digit.
func slugify(name, fallback string) string {
	unaccented := strings.Map(func(r rune) rune {
		if unicode.Is(unicode.Mn, r) || r == '\'' || r == '’' {
			return -1
		}
		return unicode.ToLower(r)
	}, norm.NFKD.String(name))
	slug := strings.Trim(notSlug.ReplaceAllString(unaccented, "-"), "-")
	const suffixLength = 8
	if slug = strings.TrimRight(slug[:min(len(slug), maxSlugLength-suffixLength)], "-"); slug == "" {
		return fallback
	}
	return slug
}

// normalizeName normalizes and validates a name. kind is "workspace", "org" or "key", for errors.
func normalizeName(kind, name string) (string, error) {
	name = strings.Join(strings.Fields(norm.NFC.String(name)), " ")
	switch {
	case name == "":
		return "", apierror.Invalid("the %s needs a name", kind)
	case utf8.RuneCountInString(name) > maxNameLength:
		return "", apierror.Limit("the %s's name has %d characters, past the limit of %d", kind, utf8.RuneCountInString(name), maxNameLength)
	case !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl):
		return "", apierror.Invalid("the %s's name must be plain text", kind)
	}
	return name, nil
}
