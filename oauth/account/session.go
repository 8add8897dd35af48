package account

import (
	"time"

	"github.com/google/uuid"

	"croft/internal/apierror"
	"croft/kv"
)

// SessionLifetime is how long a browser stays signed in.
const SessionLifetime = 30 * 24 * time.Hour

// Session is a newly created browser session.
type Session struct {
	Secret string // for the cookie
}

type session struct {
	Person  uuid.UUID `cbor:"Person"`
	Expires time.Time `cbor:"Expires"`
}

var sessions = kv.NewTable[session]("sessions") // by hash

func (s *Service) startSession(tx *kv.Tx, p person) Session {
	secret := NewSecret("croft_session_")
	sessions.Put(tx, HashSecret(secret), session{Person: p.ID, Expires: s.clock.Now().Add(SessionLifetime)})
	return Session{Secret: secret}
}

// AuthenticateSession returns the identity of a signed-in browser.
func (s *Service) AuthenticateSession(secret string) (Identity, error) {
	return kv.Read(s.db, func(tx *kv.Tx) (Identity, error) {
		row, _ := sessions.Get(tx, HashSecret(secret))
		p, found := people.Get(tx, kv.ID(row.Person))
		if !found || s.hasExpired(row.Expires) {
			return Identity{}, apierror.New(Unauthenticated, "you are not signed in")
		}
		return Identity{credential: bySession, actor: p.toActor(), scopes: everyScope, operator: p.ID == getOperatorID(tx)}, nil
	})
}

// SignOut ends a session.
func (s *Service) SignOut(secret string) error {
	return s.db.Update(func(tx *kv.Tx) error {
		sessions.Delete(tx, HashSecret(secret))
		return nil
	})
}
