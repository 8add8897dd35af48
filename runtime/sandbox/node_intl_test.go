package sandbox_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

var caseCount = flag.Int("spread", 1200, "how many cases of each kind to compare with Node")

type object = map[string]any

// caseGenerator generates the same cases on every run.
type caseGenerator struct{ *rand.Rand }

func (g caseGenerator) pickOne(values ...any) any { return values[g.IntN(len(values))] }

// maybeSet sets an option in one case out of odds.
func (g caseGenerator) maybeSet(odds int, options object, name string, values ...any) {
	if g.IntN(odds) == 0 {
		options[name] = g.pickOne(values...)
	}
}

// compareGeneratedCases compares an expression of locale, options and value with Node. draw sets the options and returns the
// value.
func compareGeneratedCases(t *testing.T, expression string, draw func(g caseGenerator, options object) any) {
	t.Helper()
	g := caseGenerator{rand.New(rand.NewPCG(1, 2))}
	cases := make([][3]any, *caseCount)
	for i := range cases {
		options := object{}
		cases[i] = [3]any{g.pickOne("en-US", "en-GB", "en-CA", "de-DE", "fr-FR", "sv-SE", "ja-JP", g.pickOne("en", "de", "fr", "sv", "ja")), options, draw(g, options)}
	}
	compareWithNode(t, "return Promise.all(input.map(([locale, options, value]) => describe(() => "+expression+")));", cases)
}

// drawNumber returns a string for JavaScript's Number.
func (g caseGenerator) drawNumber() any {
	sign := g.pickOne("", "", "-")
	if g.IntN(3) == 0 {
		return fmt.Sprint(sign, g.pickOne("0", "1", "2", "1.005", "0.5", "2.5", "1000", "1e6", "2e9", "999999", "999.9996", "0.00004", "1e17", "NaN", "Infinity"))
	}
	return fmt.Sprint(sign, g.IntN(g.pickOne(10, 1000, 10_000_000).(int)), "e", g.IntN(14)-6)
}

func TestNumbersAsInNode(t *testing.T) {
	// V8 reads its resolved options back from ICU, and gets these two wrong in some combinations.
	compareGeneratedCases(t, `((f) => [
		(+value).toLocaleString(locale, options), f.formatToParts(+value), { ...f.resolvedOptions(), roundingPriority: 0, currencySign: 0 },
	])(new Intl.NumberFormat(locale, options))`,
		func(g caseGenerator, o object) any {
			switch o["style"] = g.pickOne("decimal", "currency", "currency", "percent", "unit"); o["style"] {
			case "currency":
				o["currency"] = g.pickOne("USD", "usd", "EUR", "GBP", "SEK", "JPY", "CAD", "CHF", "INR", "KWD", "AUD", "BRL", "XOF", "DEM", "BTC")
				g.maybeSet(2, o, "currencyDisplay", "symbol", "narrowSymbol", "code", "name")
				g.maybeSet(4, o, "currencySign", "accounting")
			case "unit":
				o["unit"] = g.pickOne("kilometer", "megabyte", "hour", "day", "celsius", "percent", "liter", "kilometer-per-hour")
				g.maybeSet(2, o, "unitDisplay", "short", "narrow", "long")
			}
			if o["style"] == "decimal" || o["style"] == "currency" && o["currencyDisplay"] != "name" && o["currencySign"] == nil {
				g.maybeSet(3, o, "notation", "compact")
				g.maybeSet(2, o, "compactDisplay", "short", "long")
			}
			g.maybeSet(4, o, "minimumFractionDigits", 0, 1, 2)
			g.maybeSet(3, o, "maximumFractionDigits", 0, 1, 2, 6)
			g.maybeSet(12, o, "minimumSignificantDigits", 1, 3)
			g.maybeSet(8, o, "maximumSignificantDigits", 1, 3, 5)
			g.maybeSet(12, o, "minimumIntegerDigits", 2, 5)
			g.maybeSet(6, o, "useGrouping", true, false, "min2", "auto", "always")
			g.maybeSet(4, o, "signDisplay", "never", "always", "exceptZero", "negative")
			g.maybeSet(5, o, "roundingMode", "ceil", "floor", "expand", "trunc", "halfCeil", "halfFloor", "halfTrunc", "halfEven")
			g.maybeSet(10, o, "trailingZeroDisplay", "stripIfInteger")
			return g.drawNumber()
		})
}

// drawTimestamp returns Unix milliseconds from 1971 to 2050.
func (g caseGenerator) drawTimestamp() int64 {
	return (365+g.Int64N(80*365))*86_400_000 + g.Int64N(86_400_000)
}

