package account

import (
	"crypto/subtle"
	"regexp"
	"strings"

	"golang.org/x/text/unicode/norm"

	"croft/internal/apierror"
	"croft/kv"
)

// Expired is the code for a link that is unknown, used or expired.
const Expired = "expired"

var notDigits = regexp.MustCompile(`\D`)

// SignInWithCode exchanges the code in the address's latest mail for a session.
func (s *Service) SignInWithCode(email, code string) (Session, error) {
	email, err := NormalizeEmail(email)
	if err != nil {
		return Session{}, err
	}
	if code = notDigits.ReplaceAllString(norm.NFKC.String(code), ""); len(code) != 6 {
		return Session{}, apierror.Invalid("the code has six digits")
	}
	var codeErr error // returning it from the transaction would roll back the attempt count
	signedIn, err := kv.Write(s.db, func(tx *kv.Tx) (Session, error) {
		state := s.loadSignInState(tx, email)
		switch {
		case len(state.FailedAt) >= wrongCodesPerDay:
			return Session{}, apierror.Limit("this address is at the limit of %d wrong codes a day", wrongCodesPerDay).
				WithHint("The link in the mail still works.")
		case state.CodeAttempts >= wrongTriesPerCode:
			return Session{}, apierror.Limit("this code is at the limit of %d wrong tries", wrongTriesPerCode).
				WithHint("Use the link in the mail, or ask for a new code.")
		case !s.hasExpired(state.CodeExpires) && subtle.ConstantTimeCompare(state.Code, HashSecret(code)) == 1 && s.maySignIn(tx, email):
			return s.signIn(tx, email, false), nil
		}
		state.FailedAt, state.CodeAttempts = append(state.FailedAt, s.clock.Now()), state.CodeAttempts+1
		signInStates.Put(tx, kv.Text(email), state)
		codeErr = apierror.Invalid("that code is wrong or has expired").WithHint("Use the one in the newest mail.")
		return Session{}, nil
	})
	if err == nil {
		err = codeErr
	}
	return signedIn, err
}

// GetLinkEmail returns the address that a sign-in link is for, without consuming the link.
func (s *Service) GetLinkEmail(secret string) (string, error) {
	return kv.Read(s.db, func(tx *kv.Tx) (string, error) {
		link, err := s.getValidLink(tx, secret)
		return link.Email, err
	})
}

// SignInWithLink exchanges a link's secret for a session. next is the value passed to RequestSignIn.
func (s *Service) SignInWithLink(secret string) (signedIn Session, next string, err error) {
	err = s.db.Update(func(tx *kv.Tx) error {
		link, err := s.getValidLink(tx, secret)
		if err != nil {
			return err
		}
		signInLinks.Delete(tx, HashSecret(secret))
		signedIn, next = s.signIn(tx, link.Email, link.ByConsole), link.Next
		return nil
	})
	return signedIn, next, err
}

func (s *Service) getValidLink(tx *kv.Tx, secret string) (signInLink, error) {
	link, _ := signInLinks.Get(tx, HashSecret(secret))
	if s.hasExpired(link.Expires) || !link.ByConsole && !s.maySignIn(tx, link.Email) {
		return signInLink{}, apierror.New(Expired, "this sign-in link has been used or has expired").
			WithHint("A link works once, for 15 minutes.")
	}
	return link, nil
}

// signIn starts a session for a verified address, and creates its account if needed. byConsole means that the credential was
// printed on the server's console.
func (s *Service) signIn(tx *kv.Tx, email string, byConsole bool) Session {
	if state, found := signInStates.Get(tx, kv.Text(email)); found {
		for _, hash := range state.Links {
			signInLinks.Delete(tx, hash)
		}
		signInStates.Put(tx, kv.Text(email), signInState{MailedAt: state.MailedAt, FailedAt: state.FailedAt})
	}
	isFirst, isNew := !people.HasPrefix(tx, nil), !peopleByEmail.Has(tx, kv.Text(email))
	p := s.ensurePerson(tx, email)
	// Signing in first is not enough to become the operator: it requires access to the console.
	if byConsole || isFirst && s.options.MailOnConsole {
		claimIfUnclaimed(tx, p)
	}
	if isNew {
		s.assignInitialOrgs(tx, p)
	}
	return s.startSession(tx, p)
}

// assignInitialOrgs accepts a new person's invitations, or creates a personal org if there are none.
func (s *Service) assignInitialOrgs(tx *kv.Tx, p person) {
	invited := s.listInvitationsTo(tx, p.Email)
	for _, invitation := range invited {
		s.acceptInvitation(tx, invitation, p)
	}
	if len(invited) == 0 {
		name, _, _ := strings.Cut(p.Email, "@")
		name, _, _ = strings.Cut(name, "+")
		s.addPersonalOrg(tx, findUnusedName(slugify(name, "org"), func(slug string) bool { return isOrgSlugTaken(tx, slug) }), p)
	}
}
