package account_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"croft/internal/apierror"
	"croft/kv"
	"croft/oauth/account"
	"croft/oauth/account/accounttest"
)

func TestInvitationSignsUpANewAddress(t *testing.T) {
	f := newFixture(t, account.Options{})
	ownerAccess := f.createAcmeOrg()
	foreign := accounttest.Workspace(t, f.db, "rival/main").Workspace()
	assertCode(t, apierror.InvalidArgument, f.Invite(t.Context(), ownerAccess, newEmail, account.Member, []uuid.UUID{foreign}))
	assertCode(t, apierror.Conflict, f.Invite(t.Context(), ownerAccess, "OWNER@example.com", account.Admin, nil))
	require.NoError(t, f.Invite(t.Context(), ownerAccess, newEmail, account.Admin, nil))
	replaced := f.getNewestMail(newEmail).Secret
	require.NoError(t, f.Invite(t.Context(), ownerAccess, newEmail, account.Member, []uuid.UUID{ownerAccess.Workspace()}))

	_, _, err := f.AcceptInvitation(account.Identity{}, replaced)
	assertCode(t, account.Expired, err)
	session, _, err := f.AcceptInvitation(account.Identity{}, f.getNewestMail(newEmail).Secret)
	require.NoError(t, err)
	identity := must(f.AuthenticateSession(session.Secret))
	assert.Equal(t, []string{"acme/main"}, f.listPaths(identity), "and no org of their own")
	assertCode(t, apierror.Forbidden, getError(f.CreateOrg(identity, "mine")))
	assert.ElementsMatch(t, []string{owner, newEmail}, must(kv.Read(f.db, func(tx *kv.Tx) ([]string, error) {
		return account.ListMemberEmails(tx, ownerAccess), nil
	})))
	_, _, err = f.AcceptInvitation(account.Identity{}, f.getNewestMail(newEmail).Secret)
	assertCode(t, account.Expired, err)
}

func TestInvitationDoesNotSignInExistingAccount(t *testing.T) {
	f := newFixture(t, account.Options{OpenSignup: true})
	ownerAccess, invited := f.createAcmeOrg(), f.signIn(newEmail)
	require.NoError(t, f.Invite(t.Context(), ownerAccess, newEmail, account.Admin, nil))
	for _, caller := range []account.Identity{{}, ownerAccess.Identity()} {
		_, _, err := f.AcceptInvitation(caller, f.getNewestMail(newEmail).Secret)
		assertCode(t, apierror.Forbidden, err)
	}
	session, _, err := f.AcceptInvitation(invited, f.getNewestMail(newEmail).Secret)
	require.NoError(t, err)
	assert.Zero(t, session)
	assert.ElementsMatch(t, []string{"acme/main", "acme/other", "new/personal"}, f.listPaths(invited))
}

func TestWithdrawnOrExpiredInvitationIsRejected(t *testing.T) {
	f := newFixture(t, account.Options{})
	ownerAccess := f.createAcmeOrg()
	require.NoError(t, f.Invite(t.Context(), ownerAccess, newEmail, account.Admin, nil))
	mail := f.requestSignInMail(newEmail)
	require.NoError(t, f.WithdrawInvitation(ownerAccess, newEmail))
	assertCode(t, apierror.InvalidArgument, getError(f.SignInWithCode(newEmail, mail.Code)))
	assertCode(t, account.Expired, getError(f.GetLinkEmail(mail.Secret)))

	require.NoError(t, f.Invite(t.Context(), ownerAccess, newEmail, account.Admin, nil))
	f.clock.Advance(7 * 24 * time.Hour)
	_, _, err := f.ReadInvitation(f.getNewestMail(newEmail).Secret)
	assertCode(t, account.Expired, err)
}

func TestInviterLearnsOfFailedMail(t *testing.T) {
	f := newFixture(t, account.Options{Mail: func(context.Context, string, string, string, string) error { return errors.New("down") }})
	ownerAccess := accounttest.Workspace(t, f.db, "acme/main")
	assertCode(t, account.MailFailed, f.Invite(t.Context(), ownerAccess, newEmail, account.Admin, nil))
	assert.Len(t, must(f.ListInvitations(ownerAccess)), 1)
}