func TestDatesAsInNode(t *testing.T) {
	// Node's formatToParts keeps a narrow space before AM that its format does not, and V8 resolves letters of
	// literal text, such as the m of German "um", as fields.
	compareGeneratedCases(t, `[
		new Date(value).toLocaleString(locale, options),
		options.timeStyle ?? new Date(value).toLocaleDateString(locale, options),
		options.dateStyle ?? new Date(value).toLocaleTimeString(locale, options),
		new Intl.DateTimeFormat(locale, options).formatToParts(value).map((part) => part.type + ":" + part.value.replace("\u202f", " ")).join("|"),
		{ ...new Intl.DateTimeFormat(locale, options).resolvedOptions(), day: 0, hour: 0, minute: 0, second: 0 },
	]`, func(g caseGenerator, o object) any {
		if g.IntN(4) == 0 {
			g.maybeSet(1, o, g.pickOne("dateStyle", "timeStyle").(string), "full", "long", "medium", "short")
			g.maybeSet(1, o, g.pickOne("dateStyle", "timeStyle").(string), "full", "long", "medium", "short")
		} else {
			g.maybeSet(3, o, "weekday", "long", "short", "narrow")
			g.maybeSet(2, o, "month", "numeric", "2-digit", "long", "short", "narrow")
			for _, name := range slices.Concat([]string{"year", "day"}, []string{"hour", "minute", "second"}[:g.IntN(4)]) {
				if name != "year" && name != "day" || g.IntN(2) == 0 {
					o[name] = g.pickOne("numeric", "2-digit")
				}
			}
			if o["second"] != nil && (o["weekday"] == nil || o["day"] != nil) {
				g.maybeSet(3, o, "fractionalSecondDigits", 1, 2, 3)
			}
			g.maybeSet(4, o, "timeZoneName", "short", "long", "shortOffset", "longOffset")
		}
		switch {
		case g.IntN(2) == 0:
			g.maybeSet(2, o, "hour12", true, false)
		case o["hour"] != nil || o["timeStyle"] != nil:
			g.maybeSet(2, o, "hourCycle", "h11", "h12", "h23", "h24")
		default: // where toLocaleTimeString adds the hour, V8 takes only the choice of 12 or 24 hours
			g.maybeSet(2, o, "hourCycle", "h23")
		}
		g.maybeSet(2, o, "timeZone", "UTC", "America/New_York", "Europe/London", "Europe/Stockholm", "Asia/Tokyo", "Asia/Kolkata", "Australia/Lord_Howe", "-03:30")
		return g.drawTimestamp()
	})
}

func TestZonesAsInNode(t *testing.T) {
	text, err := os.ReadFile("intl/data/zones.json")
	require.NoError(t, err)
	var zones struct{ Canonical map[string]string }
	require.NoError(t, json.Unmarshal(text, &zones))
	names, next := slices.Sorted(maps.Keys(zones.Canonical)), 0
	compareGeneratedCases(t, `new Date(value).toLocaleString(locale, options)`, func(g caseGenerator, o object) any {
		o["timeZone"], o["timeZoneName"] = names[next%len(names)], g.pickOne("short", "long")
		next++
		return g.drawTimestamp()
	})
}

func TestCollationAsInNode(t *testing.T) {
	pieces := []any{
		"a", "A", "b", "B", "z", "Z", "å", "Ä", "ä", "ö", "o", "é", "E", "e", "ü", "y", "v", "w", "ß", "ss", "ñ", "ø", "ç", "0", "1", "2", "10", "007",
		" ", "-", "_", ".", "'", "@", "&", "/", "(", "あ", "か", "が", "サ", "東", "京", "山", "б", "Ω",
	}
	compareGeneratedCases(t, `[value[0].localeCompare(value[1], locale, options), value.toSorted(new Intl.Collator(locale, options).compare)]`, func(g caseGenerator, o object) any {
		g.maybeSet(3, o, "sensitivity", "base", "accent", "variant")
		g.maybeSet(3, o, "numeric", true, false)
		words := make([]string, 6)
		for i := range words {
			for range 1 + g.IntN(3) {
				words[i] += g.pickOne(pieces...).(string)
			}
		}
		return words
	})
}

func TestWordsAsInNode(t *testing.T) {
	compareGeneratedCases(t, `[
		new Intl.RelativeTimeFormat(locale, options).formatToParts(value.count, value.unit),
		new Intl.ListFormat(locale, { ...options, type: value.list }).format([..."abcde".slice(0, value.length)]),
		new Intl.PluralRules(locale, options).select(value.count),
	]`, func(g caseGenerator, o object) any {
		g.maybeSet(2, o, "style", "long", "short", "narrow")
		g.maybeSet(2, o, "numeric", "auto")
		g.maybeSet(2, o, "type", "ordinal")
		return object{
			"count": g.pickOne(g.IntN(7)-3, g.IntN(250)-125, 1.5, -0.5, 1.001, 2e6), "unit": g.pickOne("second", "minutes", "hour", "day", "days", "week", "month", "quarter", "year"),
			"list": g.pickOne("conjunction", "disjunction", "unit"), "length": g.IntN(6),
		}
	})
}
