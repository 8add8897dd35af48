package connector_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"croft/internal/apierror"
	"croft/internal/mail"
	"croft/internal/mail/mailtest"
	"croft/kv"
	"croft/runtime/connector"
	"croft/runtime/connector/connectortest"
	"croft/runtime/effect"
)

var notice = mail.Message{To: []string{"owner@example.com"}, Subject: "A run failed"}

func TestWithNoMailerMailGoesToTheOutbox(t *testing.T) {
	fixture := connectortest.New(t)
	require.True(t, fixture.UsesOutbox(fixture.Workflow, []string{"email"}))
	require.False(t, fixture.UsesOutbox(fixture.Workflow, []string{"slack"}))
	require.Contains(t, fixture.MustCall("email.send", `{"to":"owner@example.com","subject":"One","attachments":[`+fixture.PutFile("a.txt", "a")+`]}`), `"delivered":"outbox"`)
	planned, err := fixture.PlanNotification(fixture.Workflow, notice)
	require.NoError(t, err)
	_, err = kv.Write(fixture.Options.DB, planned.Store)
	require.NoError(t, err)
	_, err = fixture.Call("email.send", `{"to":"nobody","subject":"Three"}`)
	requireCode(t, apierror.InvalidArgument, err)
	_, err = fixture.Call("email.send", `{"to":"owner@example.com","cc":"outsider@example.org","subject":"Four"}`)
	requireCode(t, connector.RecipientNotAllowed, err)
	require.Contains(t, apierror.ToPublic(err).Hint, "/acme/main/connections")

	newest, err := fixture.ListOutbox(fixture.Operator, "", 1)
	require.NoError(t, err)
	require.Equal(t, notice.Subject, newest[0].Subject)
	older, _ := fixture.ListOutbox(fixture.Operator, newest[0].ID.String(), 5)
	require.Len(t, older, 1)
	require.Equal(t, []string{"One", "orders", "a.txt"}, []string{older[0].Subject, older[0].Workflow, older[0].Attachments[0].Name})

	fixture.SwitchWorkspace("acme/second")
	elsewhere, _ := fixture.ListOutbox(fixture.Operator, "", 0)
	require.Empty(t, elsewhere)
}

func TestServerMailerSendsOnlyToMembers(t *testing.T) {
	fixture, server := connectortest.New(t), mailtest.Start(t)
	fixture.Options.Mailer, _ = mail.Parse(server.URL)
	fixture.Restart()
	require.False(t, fixture.UsesOutbox(fixture.Workflow, []string{"email"}))
	for _, recipients := range []string{
		`"to":"outsider@example.org"`, `"to":"owner@example.com, outsider@example.org"`, `"to":"\"owner@example.com\" <outsider@example.org>"`,
		`"to":"owner@example.com","cc":["outsider@example.org"]`, `"to":"owner@example.com","bcc":"outsider@example.org"`,
	} {
		_, err := fixture.Call("email.send", `{"subject":"Hi",`+recipients+`}`)
		requireCode(t, connector.RecipientNotAllowed, err)
	}
	require.Empty(t, server.Messages())
	require.Contains(t, fixture.MustCall("email.send", `{"to":"Owner <OWNER@example.com>","subject":"Hi"}`), `"delivered":"smtp"`)

	planned, err := fixture.PlanNotification(fixture.Workflow, notice)
	require.NoError(t, err)
	require.True(t, planned.Write)
	_, err = planned.Perform(t.Context(), effect.Attempt{Key: "k"})
	require.NoError(t, err)
	require.Equal(t, notice.Subject, server.Messages()[1].Subject)
}
