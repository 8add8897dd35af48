package intl

import (
	"strconv"
	"strings"
)

// decimal is 0.digits × 10^point. ICU rounds the digits that JavaScript prints, not the double, so 1.005 gives 1.01.
type decimal struct {
	negative bool
	// digits has no zero at either end.
	digits string
	point  int
	// special is "NaN" or "Infinity" for those.
	special string
}

func parseDecimal(text string) (d decimal) {
	text, d.negative = strings.CutPrefix(text, "-")
	if text == "NaN" || text == "Infinity" {
		d.special = text
		return d
	}
	mantissa, power, _ := strings.Cut(text, "e")
	whole, fraction, _ := strings.Cut(mantissa, ".")
	exponent, _ := strconv.Atoi(power) // none is zero
	significant := strings.TrimLeft(whole+fraction, "0")
	d.digits = strings.TrimRight(significant, "0")
	d.point = len(significant) - len(fraction)
	return d.shift(exponent)
}

func (d decimal) isZero() bool { return d.digits == "" && d.special == "" }

// shift multiplies by a power of ten.
func (d decimal) shift(power int) decimal {
	if d.point += power; d.digits == "" {
		d.point = 1
	}
	return d
}

var roundingModes = []string{"halfExpand", "ceil", "floor", "expand", "trunc", "halfCeil", "halfFloor", "halfTrunc", "halfEven"}

// round rounds to the given number of decimal places.
func (d decimal) round(places int, mode string) decimal {
	keep := d.point + places
	if keep >= len(d.digits) || d.digits == "" {
		return d
	}
	kept, dropped := d.digits[:max(keep, 0)], "0"
	if keep >= 0 {
		dropped = d.digits[keep:]
	}
	direction, onlyTies := strings.CutPrefix(strings.ToLower(mode), "half")
	away := direction == "expand" || direction == "ceil" && !d.negative || direction == "floor" && d.negative ||
		direction == "even" && kept != "" && kept[len(kept)-1]%2 == 1
	if onlyTies && dropped != "5" {
		away = dropped > "5"
	}
	switch stem := strings.TrimRight(kept, "9"); {
	case !away:
		d.digits = strings.TrimRight(kept, "0")
	case stem == "":
		d.digits, d.point = "1", max(d.point, -places)+1
	default:
		d.digits = stem[:len(stem)-1] + string(stem[len(stem)-1]+1)
	}
	return d.shift(0)
}

// displayDecimal is a rounded number with its integer and fraction digits as displayed.
type displayDecimal struct {
	decimal
	whole, fraction string
}

func (d decimal) toDisplay(minimumPlaces int) displayDecimal {
	padded := repeatZeros(1-d.point) + d.digits + repeatZeros(d.point-len(d.digits))
	whole, fraction := padded[:max(d.point, 1)], padded[max(d.point, 1):]
	return displayDecimal{d, whole, fraction + repeatZeros(minimumPlaces-len(fraction))}
}

func repeatZeros(count int) string { return strings.Repeat("0", max(count, 0)) }
