package providers_test

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"net/http"
	"strconv"
	"testing"
	"time"

	"github.com/jonboulle/clockwork"
	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/stretchr/testify/require"

	"croft/runtime/connector"
	"croft/runtime/connector/connectortest"
	"croft/runtime/connector/provider"
)

type signedExample struct {
	provider, secret, body, id string
	// timestamp is zero for a scheme that signs no timestamp.
	timestamp int64
	header    http.Header
}

var signedExamples = []signedExample{
	{ // from GitHub's "Validating webhook deliveries"
		provider: "github", secret: "It's a Secret to Everybody", body: "Hello, World!", id: "d1",
		header: http.Header{"X-Github-Delivery": {"d1"}, "X-Hub-Signature-256": {"sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"}},
	},
	{ // from Slack's "Verifying requests from Slack"
		provider: "slack", secret: "8f742231b10e8888abcd99yyyzzz85a5", timestamp: 1531420618,
		body: "token=xyzz0WbapA4vBCDEFasx0q6G&team_id=T1DC2JH3J&team_domain=testteamnow&channel_id=G8PSS9T3V&channel_name=foobar&user_id=U2CERLKJA" +
			"&user_name=roadrunner&command=%2Fwebhook-collect&text=&response_url=https%3A%2F%2Fhooks.slack.com%2Fcommands%2FT1DC2JH3J%2F397700885554" +
			"%2F96rGlfmibIGlgcZRskXaIFfN&trigger_id=398738663015.47445629121.803a0bc887a14d10d2c447fce8b6703c",
		header: http.Header{"X-Slack-Request-Timestamp": {"1531420618"}, "X-Slack-Signature": {"v0=a2114d57b48eac39b9ad189dd8316235a7b4a8d21a10bd27519666489c69b503"}},
	},
	{ // signed by stripe-go's webhook.GenerateTestSignedPayload; the first v1 simulates a rotated secret
		provider: "stripe", secret: "whsec_croft_example", timestamp: 1800000000, body: "{ \"id\" :\"evt_1\"\r\n}", id: "evt_1",
		header: http.Header{"Stripe-Signature": {"t=1800000000,v1=00,v1=2da30be2792ab4dc375b7ae86c73ea870323aad016538aa2e62d6a6c3b05c77d"}},
	},
}

func newStandardExample(t *testing.T) signedExample {
	e := signedExample{provider: "http", secret: "whsec_Y3JvZnQtZXhhbXBsZS1zZWNyZXQtMQ==", timestamp: 1800000000, body: "not UTF-8: \xff", id: "msg_1"}
	signer, err := standardwebhooks.NewWebhook(e.secret)
	require.NoError(t, err)
	signature, err := signer.Sign(e.id, time.Unix(e.timestamp, 0), []byte(e.body))
	require.NoError(t, err)
	e.header = http.Header{"Webhook-Id": {e.id}, "Webhook-Timestamp": {"1800000000"}, "Webhook-Signature": {"v1,b2xk " + signature}}
	return e
}

func TestSignatures(t *testing.T) {
	for _, e := range append(signedExamples, newStandardExample(t)) {
		t.Run(e.provider, func(t *testing.T) {
			fixture, clock := connectortest.New(t), clockwork.NewFakeClockAt(time.Unix(e.timestamp+299, 0))
			fixture.Options.Clock = clock
			fixture.Restart()
			fixture.AddConnection(e.provider, object{"base_url": "https://api.example.com", "webhook_secret": e.secret})
			delivery, err := fixture.VerifyWebhook(fixture.Workflow, e.provider, e.header, []byte(e.body))
			require.NoError(t, err)
			require.Equal(t, connector.Delivery{ID: e.id}, delivery)

			_, err = fixture.VerifyWebhook(fixture.Workflow, e.provider, e.header, bytes.ToUpper([]byte(e.body)))
			requireCode(t, provider.BadSignature, err)
			_, err = fixture.VerifyWebhook(fixture.Workflow, e.provider, http.Header{}, []byte(e.body))
			requireCode(t, provider.BadSignature, err)
			clock.Advance(2 * time.Second)
			_, err = fixture.VerifyWebhook(fixture.Workflow, e.provider, e.header, []byte(e.body))
			require.Equal(t, e.timestamp != 0, err != nil, "a signed time goes stale")
		})
	}
}

func TestSlackEvents(t *testing.T) {
	fixture := connectortest.New(t)
	fixture.AddConnection("slack", object{"token": token})
	deliver := func(secret, body string) (connector.Delivery, error) {
		now := strconv.FormatInt(fixture.Clock.Now().Unix(), 10)
		mac := hmac.New(sha256.New, []byte(secret))
		mac.Write([]byte("v0:" + now + ":" + body))
		return fixture.VerifyWebhook(fixture.Workflow, "slack", http.Header{"X-Slack-Request-Timestamp": {now}, "X-Slack-Signature": {fmt.Sprintf("v0=%x", mac.Sum(nil))}}, []byte(body))
	}
	_, err := deliver("", `{}`)
	requireCode(t, connector.ConnectionNotFound, err)

	require.NoError(t, fixture.SetWebhookSecret(fixture.Operator, connector.Ref{Alias: "slack"}, " signing-secret\n"))
	delivery, err := deliver("signing-secret", `{"type":"url_verification","challenge":"abc"}`)
	require.NoError(t, err)
	require.JSONEq(t, `{"challenge":"abc"}`, string(delivery.Reply))
	delivery, err = deliver("signing-secret", `{"type":"event_callback","event_id":"Ev1"}`)
	require.NoError(t, err)
	require.Equal(t, connector.Delivery{ID: "Ev1"}, delivery)
}
