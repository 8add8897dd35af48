package csvtable

import "strings"

// looksLikeFormula ignores leading apostrophes, so that EscapeFormula is reversible.
func looksLikeFormula(text string) bool {
	text = strings.TrimLeft(text, "'")
	return text != "" && strings.ContainsAny(text[:1], "=+-@\t\r")
}

// EscapeFormula prefixes an apostrophe to text that a spreadsheet would evaluate as a formula.
func EscapeFormula(text string) string {
	if looksLikeFormula(text) {
		return "'" + text
	}
	return text
}

// UnescapeFormula reverses EscapeFormula.
func UnescapeFormula(text string) string {
	if looksLikeFormula(text) {
		return strings.TrimPrefix(text, "'")
	}
	return text
}
