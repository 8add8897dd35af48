package providers_test

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"croft/internal/apierror"
	"croft/runtime/connector/provider"
	"croft/runtime/connector/providers"
	"croft/runtime/effect"
)

const scoreSchema = `{"type":"object","properties":{"why":{"type":"string"},"score":{"type":"integer","maximum":5}},"required":["score"]}`

func newAnthropicResponse(text, stop string) object {
	return object{
		"type": "message", "stop_reason": stop, "usage": object{"input_tokens": 7, "cache_read_input_tokens": 4, "output_tokens": 3},
		"content": []object{{"type": "thinking", "thinking": "hm"}, {"type": "text", "text": text}},
	}
}

func newOpenAIResponse(text, stop string) object {
	return object{"choices": []object{{"message": object{"content": text}, "finish_reason": stop}}, "usage": object{"prompt_tokens": 11, "completion_tokens": 3}}
}

func newModelCase(api, path string, response object) *providerCase {
	return &providerCase{
		provider: "ai", variant: api, prefix: "/v1", credential: getBearerToken,
		settings: func(url string) object { return object{"api": api, "model": "m1", "api_key": token, "base_url": url} },
		reject:   respondWith(401, object{"error": object{"type": "authentication_error", "message": "invalid key"}}),
		limit:    respondWith(429, object{"error": object{"type": "rate_limit_error"}}, "Retry-After", "12"), retryAfter: 12 * time.Second,
		routes: func(f *fakeProvider) {
			f.handleRead("POST "+path, func(*request) any { return response })
			f.handleRead("GET /v1/models", func(*request) any { return object{"data": []object{{"id": "m1"}}} })
		},
		examples: []example{
			{"generate", `{"prompt":"Rate it"}`, `{"text":"{\"score\":4}","usage":{"input_tokens":11,"output_tokens":3}}`, newReadMethod},
			{"object", `{"prompt":"Rate it","schema":` + scoreSchema + `}`, `{"score":4}`, newReadMethod},
			{"models", ``, `{"items":[{"id":"m1"}],"next_cursor":null}`, newReadMethod},
			newRequestExample(unresolvable),
		},
	}
}

var (
	anthropicCase = newModelCase("anthropic", "/v1/messages", newAnthropicResponse(`{"score":4}`, "end_turn"))
	openAICase    = newModelCase("openai", "/v1/chat/completions", newOpenAIResponse(`{"score":4}`, "stop"))
)

func TestAnthropicRequest(t *testing.T) {
	fixture, f := startFake(t, anthropicCase)
	planned := fixture.NewStep("ai.object", `{"prompt":"Rate it","schema":`+scoreSchema+`}`).MustPlan()
	_, err := planned.Perform(t.Context(), effect.Attempt{})
	require.NoError(t, err)
	require.EqualValues(t, 14, planned.Tokens())
	require.Equal(t, 10*time.Minute, planned.Timeout)
	require.NotEmpty(t, f.getLastRequest().Header.Get("Anthropic-Version"))
	require.Equal(t,
		`{"format":{"schema":{"additionalProperties":false,"properties":{"why":{"type":"string"},"score":{"type":"integer"}},"required":["score"],"type":"object"},"type":"json_schema"}}`,
		string(provider.ParseObject(f.getLastRequest().body)["output_config"]))

	fixture.MustCall("ai.object", `{"prompt":"Count","schema":{"type":"object","additionalProperties":{"type":"integer"}}}`)
	require.NotContains(t, f.getLastRequest().json, "output_config", "a closed grammar would allow only {}")
}

func TestModelOutputIsValidated(t *testing.T) {
	for c, response := range map[*providerCase]func(text, stop string) object{anthropicCase: newAnthropicResponse, openAICase: newOpenAIResponse} {
		fixture, f := startFake(t, c)
		stops := map[*providerCase][3]string{anthropicCase: {"end_turn", "max_tokens", "refusal"}, openAICase: {"stop", "length", "content_filter"}}[c]
		callModel := func(text, stop string) (string, error) {
			f.stubNextResponse(200, response(text, stop))
			return fixture.Call("ai.object", `{"prompt":"Rate it","schema":`+scoreSchema+`}`)
		}
		result, err := callModel("<think>{hm}</think>\n```json\n{\"score\": 2}\n```", stops[0])
		require.NoError(t, err)
		require.JSONEq(t, `{"score":2}`, result)
		for _, wrong := range []string{`{"score":9}`, `Four!`, ``} {
			_, err = callModel(wrong, stops[0])
			requireErrorType[*effect.Retry](t, err)
			require.Equal(t, providers.InvalidOutput, apierror.GetCode(err))
		}
		_, err = callModel(`{"score":2}`, stops[1])
		requireCode(t, providers.OutputTruncated, err)
		_, err = callModel(``, stops[2])
		requireCode(t, providers.ModelRefused, err)

		f.stubNextResponse(429, json.RawMessage(`{"error":{"code":"insufficient_quota","message":"Check your billing"}}`))
		_, err = fixture.Call("ai.generate", `{"prompt":"Hello"}`)
		requireCode(t, provider.ProviderError, err)
	}
}