func TestRoles(t *testing.T) {
	f := newFixture(t, account.Options{})
	ownerAccess := f.createAcmeOrg()
	admin, member := f.inviteAndJoin(ownerAccess, "admin@example.com", account.Admin), f.inviteAndJoin(ownerAccess, "member@example.com", account.Member)
	id := func(access account.Access) uuid.UUID { return access.Actor().Person }

	assertCode(t, apierror.Forbidden, f.SetMember(member, id(member), account.Admin, nil))
	assertCode(t, apierror.Forbidden, getError(f.ListInvitations(member)))
	assertCode(t, apierror.Forbidden, f.SetMember(admin, id(admin), account.Owner, nil))
	assertCode(t, apierror.Forbidden, f.Invite(t.Context(), admin, newEmail, account.Owner, nil))
	assertCode(t, apierror.Forbidden, f.RemoveMember(admin, id(ownerAccess)))
	assertCode(t, apierror.Forbidden, f.DeleteWorkspace(admin))
	assertCode(t, apierror.InvalidArgument, f.SetMember(ownerAccess, id(admin), "emperor", nil))
	assertCode(t, apierror.Conflict, f.SetMember(ownerAccess, id(ownerAccess), account.Admin, nil))
	assertCode(t, apierror.Conflict, f.LeaveOrg(ownerAccess.Identity(), "acme"))

	require.NoError(t, f.SetMember(ownerAccess, id(admin), account.Owner, nil))
	require.NoError(t, f.SetMember(ownerAccess, id(ownerAccess), account.Admin, nil))
	assertCode(t, apierror.Forbidden, f.DeleteOrg(ownerAccess)) // this access predates the demotion
}

func TestAdminCannotReplaceAnInvitationToBeOwner(t *testing.T) {
	f := newFixture(t, account.Options{})
	orgOwner := f.createAcmeOrg()
	admin := f.inviteAndJoin(orgOwner, "admin@example.com", account.Admin)
	require.NoError(t, f.Invite(t.Context(), orgOwner, newEmail, account.Owner, nil))
	assertCode(t, apierror.Forbidden, f.Invite(t.Context(), admin, newEmail, account.Admin, nil))
	assertCode(t, apierror.Forbidden, f.WithdrawInvitation(admin, newEmail))
	assert.Equal(t, account.Owner, must(f.ListInvitations(orgOwner))[0].Role)
	require.NoError(t, f.Invite(t.Context(), orgOwner, newEmail, account.Admin, nil))
	require.NoError(t, f.Invite(t.Context(), admin, newEmail, account.Admin, nil))
}

func TestLosingAccessRevokesKeysAndInvitations(t *testing.T) {
	f := newFixture(t, account.Options{})
	ownerAccess := f.createAcmeOrg()
	admin := f.inviteAndJoin(ownerAccess, "admin@example.com", account.Admin)
	mainKey := must(f.CreateKey(admin, "Main", account.AllScopes))
	otherKey := must(f.CreateKey(must(f.Open(admin.Identity(), "acme/other")), "Other", account.AllScopes))
	require.NoError(t, f.Invite(t.Context(), admin, newEmail, account.Admin, nil))

	require.NoError(t, f.SetMember(ownerAccess, admin.Actor().Person, account.Member, []uuid.UUID{ownerAccess.Workspace()}))
	assert.Empty(t, must(f.ListInvitations(ownerAccess)))
	assertCode(t, account.Unauthenticated, getError(f.AuthenticateKey(otherKey)))
	require.NoError(t, getError(f.AuthenticateKey(mainKey)))

	require.NoError(t, f.RemoveMember(ownerAccess, admin.Actor().Person))
	assertCode(t, account.Unauthenticated, getError(f.AuthenticateKey(mainKey)))
	assertCode(t, apierror.NotFound, getError(f.Open(f.newTokenIdentity(admin, account.AllScopes...), "acme/main")))
	assertCode(t, apierror.NotFound, getError(f.CreateKey(admin, "Late", account.AllScopes)))
}
