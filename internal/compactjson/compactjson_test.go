package compactjson

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestMarshalOmitsOptionalEscapesAndKeepsNumbers(t *testing.T) {
	encoded, err := Marshal([]any{"<a>&\u2028\x01\"", json.RawMessage(`{"z": "\u003cb\u00e9", "a": 7311234567890123457, "a": 1.50}`)})
	require.NoError(t, err)
	require.Equal(t, "[\"<a>&\u2028\\u0001\\\"\",{\"z\":\"<bé\",\"a\":7311234567890123457,\"a\":1.50}]", string(encoded))
}
