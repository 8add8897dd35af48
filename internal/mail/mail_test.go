package mail_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"croft/internal/mail"
	"croft/internal/mail/mailtest"
	"croft/internal/testtool"
)

var hello = mail.Message{To: []string{"owner@example.com"}, Subject: "Hello", Text: "Hi"}

func parse(t *testing.T, url string) *mail.Mailer {
	mailer, err := mail.Parse(url)
	require.NoError(t, err)
	return mailer
}

func requireOutcome(t *testing.T, expected mail.Outcome, err error) {
	t.Helper()
	failure, ok := errors.AsType[*mail.Error](err)
	require.True(t, ok, "%v", err)
	require.Equal(t, expected, failure.Outcome, "%v", err)
}

func TestParse(t *testing.T) {
	config, err := mail.ParseConfig(" smtps://me%40example.com:p%2Fw@mail.example.com?from=croft+runs@example.com\n")
	require.NoError(t, err)
	require.Equal(t, mail.Config{Host: "mail.example.com", Username: "me@example.com", Password: "p/w", From: "croft+runs@example.com", TLS: mail.TLSImplicit}, config)
	for url, expected := range map[string]int{"smtps://a@b.c:x@mail.example.com": 465, "smtp://a@b.c:x@mail.example.com": 587, "smtp://localhost": 25} {
		_, port := parse(t, url).Server()
		require.Equal(t, expected, port, url)
	}
	for url, expectedMessage := range map[string]string{
		"mail.example.com:25": "must look like", "smtp://me:hunter/2@mail.example.com": "percent-encode", "smtp://me:hunter@mail.example.com": "from must",
		"smtp://localhost?form=a@b.c": "only the options", "smtp://localhost?tls=maybe": "tls must", "smtp://localhost:99999": "port must",
	} {
		_, err := mail.Parse(url)
		require.ErrorContains(t, err, expectedMessage)
		require.NotContains(t, err.Error(), "hunter")
	}
}

func TestTextStaysText(t *testing.T) {
	server := mailtest.Start(t)
	mailer, text := parse(t, server.URL), "é\n.\nMAIL FROM:<x@example.org>\n"+strings.Repeat("long ", 500)+"end"
	require.NoError(t, mailer.Send(t.Context(), mail.Message{
		To: []string{`"Shop, Main" <a@example.com>; b@example.com`}, Cc: []string{" a@example.com "}, Bcc: []string{"c@example.com"},
		Subject: "März\r\nBcc: spy@example.org", Text: text, HTML: "<b>é</b>",
		Attachments: []mail.Attachment{{Name: "a\"\r\nX-Evil: 1.bin", ContentType: "a/b\r\nX-Evil: 1", Content: []byte{0, 255}}},
	}))
	received := server.Messages()[0]
	require.Equal(t, []string{"a@example.com", "b@example.com", "c@example.com"}, received.To)
	require.Equal(t, []string{"März Bcc: spy@example.org", text, "<b>é</b>"}, []string{received.Subject, received.Text, received.HTML})
	require.False(t, received.Header.Has("Bcc"))
	require.Len(t, received.Attachments, 1)

	for _, to := range []string{"a@example.com\r\nBcc: spy@example.org", "nobody", ""} {
		requireOutcome(t, mail.Permanent, mailer.Send(t.Context(), mail.Message{To: []string{to}}))
	}
	require.Len(t, server.Messages(), 1)
}

func TestOutcomes(t *testing.T) {
	server := mailtest.Start(t)
	mailer := parse(t, server.URL)
	for answer, expected := range map[mailtest.Answer]mail.Outcome{mailtest.Defer: mail.Temporary, mailtest.Refuse: mail.Permanent, mailtest.Drop: mail.Unknown} {
		server.OnData(func(mailtest.Message) mailtest.Answer { return answer })
		requireOutcome(t, expected, mailer.Send(t.Context(), hello))
	}
	requireOutcome(t, mail.Temporary, parse(t, "smtp://"+testtool.GetFreeAddress(t)).Send(t.Context(), hello))

	ctx, cancel := context.WithCancel(t.Context())
	server.OnData(func(mailtest.Message) mailtest.Answer {
		cancel()
		<-t.Context().Done()
		return mailtest.Accept
	})
	requireOutcome(t, mail.Unknown, mailer.Send(ctx, hello))
}

func TestARemoteServerMustOfferTrustedTLS(t *testing.T) {
	plain, selfSigned := mailtest.Start(t), httptest.NewTLSServer(nil)
	defer selfSigned.Close()
	local, _ := mail.ParseConfig(plain.URL)
	mailer, err := mail.New(mail.Config{Host: "mail.example.com", From: "croft@example.com", Dial: func(context.Context, string, string) (net.Conn, error) {
		return net.DialTCP("tcp", nil, &net.TCPAddr{IP: net.ParseIP(local.Host), Port: local.Port})
	}})
	require.NoError(t, err)
	requireOutcome(t, mail.Permanent, mailer.Send(t.Context(), hello))
	require.Empty(t, plain.Messages())

	err = parse(t, "smtps://"+selfSigned.Listener.Addr().String()).Send(t.Context(), hello)
	requireOutcome(t, mail.Permanent, err)
	require.ErrorContains(t, err, "certificate")
}

func TestStartTLS(t *testing.T) {
	certified := httptest.NewTLSServer(nil)
	defer certified.Close()
	server := mailtest.StartTLS(t, &tls.Config{Certificates: certified.TLS.Certificates})
	config, err := mail.ParseConfig(server.URL + "&tls=starttls")
	require.NoError(t, err)
	config.Username, config.Password = "croft", "hunter2"
	send := func() error {
		mailer, err := mail.New(config)
		require.NoError(t, err)
		return mailer.Send(t.Context(), hello)
	}
	requireOutcome(t, mail.Permanent, send())
	require.Empty(t, server.Messages())

	config.Roots = x509.NewCertPool()
	config.Roots.AddCert(certified.Certificate())
	require.NoError(t, send())
	require.Equal(t, "hunter2", server.Messages()[0].Password)
}
