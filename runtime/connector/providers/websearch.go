package providers

import (
	"cmp"
	"errors"
	"html"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"croft/runtime/connector/provider"
	"croft/runtime/effect"
)

const maxSearchResults = 20 // Brave's maximum for count

// WebSearch searches with Brave.
var WebSearch = &provider.Provider{
	Name: "web_search", Title: "Web search", Summary: "Search the web with Brave",
	Doc:    "Searches the web with Brave.",
	Switch: true, BaseURL: "https://api.search.brave.com", KeyEnv: "BRAVE_API_KEY",
	Key:      optional("api_key", text).WithDoc("A Brave Search key; by default the server's"),
	Settings: fields{allowedDomains}, Check: checkDomains,
	Prepare: func(connection *provider.Connection, request *http.Request) {
		request.Header.Set("X-Subscription-Token", connection.Token)
		request.Header.Set("Accept", "application/json")
	},
	ClassifyResponse: classifyBraveResponse,
	Test: func(c *call) (any, error) {
		c.Args = args{}.With("query", "example")
		return searchWeb(c)
	},
	// There is no request(): it would bypass allowed_domains, and could use the server's key for other products.
	Methods: []*provider.Method{{
		Name: "search", Doc: "Gives the best results for a query", Safety: provider.Read, Do: searchWeb,
		Args:    fields{required("query", text), optional("domains", list(text)), optional("count", integer).WithDoc("1 to 20; by default 10")},
		Returns: "{ title: string; url: string; snippet: string }[]",
	}},
}

type searchResult struct {
	Title   string `json:"title"`
	URL     string `json:"url"`
	Snippet string `json:"snippet"`
}

func searchWeb(c *call) (any, error) {
	count := c.Args.WithDefault("count", 10).Int("count")
	if count < 1 || count > maxSearchResults {
		return nil, provider.NewFieldError("count", "must be from 1 to %d, got %d", maxSearchResults, count)
	}
	domainFilter, err := getSearchDomains(c)
	if err != nil {
		return nil, err
	}
	query := url.Values{"q": {c.Args.String("query")}, "count": {strconv.Itoa(count)}, "text_decorations": {"false"}, "result_filter": {"web"}}
	if len(domainFilter) > 0 {
		query.Set("count", strconv.Itoa(maxSearchResults)) // some will be dropped below
		// A query has at most 400 characters and 50 words.
		if narrowed := query.Get("q") + " site:" + strings.Join(domainFilter, " OR site:"); len(narrowed) <= 400 && len(strings.Fields(narrowed)) <= 50 {
			query.Set("q", narrowed)
		}
	}
	reply, err := c.FetchObject(provider.Request{Path: "/res/v1/web/search", Query: query})
	if limited, ok := errors.AsType[*effect.Retry](err); ok && limited.After > time.Hour {
		return nil, limited.Err // the monthly quota is exhausted, so fail instead of retrying weeks later
	} else if err != nil {
		return nil, err
	}
	results := []searchResult{}
	for _, found := range reply.Object("web").Objects("results") {
		if address, err := url.Parse(found.String("url")); err == nil && domainFilter.check(address.Hostname()) == nil && len(results) < count {
			results = append(results, searchResult{html.UnescapeString(found.String("title")), found.String("url"), html.UnescapeString(found.String("description"))})
		}
	}
	return results, nil
}

func getSearchDomains(c *call) (domains, error) {
	allowed, _ := parseDomains(c.Conn.Settings, "allowed_domains")
	domainFilter, err := parseDomains(c.Args, "domains")
	if len(domainFilter) == 0 {
		return allowed, err
	}
	for _, domain := range domainFilter {
		if err := allowed.check(domain); err != nil {
			return nil, err
		}
	}
	return domainFilter, nil
}

// classifyBraveResponse parses Brave's rate limit headers, which list one value per window.
func classifyBraveResponse(response *provider.Response, now time.Time) provider.Classification {
	classification := provider.ClassifyStatus(response, now)
	if !response.Succeeded() && response.Object().Object("error").String("code") == "SUBSCRIPTION_TOKEN_INVALID" {
		classification.Outcome = provider.Unauthorized
	}
	if classification.Outcome != provider.Throttled {
		return classification
	}
	window := func(header string, i int) string {
		if values := strings.Split(response.Header.Get(header), ","); i < len(values) {
			return strings.TrimSpace(values[i])
		}
		return ""
	}
	for i := 0; window("X-RateLimit-Reset", i) != ""; i++ {
		// A limit of 0 means unlimited.
		if i == 0 || window("X-RateLimit-Remaining", i) == "0" && window("X-RateLimit-Limit", i) != "0" {
			classification.RetryAfter = max(classification.RetryAfter, provider.ParseSeconds(window("X-RateLimit-Reset", i)))
		}
	}
	classification.RetryAfter = cmp.Or(classification.RetryAfter, time.Second)
	return classification
}
