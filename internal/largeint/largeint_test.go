package largeint

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestQuoteChangesOnlyIntegersPastTheExactRange(t *testing.T) {
	for text, expected := range map[string]string{
		`9007199254740992`: `9007199254740992`,
		`9007199254740993`: `"9007199254740993"`,
		`[-9007199254740993,1, 73112345678901234570]`:        `["-9007199254740993",1, "73112345678901234570"]`,
		`{"7311234567890123457":"a\"7311234567890123457\\"}`: `{"7311234567890123457":"a\"7311234567890123457\\"}`,
		`[0.73112345678901234, 7311234567890123457.5]`:       `[0.73112345678901234, 7311234567890123457.5]`,
		`[7311234567890123457e-9,true]`:                      `[7311234567890123457e-9,true]`,
	} {
		assert.Equal(t, expected, string(Quote([]byte(text))))
	}
}
