package intl

import (
	"maps"
	"slices"
	"strings"

	"croft/internal/apierror"
)

type relativeUnit struct {
	Past, Future plurals
	// Idioms has words such as "yesterday", by their number.
	Idioms map[string]string
}

type relativeFormat struct {
	units     map[string]relativeUnit
	idiomatic bool
	number    Formatter
}

func newRelativeFormat(l *locale, o *options) Formatter {
	o.readEnum("numberingSystem", "latn")
	plain := &options{language: o.language, given: map[string]any{"signDisplay": "never"}, resolved: map[string]any{}}
	return relativeFormat{l.Relative[o.readEnum("style", "long", "short", "narrow")], o.readEnum("numeric", "always", "auto") == "auto", newNumberFormat(l, plain)}
}

// Parts takes a number and a unit.
func (f relativeFormat) Parts(args ...string) ([]Part, error) {
	count, name := parseDecimal(args[0]), strings.TrimSuffix(args[1], "s")
	unit, known := f.units[name]
	if !known || count.special != "" {
		return nil, apierror.Invalid("Intl.RelativeTimeFormat takes a finite number and one of %s, not %.40s and %.40q",
			strings.Join(slices.Sorted(maps.Keys(f.units)), ", "), args[0], args[1])
	}
	// ICU treats a number as an integer if it rounds to one at two decimals.
	near := count.round(2, "halfExpand").toDisplay(0)
	key := near.whole
	if near.negative && !near.isZero() {
		key = "-" + key
	}
	if idiom := unit.Idioms[key]; f.idiomatic && idiom != "" && near.fraction == "" {
		return []Part{{Type: "literal", Value: idiom}}, nil
	}
	number, form := f.number.(*numberFormat).format(count)
	for i := range number {
		number[i].Unit = name
	}
	if count.negative {
		return unit.Past.wrapNumber(form, number), nil
	}
	return unit.Future.wrapNumber(form, number), nil
}

// listFormat holds the separators between list items.
type listFormat struct{ Pair, Start, Middle, End string }

func newListFormat(l *locale, o *options) Formatter {
	return l.Lists[o.readEnum("type", "conjunction", "disjunction", "unit")][o.readEnum("style", "long", "short", "narrow")]
}

func (f listFormat) Parts(items ...string) ([]Part, error) {
	parts := []Part{}
	for i, item := range items {
		between := f.Middle
		switch {
		case i == 0:
			between = ""
		case len(items) == 2:
			between = f.Pair
		case i == 1:
			between = f.Start
		case i == len(items)-1:
			between = f.End
		}
		if between != "" {
			parts = append(parts, Part{Type: "literal", Value: between})
		}
		parts = append(parts, Part{Type: "element", Value: item})
	}
	return parts, nil
}
