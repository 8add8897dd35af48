package sandbox_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"croft/runtime/sandbox"
)

func TestUnsupportedOptionErrorListsAlternatives(t *testing.T) {
	for expression, message := range map[string]string{
		`(1).toLocaleString("es-ES")`:                                    "en-US, en-GB, en-CA, de-DE, fr-FR, sv-SE, ja-JP",
		`new Date().toLocaleDateString(["en-AU", "en"])`:                 `"en-AU" is not supported`,
		`"a".localeCompare("b", "de-u-co-phonebk")`:                      "is not supported",
		`"I".toLocaleLowerCase("tr")`:                                    `"tr" is not supported`,
		`(1).toLocaleString("en", { notation: "scientific" })`:           "standard, compact",
		`(1).toLocaleString("en", { style: "currency" })`:                "three letters",
		`new Intl.DateTimeFormat("ja", { calendar: "japanese" })`:        "gregory",
		`new Intl.DateTimeFormat("en", { era: "long" })`:                 "era is not supported",
		`new Intl.DateTimeFormat("en", { timeZoneName: "longGeneric" })`: "short, long, shortOffset, longOffset",
		`new Intl.Collator("en", { caseFirst: "upper" })`:                "caseFirst",
		`new Intl.Segmenter()`:                                           "Intl has NumberFormat",
	} {
		failure := sandbox.InProcess(bundle(t, "", "return "+expression))(newBegin(t, nil)).End.Failure
		require.NotNil(t, failure, expression)
		assert.Contains(t, failure.Message, "RangeError")
		assert.Contains(t, failure.Message, message)
		assert.Equal(t, 2, failure.Line)
	}
}

func TestPolyfillsSeeOnlyTheSeedAndTheClock(t *testing.T) {
	random := sandbox.InProcess(bundle(t, "", `return crypto.getRandomValues(new Uint8Array(16));`))
	start := newBegin(t, nil)
	first := requireOutput(t, random(start))
	assert.Equal(t, first, requireOutput(t, random(start)))
	start.Seed[0]++
	assert.NotEqual(t, first, requireOutput(t, random(start)))

	assert.JSONEq(t, `["1/1/1970", 0]`, runBody(t, `return [new Intl.DateTimeFormat().format(), performance.now()];`, nil))
}

func TestUnusedPolyfillsStayOutOfTheBundle(t *testing.T) {
	assert.NotContains(t, bundle(t, "", `return Date.now();`).Code, "polyfill")
	code := bundle(t, "", `return btoa("a");`).Code
	assert.Contains(t, code, "polyfill_encoding")
	assert.NotContains(t, code, "polyfill_url")
}
