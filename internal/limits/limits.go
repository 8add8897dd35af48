// Package limits owns the size limits that several packages enforce.
package limits

import (
	"bytes"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"

	"croft/internal/apierror"
)

const (
	// MB is the unit in which limits are stated.
	MB = 1 << 20
	// Value bounds a document, a step's input or result, and a webhook body.
	Value = 5 * MB
	// File bounds a stored file.
	File = 100 * MB
	// Nesting bounds the depth of JSON.
	Nesting = 200
)

// CheckValue returns an error if JSON text is too large or too deeply nested. label names the value in the message.
func CheckValue(label string, text []byte) error {
	if len(text) > Value {
		if size := GetUnescapedSize(text); size > Value {
			return apierror.Limit("%s is %.1f MB; the limit is %d MB", label, float64(size)/MB, Value/MB)
		}
	}
	return CheckNesting(label, text)
}

// GetUnescapedSize returns the size of JSON text, counting each escape sequence as the UTF-8 bytes that it stands for.
func GetUnescapedSize(text []byte) int {
	size := len(text)
	for {
		_, escape, found := bytes.Cut(text, []byte(`\`))
		switch {
		case !found || len(escape) == 0:
			return size
		case escape[0] == 'u' && len(escape) >= len("uXXXX"):
			unit, _ := strconv.ParseUint(string(escape[1:5]), 16, 16) // valid JSON has four hex digits here
			length := utf8.RuneLen(rune(unit))
			if utf16.IsSurrogate(rune(unit)) {
				length = utf8.UTFMax / 2
			}
			size, text = size-len(`\uXXXX`)+length, escape[5:]
		default:
			size, text = size-1, escape[1:]
		}
	}
}

// CheckNesting refuses JSON text that is nested too deeply, without parsing it.
func CheckNesting(label string, text []byte) error {
	depth, quoted := 0, false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case quoted:
		case c == '[' || c == '{':
			if depth++; depth > Nesting {
				return NewNestingError(label)
			}
		case c == ']' || c == '}':
			depth--
		}
	}
	return nil
}

// NewNestingError is the error for a value past the nesting limit.
func NewNestingError(label string) *apierror.Error {
	return apierror.Limit("%s is nested past the limit of %d levels", label, Nesting)
}
