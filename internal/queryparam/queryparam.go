// Package queryparam validates the names in a URL query, so that no filter is silently ignored.
package queryparam

import (
	"maps"
	"net/url"
	"slices"
	"strings"

	"croft/internal/apierror"
)

// Check returns an invalid_argument error if query has a parameter that is repeated or not in allowedNames.
func Check(query url.Values, allowedNames ...string) error {
	for _, name := range slices.Sorted(maps.Keys(query)) {
		if !slices.Contains(allowedNames, name) {
			unknown := apierror.Invalid("unknown query parameter %.40q", name)
			if len(allowedNames) == 0 {
				return unknown.WithHint("This URL takes no query parameters.")
			}
			return unknown.WithHint("This URL takes: %s.", strings.Join(allowedNames, ", "))
		}
		if valueCount := len(query[name]); valueCount > 1 {
			return apierror.Invalid("query parameter %q takes 1 value, got %d", name, valueCount)
		}
	}
	return nil
}
