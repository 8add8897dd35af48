package agent_test

import (
	"io"
	"path"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"croft/agent"
	"croft/agent/model/modeltest"
	"croft/app"
	"croft/app/apptest"
	"croft/internal/apierror"
	"croft/kv"
	"croft/oauth/account"
	"croft/runtime/connector"
	"croft/runtime/query"
	"croft/runtime/store"
)

// signInMember adds a member to the workspace, and returns their access through a browser session.
func (f *fixture) signInMember(email string) account.Access {
	f.t.Helper()
	_, err := f.Accounts.AdminAccess(email, apptest.Scope)
	require.NoError(f.t, err)
	link, err := f.Accounts.AdminLogin(email)
	require.NoError(f.t, err)
	session, _, err := f.Accounts.SignInWithLink(path.Base(link))
	require.NoError(f.t, err)
	identity, err := f.Accounts.AuthenticateSession(session.Secret)
	require.NoError(f.t, err)
	return f.openWorkspace(identity)
}

func (f *fixture) openWorkspace(identity account.Identity) account.Access {
	access, err := f.Accounts.Open(identity, apptest.Scope)
	require.NoError(f.t, err)
	return access
}

func TestOnlyAuthorCanAccessChat(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "anthropic", agent.Ask, callWriteFile("a", "1"))
	turn := f.send("a private matter").Turn
	key, err := f.Accounts.AuthenticateKey(f.APIKey)
	require.NoError(t, err)
	token := mustRead(f, func(tx *kv.Tx) (account.Identity, error) {
		return account.ForToken(tx, f.Access.Actor().Person, kv.NewID(), account.AllScopes)
	})
	for name, other := range map[string]account.Access{
		"a member": f.signInMember("bo@example.com"), "the author's key": f.openWorkspace(key), "the author's token": f.openWorkspace(token),
		"a workflow": mustRead(f, func(tx *kv.Tx) (account.Access, error) { return account.ForWorkflow(tx, f.Access.Workspace()) }),
		"a chat": mustRead(f, func(tx *kv.Tx) (account.Access, error) {
			return account.ForChat(tx, f.Access.Workspace(), f.Access.Actor().Person)
		}),
	} {
		_, followed := f.Chats.Subscribe(other, f.chatID)
		_, attached := f.Chats.Create(other, agent.Setup{Sources: []agent.Source{{Directory: f.dir}}})
		_, scheduled := f.Chats.SaveSchedule(other, agent.Schedule{Cron: "@daily", Prompt: "x", Setup: agent.Setup{Sources: []agent.Source{{Directory: f.dir}}}})
		for i, err := range []error{
			followed, attached, scheduled, f.Chats.Answer(other, f.chatID, turn.NextCall, agent.Once), f.Chats.Send(other, f.chatID, agent.MessageInput{Text: "x"}),
			f.Chats.SetMode(other, f.chatID, agent.AllowAll), f.Chats.Stop(other, f.chatID), f.Chats.Delete(other, f.chatID), f.Chats.Export(other, f.chatID, io.Discard),
		} {
			assert.Contains(t, []string{apierror.NotFound, apierror.Forbidden}, apierror.GetCode(err), "%s, operation %d", name, i)
		}
		hits, _ := f.ChatSearch.Search(t.Context(), other, "private")
		assert.Empty(t, hits, name)
	}
	hits, err := f.ChatSearch.Search(t.Context(), f.Access, "private")
	require.NoError(t, err)
	assert.Len(t, hits, 1)

	run := turn.Run.String()
	f.RequireError(apierror.NotFound, "hook_resume", apptest.Args{"run_id": run, "hook": "permission", "value": true})
	assert.Equal(t, apierror.NotFound, apierror.GetCode(f.Engine.Cancel(f.Access, run)))
	_, code := f.TryRead("croft://" + apptest.Scope + "/runs/" + run)
	assert.Equal(t, apierror.NotFound, code)
	assert.Empty(t, mustRead(f, func(tx *kv.Tx) ([]query.PendingHook, error) { return f.Engine.ListPendingHooks(tx, f.Access, 10) }))
	for _, status := range []store.Status{"", store.Waiting} {
		assert.Empty(t, mustRead(f, func(tx *kv.Tx) ([]query.RunReport, error) {
			return f.Engine.ListRuns(tx, f.Access, query.RunFilter{Status: status}, 10)
		}))
	}
	assert.True(t, f.getChat().Turn.AwaitingApproval)
	assert.Empty(t, f.readFile("a"))
}

