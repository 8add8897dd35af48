package account_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"croft/internal/apierror"
	"croft/kv"
	"croft/oauth/account"
	"croft/oauth/account/accounttest"
)

func TestInaccessibleWorkspaceIsAlwaysNotFound(t *testing.T) {
	f := newFixture(t, account.Options{OpenSignup: true})
	ownerAccess := f.createAcmeOrg()
	member := f.inviteAndJoin(ownerAccess, "member@example.com", account.Member)
	for name, identity := range map[string]account.Identity{
		"nobody":             {},
		"another org":        f.signIn("outsider@example.com"),
		"a member elsewhere": member.Identity(),
		"that member's app":  f.newTokenIdentity(member, account.AllScopes...),
		"a sibling's key":    accounttest.Limited(t, f.db, "acme/main", account.AllScopes...).Identity(),
	} {
		for _, path := range []string{"acme/other", "acme/absent", "", "acme", "acme/main/", "\x00", strings.Repeat("a", 1<<16)} {
			assert.Equal(t, apierror.NewNotFound(), getError(f.Open(identity, path)), "%s at %.20q", name, path)
		}
		assert.NotContains(t, f.listPaths(identity), "acme/other", name)
	}
}

func TestTokensKeysAndWorkflowsHaveNoRole(t *testing.T) {
	f := newFixture(t, account.Options{})
	ownerAccess := f.createAcmeOrg()
	assert.True(t, ownerAccess.CanAdminister() && ownerAccess.IsOperator() && ownerAccess.IsPerson())
	token := must(f.Open(f.newTokenIdentity(ownerAccess, account.AllScopes...), "acme/main"))
	key := accounttest.Limited(t, f.db, "acme/main", account.AllScopes...)
	workflow := must(kv.Read(f.db, func(tx *kv.Tx) (account.Access, error) { return account.ForWorkflow(tx, ownerAccess.Workspace()) }))
	for _, agent := range []account.Access{token, key, workflow} {
		assert.False(t, agent.CanAdminister() || agent.IsOperator())
		assert.Error(t, getError(f.CreateKey(agent, "More", account.AllScopes)))
		assert.Error(t, f.Invite(t.Context(), agent, newEmail, account.Admin, nil))
		assert.Error(t, f.DeleteOrg(agent))
		assert.Error(t, f.DeleteAccount(agent.Identity()))
	}
	assert.Equal(t, []bool{true, false, false}, []bool{token.IsPerson(), key.IsPerson(), workflow.IsPerson()})
	assert.Equal(t, account.Actor{Person: ownerAccess.Actor().Person, Email: owner, Key: "Limited"}, key.Actor())
	assert.Zero(t, workflow.Actor())
	assert.ErrorContains(t, workflow.Require(account.WorkspacesWrite), "insufficient_scope: this needs the workspaces:write scope")
}

func TestCreateWorkspace(t *testing.T) {
	f := newFixture(t, account.Options{})
	member := f.inviteAndJoin(f.createAcmeOrg(), "member@example.com", account.Member)
	app := must(f.Open(f.newTokenIdentity(member, account.WorkspacesWrite, account.DataRead), "acme/main"))
	for _, c := range [][2]string{{" Café  Ops ", "acme/cafe-ops"}, {"Other", "acme/other-2"}, {"営業", "acme/workspace"}} {
		path, secret, err := f.CreateWorkspace(app, c[0])
		require.NoError(t, err)
		assert.Equal(t, c[1], path)
		key := must(f.AuthenticateKey(secret))
		assert.Equal(t, []account.Scope{account.DataRead, account.WorkspacesWrite}, key.Scopes())
		assert.Equal(t, []string{path}, f.listPaths(key))
		assert.Contains(t, f.listPaths(member.Identity()), path)
	}
	_, _, err := f.CreateWorkspace(app, " ")
	assertCode(t, apierror.InvalidArgument, err)
	_, _, err = f.CreateWorkspace(accounttest.Limited(t, f.db, "acme/main", account.DataWrite), "More")
	assertCode(t, account.InsufficientScope, err)
}

func TestRevokingAKey(t *testing.T) {
	f := newFixture(t, account.Options{})
	ownerAccess := f.createAcmeOrg()
	secret := must(f.CreateKey(ownerAccess, "Import", account.AllScopes))
	identity, id := must(f.AuthenticateKey(secret)), must(f.ListKeys(ownerAccess))[0].ID
	assertCode(t, apierror.Forbidden, f.RevokeKey(f.inviteAndJoin(ownerAccess, "member@example.com", account.Member), id))
	assertCode(t, apierror.NotFound, f.RevokeKey(must(f.Open(ownerAccess.Identity(), "acme/other")), id))
	require.NoError(t, f.RevokeKey(ownerAccess, id))
	assertCode(t, account.Unauthenticated, getError(f.AuthenticateKey(secret)))
	assertCode(t, apierror.NotFound, getError(f.Open(identity, "acme/main")))
}

func TestAdminKey(t *testing.T) {
	f := newFixture(t, account.Options{})
	for _, path := range []string{"acme", "Acme/main", "acme/a/b", "mcp/main", "sdk/main"} {
		assertCode(t, apierror.InvalidArgument, getError(f.AdminKey(owner, path)))
	}
	assertCode(t, apierror.NotFound, getError(f.OperatorAccess("acme/main")))
	assert.Equal(t, account.AllScopes, must(f.AuthenticateKey(must(f.AdminKey(owner, "acme/main")))).Scopes())
	must(f.AdminKey(newEmail, "acme/side"))
	assert.Equal(t, []string{"acme/side"}, f.listPaths(f.signIn(newEmail)))
	assert.Equal(t, owner, must(f.OperatorAccess("acme/side")).Actor().Email)
}
