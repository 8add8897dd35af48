package account_test

import (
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

var notes = kv.NewWorkspaceTable[string]("test_notes")

func (f *fixture) putNote(id uuid.UUID) {
	require.NoError(f.t, f.db.Update(func(tx *kv.Tx) error {
		notes.Put(tx, kv.ID(id), "note")
		return nil
	}))
}

func (f *fixture) hasNote(id uuid.UUID) bool {
	return must(kv.Read(f.db, func(tx *kv.Tx) (bool, error) { return notes.Has(tx, kv.ID(id)), nil }))
}

func recordInto(ids *[]uuid.UUID) func(uuid.UUID) error {
	return func(id uuid.UUID) error {
		*ids = append(*ids, id)
		return nil
	}
}

func TestInterruptedDeletionIsFinishedAtStart(t *testing.T) {
	f := newFixture(t, account.Options{PurgeWorkspace: func(uuid.UUID) error { return errors.New("interrupted") }})
	ownerAccess := f.createAcmeOrg()
	key := must(f.CreateKey(ownerAccess, "Key", account.AllScopes))
	f.putNote(ownerAccess.Workspace())

	require.NoError(t, f.DeleteWorkspace(ownerAccess))
	assertCode(t, apierror.NotFound, getError(f.Open(ownerAccess.Identity(), "acme/main")))
	assertCode(t, account.Unauthenticated, getError(f.AuthenticateKey(key)))
	assertCode(t, apierror.NotFound, f.db.View(func(tx *kv.Tx) error { return getError(account.ForWorkflow(tx, ownerAccess.Workspace())) }))
	assert.True(t, f.hasNote(ownerAccess.Workspace()), "the purge may still need the rows")

	successor := accounttest.Workspace(t, f.db, "acme/main")
	f.putNote(successor.Workspace())
	assertCode(t, apierror.NotFound, f.DeleteWorkspace(ownerAccess))

	var purged []uuid.UUID
	restarted := account.New(f.db, f.clock, account.Options{PurgeWorkspace: recordInto(&purged)})
	require.NoError(t, restarted.Sweep())
	assert.False(t, f.hasNote(ownerAccess.Workspace()))

	f.putNote(ownerAccess.Workspace()) // by a request that was already in progress
	f.clock.Advance(time.Hour)
	require.NoError(t, errors.Join(restarted.Sweep(), restarted.Sweep()))
	assert.False(t, f.hasNote(ownerAccess.Workspace()))
	assert.True(t, f.hasNote(successor.Workspace()))
	assert.Equal(t, []uuid.UUID{ownerAccess.Workspace(), ownerAccess.Workspace()}, purged)
}

func TestDeleteOrg(t *testing.T) {
	var purged []uuid.UUID
	f := newFixture(t, account.Options{PurgeWorkspace: recordInto(&purged)})
	ownerAccess := f.createAcmeOrg()
	other, otherOrgWorkspace := accounttest.Workspace(t, f.db, "acme/other"), accounttest.Workspace(t, f.db, "acme-2/main")
	member := f.inviteAndJoin(ownerAccess, "member@example.com", account.Member)
	f.putNote(ownerAccess.Org())

	require.NoError(t, f.DeleteOrg(ownerAccess))
	assert.Equal(t, []uuid.UUID{ownerAccess.Workspace(), other.Workspace()}, purged)
	assert.False(t, f.hasNote(ownerAccess.Org()))
	assert.Equal(t, []string{"acme-2/main"}, f.listPaths(ownerAccess.Identity()))
	assertCode(t, apierror.Conflict, f.DeleteWorkspace(otherOrgWorkspace))

	assert.Equal(t, "acme/personal", must(f.CreateOrg(ownerAccess.Identity(), "Acme")))
	assert.Empty(t, f.listPaths(member.Identity()), "a new org of the same name is another org")
	assertCode(t, apierror.Conflict, getError(f.CreateOrg(ownerAccess.Identity(), "Static")))
}

func TestDeleteAccount(t *testing.T) {
	f := newFixture(t, account.Options{OpenSignup: true})
	own := accounttest.Workspace(t, f.db, "own/main")
	ownerAccess := f.createAcmeOrg()
	successor := f.inviteAndJoin(ownerAccess, "successor@example.com", account.Admin)
	session := must(f.SignInWithCode(owner, f.requestSignInMail(owner).Code))
	f.putNote(own.Workspace())
	f.putNote(ownerAccess.Workspace())

	assertCode(t, apierror.Conflict, f.DeleteAccount(ownerAccess.Identity()))
	assert.Contains(t, f.listPaths(ownerAccess.Identity()), "own/main", "a refusal deletes nothing")

	require.NoError(t, f.SetMember(ownerAccess, successor.Actor().Person, account.Owner, nil))
	require.NoError(t, f.DeleteAccount(ownerAccess.Identity()))
	assertCode(t, account.Unauthenticated, getError(f.AuthenticateSession(session.Secret)))
	assert.False(t, f.hasNote(own.Workspace()))
	assert.True(t, f.hasNote(ownerAccess.Workspace()))
	assert.Equal(t, []string{"owner/personal"}, f.listPaths(f.signIn(owner)), "the address starts afresh")
	assert.NotEmpty(t, must(f.CreateClaimLink()), "the server can get a new operator")
}
