package account

import (
	"net/mail"
	"strings"
	"time"
	"unicode"

	"github.com/google/uuid"

	"croft/internal/apierror"
	"croft/kv"
)

type person struct {
	ID      uuid.UUID `cbor:"ID"`
	Email   string    `cbor:"Email"`
	Created time.Time `cbor:"Created"`
}

var (
	people        = kv.NewTable[person]("people")
	peopleByEmail = kv.NewTable[uuid.UUID]("people_by_email")
)

func (p person) toActor() Actor { return Actor{Person: p.ID, Email: p.Email} }

// NormalizeEmail returns the canonical form of an address: trimmed, in lower case, and without a display name.
func NormalizeEmail(text string) (string, error) {
	const maxEmailLength = 254 // RFC 5321, section 4.5.3.1.3
	// Pasted text often includes invisible characters.
	text = strings.TrimFunc(text, func(r rune) bool { return unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) })
	address, err := mail.ParseAddress(text)
	if err == nil { // ParseAddress unquotes a quoted local part, which can change its meaning
		_, err = mail.ParseAddress(address.Address)
	}
	if err != nil || len(address.Address) > maxEmailLength || strings.ContainsAny(address.Address, " <>") {
		return "", apierror.Invalid("%.80q is not an email address", text).WithHint("Write one address, such as name@example.com.")
	}
	return strings.ToLower(address.Address), nil
}

func findPersonByEmail(tx *kv.Tx, email string) (person, bool) {
	id, _ := peopleByEmail.Get(tx, kv.Text(email))
	return people.Get(tx, kv.ID(id))
}

// ensurePerson returns the account for a normalized address, and creates it if needed.
func (s *Service) ensurePerson(tx *kv.Tx, email string) person {
	p, found := findPersonByEmail(tx, email)
	if found {
		return p
	}
	p = person{ID: kv.NewID(), Email: email, Created: s.clock.Now()}
	people.Put(tx, kv.ID(p.ID), p)
	peopleByEmail.Put(tx, kv.Text(email), p.ID)
	return p
}
