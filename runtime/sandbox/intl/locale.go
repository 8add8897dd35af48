package intl

import (
	"embed"
	"encoding/json"
	"slices"
	"strings"
	"sync"

	"croft/internal/apierror"
)

//go:embed data/*.json data/zoneinfo.zip
var files embed.FS

// newLazyLoader returns a function that parses a data file on first use.
func newLazyLoader[T any](name string) func() *T {
	return sync.OnceValue(func() *T {
		value := new(T)
		text, _ := files.ReadFile("data/" + name + ".json") // a missing file fails below
		if err := json.Unmarshal(text, value); err != nil {
			panic(err)
		}
		return value
	})
}

var index = newLazyLoader[struct {
	CLDR    string
	Locales []string
}]("index")

// CLDRVersion is the release that the data was made from.
func CLDRVersion() string { return index().CLDR }

var locales = sync.OnceValue(func() map[string]func() *locale {
	byName := map[string]func() *locale{}
	for _, name := range index().Locales {
		byName[name] = newLazyLoader[locale](name)
	}
	return byName
})

// locale is the content of a data file. Field names here and in the nested types must match its JSON keys.
type locale struct {
	Symbols    struct{ Group, Decimal, NaN, Infinity string }
	Styles     map[string]int // indexes into Layouts
	Layouts    []layout
	Currencies map[string]currency
	// Compact has a step for each power of ten.
	Compact map[string][]compactStep
	// Units is by unit and width, and Relative by width and unit.
	Units    map[string]map[string]plurals
	Relative map[string]map[string]relativeUnit
	// Lists is by type and width.
	Lists map[string]map[string]listFormat

	// HourCycles is by the value of hour12. The next three are by their options' values, joined with commas.
	HourCycles map[string]string
	DateStyles map[string]pattern
	Dates      map[string]struct {
		Pattern pattern
		Column  int
	}
	// Times holds, for each date's Column, the index into Frames of the pattern around that date.
	Times  map[string][]int
	Frames []pattern
	Names  [][]string
	// ZoneNames and Offsets.Zero have a short and a long form.
	ZoneNames [][2]string
	Offsets   struct {
		East, West string
		Zero       [2]string
	}
}

// MatchLocale returns the supported locale for tag, and tag in canonical case.
func MatchLocale(tag string) (name, canonical string, err error) {
	supported := index().Locales
	if tag == "default" { // a common way to request the system locale
		tag = supported[0]
	}
	i := slices.IndexFunc(supported, func(name string) bool {
		return strings.EqualFold(name, tag) || strings.EqualFold(getLanguage(name), tag)
	})
	if i < 0 {
		return "", "", apierror.Invalid("the locale %.40q is not supported; use one of %s, or their bare languages", tag, strings.Join(supported, ", "))
	}
	return supported[i], supported[i][:len(tag)], nil
}

func getLanguage(name string) string {
	language, _, _ := strings.Cut(name, "-")
	return language
}
