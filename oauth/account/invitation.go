package account

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/google/uuid"

	"croft/internal/apierror"
	"croft/kv"
)

const (
	invitationLifetime = 7 * 24 * time.Hour
	invitationsPerHour = 60
)

// MailFailed is the code for an invitation that was saved but not delivered.
const MailFailed = "mail_failed"

// Invitation offers an email address a role in an org.
type Invitation struct {
	Org        uuid.UUID   `cbor:"Org"`
	OrgSlug    string      `cbor:"OrgSlug"`
	Email      string      `cbor:"Email"`
	Role       Role        `cbor:"Role"`
	Workspaces []uuid.UUID `cbor:"Workspaces"`
	By         Actor       `cbor:"By"`
	Expires    time.Time   `cbor:"Expires"`
	Hash       kv.Key      `cbor:"Hash"`
}

func (i Invitation) key() kv.Key { return kv.ID(i.Org).Text(i.Email) }

var (
	invitations        = kv.NewTable[Invitation]("invitations")      // by org, address
	invitationsByEmail = kv.NewTable[kv.Key]("invitations_by_email") // by address, org
	invitationsByHash  = kv.NewTable[kv.Key]("invitations_by_hash")
)

// Invite mails an invitation. It replaces an earlier one from this org if the caller may withdraw that one. The link is sent
// only to the address, because it can create that account.
func (s *Service) Invite(ctx context.Context, access Access, email string, role Role, workspaces []uuid.UUID) error {
	email, err := NormalizeEmail(email)
	if err != nil {
		return err
	}
	secret := NewSecret("")
	err = s.updateWithAccess(access, func(tx *kv.Tx, access Access) error {
		workspaces, err := validateRoleAssignment(tx, access, role, workspaces)
		if err != nil {
			return err
		}
		if slices.Contains(ListMemberEmails(tx, access), email) {
			return apierror.New(apierror.Conflict, "%s is in this org already", email)
		}
		if earlier, found := invitations.Get(tx, kv.ID(access.org).Text(email)); found && !s.hasExpired(earlier.Expires) && !access.CanManage(earlier.Role) {
			return apierror.New(apierror.Forbidden, "%s has an open invitation with the role %s, which only an owner can replace", email, earlier.Role)
		}
		if !s.invitationLimiter.Allow(access.Actor().Email) {
			return apierror.Limit("you are at the limit of %d invitations an hour", invitationsPerHour).WithHint("Try again in a minute.")
		}
		invitation := Invitation{
			Org: access.org, OrgSlug: access.OrgSlug(), Email: email, Role: role, Workspaces: workspaces,
			By: access.Actor(), Expires: s.clock.Now().Add(invitationLifetime), Hash: HashSecret(secret),
		}
		invitations.Put(tx, invitation.key(), invitation)
		invitationsByEmail.Put(tx, kv.Text(email).ID(access.org), invitation.key())
		invitationsByHash.Put(tx, invitation.Hash, invitation.key())
		access.RecordForOrg(tx, s.clock.Now(), "Invited "+email+" as "+describeRole(tx, role, workspaces))
		return nil
	})
	if err != nil {
		return err
	}
	err = s.sendMail(ctx, actionMail{
		To: email, Subject: fmt.Sprintf("Join %s on Croft", access.OrgSlug()),
		Opening: fmt.Sprintf("%s has invited you to join %s on Croft.", access.Actor().Email, access.OrgSlug()),
		Button:  "See the invitation", Link: s.options.URL + "/invite/" + secret,
		Closing: "The invitation lasts seven days. If you did not expect it, you can ignore this mail.",
	})
	if err != nil {
		slog.Error("invitation mail was not sent", "to", email, "error", err)
		return apierror.New(MailFailed, "the invitation is saved, but its mail could not be sent").
			WithHint("The server's log has the cause. Invite the address again once that is fixed.")
	}
	return nil
}

// ListInvitations returns the org's pending invitations, sorted by address.
func (s *Service) ListInvitations(access Access) ([]Invitation, error) {
	if err := access.requireCanManage(Member); err != nil {
		return nil, err
	}
	return kv.Read(s.db, func(tx *kv.Tx) ([]Invitation, error) {
		return slices.DeleteFunc(invitations.ListRows(tx, kv.ID(access.org)), func(i Invitation) bool { return s.hasExpired(i.Expires) }), nil
	})
}

