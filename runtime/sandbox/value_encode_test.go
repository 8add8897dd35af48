package sandbox

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

// Stored step arguments have these escapes, so a change would break the replay of parked runs.
func TestStringEscapesAreStable(t *testing.T) {
	for text, expected := range map[string]string{
		"<é&/\x7f\ufffd>":        "\"<é&/\x7f\ufffd>\"",
		"\"\\\b\f\n\r\t\x00\x1f": `"\"\\\b\f\n\r\t\u0000\u001f"`,
		"<\u2028\b":              `"<\u2028\b"`,
		"\u2029":                 `"\u2029"`,
		"a\xff":                  `"a\ufffd"`,
	} {
		assert.Equal(t, "["+expected, string(appendQuoted([]byte("["), text)))
	}
}
