package intl

// precision is the digit options that NumberFormat and PluralRules share. One pair may be unset;
// with both set, the one that keeps more digits wins.
type precision struct {
	minWhole                       int
	minPlaces, maxPlaces           int
	minSignificant, maxSignificant int
	mode                           string
	stripIfWhole                   bool
}

// readPrecision follows ECMA-402's SetNumberFormatDigitOptions.
func readPrecision(o *options, defaultMin, defaultMax int, compact bool) precision {
	p := precision{
		minWhole:  max(o.readInteger("minimumIntegerDigits", 1, 21), 1),
		minPlaces: o.readInteger("minimumFractionDigits", 0, 100), maxPlaces: o.readInteger("maximumFractionDigits", 0, 100),
		minSignificant: o.readInteger("minimumSignificantDigits", 1, 21), maxSignificant: o.readInteger("maximumSignificantDigits", 1, 21),
		mode:         o.readEnum("roundingMode", roundingModes...),
		stripIfWhole: o.readEnum("trailingZeroDisplay", "auto", "stripIfInteger") != "auto",
	}
	o.readEnum("roundingPriority", "auto")
	o.readEnum("roundingIncrement", "1")
	switch {
	case p.minSignificant != unset || p.maxSignificant != unset:
		p.minPlaces, p.maxPlaces, p.minSignificant = unset, unset, max(p.minSignificant, 1)
		if p.maxSignificant == unset {
			p.maxSignificant = 21
		}
	case p.minPlaces == unset && p.maxPlaces == unset && compact:
		p.minPlaces, p.maxPlaces, p.minSignificant, p.maxSignificant = 0, 0, 1, 2
		o.resolved["roundingPriority"] = "morePrecision"
	case p.minPlaces == unset && p.maxPlaces == unset:
		p.minPlaces, p.maxPlaces = defaultMin, defaultMax
	case p.minPlaces == unset:
		p.minPlaces = min(defaultMin, p.maxPlaces)
	case p.maxPlaces == unset:
		p.maxPlaces = max(defaultMax, p.minPlaces)
	}
	if p.minPlaces > p.maxPlaces || p.minSignificant > p.maxSignificant {
		o.setError("a minimum number of digits is above its maximum")
	}
	for name, value := range map[string]int{
		"roundingIncrement": 1, "minimumIntegerDigits": p.minWhole, "minimumFractionDigits": p.minPlaces, "maximumFractionDigits": p.maxPlaces,
		"minimumSignificantDigits": p.minSignificant, "maximumSignificantDigits": p.maxSignificant,
	} {
		if value != unset {
			o.resolved[name] = value
		}
	}
	return p
}

func (p precision) apply(d decimal) displayDecimal {
	places := p.maxPlaces
	if p.maxSignificant != unset && (p.maxPlaces == unset || p.maxSignificant-d.point > places) {
		places = p.maxSignificant - d.point
	}
	d = d.round(places, p.mode)
	switch {
	case p.stripIfWhole && len(d.digits) <= d.point:
		return d.toDisplay(0)
	case p.minPlaces == unset:
		return d.toDisplay(p.minSignificant - d.point)
	}
	return d.toDisplay(p.minPlaces)
}
