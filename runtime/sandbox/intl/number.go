package intl

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// layout places the sign and the currency or percent sign around a number.
type layout struct{ Standard, Accounting, Compact signPatterns }

// signPatterns holds the patterns for no sign, minus and plus, and then the same three for NaN and Infinity.
type signPatterns [6]pattern

type currency struct {
	Digits int
	Name   plurals
	Signs  map[string]struct {
		Text   string
		Layout int
	}
}

// compactStep gives the power of ten that a number is divided by, and its suffix.
type compactStep struct {
	Shift int
	Forms plurals
}

type numberFormat struct {
	locale    *locale
	language  string
	precision precision
	// scale is the power of ten to multiply by.
	scale int
	signs signPatterns
	// name wraps the number with a unit or currency name.
	name                  plurals
	compact               []compactStep
	grouping, signDisplay string
}

func newNumberFormat(l *locale, o *options) Formatter {
	f := &numberFormat{locale: l, language: o.language, signs: l.Layouts[l.Styles["decimal"]].Standard}
	o.readEnum("numberingSystem", "latn")
	f.signDisplay = o.readEnum("signDisplay", "auto", "never", "always", "exceptZero", "negative")
	compact := o.readEnum("notation", "standard", "compact") == "compact"
	if compact {
		f.compact = l.Compact[o.readEnum("compactDisplay", "short", "long")]
	}
	minPlaces, maxPlaces := 0, 3
	switch o.readEnum("style", "decimal", "currency", "percent", "unit") {
	case "currency":
		minPlaces = f.readCurrency(o)
		maxPlaces = minPlaces
	case "percent":
		f.scale, f.signs, maxPlaces = 2, l.Layouts[l.Styles["percent"]].Standard, 0
	case "unit":
		unit := o.readEnum("unit", append([]string{""}, slices.Sorted(maps.Keys(l.Units))...)...)
		if f.name = l.Units[unit][o.readEnum("unitDisplay", "short", "narrow", "long")]; unit == "" {
			o.setError(`the style "unit" needs a unit, such as "kilometer"`)
		}
	}
	if compact && (f.name != nil || f.scale != 0 || o.resolved["currencySign"] == "accounting") {
		o.setError("compact notation is supported for plain numbers, and for currencies with a symbol or code and the standard sign")
	}
	f.precision = readPrecision(o, minPlaces, maxPlaces, compact)
	f.readGrouping(o)
	return f
}

var currencyCode = regexp.MustCompile(`^[A-Z]{3}$`)

// unknownCurrency has the data for any code that is not listed.
const unknownCurrency = "ZZZ"

// readCurrency returns how many decimals the currency has.
func (f *numberFormat) readCurrency(o *options) int {
	code := strings.ToUpper(o.readString("currency"))
	if o.resolved["currency"] = code; !currencyCode.MatchString(code) {
		o.setError(`the style "currency" needs a currency of three letters, such as "USD", not %.40q`, code)
	}
	data, known := f.locale.Currencies[code]
	if !known {
		data = f.locale.Currencies[unknownCurrency]
	}
	display := o.readEnum("currencyDisplay", "symbol", "narrowSymbol", "code", "name")
	accounting := o.readEnum("currencySign", "standard", "accounting") == "accounting"
	if display == "name" {
		f.name = plurals{}
		for form, name := range data.Name {
			f.name[form] = name.replace(unknownCurrency, code)
		}
		return data.Digits
	}
	sign := data.Signs[display]
	switch layout := f.locale.Layouts[sign.Layout]; {
	case f.compact != nil:
		f.signs, f.compact = layout.Compact, f.locale.Compact["currency"]
	case accounting:
		f.signs = layout.Accounting
	default:
		f.signs = layout.Standard
	}
	for i := range f.signs {
		f.signs[i] = f.signs[i].replace("{currency}", "{currency:"+sign.Text+"}").replace(unknownCurrency, code)
	}
	return data.Digits
}

func (f *numberFormat) readGrouping(o *options) {
	defaultGrouping := "auto"
	if f.compact != nil {
		defaultGrouping = "min2"
	}
	switch {
	case o.readBoolean("useGrouping") == "false":
		o.resolved["useGrouping"] = false
	case o.given["useGrouping"] == true:
		f.grouping, o.resolved["useGrouping"] = "always", "always"
	default:
		f.grouping = o.readEnum("useGrouping", slices.Compact([]string{defaultGrouping, "auto", "always", "min2"})...)
		if f.grouping == "auto" {
			f.grouping = defaultGrouping
		}
	}
}

func (f *numberFormat) Parts(args ...string) ([]Part, error) {
	parts, _ := f.format(parseDecimal(args[0]).shift(f.scale))
	return parts, nil
}

// format also returns the plural form of what it wrote.
func (f *numberFormat) format(d decimal) (parts []Part, form string) {
	number := f.precision.apply(d)
	var step compactStep
	if f.compact != nil && d.special == "" {
		stepOf := func(d decimal) compactStep { return f.compact[min(max(d.point-1, 0), len(f.compact)-1)] }
		step = stepOf(d)
		// 999,999 rounds to 1000K, which is 1M.
		step = stepOf(f.precision.apply(d.shift(-step.Shift)).shift(step.Shift))
		number = f.precision.apply(d.shift(-step.Shift))
	}
	parts, form = f.formatDigits(number), getCardinalForm(f.language, number)
	if step.Forms != nil {
		if number.digits == "1" && number.point == 1 && !number.negative {
			form = "exactlyOne"
		}
		parts = step.Forms.wrapNumber(form, parts)
	}
	signs := f.signs[:3]
	if d.special != "" {
		signs = f.signs[3:]
	}
	parts = signs[f.getSignIndex(number.decimal)].toParts("number", parts...)
	if f.name != nil {
		parts = f.name.wrapNumber(form, parts)
	}
	return parts, form
}

// getSignIndex returns an index into signPatterns.
func (f *numberFormat) getSignIndex(d decimal) int {
	const none, minus, plus = 0, 1, 2
	switch signless := d.isZero() || d.special == "NaN"; {
	case f.signDisplay == "never", signless && (f.signDisplay == "exceptZero" || f.signDisplay == "negative"):
		return none
	case d.negative:
		return minus
	case f.signDisplay == "always" || f.signDisplay == "exceptZero":
		return plus
	}
	return none
}

func (f *numberFormat) formatDigits(number displayDecimal) (parts []Part) {
	symbols := f.locale.Symbols
	switch number.special {
	case "NaN":
		return []Part{{Type: "nan", Value: symbols.NaN}}
	case "Infinity":
		return []Part{{Type: "infinity", Value: symbols.Infinity}}
	}
	whole := repeatZeros(f.precision.minWhole-len(number.whole)) + number.whole
	if f.grouping != "" && (f.grouping != "min2" || len(whole) > 4) {
		for len(whole) > 3 {
			size := cmp.Or(len(whole)%3, 3)
			parts = append(parts, Part{Type: "integer", Value: whole[:size]}, Part{Type: "group", Value: symbols.Group})
			whole = whole[size:]
		}
	}
	parts = append(parts, Part{Type: "integer", Value: whole})
	if number.fraction != "" {
		parts = append(parts, Part{Type: "decimal", Value: symbols.Decimal}, Part{Type: "fraction", Value: number.fraction})
	}
	return parts
}