func TestAChatActsInItsOwnWorkspaceAndOnlyWhileItsAuthorIsAMember(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "anthropic", agent.Ask,
		callTool("resource_read", args{"uri": "croft://workspaces"}), callTool("resource_read", args{"uri": "croft://other/secret"}), callBash("ls"),
		callTool("data_put", args{"scope": apptest.Scope, "name": "note", "value": 1}))
	owner := f.Access
	_, err := f.Accounts.AdminAccess("bo@example.com", "other/secret")
	require.NoError(t, err)
	f.Access = f.signInMember("bo@example.com")
	chat, err := f.Chats.Create(f.Access, agent.Setup{})
	require.NoError(t, err)
	f.chatID = chat.ID.String()
	f.send("go")
	assert.Equal(t, []agent.State{agent.Done, agent.Failed, agent.Failed, agent.Asking}, f.listCallStates())
	assert.Contains(t, f.listCalls()[0].Result, apptest.Scope)
	assert.NotContains(t, f.listCalls()[0].Result, "secret")

	require.NoError(t, f.Accounts.RemoveMember(owner, f.Access.Actor().Person))
	f.answer(agent.Once)
	assert.Contains(t, f.listTexts(agent.Notice)[0], "not a member")
	_, code := f.TryRead("croft://" + apptest.Scope + "/data/note")
	assert.Equal(t, apierror.NotFound, code)

	require.NoError(t, f.Accounts.DeleteAccount(f.Access.Identity()))
	assert.Empty(t, mustRead(f, func(tx *kv.Tx) ([]agent.Chat, error) { return agent.List(tx, f.Access) }))
}

func TestPublicServerDeniesHostAccessOutsideAllowedRoots(t *testing.T) {
	t.Parallel()
	root, local := t.TempDir(), connector.CreateRequest{Provider: "mcp", Settings: []byte(`{"command":"true"}`)}
	attach := func(s *apptest.Server, dir string) error {
		_, err := s.Chats.Create(s.Access, agent.Setup{Sources: []agent.Source{{Directory: dir}}})
		return err
	}
	closed := apptest.New(t, func(c *app.Config) { c.Public = true })
	assert.ErrorContains(t, attach(closed, root), "off on a public server")
	_, err := closed.Connectors.Connect(t.Context(), closed.Access, local)
	assert.ErrorContains(t, err, "off on a public server")

	rooted := apptest.New(t, func(c *app.Config) { c.Public, c.AllowFolders = true, []string{root} })
	assert.NoError(t, attach(rooted, root))
	assert.Error(t, attach(rooted, t.TempDir()))
}

func TestDeletingAChatEndsItsTurn(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "anthropic", agent.AllowAll, modelReply{Text: "Wait", Hold: make(chan struct{}), Calls: []modeltest.Call{{Tool: "bash", Input: args{"command": "touch a"}}}})
	f.sendWithoutWaiting("go")
	f.waitForStreamedText("Wait")
	run := f.getChat().Turn.Run
	require.NoError(t, f.Chats.Delete(f.Access, f.chatID))
	f.waitUntil("the run to go", func() bool {
		return !mustRead(f, func(tx *kv.Tx) (bool, error) { return store.IsRunOpen(tx, f.Access, run), nil })
	})
	assert.Empty(t, mustRead(f, func(tx *kv.Tx) ([]agent.Chat, error) { return agent.List(tx, f.Access) }))
}
