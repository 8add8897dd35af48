package account_test

import (
	"testing"

	"github.com/google/uuid"
	"github.com/jonboulle/clockwork"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"croft/internal/apierror"
	"croft/kv"
	"croft/kv/kvtest"
	"croft/oauth/account"
	"croft/oauth/account/accounttest"
)

const owner = accounttest.Email

type fixture struct {
	*account.Service
	t       *testing.T
	db      *kv.DB
	clock   *clockwork.FakeClock
	mailbox accounttest.Mailbox
}

func newFixture(t *testing.T, options account.Options) *fixture {
	f := &fixture{t: t, db: kvtest.Open(t), clock: clockwork.NewFakeClock()}
	if options.Mail == nil {
		options.Mail = f.mailbox.Deliver
	}
	f.Service = account.New(f.db, f.clock, options)
	return f
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func assertCode(t *testing.T, code string, err error) {
	t.Helper()
	assert.Equal(t, code, apierror.GetCode(err), "%v", err)
}

func getError[T any](_ T, err error) error { return err }

func (f *fixture) getNewestMail(email string) accounttest.Mail {
	return f.mailbox.GetNewest(f.t, f.Service, email)
}

func (f *fixture) requestSignInMail(email string) accounttest.Mail {
	require.NoError(f.t, f.RequestSignIn(email, "/next"))
	return f.getNewestMail(email)
}

func (f *fixture) signIn(email string) account.Identity {
	return must(f.AuthenticateSession(must(f.SignInWithCode(email, f.requestSignInMail(email).Code)).Secret))
}

func (f *fixture) listPaths(identity account.Identity) (paths []string) {
	for _, listing := range must(f.ListWorkspaces(identity)) {
		paths = append(paths, listing.Scope)
	}
	return paths
}

// createAcmeOrg creates acme/main and acme/other, and returns the signed-in owner's access to acme/main.
func (f *fixture) createAcmeOrg() account.Access {
	accounttest.Workspace(f.t, f.db, "acme/main")
	accounttest.Workspace(f.t, f.db, "acme/other")
	return must(f.Open(f.signIn(owner), "acme/main"))
}

// inviteAndJoin invites a new address to inviter's workspace, and returns its access.
func (f *fixture) inviteAndJoin(inviter account.Access, email string, role account.Role) account.Access {
	require.NoError(f.t, f.Invite(f.t.Context(), inviter, email, role, []uuid.UUID{inviter.Workspace()}))
	return must(f.Open(f.signIn(email), inviter.Path()))
}

func (f *fixture) newTokenIdentity(access account.Access, scopes ...account.Scope) account.Identity {
	return must(kv.Read(f.db, func(tx *kv.Tx) (account.Identity, error) {
		return account.ForToken(tx, access.Actor().Person, uuid.New(), scopes)
	}))
}
