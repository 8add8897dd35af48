package agent_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"croft/agent"
	"croft/agent/model/modeltest"
	"croft/internal/apierror"
	"croft/kv"
)

func TestApprovalChoicesHaveLimitedScope(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "anthropic", agent.Ask, callWriteFile("a", "1"), callBash("echo 2 > b"), callWriteFile("c", "3"), callBash("echo 4 > d"))
	first := f.send("go").Turn.NextCall
	assert.Empty(t, f.readFile("a"))
	assert.Equal(t, 1, f.listCalls()[0].Changes[0].Added, "the change is shown first")

	f.Restart(time.Hour)
	f.answer(agent.Once)
	assert.Equal(t, apierror.Conflict, apierror.GetCode(f.Chats.Answer(f.Access, f.chatID, first, agent.Once)), "a second click is not for the next question")
	assert.Error(t, f.Chats.Answer(f.Access, f.chatID, f.getChat().Turn.NextCall, agent.Always), "no rule covers a redirection")
	f.answer(agent.Deny)
	assert.Nil(t, f.answer(agent.ForTurn).Turn)
	assert.Equal(t, []string{"1", "", "3", "4\n"}, []string{f.readFile("a"), f.readFile("b"), f.readFile("c"), f.readFile("d")})

	assert.True(t, f.send("again").Turn.AwaitingApproval, "the grant ended with its turn")
	f.answer(agent.Always)
	f.answer(agent.Deny)
	assert.Equal(t, []agent.State{agent.Done, agent.Denied, agent.Done, agent.Asking}, f.listCallStates()[4:])
	require.NoError(t, f.Chats.Stop(f.Access, f.chatID))
	f.waitUntil("the stop", func() bool { return f.getChat().Turn == nil })
	assert.Equal(t, agent.Stopped, f.listCallStates()[7])

	rules := mustRead(f, func(tx *kv.Tx) ([]agent.Rule, error) { return agent.ListRules(tx, f.Access) })
	require.Len(t, rules, 1)
	require.NoError(t, f.Chats.DeleteRule(f.Access, rules[0]))
	f.send("once more")
	assert.Equal(t, agent.Asking, f.listCallStates()[8])
}

func TestATurnKeepsItsModeUnlessTheNewOneIsStricter(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "anthropic", agent.Ask, callWriteFile("a", "1"), callWriteFile("b", "2"), callWriteFile("c", "3"), callBash("ls"))
	f.send("go")
	require.NoError(t, f.Chats.SetMode(f.Access, f.chatID, agent.AllowAll))
	assert.True(t, f.answer(agent.Once).Turn.AwaitingApproval)
	require.NoError(t, f.Chats.SetMode(f.Access, f.chatID, agent.Safe))
	assert.Nil(t, f.waitForIdle().Turn)
	assert.Equal(t, []agent.State{agent.Done, agent.Denied, agent.Denied, agent.Done}, f.listCallStates())
	assert.Equal(t, "a\n", f.listCalls()[3].Result)
}

func TestAnApprovedWriteDoesNotOverwriteALaterEdit(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "anthropic", agent.Ask, callWriteFile("a", "theirs"))
	f.send("go")
	f.writeFile("a", "mine")
	f.answer(agent.Once)
	assert.Equal(t, "mine", f.readFile("a"))
	assert.Equal(t, []agent.State{agent.Failed}, f.listCallStates())
}

func TestInterruptedCommandIsInDoubtAndNeedsApprovalToRepeat(t *testing.T) {
	runWithBothAPIs(t, func(t *testing.T, api string) {
		command := callBash("echo ran >> log; sleep 600")
		f := newFixture(t, api, agent.AllowAll, callWriteFile("a", "1"), command, callWriteFile("b", "2"), command)
		f.sendWithoutWaiting("go")
		f.waitUntil("the command to run", func() bool { return f.readFile("log") != "" })
		f.writeFile("a", "edited since")
		f.Restart(time.Minute)
		f.waitForIdle()
		assert.Equal(t, []agent.State{agent.Done, agent.InDoubt, agent.Done, agent.Asking}, f.listCallStates())
		assert.Nil(t, f.answer(agent.Deny).Turn)
		assert.Equal(t, "ran\n", f.readFile("log"))
		assert.Equal(t, "edited since", f.readFile("a"))

		f.model.SetScript(modeltest.ReplyInOrder(command))
		f.sendWithoutWaiting("go on")
		f.waitUntil("a later turn to ask too", func() bool { turn := f.getChat().Turn; return turn != nil && turn.AwaitingApproval })
		require.NoError(t, f.Chats.Answer(f.Access, f.chatID, f.getChat().Turn.NextCall, agent.Once))
		assert.Empty(t, f.getChat().InDoubtFingerprints)
		require.NoError(t, f.Chats.Stop(f.Access, f.chatID))
		f.waitForIdle()
	})
}

