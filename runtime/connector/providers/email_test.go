package providers_test

import (
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"croft/internal/apierror"
	"croft/internal/mail/mailtest"
	"croft/internal/testtool"
	"croft/runtime/connector"
	"croft/runtime/connector/connectortest"
	"croft/runtime/connector/provider"
	"croft/runtime/connector/providers"
	"croft/runtime/effect"
)

func TestEmailOutcomes(t *testing.T) {
	fixture, server := connectortest.New(t), mailtest.Start(t)
	fixture.AddConnection("email", object{"url": server.URL, "username": "croft", "password": token})
	require.NoError(t, fixture.Test(t.Context(), fixture.Operator, connector.Ref{Alias: "email"}))
	send := func(answer mailtest.Answer) (string, error) {
		server.OnData(func(mailtest.Message) mailtest.Answer { return answer })
		return fixture.Call("email.send", `{"to":"outsider@example.org","subject":"Hi"}`)
	}
	_, err := send(mailtest.Defer)
	requireErrorType[*effect.Retry](t, err)
	_, err = send(mailtest.Refuse)
	requireCode(t, providers.SMTPError, err)
	require.Empty(t, server.Messages())
	_, err = send(mailtest.Drop)
	requireErrorType[*effect.Unknown](t, err)
	require.Nil(t, fixture.NewStep("email.send", `{"to":"a@example.org","subject":""}`).MustPlan().Resolve)

	result, err := send(mailtest.Accept)
	require.NoError(t, err)
	sent := server.Messages()[1]
	requireJSONSubset(t, `{"delivered":"smtp","message_id":"`+sent.Header.Get("Message-Id")+`"}`, result)
	require.Equal(t, token, sent.Password)
	fixture.RequireNotStored("SECRET")

	_, err = fixture.Call("email.send", `{"to":"a@example.org","subject":"","attachments":[{"name":"a","hash":"b"}]}`)
	requireCode(t, apierror.NotFound, err)
}

func TestARejectedSMTPPassword(t *testing.T) {
	fixture := connectortest.New(t)
	fixture.AddConnection("email", object{"url": mailtest.Start(t).URL, "username": "croft", "password": mailtest.WrongPassword})
	_, err := fixture.Call("email.send", `{"to":"a@example.org","subject":"Hi"}`)
	requireCode(t, provider.NeedsReauth, err)
	issues, _ := fixture.ListIssues(fixture.Workflow, []string{"email"})
	require.Equal(t, connector.StatusNeedsReauth, issues[0].Status)
	require.Equal(t, provider.NeedsReauth, apierror.GetCode(fixture.Test(t.Context(), fixture.Operator, connector.Ref{Alias: "email"})))
}

func TestMailpit(t *testing.T) {
	t.Parallel()
	api := testtool.GetFreeAddress(t)
	host, port, _ := net.SplitHostPort(testtool.Serve(t, "mailpit", "--smtp", "127.0.0.1:{port}", "--listen", api,
		"--disable-version-check", "--smtp-disable-rdns", "--smtp-auth-accept-any", "--smtp-auth-allow-insecure"))
	fixture := connectortest.New(t)
	fixture.AddConnection("email", object{"host": host, "port": port, "username": "croft@example.com", "password": token})
	fixture.MustCall("email.send", strings.ReplaceAll(mailArguments, "FILE", fixture.PutFile("reports/march.txt", "a,b\n1,2\n")))

	var actual []byte
	require.Eventually(t, func() bool {
		response, err := http.Get("http://" + api + "/api/v1/message/latest")
		if err == nil {
			defer response.Body.Close()
			actual, _ = io.ReadAll(response.Body)
		}
		return provider.ParseObject(actual).Has("ID")
	}, 30*time.Second, 20*time.Millisecond)
	requireJSONSubset(t, `{"Subject":"März","From":{"Address":"croft@example.com"},"To":[{"Name":"Owner","Address":"owner@example.com"}],
		"Bcc":[{"Address":"audit@example.com"}],"Attachments":[{"FileName":"march.txt","Size":8}]}`, string(actual))
}
