package account

import (
	"crypto/rand"
	"fmt"
	"math"
	"math/big"
	"slices"
	"time"

	"croft/internal/apierror"
	"croft/kv"
)

const (
	signInLifetime    = 15 * time.Minute
	mailsPerHour      = 5
	wrongTriesPerCode = 5
	wrongCodesPerDay  = 10
)

// signInState is stored for every address that requests a mail, even one that may not sign in, so that rate limits do not
// reveal which addresses may.
type signInState struct {
	MailedAt []time.Time `cbor:"Mailed"`
	FailedAt []time.Time `cbor:"Wrong"`
	// Only the latest mail's code is valid, so a guess has one chance in a million.
	Code         kv.Key    `cbor:"Code"`
	CodeExpires  time.Time `cbor:"CodeExpires"`
	CodeAttempts int       `cbor:"CodeTries"`
	Links        []kv.Key  `cbor:"Links"`
}

type signInLink struct {
	Email     string    `cbor:"Email"`
	Next      string    `cbor:"Next"`
	ByConsole bool      `cbor:"ByConsole"`
	Expires   time.Time `cbor:"Expires"`
}

var (
	signInStates = kv.NewTable[signInState]("sign_in_states") // by address
	signInLinks  = kv.NewTable[signInLink]("sign_in_links")   // by hash
)

func (state *signInState) pruneExpired(now time.Time) {
	state.MailedAt = slices.DeleteFunc(state.MailedAt, func(at time.Time) bool { return now.Sub(at) >= time.Hour })
	state.FailedAt = slices.DeleteFunc(state.FailedAt, func(at time.Time) bool { return now.Sub(at) >= 24*time.Hour })
}

func (s *Service) loadSignInState(tx *kv.Tx, email string) signInState {
	state, _ := signInStates.Get(tx, kv.Text(email))
	state.pruneExpired(s.clock.Now())
	return state
}

// RequestSignIn mails a link and a code if the address may sign in. Neither its result nor its duration reveals whether it
// may. The link redirects to next.
func (s *Service) RequestSignIn(email, next string) error {
	email, err := NormalizeEmail(email)
	if err != nil {
		return err
	}
	number, err := rand.Int(rand.Reader, big.NewInt(1_000_000))
	if err != nil {
		return err
	}
	code, secret, allowed := fmt.Sprintf("%06d", number), NewSecret(""), false
	err = s.db.Update(func(tx *kv.Tx) error {
		now, state := s.clock.Now(), s.loadSignInState(tx, email)
		if len(state.MailedAt) >= mailsPerHour {
			minutes := math.Ceil(state.MailedAt[0].Add(time.Hour).Sub(now).Minutes())
			return apierror.Limit("this address is at the limit of %d sign-in mails an hour", mailsPerHour).
				WithHint("Use the newest one, or ask again in %.0f min.", minutes)
		}
		// An address that may not sign in gets the same rows, but its secrets are never sent.
		allowed = s.maySignIn(tx, email)
		state.MailedAt = append(state.MailedAt, now)
		state.Code, state.CodeExpires, state.CodeAttempts = HashSecret(code), now.Add(signInLifetime), 0
		state.Links = append(state.Links[max(0, len(state.Links)-mailsPerHour):], HashSecret(secret))
		signInStates.Put(tx, kv.Text(email), state)
		s.putLink(tx, secret, signInLink{Email: email, Next: next})
		return nil
	})
	if err == nil && allowed {
		s.sendInBackground(actionMail{
			To: email, Subject: "Sign in to Croft",
			Opening: "To sign in to Croft, type this code or open the link.",
			Code:    code, Button: "Sign in", Link: s.buildSignInURL(secret),
			Closing: "Either works once, for 15 minutes. If you did not ask for this mail, you can ignore it.",
		})
	}
	return err
}

func (s *Service) maySignIn(tx *kv.Tx, email string) bool {
	return s.options.OpenSignup || peopleByEmail.Has(tx, kv.Text(email)) || len(s.listInvitationsTo(tx, email)) > 0
}

func (s *Service) putLink(tx *kv.Tx, secret string, link signInLink) {
	link.Expires = s.clock.Now().Add(signInLifetime)
	signInLinks.Put(tx, HashSecret(secret), link)
}

func (s *Service) buildSignInURL(secret string) string {
	return s.options.URL + "/signin/link/" + secret
}
