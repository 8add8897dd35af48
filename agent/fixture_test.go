package agent_test

import (
	"math"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"croft/agent"
	"croft/agent/model/modeltest"
	"croft/app/apptest"
	"croft/kv"
)

func TestMain(m *testing.M) { apptest.Main(m) }

type (
	modelReply   = modeltest.Reply
	modelRequest = modeltest.Request
	args         = modeltest.Args
)

var callTool = modeltest.CallTool

// fixture is a server with a mock model and one chat with an attached directory.
type fixture struct {
	*apptest.Server
	t      *testing.T
	model  *modeltest.Server
	dir    string
	chatID string
}

func newFixture(t *testing.T, api string, mode agent.Mode, replies ...modelReply) *fixture {
	t.Helper()
	f := &fixture{Server: apptest.New(t), t: t, model: modeltest.New(t, modeltest.ReplyInOrder(replies...)), dir: t.TempDir()}
	f.CreateConnection("ai", "ai", f.model.Settings(api))
	chat, err := f.Chats.Create(f.Access, agent.Setup{Mode: mode, Sources: []agent.Source{{Directory: f.dir}}})
	require.NoError(t, err)
	f.chatID = chat.ID.String()
	return f
}

func runWithBothAPIs(t *testing.T, test func(t *testing.T, api string)) {
	t.Helper()
	t.Parallel()
	for _, api := range []string{"anthropic", "openai"} {
		t.Run(api, func(t *testing.T) { test(t, api) })
	}
}

func mustRead[T any](f *fixture, fn func(*kv.Tx) (T, error)) T {
	f.t.Helper()
	value, err := kv.Read(f.DB, fn)
	require.NoError(f.t, err)
	return value
}

func (f *fixture) getChat() agent.Chat {
	return mustRead(f, func(tx *kv.Tx) (agent.Chat, error) { return agent.Find(tx, f.Access, f.chatID) })
}

func (f *fixture) listMessages(roles ...agent.Role) (found []agent.Message) {
	for _, m := range mustRead(f, func(tx *kv.Tx) ([]agent.Message, error) {
		return agent.ListMessages(tx, f.Access, f.chatID, 1, math.MaxInt)
	}) {
		for _, role := range roles {
			if m.Role == role {
				found = append(found, m)
			}
		}
	}
	return found
}

func (f *fixture) listTexts(roles ...agent.Role) (texts []string) {
	for _, m := range f.listMessages(roles...) {
		if m.Text != "" {
			texts = append(texts, m.Text)
		}
	}
	return texts
}

func (f *fixture) listCalls() (all []agent.Call) {
	for _, m := range f.listMessages(agent.Assistant) {
		all = append(all, m.Calls...)
	}
	return all
}

func (f *fixture) listCallStates() (states []agent.State) {
	for _, call := range f.listCalls() {
		states = append(states, call.State)
	}
	return states
}

// waitUntil advances the fake clock while it waits, so that retry delays expire.
func (f *fixture) waitUntil(description string, done func() bool) {
	f.t.Helper()
	require.Eventually(f.t, func() bool { f.Clock.Advance(time.Second); return done() }, time.Minute, 5*time.Millisecond, description)
}

// waitForIdle waits until the turn has ended or is waiting for approval.
func (f *fixture) waitForIdle() agent.Chat {
	f.t.Helper()
	f.waitUntil("the turn to rest", func() bool { turn := f.getChat().Turn; return turn == nil || turn.AwaitingApproval })
	return f.getChat()
}

func (f *fixture) sendWithoutWaiting(text string, files ...agent.File) {
	f.t.Helper()
	require.NoError(f.t, f.Chats.Send(f.Access, f.chatID, agent.MessageInput{Text: text, Files: files}))
}

func (f *fixture) send(text string, files ...agent.File) agent.Chat {
	f.t.Helper()
	f.sendWithoutWaiting(text, files...)
	return f.waitForIdle()
}

func (f *fixture) answer(choice agent.Choice) agent.Chat {
	f.t.Helper()
	turn := f.getChat().Turn
	require.NotNil(f.t, turn, "nothing is being asked")
	require.NoError(f.t, f.Chats.Answer(f.Access, f.chatID, turn.NextCall, choice))
	return f.waitForIdle()
}

// waitForStreamedText waits until the partial reply equals text.
func (f *fixture) waitForStreamedText(text string) {
	f.t.Helper()
	subscription, err := f.Chats.Subscribe(f.Access, f.chatID)
	require.NoError(f.t, err)
	defer subscription.Close()
	f.waitUntil("the reply to stream", func() bool { return subscription.GetPartialReply().Text == text })
}

func (f *fixture) writeFile(name, content string) {
	f.t.Helper()
	require.NoError(f.t, os.WriteFile(filepath.Join(f.dir, name), []byte(content), 0o600))
}

// readFile returns "" for a missing file.
func (f *fixture) readFile(name string) string {
	content, _ := os.ReadFile(filepath.Join(f.dir, name))
	return string(content)
}

// getLastRequest returns the last model request, ignoring auxiliary ones.
func (f *fixture) getLastRequest() (last modelRequest) {
	for _, request := range f.model.Requests() {
		if !request.IsAuxiliary() {
			last = request
		}
	}
	return last
}

func callWriteFile(name, content string) modelReply {
	return callTool("write_file", args{"path": name, "content": content})
}
func callBash(command string) modelReply { return callTool("bash", args{"command": command}) }
