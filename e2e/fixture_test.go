package e2e

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/jonboulle/clockwork"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"croft/agent"
	"croft/agent/model/modeltest"
	"croft/app"
	"croft/app/apptest"
	"croft/internal/backup"
	"croft/internal/mail/mailtest"
	"croft/kv"
)

// runInProcess starts this test binary as its worker processes.
func init() { app.ServeIfWorker() }

// A fixture is a data directory written by an earlier version, with suspended runs in it.
const (
	fixturesDirectory = "testdata/fixtures"
	manifestFileName  = "keepsakes.json"
	fixtureSecret     = "only for the fixture"
)

// fixtureManifest holds what the test needs to use a fixture: an API key, ids and the paths of links.
type fixtureManifest struct {
	Key                                     string
	Sleeper, Asker, Doubter, Artifact, Chat string
	Hook, Webhook, Share                    string
	// ResumedRun and WebhookRun are empty in a fixture that has no such runs, and no poll.
	ResumedRun, WebhookRun string
}

var fixtureScript = modeltest.ReplyInOrder(modeltest.CallTool("data_put", modeltest.Args{"scope": apptest.Scope, "name": "from-chat", "value": 7}))

func TestEveryKeptFixtureOpensAndFinishes(t *testing.T) {
	t.Parallel()
	paths, _ := filepath.Glob(filepath.Join(fixturesDirectory, "*.tar.zst"))
	require.NotEmpty(t, paths)
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			archive, err := os.ReadFile(path)
			require.NoError(t, err)
			finishFixture(t, archive)
		})
	}
}

func finishFixture(t *testing.T, archive []byte) {
	smtp := mailtest.Start(t)
	s := startServer(t, "--smtp", smtp.URL)
	s.kill()
	require.NoError(t, os.RemoveAll(s.dir))
	_, err := backup.Unpack(bytes.NewReader(archive), s.dir)
	require.NoError(t, err)
	var manifest fixtureManifest
	encoded, err := os.ReadFile(filepath.Join(s.dir, manifestFileName))
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(encoded, &manifest))
	// The fixture's model connection points to a port that no longer exists.
	settings, err := json.Marshal(modeltest.New(t, fixtureScript).Settings("anthropic"))
	require.NoError(t, err)
	s.runCommand(string(settings), "admin", "connect", "--scope", apptest.Scope, "--provider", "ai", "--replace")
	s.start()
	s.Client = apptest.Connect(t, s.url+"/mcp", manifest.Key)

	assert.EqualValues(t, 1, s.WaitForStatus(manifest.Sleeper, "completed").Get("output").Int())
	assert.EqualValues(t, 1, s.Read("/data/naps").Get("value").Int(), "a step that was done is not done again")

	s.WaitForStatus(manifest.Asker, "waiting")
	assert.Equal(t, http.StatusOK, s.newPageClient("").post(s.url+manifest.Hook, "n", "2").StatusCode)
	assert.EqualValues(t, 7, s.WaitForStatus(manifest.Asker, "completed").Get("output").Int())

	doubt := s.WaitForStatus(manifest.Doubter, "in_doubt").Get("pending_hooks.0.name").Str
	assert.Empty(t, smtp.Messages())
	s.Call("hook_resume", apptest.Args{"run_id": manifest.Doubter, "hook": doubt, "value": apptest.Args{"action": "retry"}})
	s.WaitForStatus(manifest.Doubter, "completed")
	assert.Len(t, smtp.Messages(), 1)

	apptest.WaitUntil(t, "the missed tick", func() bool { return len(s.ListRuns("yearly")) > 0 })
	assert.Equal(t, "schedule", s.WaitForStatus(s.ListRuns("yearly")[0].Get("run_id").Str, "completed").Get("output").Str)

	if manifest.ResumedRun != "" {
		s.finishResumedRun(manifest.ResumedRun)
		s.finishWebhookRun(manifest.WebhookRun)
		s.checkPoll()
	}
	s.checkWebhook(manifest.Webhook)
	s.checkData(manifest)
	s.finishChat(t, manifest.Chat)
}

// checkWebhook checks that the connection's secret can still be decrypted.
func (s *server) checkWebhook(path string) {
	const body = `{"n": 41}`
	now, signature := fmt.Sprint(time.Now().Unix()), hmac.New(sha256.New, []byte(fixtureSecret))
	fmt.Fprintf(signature, "first.%s.%s", now, body)
	status, output := apptest.Post(s.t, s.url+path+"?wait=true", body,
		"Webhook-Id", "first", "Webhook-Timestamp", now, "Webhook-Signature", "v1,"+base64.StdEncoding.EncodeToString(signature.Sum(nil)))
	assert.Equal(s.t, http.StatusOK, status, output.Raw)
	assert.EqualValues(s.t, 42, output.Int())
}

func (s *server) checkData(manifest fixtureManifest) {
	assert.Equal(s.t, "bilberry", s.Read("/data/notes").Get("value.plant").Str)
	assert.Equal(s.t, "notes", s.Read("/search?q=bilberry").Get("hits.0.title").Str)
	file, _ := s.TryRead("/files/hello.txt")
	assert.Contains(s.t, file, "Hello")
	assert.EqualValues(s.t, 12+24+6, s.queryCount("sum(total) AS n FROM orders"))
	assert.Equal(s.t, "<h1>Takings</h1>", s.Read("/artifacts/"+manifest.Artifact).Get("html").Str)
	assert.Contains(s.t, s.newPageClient("").get(s.url+manifest.Share).text, "Till")
}

func (s *server) finishChat(t *testing.T, id string) {
	s.stop()
	s.runInProcess(t, "allow", time.Now(), func(t *testing.T, author *apptest.Server) {
		author.Drain(t.Context()) // which leaves the turn to the binary
		require.NoError(t, author.Chats.Answer(author.Access, id, getTurn(t, author, id).NextCall, agent.Once))
	})
	s.start()
	apptest.WaitUntil(t, "the allowed call", func() bool { _, code := s.TryRead("/data/from-chat"); return code == "" })
	s.stop()
	s.runInProcess(t, "read", time.Now(), func(t *testing.T, author *apptest.Server) {
		apptest.WaitUntil(t, "the turn to end", func() bool { return getChat(t, author, id).Turn == nil })
		assert.Equal(t, "Done.", getChat(t, author, id).Preview)
	})
}

// runInProcess opens a stopped server's data directory in this process, with a fake clock set to now.
func (s *server) runInProcess(t *testing.T, name string, now time.Time, use func(*testing.T, *apptest.Server)) {
	require.True(t, t.Run(name, func(t *testing.T) {
		use(t, apptest.New(t, func(config *app.Config) { config.DataDir, config.Clock = s.dir, clockwork.NewFakeClockAt(now) }))
	}))
}

func getChat(t *testing.T, s *apptest.Server, id string) agent.Chat {
	chat, err := kv.Read(s.DB, func(tx *kv.Tx) (agent.Chat, error) { return agent.Find(tx, s.Access, id) })
	require.NoError(t, err)
	return chat
}

func getTurn(t *testing.T, s *apptest.Server, id string) *agent.Turn {
	turn := getChat(t, s, id).Turn
	require.NotNil(t, turn, "the turn has ended")
	return turn
}
