package providers

import (
	"encoding/json"
	"net/http"
	"strings"
	"time"

	"croft/runtime/connector/provider"
)

// stripeVersion is pinned so that a change in the Dashboard cannot change what a workflow reads.
const stripeVersion = "2026-03-25.dahlia"

var stripePaging = provider.Paging{Param: "starting_after", Items: "data", Next: func(response *provider.Response, items []json.RawMessage) string {
	if !response.Object().Bool("has_more") || len(items) == 0 {
		return ""
	}
	return provider.ParseObject(items[len(items)-1]).String("id")
}}

var (
	stripeID, stripeMetadata = required("id", text), optional("metadata", provider.Map(provider.Scalar))
	stripeAmount             = optional("amount", integer).WithDoc("In the currency's smallest unit, such as cents")
	stripeCustomer           = fields{optional("email", text), optional("name", text), stripeMetadata}
)

// Stripe passes on undeclared parameters, because Stripe rejects unknown ones itself.
var Stripe = &provider.Provider{
	Name: "stripe", Title: "Stripe", Summary: "Payments, refunds and invoices",
	Doc:     "Customers, payments, refunds and invoices, in API version " + stripeVersion + ".",
	BaseURL: "https://api.stripe.com", Form: true, Key: optional("api_key", text).WithDoc("A secret or restricted key"),
	OAuth: &provider.OAuth{
		AuthURL: "https://connect.stripe.com/oauth/authorize", TokenURL: "https://connect.stripe.com/oauth/token",
		Params: map[string]string{"scope": "read_write"}, Console: "https://dashboard.stripe.com/settings/connect",
	},
	Check: func(settings args) error {
		if strings.HasPrefix(settings.String("api_key"), "pk_") {
			return provider.NewFieldError("api_key", "is a publishable key; give a secret key (sk_) or a restricted one (rk_)")
		}
		return nil
	},
	Prepare: func(connection *provider.Connection, request *http.Request) {
		provider.SetBearerToken(connection, request)
		setDefaultHeader(request, "Stripe-Version", stripeVersion)
	},
	IdempotencyHeader: func(*provider.Connection) string { return "Idempotency-Key" },
	ClassifyResponse:  classifyStripeResponse,
	Verify:            verifyStripe,
	Test:              func(c *call) (any, error) { return stripePaging.Get(c, "/v1/customers", args{}.With("limit", 1)) },
	Methods: []*provider.Method{
		newStripeListMethod("customers", optional("email", text)),
		newStripeGetMethod("customer"),
		newStripePostMethod("create_customer", "Makes a customer", "/v1/customers", stripeCustomer...),
		newStripePostMethod("update_customer", "Changes a customer", "/v1/customers/{id}", append(fields{stripeID}, stripeCustomer...)...),
		newStripeListMethod("payment_intents", optional("customer", text)),
		newStripeGetMethod("payment_intent"),
		newStripePostMethod("create_payment_intent", "Starts a payment", "/v1/payment_intents",
			required("amount", integer).WithDoc(stripeAmount.Doc), required("currency", text), optional("customer", text), stripeMetadata),
		newStripeListMethod("refunds", optional("payment_intent", text), optional("charge", text)),
		newStripeGetMethod("refund"),
		newStripePostMethod("create_refund", "Refunds a payment; all of it, without amount", "/v1/refunds",
			optional("payment_intent", text), optional("charge", text), stripeAmount, optional("reason", text), stripeMetadata),
		newStripeListMethod("invoices", optional("customer", text), optional("status", text)),
		newStripeGetMethod("invoice"),
		{
			Name: "create_invoice", Doc: "Makes a draft invoice, with the customer's pending invoice items", AllowsExtraFields: true, Safety: provider.Keyed, Do: createStripeInvoice,
			Args: fields{optional("customer", text), optional(stripePendingItems, enum("include", "exclude")).WithDoc("By default include"), stripeMetadata},
		},
		newStripePostMethod("create_invoice_item", "Adds a line to an invoice; without invoice, to the customer's next one", "/v1/invoiceitems",
			required("customer", text), optional("invoice", text), stripeAmount, optional("currency", text), optional("description", text)),
		newStripePostMethod("finalize_invoice", "Finalizes a draft invoice", "/v1/invoices/{id}/finalize", stripeID),
		newStripePostMethod("send_invoice", "Mails an invoice to its customer", "/v1/invoices/{id}/send", stripeID),
		provider.NewRequestMethod(func(_ *provider.Connection, httpMethod string) provider.Safety {
			if httpMethod == post {
				return provider.Keyed
			}
			return provider.Unresolvable
		}, "A POST is repeated under the same idempotency key for 23 hours. Otherwise a person is asked"),
	},
}

