package intl

import (
	"cmp"
	"strings"
)

// pattern is literal text with fields: {type} for one to fill in, or {type:text}.
type pattern string

// toParts splits the pattern, and replaces the named field with fill.
func (p pattern) toParts(field string, fill ...Part) (parts []Part) {
	for rest := string(p); rest != ""; {
		var literal, inside string
		literal, rest, _ = strings.Cut(rest, "{")
		inside, rest, _ = strings.Cut(rest, "}")
		if literal != "" {
			parts = append(parts, Part{Type: "literal", Value: literal})
		}
		if kind, text, _ := strings.Cut(inside, ":"); inside != "" && kind == field {
			parts = append(parts, fill...)
		} else if inside != "" {
			parts = append(parts, Part{Type: kind, Value: text})
		}
	}
	return parts
}

func (p pattern) replace(old, replacement string) pattern {
	return pattern(strings.ReplaceAll(string(p), old, replacement))
}

// plurals has a pattern for "other", and for each plural form that differs from it.
type plurals map[string]pattern

func (p plurals) wrapNumber(form string, number []Part) []Part {
	return cmp.Or(p[form], p["other"]).toParts("number", number...)
}
