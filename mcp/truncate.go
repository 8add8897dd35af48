package mcp

import (
	"encoding/json"
	"fmt"
	"unicode/utf8"

	"croft/oauth/account"
)

// maxResultBytes keeps a result under about 20,000 tokens.
const maxResultBytes = 56_000

// textChunk replaces text that is too large for one result.
type textChunk struct {
	Truncated bool `json:"truncated"`
	// Size is the full text's length in bytes.
	Size int    `json:"size"`
	Text string `json:"text"`
	Rest string `json:"rest,omitempty"`
}

// sliceText returns up to size bytes of text from offset, ending on a character boundary. uri is the resource with the full
// text.
func sliceText(text []byte, offset, size int, uri string) textChunk {
	offset = min(offset, len(text))
	end := min(offset+size, len(text))
	for back := 0; back < utf8.UTFMax-1 && end > offset && end < len(text) && !utf8.RuneStart(text[end]); back++ {
		end--
	}
	part := textChunk{Truncated: end < len(text), Size: len(text), Text: string(text[offset:end])}
	if part.Truncated && uri != "" {
		part.Rest = buildRestURI(uri, end)
	}
	return part
}

func buildRestURI(uri string, offset int) string { return fmt.Sprint(uri, "?offset=", offset) }

// truncateValue returns value if it fits in size bytes, and otherwise a textChunk of its start.
func truncateValue(caller account.Identity, value json.RawMessage, size int, uri string) json.RawMessage {
	if len(value) <= size {
		return value
	}
	// Mask before truncating, because a partial URL would not be recognised.
	encoded, _ := marshalJSON(sliceText(maskCapabilities(caller, value), 0, size*3/4, uri))
	return encoded
}
