package providers_test

import (
	"net/http"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"croft/runtime/connector/provider"
)

// providerNow is the provider's clock, which differs from the test's.
var providerNow = time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)

const repo = `{"owner":"acme","repo":"shop",`

var githubCase = &providerCase{
	provider: "github", credential: getBearerToken,
	settings: func(url string) object { return object{"base_url": url, "token": token} },
	reject:   respondWith(401, object{"message": "Bad credentials"}),
	limit: respondWith(403, object{"message": "API rate limit exceeded"}, "Date", providerNow.Format(http.TimeFormat),
		"X-RateLimit-Remaining", "0", "X-RateLimit-Reset", strconv.FormatInt(providerNow.Unix()+90, 10)),
	retryAfter: 90 * time.Second,
	routes: func(f *fakeProvider) {
		list := func(r *request) any {
			if r.query("since") != "" {
				return f.listEffects(object{"id": 9, "body": "<!-- croft:another -->"})
			}
			items, next := f.getPage(r.query("after"))
			if next != "" {
				r.w.Header().Set("Link", `<`+f.URL+`/repositories/1/list>; rel="prev", <`+f.URL+`/repositories/1/list?after=`+next+`>; rel="next"`)
			}
			return items
		}
		f.handleRead("GET /repositories/1/list", list)
		for _, path := range []string{"issues", "pulls", "issues/7/comments"} {
			f.handleRead("GET /repos/acme/shop/"+path, list)
			f.handleWrite("POST /repos/acme/shop/"+path, func(r *request) any {
				return statusResponse{201, f.recordEffect("", object{"id": 1, "body": r.json["body"]})}
			})
		}
		f.handleRead("GET /repos/acme/shop/{kind}/7", func(*request) any { return object{"id": 1} })
		f.handleWrite("PATCH /repos/acme/shop/issues/7", func(r *request) any { return f.recordEffect(string(r.body), object{"id": 1}) })
		f.handleRead("GET /user", func(*request) any { return object{"login": "acme"} })
	},
	examples: []example{
		{"list_issues", repo + `"labels":["bug","urgent"]}`, firstPage, paginated},
		{"list_comments", repo + `"issue_number":7}`, firstPage, paginated},
		{"list_pull_requests", repo + `"state":"all"}`, firstPage, paginated},
		{"get_issue", repo + `"issue_number":7}`, `{"id":1}`, newReadMethod},
		{"get_pull_request", repo + `"pull_number":7}`, `{"id":1}`, newReadMethod},
		{"create_issue", repo + `"title":"Broken"}`, `{"id":1}`, resolvedIfWritten},
		{"create_comment", repo + `"issue_number":7,"body":"Fixed"}`, `{"id":1}`, resolvedIfWritten},
		{"create_pull_request", repo + `"title":"Fix","head":"fix","base":"main"}`, `{"id":1}`, resolvedIfWritten},
		{"update_issue", repo + `"issue_number":7,"state":"closed"}`, `{"id":1}`, alwaysResolved},
		newRequestExample(unresolvable),
	},
}

func TestGitHubRefusals(t *testing.T) {
	fixture, f := startFake(t, githubCase)
	step := githubCase.newStep(fixture, githubCase.examples[0])
	for delay, header := range map[time.Duration][]string{5 * time.Second: {"Retry-After", "5"}, time.Minute: {"X-RateLimit-Remaining", "40", "X-RateLimit-Reset", "99999999999"}} {
		f.stubNextResponse(403, object{"message": "You have exceeded a secondary rate limit."}, header...)
		_, err := step.Perform()
		require.Equal(t, delay, requireRetry(t, err))
	}
	f.stubNextResponse(403, object{"message": "Resource not accessible by personal access token"})
	_, err := step.Perform()
	requireCode(t, provider.ProviderError, err)
	require.Equal(t, "bug,urgent", f.getLastRequest().query("labels"))
}
