package providers

import (
	"errors"
	"io"
	"net"
	"net/url"
	"path"
	"strconv"
	"strings"

	"croft/internal/apierror"
	"croft/internal/limits"
	"croft/internal/mail"
	"croft/runtime/connector/provider"
	"croft/runtime/effect"
)

// SMTPError is the code for a mail that the SMTP server did not accept.
const SMTPError = "smtp_error"

// mailArgs are shared by every method that sends mail.
var mailArgs = fields{
	required("to", texts), optional("cc", texts), optional("bcc", texts), optional("reply_to", text), required("subject", text),
	optional("text", text), optional("html", text), optional("attachments", list(file)),
}

// Email sends over SMTP.
var Email = &provider.Provider{
	Name: "email", Title: "Email", Summary: "Send to anyone, over your SMTP server",
	Doc: "Sends mail over SMTP. Without a connection, ctx.email reaches members through the server's mailer, or else the Outbox page.",
	Settings: fields{
		optional("host", text).WithDoc("The SMTP server, such as smtp.example.com"), optional("port", integer),
		optional("username", text), optional("password", text).AsSecret(),
		optional("from", text).WithDoc("The sender; by default the username"),
		optional("tls", enum(mail.TLSStart, mail.TLSImplicit, mail.TLSNone)).AsAdvanced().WithDoc("By default starttls; implicit on port 465; none on loopback"),
		optional("url", text).AsSecret().AsAdvanced().WithDoc("All of the above as one smtp:// or smtps:// URL"),
	},
	Check: func(settings args) error {
		config, err := parseSMTPConfig(settings)
		if err != nil {
			return provider.NewFieldError("url", "is wrong: %v", err)
		}
		if _, err = mail.New(config); err != nil {
			field, problem, _ := strings.Cut(err.Error(), " ")
			return provider.NewFieldError(field, "%s", problem)
		}
		return nil
	},
	Secrets: func(settings args) []string {
		config, _ := parseSMTPConfig(settings)
		return []string{config.Password}
	},
	Address: func(settings args) string {
		config, _ := parseSMTPConfig(settings)
		mailer, err := mail.New(config)
		if err != nil {
			return ""
		}
		host, port := mailer.Server()
		return (&url.URL{Scheme: "smtp", Host: net.JoinHostPort(host, strconv.Itoa(port))}).String()
	},
	Test: func(c *call) (any, error) {
		mailer, err := newMailer(c)
		if err == nil {
			err = mailer.Check(c.Context)
		}
		if mail.IsPasswordRejected(err) {
			err = newPasswordError(c, err)
		} else if err != nil && apierror.GetCode(err) == "" {
			err = apierror.New(SMTPError, "%v", err)
		}
		return nil, err
	},
	Methods: []*provider.Method{{
		Name: "send", Doc: "Sends one mail", Args: mailArgs,
		Returns: `{ delivered: "smtp" | "outbox"; message_id: string }`,
		Do: func(c *call) (any, error) {
			mailer, err := newMailer(c)
			if err != nil {
				return nil, err
			}
			message, err := BuildMessage(c)
			if err != nil {
				return nil, err
			}
			return SendMail(c, mailer, message)
		},
	}},
}

func parseSMTPConfig(settings args) (config mail.Config, err error) {
	if settings.Has("url") {
		config, err = mail.ParseConfig(settings.String("url"))
	}
	for name, target := range map[string]*string{
		"host": &config.Host, "username": &config.Username, "password": &config.Password, "from": &config.From, "tls": &config.TLS,
	} {
		if settings.Has(name) {
			*target = settings.String(name)
		}
	}
	if settings.Has("port") {
		config.Port = settings.Int("port")
	}
	return config, err
}

func newMailer(c *call) (*mail.Mailer, error) {
	config, err := parseSMTPConfig(c.Conn.Settings)
	if err != nil {
		return nil, err
	}
	config.Dial = c.Conn.Guard.Dial
	return mail.New(config)
}

// BuildEnvelope returns the mail that a call's arguments describe, without attachments.
func BuildEnvelope(given args) mail.Message {
	return mail.Message{
		To: given.Strings("to"), Cc: given.Strings("cc"), Bcc: given.Strings("bcc"), ReplyTo: given.String("reply_to"),
		Subject: given.String("subject"), Text: given.String("text"), HTML: given.String("html"),
	}
}

// BuildMessage is BuildEnvelope with the attachments loaded.
func BuildMessage(c *call) (mail.Message, error) {
	message, total := BuildEnvelope(c.Args), int64(0)
	if _, err := message.GetRecipients(); err != nil {
		return message, err
	}
	for _, handle := range c.Args.Files("attachments") {
		if total += handle.Size; total > limits.File {
			return message, apierror.Limit("the attachments together are past the limit of %d MB", limits.File/limits.MB)
		}
		opened, err := c.OpenFile(handle)
		if err != nil {
			return message, err
		}
		content, err := io.ReadAll(opened)
		if err = errors.Join(err, opened.Close()); err != nil {
			return message, err
		}
		message.Attachments = append(message.Attachments, mail.Attachment{Name: path.Base(handle.Name), ContentType: handle.ContentType, Content: content})
	}
	return message, nil
}

// SendResult is the result of email.send.
type SendResult struct {
	Delivered string `json:"delivered"`
	MessageID string `json:"message_id"`
}

// SendMail makes one attempt, and classifies a failure for the engine.
func SendMail(c *call, mailer *mail.Mailer, message mail.Message) (any, error) {
	message.ID = c.GetWriteID() + "@" + mailer.Domain()
	failure, failed := errors.AsType[*mail.Error](mailer.Send(c.Context, message))
	switch {
	case !failed:
		return SendResult{"smtp", "<" + message.ID + ">"}, nil
	case apierror.GetCode(failure) != "":
		return nil, apierror.ToPublic(failure)
	case c.Conn != nil && mail.IsPasswordRejected(failure): // the server's mailer has no connection to reauthorize
		return nil, newPasswordError(c, failure)
	case failure.Outcome == mail.Unknown:
		return nil, &effect.Unknown{Err: apierror.New(SMTPError, "the SMTP server got the mail, but its answer was lost: %v", failure)}
	}
	notSent := apierror.New(SMTPError, "the mail was not sent: %v", failure)
	if failure.Outcome == mail.Temporary {
		return nil, &effect.Retry{Err: notSent}
	}
	return nil, notSent
}

func newPasswordError(c *call, cause error) error {
	return apierror.New(provider.NeedsReauth, "the SMTP server rejected the username or password of %s: %v", c.Conn.Alias, cause).WithHint(provider.ReconnectHint)
}
