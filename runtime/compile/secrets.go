package compile

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/microsoft/typescript-go/croft/report"
)

// Each pattern starts with a literal, which regexp searches for much faster.
var secretPatterns = sync.OnceValue(func() (patterns []*regexp.Regexp) {
	for _, pattern := range []string{
		`k_(?:live|test)_\w{16,}`, `whsec_[\w+/]{16,}`, // Stripe, after an s or an r
		`xox[abpers]-[\w-]{10,}`, `hooks\.slack\.com/services/T\w+/\w+/\w{16,}`,
		`gh[pousr]_\w{30,}`, `github_pat_\w{30,}`,
		`sk-(?:ant-|proj-)[\w-]{20,}`, `sk-[A-Za-z0-9]{32,}`,
		`AKIA[A-Z0-9]{16}\b`, `AIza[\w-]{35}`,
		`-----BEGIN [A-Z ]*PRIVATE KEY-----(?:\s|\\n)+[\w+/]{20}`,
		`Bearer [\w.~+/-]{20,}`,
	} {
		patterns = append(patterns, regexp.MustCompile(pattern))
	}
	for _, name := range []string{"api_key", "API_KEY", "apiKey", "Api-Key", "api-key", "ecret", "SECRET", "oken", "TOKEN", "assword", "PASSWORD"} {
		patterns = append(patterns, regexp.MustCompile(name+`["']?\s*[:=]\s*["'\x60][\w.+/=!@#%^&*-]{16,}["'\x60]`))
	}
	return patterns
})

// lintSecrets finds credentials in any file, including comments. Its lints never quote them.
func lintSecrets(files map[string]string) (lints []Diagnostic) {
	for _, path := range slices.Sorted(maps.Keys(files)) {
		text, lines := files[path], map[int]bool{}
		for _, pattern := range secretPatterns() {
			for _, match := range pattern.FindAllStringIndex(text, report.MaxDiagnostics) {
				if len(lints) == report.MaxDiagnostics {
					return lints
				}
				if !strings.ContainsAny(text[match[0]:match[1]], "0123456789") { // a placeholder, or a name
					continue
				}
				before := text[:match[0]]
				at := report.Location{File: path, Line: strings.Count(before, "\n") + 1, Column: utf8.RuneCountInString(before[strings.LastIndex(before, "\n")+1:]) + 1}
				if !lines[at.Line] {
					lines[at.Line] = true
					lints = append(lints, at.Diagnostic("secret_in_source", "this looks like a key or a password, and everyone who can read the workflow or its versions sees it",
						"Have a person put it in a connection, which adds it to each call, and replace the key if it was real."))
				}
			}
		}
	}
	return lints
}
