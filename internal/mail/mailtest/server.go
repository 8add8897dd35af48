// Package mailtest runs a real SMTP server on loopback for tests.
package mailtest

import (
	"bytes"
	"crypto/tls"
	"errors"
	"io"
	"log"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"

	_ "github.com/emersion/go-message/charset" // decodes what is not UTF-8
	gomessage "github.com/emersion/go-message/mail"
	"github.com/emersion/go-sasl"
	"github.com/emersion/go-smtp"
	"github.com/stretchr/testify/require"
)

// Message is a mail as the server got it. Lines end in \n, and the last line's end is dropped.
type Message struct {
	// From and To are the envelope's, so To includes Cc and Bcc.
	From                string
	To                  []string
	Subject, Text, HTML string
	Attachments         map[string][]byte
	Header              gomessage.Header
	// Username and Password are what the sender signed in with; any but WrongPassword are accepted.
	Username, Password string
}

// WrongPassword is the one password that the server refuses.
const WrongPassword = "wrong-password"

// Answer is what the server does once it has a whole mail.
type Answer int

// The answers to DATA.
const (
	Accept Answer = iota // store the mail and reply 250
	Defer                // reply 451
	Refuse               // reply 554
	Drop                 // store the mail and close the connection without a reply
)

// Server is a running SMTP server.
type Server struct {
	// URL is for mail.Parse and --smtp.
	URL string

	mu       sync.Mutex
	messages []Message
	onData   func(Message) Answer
}

// Start returns a server that stops when the test ends.
func Start(t testing.TB) *Server {
	t.Helper()
	return StartTLS(t, nil)
}

// StartTLS is Start for a server that offers STARTTLS, and takes no password before it.
func StartTLS(t testing.TB, secure *tls.Config) *Server {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	server := &Server{URL: "smtp://" + listener.Addr().String() + "?from=croft@example.com"}
	daemon := smtp.NewServer(smtp.BackendFunc(func(conn *smtp.Conn) (smtp.Session, error) {
		return &session{server: server, conn: conn}, nil
	}))
	daemon.TLSConfig, daemon.AllowInsecureAuth, daemon.EnableSMTPUTF8 = secure, secure == nil, true
	daemon.ErrorLog = log.New(io.Discard, "", 0) // tests kill senders on purpose
	go func() { _ = daemon.Serve(listener) }()
	t.Cleanup(func() { _, _ = daemon.Close(), listener.Close() })
	return server
}

// Messages returns the mails that the server has kept, oldest first.
func (s *Server) Messages() []Message {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.messages)
}

// OnData sets the function that chooses the reply to each later mail; nil accepts all. Block in hook to delay the reply.
func (s *Server) OnData(hook func(Message) Answer) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.onData = hook
}

type session struct {
	server  *Server
	conn    *smtp.Conn
	message Message
}

func (s *session) AuthMechanisms() []string { return []string{sasl.Plain} }
func (s *session) Logout() error            { return nil }
func (s *session) Reset()                   { s.message.To = nil }

func (s *session) Auth(string) (sasl.Server, error) {
	return sasl.NewPlainServer(func(_, username, password string) error {
		if password == WrongPassword {
			return smtp.ErrAuthFailed
		}
		s.message.Username, s.message.Password = username, password
		return nil
	}), nil
}

func (s *session) Mail(from string, _ *smtp.MailOptions) error {
	s.message.From = from
	return nil
}

func (s *session) Rcpt(to string, _ *smtp.RcptOptions) error {
	s.message.To = append(s.message.To, to)
	return nil
}

func (s *session) Data(data io.Reader) error {
	text, err := io.ReadAll(data)
	if err != nil {
		return err
	}
	message := s.message
	if err := message.Parse(text); err != nil {
		return err
	}
	s.server.mu.Lock()
	hook := s.server.onData
	s.server.mu.Unlock()
	answer := Accept
	if hook != nil {
		answer = hook(message)
	}
	switch answer {
	case Defer:
		return &smtp.SMTPError{Code: 451, Message: "try again later"}
	case Refuse:
		return &smtp.SMTPError{Code: 554, Message: "refused"}
	}
	s.server.mu.Lock()
	s.server.messages = append(s.server.messages, message)
	s.server.mu.Unlock()
	if answer == Drop {
		return s.conn.Conn().Close()
	}
	return nil
}

// Parse fills in all but the envelope from a mail's text.
func (m *Message) Parse(text []byte) error {
	reader, err := gomessage.CreateReader(bytes.NewReader(text))
	if err != nil {
		return err
	}
	m.Header, m.Attachments = reader.Header, map[string][]byte{}
	if m.Subject, err = reader.Header.Subject(); err != nil {
		return err
	}
	for {
		part, err := reader.NextPart()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		content, err := io.ReadAll(part.Body)
		if err != nil {
			return err
		}
		lines := strings.TrimSuffix(strings.ReplaceAll(string(content), "\r\n", "\n"), "\n")
		if attached, ok := part.Header.(*gomessage.AttachmentHeader); ok {
			name, _ := attached.Filename()
			m.Attachments[name] = content
		} else if strings.HasPrefix(part.Header.Get("Content-Type"), "text/html") {
			m.HTML = lines
		} else {
			m.Text = lines
		}
	}
}
