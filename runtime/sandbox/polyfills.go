package sandbox

import (
	"slices"
	"strings"
)

// polyfills lists the SDK files that add features missing from goja, with the source substrings that enable each.
var polyfills = []struct {
	file    string
	markers []string
}{
	{"polyfill_date", []string{"new Date", "Date.parse"}},
	{"polyfill_locale", []string{"toLocale", "localeCompare"}},
	{"polyfill_intl", []string{"Intl"}},
	{"polyfill_url", []string{"URL"}},
	{"polyfill_encoding", []string{"TextEncoder", "TextDecoder", "atob", "btoa"}},
	{"polyfill_clone", []string{"structuredClone"}},
	{"polyfill_async", []string{"fromAsync"}},
	{"polyfill_random", []string{"getRandomValues"}},
	{"polyfill_performance", []string{"performance"}},
}

// BuildPrelude returns the imports that precede the SDK's entry: the polyfills that files mention. Each run evaluates its
// whole bundle, so unused polyfills are omitted.
func BuildPrelude(files map[string]string) string {
	prelude := []string{`import "./globals";`}
	for _, polyfill := range polyfills {
		for _, text := range files {
			if slices.ContainsFunc(polyfill.markers, func(marker string) bool { return strings.Contains(text, marker) }) {
				prelude = append(prelude, `import "./`+polyfill.file+`";`)
				break
			}
		}
	}
	return strings.Join(prelude, "")
}
