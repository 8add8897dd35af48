package intl

import "strings"

// getCardinalForm and getOrdinalForm implement CLDR's plural rules for the supported languages.
func getCardinalForm(language string, n displayDecimal) string {
	switch {
	case n.special != "" || language == "ja":
	case language == "fr" && (n.whole == "0" || n.whole == "1"), n.whole == "1" && n.fraction == "":
		return "one"
	case language == "fr" && n.fraction == "" && strings.HasSuffix(n.whole, "000000"):
		return "many"
	}
	return "other"
}

func getOrdinalForm(language string, n displayDecimal) string {
	ending := ("0" + n.whole)[len(n.whole)-1:]
	switch last := ending[1]; {
	case n.special != "" || strings.Trim(n.fraction, "0") != "" || ending[0] == '1':
	case language == "fr" && n.whole == "1", language == "sv" && (last == '1' || last == '2'):
		return "one"
	case language == "en" && last >= '1' && last <= '3':
		return []string{"one", "two", "few"}[last-'1']
	}
	return "other"
}

type pluralRules struct {
	language  string
	precision precision
	form      func(language string, n displayDecimal) string
}

func newPluralRules(_ *locale, o *options) Formatter {
	rules := pluralRules{o.language, readPrecision(o, 0, 3, false), getCardinalForm}
	if o.readEnum("type", "cardinal", "ordinal") == "ordinal" {
		rules.form = getOrdinalForm
	}
	return rules
}

// Parts gives the number's plural form as its only part.
func (r pluralRules) Parts(args ...string) ([]Part, error) {
	return []Part{{Value: r.form(r.language, r.precision.apply(parseDecimal(args[0])))}}, nil
}