func TestStopKillsACommandAndKeepsItsChanges(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "anthropic", agent.AllowAll, callBash("echo ran > log; sleep 600"))
	f.sendWithoutWaiting("go")
	f.waitUntil("the command to run", func() bool { return f.readFile("log") != "" })
	require.NoError(t, f.Chats.Stop(f.Access, f.chatID))
	f.waitForIdle()
	assert.Equal(t, "log", f.listCalls()[0].Changes[0].Path)
	assert.Equal(t, []string{"Stopped."}, f.listTexts(agent.Assistant, agent.Notice))
}

func TestRevertsAreReportedToModel(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "anthropic", agent.AllowAll, callBash(`sed -i 's/^1$/one/; s/^30$/thirty/' numbers`), callWriteFile("new", "x"))
	var numbers string
	for n := range 30 {
		numbers += fmt.Sprintln(n + 1)
	}
	f.writeFile("numbers", numbers)
	f.send("go")
	require.NoError(t, f.Chats.Revert(f.Access, f.chatID, f.listCalls()[0].CallIndex, 0, 1))
	assert.Equal(t, "one"+numbers[1:], f.readFile("numbers"))

	turn := f.listMessages(agent.Person)[0].Turn
	f.writeFile("new", "a later edit")
	assert.ErrorContains(t, f.Chats.RevertTurn(f.Access, f.chatID, turn), "new")
	assert.Equal(t, "one"+numbers[1:], f.readFile("numbers"))
	f.writeFile("new", "x")
	require.NoError(t, f.Chats.RevertTurn(f.Access, f.chatID, turn))
	assert.Equal(t, numbers, f.readFile("numbers"))
	assert.NoFileExists(t, f.dir+"/new")

	f.model.SetScript(func(modelRequest) modelReply { return modelReply{Text: "I see."} })
	f.send("well?")
	assert.Contains(t, f.getLastRequest().Body.Raw, "reverted a turn's changes to new, numbers.")
}

func TestConnectionCallIsReadOnlyOnlyIfDeclaredOrMarked(t *testing.T) {
	t.Parallel()
	server := sdk.NewServer(&sdk.Implementation{Name: "notes"}, nil)
	for name, hint := range map[string]bool{"peek": true, "get.all": false} {
		addTool(server, name, hint)
	}
	remote := httptest.NewServer(sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, nil))
	defer remote.Close()
	var posts atomic.Int32
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			posts.Add(1)
			panic(http.ErrAbortHandler)
		}
		fmt.Fprint(w, "pong")
	}))
	defer api.Close()

	f := newFixture(t, "anthropic", agent.Safe,
		callTool("notes__peek", args{"_intent": "look"}), callTool("notes__get_all", args{}),
		callTool("use_shop", args{"method": "get", "args": []any{"/ping"}}), callTool("use_shop", args{"method": "post", "args": []any{"/orders"}}))
	f.CreateConnection("mcp", "notes", args{"url": remote.URL})
	f.CreateConnection("http", "shop", args{"base_url": api.URL})
	for _, alias := range []string{"notes", "shop"} {
		require.NoError(t, f.Chats.Attach(f.Access, f.chatID, agent.Source{Connection: alias}))
	}
	f.send("go")
	assert.Equal(t, []agent.State{agent.Done, agent.Denied, agent.Done, agent.Denied}, f.listCallStates())
	assert.Equal(t, "peek {}", f.listCalls()[0].Result)
	assert.Contains(t, f.listCalls()[2].Result, "pong")

	require.NoError(t, f.Chats.Attach(f.Access, f.chatID, agent.Source{Connection: "notes", ReadOnlyTools: []string{"get.all"}}))
	require.NoError(t, f.Chats.SetMode(f.Access, f.chatID, agent.Ask))
	f.send("again")
	f.answer(agent.Once)
	assert.Equal(t, []agent.State{agent.Done, agent.Done, agent.Done, agent.InDoubt}, f.listCallStates()[4:])
	assert.EqualValues(t, 1, posts.Load())
}

func addTool(server *sdk.Server, name string, readOnly bool) {
	server.AddTool(&sdk.Tool{Name: name, InputSchema: args{"type": "object"}, Annotations: &sdk.ToolAnnotations{ReadOnlyHint: readOnly}},
		func(_ context.Context, request *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
			return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: name + " " + string(request.Params.Arguments)}}}, nil
		})
}

func TestUnattendedTurnDeniesWritesThatNeedApproval(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "openai", agent.Ask, callWriteFile("a", "1"))
	setup := agent.Setup{Sources: []agent.Source{{Directory: f.dir}}}
	answer, err := f.Chats.RunUnattended(t.Context(), f.Access, setup, "go")
	require.NoError(t, err)
	assert.Equal(t, "Done.", answer)
	assert.Contains(t, f.getLastRequest().Results[0].Text, "nobody can be asked")
	assert.Empty(t, f.readFile("a"))
}
