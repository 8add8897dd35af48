package mail

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/textproto"
	"slices"
	"strconv"
	"strings"
	"time"

	gomail "github.com/wneessen/go-mail"
	"github.com/wneessen/go-mail/smtp"

	"croft/internal/apierror"
)

// Outcome classifies a failed Send.
type Outcome int

// The outcomes of a failed Send.
const (
	// Permanent means that the mail was not sent, and a retry would fail too.
	Permanent Outcome = iota
	// Temporary means that the mail was not sent, and a retry may succeed.
	Temporary
	// Unknown means that the server received the whole mail, and its reply was lost.
	Unknown
)

// Error is the type of every error from Send.
type Error struct {
	Outcome Outcome
	Err     error
}

func (e *Error) Error() string { return e.Err.Error() }
func (e *Error) Unwrap() error { return e.Err }

// sendTimeout is RFC 5321's timeout for the reply to the end of a mail's data.
const sendTimeout = 10 * time.Minute

// Send makes one attempt. Either every recipient is accepted or nobody gets the mail.
func (m *Mailer) Send(ctx context.Context, message Message) error {
	if message.ID == "" {
		message.ID = rand.Text() + "@" + m.Domain()
	}
	composed, err := message.compose(m.config.From)
	if err != nil {
		return &Error{Permanent, err}
	}
	isDataSent := false
	err = m.runSession(ctx, func(client *smtp.Client) error { return transmitMessage(client, composed, &isDataSent) })
	if err == nil {
		return nil
	}
	return &Error{classifyError(err, isDataSent), err}
}

// Check connects and signs in, and sends nothing.
func (m *Mailer) Check(ctx context.Context) error {
	return m.runSession(ctx, func(client *smtp.Client) error { return client.Noop() })
}

var errUnsupportedServer = errors.New("the SMTP server cannot be used")

// IsPasswordRejected reports whether the server refused the credentials themselves (RFC 4954).
func IsPasswordRejected(err error) bool {
	reply, hasReply := errors.AsType[*textproto.Error](err)
	return hasReply && reply.Code == 535
}

func classifyError(err error, isDataSent bool) Outcome {
	reply, hasReply := errors.AsType[*textproto.Error](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case hasReply && reply.Code >= 500:
		return Permanent
	case hasReply && reply.Code >= 400:
		return Temporary
	case isDataSent:
		return Unknown
	case untrusted, errors.Is(err, errUnsupportedServer), apierror.GetCode(err) != "":
		return Permanent
	}
	return Temporary
}

// runSession connects, authenticates and calls useClient. It does not use the library's high-level client, which hides the
// server's replies and ignores context cancellation.
func (m *Mailer) runSession(ctx context.Context, useClient func(*smtp.Client) error) error {
	ctx, cancel := context.WithTimeout(ctx, sendTimeout)
	defer cancel()
	socket, err := m.config.Dial(ctx, "tcp", net.JoinHostPort(m.config.Host, strconv.Itoa(m.config.Port)))
	if err != nil {
		return err
	}
	context.AfterFunc(ctx, func() { _ = socket.Close() })
	conn, secure := socket, &tls.Config{ServerName: m.config.Host, RootCAs: m.config.Roots}
	if m.config.TLS == TLSImplicit {
		conn = tls.Client(socket, secure)
	}
	client, err := smtp.NewClient(conn, m.config.Host)
	if err != nil {
		return err
	}
	if err := client.Hello(m.Domain()); err != nil {
		return err
	}
	if m.config.TLS == TLSStart {
		if offered, _ := client.Extension("STARTTLS"); !offered {
			return fmt.Errorf("%w: it offers no STARTTLS; set tls to none to send in the clear", errUnsupportedServer)
		}
		if err := client.StartTLS(secure); err != nil {
			return err
		}
	}
	if err := m.authenticate(client); err != nil {
		return err
	}
	if err := useClient(client); err != nil {
		return err
	}
	_ = socket.SetDeadline(time.Now().Add(time.Second))
	_ = client.Quit() // the mail is accepted, whatever happens now
	return nil
}

func (m *Mailer) authenticate(client *smtp.Client) error {
	config := m.config
	if config.Username == "" {
		return nil
	}
	_, offered := client.Extension("AUTH")
	switch mechanisms := strings.Fields(strings.ToUpper(offered)); {
	case slices.Contains(mechanisms, "PLAIN"):
		return client.Auth(smtp.PlainAuth("", config.Username, config.Password, config.Host, config.TLS == TLSNone))
	case slices.Contains(mechanisms, "LOGIN"):
		return client.Auth(smtp.LoginAuth(config.Username, config.Password, config.Host, config.TLS == TLSNone))
	case slices.Contains(mechanisms, "CRAM-MD5"):
		return client.Auth(smtp.CRAMMD5Auth(config.Username, config.Password))
	}
	return fmt.Errorf("%w: it offers no sign-in with a password (PLAIN, LOGIN or CRAM-MD5)", errUnsupportedServer)
}

func transmitMessage(client *smtp.Client, message *gomail.Msg, isDataSent *bool) error {
	sender, err := message.GetSender(false)
	if err != nil {
		return err
	}
	recipients, err := message.GetRecipients()
	if err != nil {
		return err
	}
	if err := client.Mail(sender); err != nil {
		return fmt.Errorf("sender %s: %w", sender, err)
	}
	for _, recipient := range slices.Compact(slices.Sorted(slices.Values(recipients))) {
		if err := client.Rcpt(recipient); err != nil {
			return fmt.Errorf("recipient %s: %w", recipient, err)
		}
	}
	data, err := client.Data()
	if err != nil {
		return err
	}
	if _, err := message.WriteTo(data); err != nil {
		return err
	}
	*isDataSent = true
	return data.Close()
}
