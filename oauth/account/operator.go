package account

import (
	"bytes"

	"github.com/google/uuid"

	"croft/internal/apierror"
	"croft/kv"
)

type operatorRow struct {
	Person uuid.UUID `cbor:"Person"`
	Claim  kv.Key    `cbor:"Claim"` // the hash of the claim link's secret, while there is no operator
}

var (
	operators   = kv.NewTable[operatorRow]("operator") // one row
	operatorKey = kv.Text("operator")
)

func getOperatorID(tx *kv.Tx) uuid.UUID {
	row, _ := operators.Get(tx, operatorKey)
	return row.Person
}

func claimIfUnclaimed(tx *kv.Tx, p person) {
	if getOperatorID(tx) == uuid.Nil {
		operators.Put(tx, operatorKey, operatorRow{Person: p.ID})
	}
}

// CreateClaimLink returns a link that makes its user the operator, or "" if the server has one. It replaces any earlier link.
// Print it only on the console.
func (s *Service) CreateClaimLink() (string, error) {
	return kv.Write(s.db, func(tx *kv.Tx) (string, error) {
		if getOperatorID(tx) != uuid.Nil {
			return "", nil
		}
		secret := NewSecret("")
		operators.Put(tx, operatorKey, operatorRow{Claim: HashSecret(secret)})
		return s.options.URL + "/claim/" + secret, nil
	})
}

// AwaitsClaim reports whether the claim link must be used before anyone can sign in.
func (s *Service) AwaitsClaim() (bool, error) {
	return kv.Read(s.db, func(tx *kv.Tx) (bool, error) { return !s.options.OpenSignup && !people.HasPrefix(tx, nil), nil })
}

// CheckClaim returns an error unless secret is the current claim link's.
func (s *Service) CheckClaim(secret string) error {
	return s.db.View(func(tx *kv.Tx) error { return checkClaim(tx, secret) })
}

func checkClaim(tx *kv.Tx, secret string) error {
	if row, _ := operators.Get(tx, operatorKey); !bytes.Equal(row.Claim, HashSecret(secret)) {
		return apierror.New(Expired, "this set-up link no longer works").
			WithHint("Either the server has its operator, or it was restarted and printed a new link.")
	}
	return nil
}

// Claim makes the address the operator, and signs it in.
func (s *Service) Claim(secret, email string) (Session, error) {
	return kv.Write(s.db, func(tx *kv.Tx) (Session, error) {
		if err := checkClaim(tx, secret); err != nil {
			return Session{}, err
		}
		email, err := NormalizeEmail(email)
		if err != nil {
			return Session{}, err
		}
		return s.signIn(tx, email, true), nil
	})
}
