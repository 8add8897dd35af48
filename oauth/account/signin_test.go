package account_test

import (
	"context"
	"errors"
	"path"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"croft/internal/apierror"
	"croft/oauth/account"
	"croft/oauth/account/accounttest"
)

const newEmail = "new@example.com"

func TestNormalizeEmail(t *testing.T) {
	for _, typed := range []string{"new@example.com", " New@Example.COM\n", "New <new@example.com>", "\u200bnew@example.com\u00a0"} {
		assert.Equal(t, newEmail, must(account.NormalizeEmail(typed)))
	}
	for _, typed := range []string{"", "new", "a@example.com, b@example.com", "a@example.com\r\nBcc: b@example.com", `"a,b"@example.com`} {
		assertCode(t, apierror.InvalidArgument, getError(account.NormalizeEmail(typed)))
	}
}

func TestFirstSignInMakesAnOrg(t *testing.T) {
	f := newFixture(t, account.Options{OpenSignup: true})
	for _, c := range [][2]string{
		{"first.last+tag@example.com", "first-last/personal"},
		{"first.last@example.org", "first-last-2/personal"},
		{"oauth@example.com", "oauth-2/personal"},
		{"管理@example.com", "org/personal"},
	} {
		assert.Equal(t, []string{c[1]}, f.listPaths(f.signIn(c[0])))
		assert.Equal(t, []string{c[1]}, f.listPaths(f.signIn(c[0])), "the second sign-in makes nothing")
	}
}

func TestLinkAndCodeAreOneCredential(t *testing.T) {
	f := newFixture(t, account.Options{OpenSignup: true})
	mail := f.requestSignInMail(newEmail)
	assert.Equal(t, newEmail, must(f.GetLinkEmail(mail.Secret)))
	_, next, err := f.SignInWithLink(mail.Secret)
	require.NoError(t, err)
	assert.Equal(t, "/next", next)
	assertCode(t, account.Expired, getError(f.GetLinkEmail(mail.Secret)))
	assertCode(t, apierror.InvalidArgument, getError(f.SignInWithCode(newEmail, mail.Code)))

	mail = f.requestSignInMail(newEmail)
	require.NoError(t, getError(f.SignInWithCode(" NEW@example.com", mail.Code[:3]+" "+mail.Code[3:]+"\n")))
	assertCode(t, apierror.InvalidArgument, getError(f.SignInWithCode(newEmail, mail.Code)))
	assertCode(t, account.Expired, getError(f.GetLinkEmail(mail.Secret)))

	mail = f.requestSignInMail(newEmail)
	f.clock.Advance(15 * time.Minute)
	assertCode(t, apierror.InvalidArgument, getError(f.SignInWithCode(newEmail, mail.Code)))
	assertCode(t, account.Expired, getError(f.GetLinkEmail(mail.Secret)))
}

func TestGuessingCodes(t *testing.T) {
	f := newFixture(t, account.Options{OpenSignup: true})
	for range 2 {
		mail := f.requestSignInMail(newEmail)
		wrong := string(mail.Code[0]^1) + mail.Code[1:]
		for range 5 {
			assertCode(t, apierror.InvalidArgument, getError(f.SignInWithCode(newEmail, wrong)))
		}
		assertCode(t, apierror.LimitExceeded, getError(f.SignInWithCode(newEmail, mail.Code)))
	}
	mail := f.requestSignInMail(newEmail)
	assertCode(t, apierror.LimitExceeded, getError(f.SignInWithCode(newEmail, mail.Code)))
	_, _, err := f.SignInWithLink(mail.Secret)
	require.NoError(t, err, "a guesser must not lock the owner out")
	f.clock.Advance(24 * time.Hour)
	assert.True(t, f.signIn(newEmail).IsPerson())
}

func TestSignInDoesNotRevealMembership(t *testing.T) {
	f := newFixture(t, account.Options{})
	accounttest.Workspace(t, f.db, "acme/main")
	for range 5 {
		require.NoError(t, f.RequestSignIn(owner, ""))
		require.NoError(t, f.RequestSignIn(newEmail, ""))
	}
	sixth := f.RequestSignIn(owner, "")
	assertCode(t, apierror.LimitExceeded, sixth)
	assert.Equal(t, sixth, f.RequestSignIn(newEmail, ""))
	wrong := string(f.getNewestMail(owner).Code[0]^1) + "00000"
	for range 7 {
		assert.Equal(t, getError(f.SignInWithCode(owner, wrong)), getError(f.SignInWithCode(newEmail, wrong)))
	}
	assert.Len(t, f.mailbox.ListAll(f.Service, owner), 5)
	assert.Empty(t, f.mailbox.ListAll(f.Service, newEmail))
	f.clock.Advance(time.Hour)
	assert.NoError(t, f.RequestSignIn(owner, ""))
}

func TestSignInHidesMailLatencyAndFailure(t *testing.T) {
	answered := make(chan struct{})
	f := newFixture(t, account.Options{OpenSignup: true, Mail: func(context.Context, string, string, string, string) error {
		<-answered
		return errors.New("no such mailbox")
	}})
	assert.NoError(t, f.RequestSignIn(newEmail, ""))
	close(answered)
	f.WaitForMail()
}

func TestWhoBecomesOperator(t *testing.T) {
	f := newFixture(t, account.Options{OpenSignup: true})
	stale, secret := path.Base(must(f.CreateClaimLink())), path.Base(must(f.CreateClaimLink()))
	assert.False(t, f.signIn(newEmail).IsOperator(), "an outsider who is first by mail")
	assertCode(t, account.Expired, getError(f.Claim(stale, owner)))
	assertCode(t, apierror.InvalidArgument, getError(f.Claim(secret, "owner")))
	assert.True(t, must(f.AuthenticateSession(must(f.Claim(secret, owner)).Secret)).IsOperator())
	assertCode(t, account.Expired, getError(f.Claim(secret, newEmail)))
	assert.Empty(t, must(f.CreateClaimLink()))
	assert.False(t, accounttest.SignedIn(t, f.Service, "later@example.com").IsOperator())

	f = newFixture(t, account.Options{OpenSignup: true, MailOnConsole: true})
	assert.True(t, f.signIn(owner).IsOperator(), "the code came from the console")
	assert.False(t, f.signIn(newEmail).IsOperator())
}

func TestSessionInvalidation(t *testing.T) {
	f := newFixture(t, account.Options{OpenSignup: true})
	first := must(f.SignInWithCode(owner, f.requestSignInMail(owner).Code)).Secret
	other := must(f.SignInWithCode(owner, f.requestSignInMail(owner).Code)).Secret
	require.NoError(t, f.SignOut(first))
	assertCode(t, account.Unauthenticated, getError(f.AuthenticateSession(first)))
	require.NoError(t, f.Sweep())
	require.NoError(t, getError(f.AuthenticateSession(other)))
	f.clock.Advance(account.SessionLifetime)
	assertCode(t, account.Unauthenticated, getError(f.AuthenticateSession(other)))
}

func TestSweepLeavesNothingExpired(t *testing.T) {
	f := newFixture(t, account.Options{})
	require.NoError(t, f.Invite(t.Context(), f.createAcmeOrg(), newEmail, account.Admin, nil))
	f.requestSignInMail(newEmail)
	assert.NotContains(t, account.CheckExpiringTables(f.db), false)
	f.clock.Advance(account.SessionLifetime)
	require.NoError(t, f.Sweep())
	assert.NotContains(t, account.CheckExpiringTables(f.db), true)
}
