package providers_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"croft/runtime/effect"
)

const mailArguments = `{"to":"Owner <owner@example.com>","bcc":["audit@example.com"],"subject":"März","text":"Hi","attachments":[FILE]}`

var microsoftCase = &providerCase{
	provider: "microsoft", credential: getBearerToken,
	settings: func(url string) object { return object{"base_url": url, "access_token": token} },
	reject:   respondWith(401, object{"error": object{"code": "InvalidAuthenticationToken", "message": "Lifetime validation failed."}}),
	limit:    respondWith(429, object{"error": object{"code": "TooManyRequests"}}, "Retry-After", "10"), retryAfter: 10 * time.Second,
	routes: func(f *fakeProvider) {
		list := func(r *request) any {
			items, next := f.getPage(r.query("$skip"))
			if next == "" {
				return object{"value": items}
			}
			return object{"value": items, "@odata.nextLink": f.URL + r.URL.Path + "?%24skip=" + next}
		}
		f.handleRead("GET /me", func(*request) any { return object{"id": "u1"} })
		f.handleRead("GET /me/mailFolders/inbox/messages", list)
		f.handleRead("GET /me/calendarView", list)
		f.handleRead("POST /me/messages", func(r *request) any {
			assert.Equal(f.t, `IdType="ImmutableId"`, r.Header.Get("Prefer"))
			assert.Contains(f.t, string(r.body), `"toRecipients":[{"emailAddress":{"address":"owner@example.com","name":"Owner"}}]`)
			assert.Contains(f.t, string(r.body), `"contentBytes":"YSxiCjEsMgo="`)
			return statusResponse{201, object{"id": "AA=="}}
		})
		f.handleWrite("POST /me/messages/{id}/send", func(*request) any {
			f.recordEffect("", object{})
			return statusResponse{202, nil}
		})
		f.handleRead("GET /me/messages/{id}", func(r *request) any { return object{"id": r.PathValue("id"), "isDraft": len(f.effects) == 0} })
		f.handleWrite("POST /me/events", func(r *request) any { return f.recordEffect(r.json["transactionId"].(string), object{"id": "e1"}) })
	},
	examples: []example{
		{"mail_list", `{"search":"tea","top":2}`, firstPage, paginated},
		{"calendar_list", `{"startDateTime":"2027-01-01T00:00:00Z","endDateTime":"2027-02-01T00:00:00Z"}`, firstPage, paginated},
		{"mail_get", `{"id":"AA=="}`, `{"id":"AA=="}`, newReadMethod},
		{"mail_send", mailArguments, `{"id":"AA=="}`, resolvedIfWritten},
		{"calendar_create", `{"subject":"Tea","start":{},"end":{}}`, `{"id":"e1"}`, alwaysResolved},
		newRequestExample(unresolvable),
	},
}

func TestAMailWithNoRecordedDraftWasNotSent(t *testing.T) {
	fixture, f := startFake(t, microsoftCase)
	_, err := microsoftCase.newStep(fixture, example{method: "mail_send", args: mailArguments}).Resolve()
	require.NoError(t, err)
	require.Equal(t, 1, f.countEffects())

	fixture.MustCall("microsoft.mail_list", `{"search":"say \"tea\"","top":2}`)
	require.Equal(t, `"say \"tea\""2`, f.getLastRequest().query("$search")+f.getLastRequest().query("$top"))
}

func TestRejectedTransactionIDIsInDoubt(t *testing.T) {
	fixture, f := startFake(t, microsoftCase)
	f.stubNextResponse(400, object{"error": object{"code": "ErrorDuplicateTransactionId"}})
	_, err := fixture.NewStep("microsoft.calendar_create", `{"subject":"Tea","start":{},"end":{}}`).Resolve()
	requireErrorType[*effect.Doubt](t, err)
}
