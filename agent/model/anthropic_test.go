package model

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
)

func TestTruncatedReplyDoesNotEndInThinking(t *testing.T) {
	var api anthropic
	for _, event := range []string{
		`{"type":"content_block_start","content_block":{"type":"text","text":"First"}}`,
		`{"type":"content_block_start","content_block":{"type":"thinking","thinking":"Next","signature":"s"}}`,
		`{"type":"content_block_start","content_block":{"type":"redacted_thinking","data":"d"}}`,
		`{"type":"content_block_start","content_block":{"type":"tool_use","id":"a","name":"bash","input":{}}}`,
		`{"type":"message_delta","delta":{"stop_reason":"max_tokens"}}`,
	} {
		_, err := api.handleEvent([]byte(event), func(Delta) {})
		require.NoError(t, err)
	}
	blocks := api.buildReply().Blocks
	require.Len(t, blocks, 1)
	assert.JSONEq(t, `{"type":"text","text":"First"}`, string(blocks[0]))
}

func TestOnlyAResultOfTextIsMarkedAsAnError(t *testing.T) {
	body, err := json.Marshal(toAnthropicMessages([]Message{{Assistant: true, Calls: []Call{
		{ID: "a", Failed: true, Result: "no"},
		{ID: "b", Failed: true, Result: "no", Media: []Media{{Type: "image/png"}}},
	}}}))
	require.NoError(t, err)
	assert.Equal(t, "[true,false]", gjson.GetBytes(body, "1.content.#.is_error").Raw)
}
