package providers_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"croft/runtime/connector/provider"
	"croft/runtime/connector/providers"
)

var searchCase = &providerCase{
	provider:   "web_search",
	settings:   func(url string) object { return object{"base_url": url, "api_key": token} },
	credential: func(r *http.Request) string { return r.Header.Get("X-Subscription-Token") },
	reject:     respondWith(422, object{"type": "ErrorResponse", "error": object{"code": "SUBSCRIPTION_TOKEN_INVALID", "detail": "The token is invalid."}}),
	limit:      respondWith(429, nil, "X-RateLimit-Limit", "1, 2000", "X-RateLimit-Remaining", "0, 1985", "X-RateLimit-Reset", "2, 1419704"),
	retryAfter: 2 * time.Second,
	routes: func(f *fakeProvider) {
		f.handleRead("GET /res/v1/web/search", func(r *request) any {
			if r.query("q") == "nothing" {
				return object{"type": "search"}
			}
			return object{"type": "search", "web": object{"results": []object{
				{"title": "Lookalike", "url": "https://notexample.com/", "description": ""},
				{"title": "Tea &amp; cake", "url": "https://docs.example.com/tea", "description": "It&#x27;s good"},
			}}}
		})
	},
	examples: []example{
		{"search", `{"query":"tea","domains":["example.com"]}`, `[{"title":"Tea & cake","url":"https://docs.example.com/tea","snippet":"It's good"}]`, newReadMethod},
		{"search", `{"query":"nothing"}`, `[]`, newReadMethod},
	},
}

func TestSearchStaysInTheAllowedDomains(t *testing.T) {
	fixture, f := startFake(t, searchCase)
	fixture.Env["BRAVE_API_KEY"] = token
	fixture.AddConnection("web_search", object{"base_url": f.URL, "allowed_domains": []string{" https://Example.com/", "*.bücher.example"}})
	requireJSONSubset(t, `[{"title":"Tea & cake"}]`, fixture.MustCall("web_search.search", `{"query":"tea"}`))
	require.Equal(t, "tea site:example.com OR site:xn--bcher-kva.example", f.getLastRequest().query("q"))
	_, err := fixture.Call("web_search.search", `{"query":"tea","domains":["notexample.com"]}`)
	requireCode(t, providers.DomainNotAllowed, err)
}

func TestExhaustedMonthlyQuotaFailsSearch(t *testing.T) {
	fixture, f := startFake(t, searchCase)
	f.stubNextResponse(429, nil, "X-RateLimit-Limit", "1, 2000", "X-RateLimit-Remaining", "1, 0", "X-RateLimit-Reset", "1, 1419704")
	_, err := fixture.Call("web_search.search", `{"query":"tea"}`)
	require.EqualValues(t, 1419704, requireCode(t, provider.RateLimited, err).Details["retry_after"])
}
