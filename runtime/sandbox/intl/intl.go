// Package intl implements the formatting and collation of JavaScript's Intl for a fixed set of locales. It rejects options
// that it cannot format as ICU would. It reads only embedded data, and does not depend on goja.
//
// generate/main.ts writes the data. It derives from the Unicode CLDR (see data/LICENSE) and from the IANA time zone database,
// which is in the public domain.
package intl

import (
	"strings"

	lru "github.com/hashicorp/golang-lru/v2"

	"croft/internal/apierror"
)

// Part is an element of the result of formatToParts.
type Part struct {
	Type  string `json:"type"`
	Value string `json:"value"`
	Unit  string `json:"unit,omitempty"`
}

// Formatter is an instance of an Intl class. It is not safe for concurrent use.
type Formatter interface {
	// Parts takes the arguments of the object's format method, as JavaScript's String writes them.
	Parts(args ...string) ([]Part, error)
}

// Request names a class of Intl, and has its constructor's arguments: one locale, and the options as JSON.
type Request struct{ Class, Locale, Options string }

// Service is a formatter with its resolvedOptions.
type Service struct {
	Formatter
	Resolved map[string]any
}

var classes = map[string]func(*locale, *options) Formatter{
	"NumberFormat": newNumberFormat, "DateTimeFormat": newDateFormat,
	"RelativeTimeFormat": newRelativeFormat, "ListFormat": newListFormat, "PluralRules": newPluralRules,
}

// services caches formatters, so that toLocaleString in a loop parses its options once.
var services, _ = lru.New[Request, Service](256)

// New returns the service for a request.
func New(request Request) (Service, error) {
	if service, cached := services.Get(request); cached {
		return service, nil
	}
	construct := classes[request.Class]
	if construct == nil {
		return Service{}, apierror.Invalid("Intl.%s is not supported", request.Class)
	}
	name, o, err := request.parseOptions()
	if err != nil {
		return Service{}, err
	}
	service := Service{construct(locales()[name](), o), o.resolved}
	if o.err == nil {
		services.Add(request, service)
	}
	return service, o.err
}

// Join gives the text of parts.
func Join(parts []Part) string {
	var text strings.Builder
	for _, part := range parts {
		text.WriteString(part.Value)
	}
	return text.String()
}
