package providers_test

import (
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"croft/internal/testtool"
	"croft/runtime/connector/connectortest"
	"croft/runtime/connector/provider"
	"croft/runtime/effect"
)

const firstPage = `{"items":[{"id":"1"},{"id":"2"}]}`

var stripeCase = &providerCase{
	provider: "stripe", key: "api_key", credential: getBearerToken,
	settings: func(url string) object { return object{"base_url": url, "api_key": token} },
	reject:   respondWith(401, object{"error": object{"type": "invalid_request_error", "message": "Invalid API Key provided"}}),
	limit:    respondWith(429, object{"error": object{"code": "rate_limit"}}, "Stripe-Rate-Limited-Reason", "global-rate"),
	routes: func(f *fakeProvider) {
		f.handleRead("GET /v1/{kind}", func(r *request) any {
			items, next := f.getPage(r.query("starting_after"))
			return object{"object": "list", "data": items, "has_more": next != ""}
		})
		f.handleRead("GET /v1/{kind}/{id}", func(r *request) any { return object{"id": r.PathValue("id")} })
		f.handleWrite("POST /v1/", func(r *request) any { return f.recordEffect(r.Header.Get("Idempotency-Key"), object{"id": "made"}) })
	},
	examples: []example{
		{"list_customers", `{"email":"owner@example.com"}`, firstPage, paginated},
		{"list_payment_intents", `{"created":{"gte":1}}`, firstPage, paginated},
		{"list_refunds", `{"limit":2}`, firstPage, paginated},
		{"list_invoices", `{"status":"open"}`, firstPage, paginated},
		{"get_customer", `{"id":"cus_1","expand":["default_source"]}`, `{"id":"cus_1"}`, newReadMethod},
		{"get_payment_intent", `{"id":"pi_1"}`, `{"id":"pi_1"}`, newReadMethod},
		{"get_refund", `{"id":"re_1"}`, `{"id":"re_1"}`, newReadMethod},
		{"get_invoice", `{"id":"in_1"}`, `{"id":"in_1"}`, newReadMethod},
		{"create_customer", `{"email":"owner@example.com","metadata":{"n":1}}`, `{"id":"made"}`, alwaysResolved},
		{"update_customer", `{"id":"cus_1","name":"Acme"}`, `{"id":"made"}`, alwaysResolved},
		{"create_payment_intent", `{"amount":500,"currency":"eur","expand":["customer"]}`, `{"id":"made"}`, alwaysResolved},
		{"create_refund", `{"payment_intent":"pi_1","amount":100}`, `{"id":"made"}`, alwaysResolved},
		{"create_invoice", `{"customer":"cus_1"}`, `{"id":"made"}`, alwaysResolved},
		{"create_invoice_item", `{"customer":"cus_1","amount":5,"currency":"eur"}`, `{"id":"made"}`, alwaysResolved},
		{"finalize_invoice", `{"id":"in_1"}`, `{"id":"made"}`, alwaysResolved},
		{"send_invoice", `{"id":"in_1"}`, `{"id":"made"}`, alwaysResolved},
		newRequestExample(alwaysResolved),
	},
}

func TestStripeForms(t *testing.T) {
	fixture, f := startFake(t, stripeCase)
	fixture.MustCall("stripe.update_customer", `{"id":"a/b","metadata":{"note":"x&y=z"},"tax":[{"rate":1.5}],"phone":null}`)
	require.Equal(t, "/v1/customers/a%2Fb", f.getLastRequest().RequestURI)
	require.Equal(t, url.Values{"metadata[note]": {"x&y=z"}, "tax[0][rate]": {"1.5"}, "phone": {""}}, f.getLastRequest().form)
	for _, args := range []string{`{"id":""}`, `{"id":".."}`} {
		_, err := fixture.Call("stripe.update_customer", args)
		require.ErrorContains(t, err, "id must not be empty")
	}
	_, err := fixture.Call("stripe.create_refund", `{"charge":"ch_1","amount":12.5}`)
	require.ErrorContains(t, err, "amount must be a whole number")
	// Without an amount Stripe refunds everything, and NaN arrives as null.
	_, err = fixture.Call("stripe.create_refund", `{"charge":"ch_1","amount":null}`)
	require.ErrorContains(t, err, "amount")
}

func TestStripeShouldRetry(t *testing.T) {
	fixture, f := startFake(t, stripeCase)
	step := fixture.NewStep("stripe.create_refund", `{"charge":"ch_1"}`)
	f.stubNextResponse(500, nil, "Stripe-Should-Retry", "false")
	_, err := step.Perform()
	requireErrorType[*effect.Unknown](t, err)
	f.stubNextResponse(500, nil, "Stripe-Should-Retry", "false")
	_, err = step.Resolve()
	requireErrorType[*effect.Doubt](t, err)
	f.stubNextResponse(409, nil)
	_, err = step.Resolve()
	requireErrorType[*effect.Unknown](t, err)
	f.stubNextResponse(402, object{"error": object{"message": "Your card was declined."}}, "Idempotent-Replayed", "true")
	_, err = step.Resolve()
	require.Contains(t, requireCode(t, provider.ProviderError, err).Message, "declined")
}

// stripe-mock checks each request against Stripe's OpenAPI description.
func TestStripeMockAcceptsEveryMethod(t *testing.T) {
	t.Parallel()
	address := testtool.Serve(t, "stripe-mock", "-http-addr", "127.0.0.1:{port}", "-https-addr", testtool.GetFreeAddress(t))
	fixture := connectortest.New(t)
	fixture.AddConnection("stripe", object{"base_url": "http://" + address, "api_key": "sk_test_croft"})
	for _, e := range stripeCase.examples {
		if e.method != "request" {
			require.Contains(t, fixture.MustCall("stripe."+e.method, e.args), `"id"`, e.method)
		}
	}
	_, err := fixture.Call("stripe.create_customer", `{"emial":"owner@example.com"}`)
	requireCode(t, provider.ProviderError, err)
}

func TestStatefulStripeHonoursTheKey(t *testing.T) {
	t.Parallel()
	fixture := connectortest.New(t)
	fixture.AddConnection("stripe", object{"base_url": "http://" + testtool.Serve(t, "stripe-stateful-mock"), "api_key": "sk_test_croft"})
	step := fixture.NewStep("stripe.create_customer", `{"email":"owner@example.com"}`)
	first, err := step.Perform()
	require.NoError(t, err)
	again, err := step.Resolve()
	require.NoError(t, err)
	require.JSONEq(t, first, again)
	fixture.MustCall("stripe.create_customer", `{"email":"owner@example.com"}`)
	require.Equal(t, 2, strings.Count(fixture.MustCall("stripe.list_customers", ``), "owner@example.com"))
}