// WithdrawInvitation deletes the org's invitation to an address.
func (s *Service) WithdrawInvitation(access Access, email string) error {
	return s.updateWithAccess(access, func(tx *kv.Tx, access Access) error {
		invitation, found := invitations.Get(tx, kv.ID(access.org).Text(email))
		if err := access.requireCanManage(invitation.Role); err != nil {
			return err
		}
		if !found {
			return apierror.NewNotFound()
		}
		deleteInvitation(tx, invitation)
		access.RecordForOrg(tx, s.clock.Now(), "Withdrew the invitation to "+email)
		return nil
	})
}

// ReadInvitation returns the invitation for a link's secret, and whether its address has an account.
func (s *Service) ReadInvitation(secret string) (invitation Invitation, hasAccount bool, err error) {
	err = s.db.View(func(tx *kv.Tx) error {
		invitation, err = s.getValidInvitation(tx, secret)
		hasAccount = peopleByEmail.Has(tx, kv.Text(invitation.Email))
		return err
	})
	return invitation, hasAccount, err
}

// AcceptInvitation adds the invited address to the org. A new address gets an account and a session. An existing account must
// be the caller, and gets no session, because a link that is valid for a week is too weak a credential for it.
func (s *Service) AcceptInvitation(caller Identity, secret string) (signedIn Session, orgSlug string, err error) {
	err = s.db.Update(func(tx *kv.Tx) error {
		invitation, err := s.getValidInvitation(tx, secret)
		if err != nil {
			return err
		}
		orgSlug = invitation.OrgSlug
		switch p, found := findPersonByEmail(tx, invitation.Email); {
		case !found:
			signedIn = s.signIn(tx, invitation.Email, false)
		case caller.isInteractive() && caller.actor.Person == p.ID:
			s.acceptInvitation(tx, invitation, p)
		default:
			return apierror.New(apierror.Forbidden, "this invitation is for %s", invitation.Email).WithHint("Sign in with that address first.")
		}
		return nil
	})
	return signedIn, orgSlug, err
}

func (s *Service) getValidInvitation(tx *kv.Tx, secret string) (Invitation, error) {
	key, _ := invitationsByHash.Get(tx, HashSecret(secret))
	invitation, _ := invitations.Get(tx, key)
	if s.hasExpired(invitation.Expires) || !bytes.Equal(invitation.Hash, HashSecret(secret)) {
		return Invitation{}, apierror.New(Expired, "this invitation has been used, has expired or was withdrawn").
			WithHint("If you have joined already, sign in. Otherwise ask for a new one.")
	}
	return invitation, nil
}

func (s *Service) listInvitationsTo(tx *kv.Tx, email string) (pending []Invitation) {
	for _, key := range invitationsByEmail.Scan(tx, kv.Text(email)) {
		if invitation, _ := invitations.Get(tx, key); !s.hasExpired(invitation.Expires) {
			pending = append(pending, invitation)
		}
	}
	return pending
}

func (s *Service) acceptInvitation(tx *kv.Tx, invitation Invitation, p person) {
	deleteInvitation(tx, invitation)
	// Keep an existing membership, so that an invitation cannot demote an owner.
	if !memberships.Has(tx, kv.ID(invitation.Org).ID(p.ID)) {
		putMembership(tx, invitation.Org, Membership{Person: p.ID, Email: p.Email, Role: invitation.Role, Workspaces: invitation.Workspaces})
		recordForOrg(tx, invitation.Org, p.toActor(), s.clock.Now(), "Joined as "+describeRole(tx, invitation.Role, invitation.Workspaces))
	}
}

func deleteInvitation(tx *kv.Tx, invitation Invitation) {
	invitations.Delete(tx, invitation.key())
	invitationsByEmail.Delete(tx, kv.Text(invitation.Email).ID(invitation.Org))
	invitationsByHash.Delete(tx, invitation.Hash)
}