func newStripeListMethod(plural string, filters ...provider.Field) *provider.Method {
	method := newListMethod("list_"+plural, "Lists "+strings.ReplaceAll(plural, "_", " ")+", newest first", stripePaging.List("/v1/"+plural), append(filters, optional("limit", integer))...)
	method.AllowsExtraFields = true
	return method
}

func newStripeGetMethod(singular string) *provider.Method {
	return newReadMethod("get_"+singular, "Gives one "+strings.ReplaceAll(singular, "_", " "),
		provider.NewEndpoint(get, "/v1/"+singular+"s/{id}", "id"), stripeID, optional("expand", list(text)))
}

func newStripePostMethod(name, doc, path string, parameters ...provider.Field) *provider.Method {
	return &provider.Method{Name: name, Doc: doc, Args: parameters, AllowsExtraFields: true, Safety: provider.Keyed, Do: provider.NewEndpoint(post, path, "id")}
}

const stripePendingItems = "pending_invoice_items_behavior"

// createStripeInvoice overrides Stripe's default, exclude, which makes an empty invoice after create_invoice_item.
// With subscription, Stripe includes that subscription's pending items, and with from_invoice it copies the original's lines.
func createStripeInvoice(c *call) (any, error) {
	parameters := c.Args
	if !parameters.Has("subscription") && !parameters.Has("from_invoice") {
		parameters = parameters.WithDefault(stripePendingItems, "include")
	}
	return c.CallEndpoint(post, "/v1/invoices", parameters, "id")
}

func classifyStripeResponse(response *provider.Response, now time.Time) provider.Classification {
	classification := provider.ClassifyStatus(response, now)
	switch shouldRetry := response.Header.Get("Stripe-Should-Retry"); {
	case response.Succeeded(), classification.Outcome == provider.Unauthorized:
	case response.Status == http.StatusBadRequest && response.Object().Object("error").String("type") == "idempotency_error":
		classification.Outcome = provider.Indeterminate // an earlier request with other parameters used the key, and may have succeeded
	case shouldRetry == "false" && response.Status >= 500: // Stripe replays this error for every request with the key
		classification.Outcome = provider.Indeterminate
	case shouldRetry == "false":
		classification.Outcome = provider.Rejected
	case response.Status == http.StatusConflict, shouldRetry == "true" && classification.Outcome == provider.Rejected:
		classification.Outcome = provider.Uncertain
	}
	return classification
}

func verifyStripe(webhook provider.Webhook) (provider.Delivery, error) {
	parts := map[string][]string{}
	for part := range strings.SplitSeq(webhook.Header.Get("Stripe-Signature"), ",") {
		name, value, _ := strings.Cut(strings.TrimSpace(part), "=")
		parts[name] = append(parts[name], value)
	}
	timestamp := strings.Join(parts["t"], ",")
	if err := checkSignedTimestamp(webhook, matchesSignature(signHex(webhook, timestamp+"."), parts["v1"]...), timestamp); err != nil {
		return provider.Delivery{}, err
	}
	return provider.Delivery{ID: provider.ParseObject(webhook.Body).String("id")}, nil
}
