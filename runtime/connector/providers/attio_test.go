package providers_test

import (
	"fmt"
	"net/http"
	"time"

	"github.com/stretchr/testify/assert"
)

var attioCase = &providerCase{
	provider: "attio", key: "api_key", credential: getBearerToken,
	settings: func(url string) object { return object{"base_url": url, "api_key": token} },
	reject:   respondWith(401, object{"status_code": 401, "type": "auth_error", "message": "The API Key provided was not recognised."}),
	limit: respondWith(429, object{"code": "rate_limit_exceeded"},
		"Date", providerNow.Format(http.TimeFormat), "Retry-After", providerNow.Add(3*time.Second).Format(http.TimeFormat)),
	retryAfter: 3 * time.Second,
	routes: func(f *fakeProvider) {
		page := func(offset string) any {
			items, _ := f.getPage(offset)
			return object{"data": items}
		}
		f.handleRead("GET /v2/self", func(*request) any { return object{"active": true} })
		f.handleRead("POST /v2/objects/people/records/query", func(r *request) any { return page(fmt.Sprint(r.json["offset"])) })
		f.handleRead("GET /v2/notes", func(r *request) any { return page(r.query("offset")) })
		f.handleRead("GET /v2/objects/people/records/r1", func(*request) any { return object{"data": object{"values": object{"age": 3}}} })
		f.handleWrite("PUT /v2/objects/people/records", func(r *request) any {
			assert.Equal(f.t, "matching_attribute=email_addresses", r.URL.RawQuery)
			return f.recordEffect(string(r.body), r.json)
		})
		f.handleWrite("POST /v2/notes", func(r *request) any { return f.recordEffect("", r.json) })
	},
	examples: []example{
		{"query_records", `{"object":"people","filter":{"name":"Acme"},"limit":2}`, firstPage, paginated},
		{"list_notes", `{"limit":2}`, firstPage, paginated},
		{"get_record", `{"object":"people","record_id":"r1"}`, `{"values":{"age":3}}`, newReadMethod},
		{"assert_record", `{"object":"people","matching_attribute":"email_addresses","values":{"age":3}}`, `{"values":{"age":3}}`, alwaysResolved},
		{"create_note", `{"parent_object":"people","parent_record_id":"r1","title":"Call","content":"*a*"}`, `{"title":"Call","format":"plaintext"}`, unresolvable},
		newRequestExample(unresolvable),
	},
}
