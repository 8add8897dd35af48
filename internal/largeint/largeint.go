// Package largeint handles JSON integers that a JavaScript number cannot hold exactly.
// Croft gives them to JavaScript as strings of their digits.
package largeint

import (
	"strings"
)

// maxExact is 2^53, past which float64 skips integers.
const maxExact = "9007199254740992"

// Matches reports whether text is a JSON integer whose magnitude is past 2^53.
func Matches(text string) bool {
	digits := strings.TrimPrefix(text, "-")
	isLarge := len(digits) > len(maxExact) || len(digits) == len(maxExact) && digits > maxExact
	return isLarge && digits[0] != '0' && strings.Trim(digits, "0123456789") == ""
}

// Quote turns each large integer in valid JSON into a string. It returns text itself if there is none.
func Quote(text []byte) []byte {
	var quoted []byte
	copied := 0
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '"':
			for i++; i < len(text) && text[i] != '"'; i++ {
				if text[i] == '\\' {
					i++
				}
			}
		case c == '-' || '0' <= c && c <= '9':
			start := i
			for i+1 < len(text) && strings.IndexByte("0123456789.eE+-", text[i+1]) >= 0 {
				i++
			}
			if number := text[start : i+1]; len(number) >= len(maxExact) && Matches(string(number)) {
				quoted = append(append(append(append(quoted, text[copied:start]...), '"'), number...), '"')
				copied = i + 1
			}
		}
	}
	if quoted == nil {
		return text
	}
	return append(quoted, text[copied:]...)
}
