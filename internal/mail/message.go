package mail

import (
	"bytes"
	"cmp"
	netmail "net/mail"
	"slices"
	"strings"
	"unicode"

	gomail "github.com/wneessen/go-mail"

	"croft/internal/apierror"
)

// Message is one mail. An entry of To, Cc or Bcc may list several addresses.
type Message struct {
	To          []string     `cbor:"To"`
	Cc          []string     `cbor:"Cc"`
	Bcc         []string     `cbor:"Bcc"`
	ReplyTo     string       `cbor:"ReplyTo"`
	Subject     string       `cbor:"Subject"`
	Text        string       `cbor:"Text"`
	HTML        string       `cbor:"HTML"`
	Attachments []Attachment `cbor:"Attachments"`
	// ID is the Message-ID without its brackets; a random one is the default.
	ID string `cbor:"ID"`
	// Headers are further header fields. The names must be the program's own, not a user's.
	Headers map[string]string `cbor:"Headers"`
}

// Attachment is a file in a mail.
type Attachment struct {
	Name        string `cbor:"Name"`
	ContentType string `cbor:"ContentType"`
	Content     []byte `cbor:"Content"`
}

// ParseAddresses reads addresses as people type them: with or without names, and
// separated by commas or semicolons.
func ParseAddresses(entries ...string) ([]*netmail.Address, error) {
	var all []*netmail.Address
	for _, entry := range entries {
		if entry = strings.TrimSpace(entry); entry == "" {
			continue
		}
		list, err := netmail.ParseAddressList(entry)
		if err != nil {
			list, err = netmail.ParseAddressList(strings.ReplaceAll(entry, ";", ","))
		}
		if err != nil || strings.ContainsAny(entry, "\r\n") {
			return nil, apierror.Invalid("%.100q is not an email address", entry).
				WithHint(`Write it as "owner@example.com" or "Name <owner@example.com>".`)
		}
		all = append(all, list...)
	}
	return all, nil
}

// GetRecipients returns all of the mail's recipients, or an invalid_argument error if an address is invalid or there is none.
func (m Message) GetRecipients() ([]*netmail.Address, error) {
	if _, err := ParseAddresses(m.ReplyTo); err != nil {
		return nil, err
	}
	all, err := ParseAddresses(slices.Concat(m.To, m.Cc, m.Bcc)...)
	if err == nil && len(all) == 0 {
		err = apierror.Invalid("to: the mail has no recipient")
	}
	return all, err
}

// EncodeMIME returns the complete message, for an API that accepts raw MIME and sets the sender itself.
func (m Message) EncodeMIME() ([]byte, error) {
	composed, err := m.compose("")
	if err != nil {
		return nil, err
	}
	if len(composed.GetBcc()) > 0 { // such an API has no envelope, and removes the field itself
		composed.SetGenHeaderPreformatted("Bcc", strings.Join(composed.GetBccString(), ",\r\n "))
	}
	var text bytes.Buffer
	_, err = composed.WriteTo(&text)
	return text.Bytes(), err
}

func (m Message) compose(from string) (*gomail.Msg, error) {
	if _, err := m.GetRecipients(); err != nil {
		return nil, err
	}
	composed := gomail.NewMsg(gomail.WithNoDefaultUserAgent())
	for header, entries := range map[gomail.AddrHeader][]string{
		gomail.HeaderFrom: {from}, gomail.HeaderTo: m.To, gomail.HeaderCc: m.Cc, gomail.HeaderBcc: m.Bcc, gomail.HeaderReplyTo: {m.ReplyTo},
	} {
		if addresses, _ := ParseAddresses(entries...); len(addresses) > 0 {
			composed.SetAddrHeaderFromMailAddress(header, addresses...)
		}
	}
	composed.Subject(removeControlCharacters(m.Subject))
	if m.ID != "" {
		composed.SetMessageIDWithValue(removeControlCharacters(m.ID))
	}
	for name, value := range m.Headers {
		composed.SetGenHeader(gomail.Header(name), removeControlCharacters(value))
	}
	if m.Text == "" && m.HTML != "" {
		composed.SetBodyString(gomail.TypeTextHTML, m.HTML)
	} else {
		composed.SetBodyString(gomail.TypeTextPlain, m.Text)
		if m.HTML != "" {
			composed.AddAlternativeString(gomail.TypeTextHTML, m.HTML)
		}
	}
	for _, file := range m.Attachments {
		kind := gomail.ContentType(removeControlCharacters(cmp.Or(file.ContentType, "application/octet-stream")))
		composed.AttachReadSeeker(removeControlCharacters(file.Name), bytes.NewReader(file.Content), gomail.WithFileContentType(kind))
	}
	return composed, nil
}

// Domain returns the sender's domain, for a Message-ID.
func (m *Mailer) Domain() string {
	from, _ := ParseAddresses(m.config.From)
	return from[0].Address[strings.LastIndex(from[0].Address, "@")+1:]
}

// removeControlCharacters prevents text from ending its header field.
func removeControlCharacters(text string) string {
	return strings.Join(strings.FieldsFunc(text, unicode.IsControl), " ")
}
