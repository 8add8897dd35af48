package capability

import (
	"bytes"
	"regexp"
)

var tokens = regexp.MustCompile(Pattern)

// MaskUnless masks the hook and webhook tokens in text, unless the reader may start and answer runs anyway.
// The length stays the same, so that offsets into the text still hold.
func MaskUnless(mayAct bool, text []byte) []byte {
	if mayAct {
		return text
	}
	return tokens.ReplaceAllFunc(text, func(token []byte) []byte {
		prefix := len(HookPrefix)
		return append(token[:prefix:prefix], bytes.Repeat([]byte("x"), len(token)-prefix)...)
	})
}
