package e2e

import (
	"bytes"
	"encoding/json"
	"flag"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"croft/agent"
	"croft/agent/model/modeltest"
	"croft/app/apptest"
	"croft/internal/backup"
	"croft/internal/mail/mailtest"
)

var addFixture = flag.String("add-fixture", "", "the name under which TestAddFixture keeps this version's data directory")

// fixtureTime is when a fixture's timers are set, so that they are overdue whenever it is opened.
var fixtureTime = time.Date(2020, 1, 6, 7, 0, 0, 0, time.UTC)

func TestAddFixture(t *testing.T) {
	t.Parallel()
	archive := writeFixture(t)
	if *addFixture == "" { // without the flag, check that writing a fixture works
		finishFixture(t, archive)
		return
	}
	path := filepath.Join(fixturesDirectory, *addFixture+".tar.zst")
	require.NoFileExists(t, path, "a fixture is never replaced")
	require.NoError(t, os.WriteFile(path, archive, 0o644))
}

func writeFixture(t *testing.T) []byte {
	smtp, sending, killed := mailtest.Start(t), make(chan struct{}), make(chan struct{})
	smtp.OnData(func(mailtest.Message) mailtest.Answer {
		close(sending)
		<-killed
		return mailtest.Accept
	})
	s := startServer(t, "--smtp", smtp.URL).login()
	manifest := fixtureManifest{Key: s.key}
	s.storeData(&manifest)
	manifest.ResumedRun, manifest.WebhookRun = s.parkResumedRun(), s.parkWebhookRun()

	s.adminConnect("http", "shop", apptest.Args{"base_url": "https://shop.example.com", "webhook_secret": fixtureSecret})
	manifest.Webhook = getURLPath(t, s.Write("hooked", `triggers: [{webhook: {verify: "shop"}}], connections: ["shop"]`, `return input.n + 1;`).Get("triggers.0.url").Str)

	s.Write("asker", "", `const rich = await ctx.step("rich", () => new Map([["when", new Date(5)]]));
const { n } = await ctx.hook<{ n: number }>("approve", {schema: {type: "object", properties: {n: {type: "integer"}}}});
return n + rich.get("when").getTime();`)
	manifest.Asker = s.Run("asker", nil)
	manifest.Hook = getURLPath(t, s.WaitForStatus(manifest.Asker, "waiting").Get("pending_hooks.0.url").Str)

	s.Write("mailer", `connections: ["email"], on_failure: "ignore"`, `await ctx.email.send({to: "me@example.com", subject: "In doubt", text: "x"});`)
	manifest.Doubter = s.Run("mailer", nil)
	<-sending
	s.kill()
	close(killed)
	s.start()
	s.WaitForStatus(manifest.Doubter, "in_doubt")
	s.kill()

	s.runInProcess(t, "park", fixtureTime, func(t *testing.T, past *apptest.Server) { createSuspendedWork(t, past, &manifest) })
	return packFixture(t, s, manifest)
}

func (s *server) storeData(manifest *fixtureManifest) {
	s.Call("data_put", apptest.Args{"name": "notes", "value": apptest.Args{"plant": "bilberry"}})
	s.Call("file_put", apptest.Args{"name": "hello.txt", "text": "Hello"})
	s.Call("records_append", apptest.Args{"stream": "orders", "rows": []apptest.Args{{"item": "mug", "total": 12}, {"item": "tray", "total": 24}}})
	require.EqualValues(s.t, 2, s.queryCount("count(*) AS n FROM orders"))
	artifact := s.Call("artifact_create", apptest.Args{"title": "Till", "html": "<h1>Takings</h1>", "visibility": "link"})
	manifest.Artifact, manifest.Share = artifact.Get("artifact_id").Str, getURLPath(s.t, artifact.Get("share_url").Str)
	require.NotEmpty(s.t, s.Read("/search?q=bilberry").Get("hits").Array())
}

// createSuspendedWork leaves a sleeping run, a schedule, a poll, and a turn that awaits permission.
func createSuspendedWork(t *testing.T, s *apptest.Server, manifest *fixtureManifest) {
	s.Write("sleeper", "", `const n = await ctx.data.increment("naps");
await ctx.sleep("1 day");
await ctx.records.append("orders", [{item: "pillow", total: 6}]);
return n;`)
	manifest.Sleeper = s.Run("sleeper", nil)
	s.WaitForStatus(manifest.Sleeper, "sleeping")
	s.Write("yearly", `triggers: [{schedule: "0 8 1 1 *", timezone: "Europe/Stockholm"}]`, `return ctx.trigger.type;`)
	armPoll(t, s)

	s.CreateConnection("ai", "ai", modeltest.New(t, fixtureScript).Settings("anthropic"))
	chat, err := s.Chats.CreateAndSend(s.Access, agent.Setup{Mode: agent.Ask}, agent.MessageInput{Text: "Store it"})
	require.NoError(t, err)
	manifest.Chat = chat.ID.String()
	apptest.WaitUntil(t, "the turn to ask", func() bool { return getTurn(t, s, manifest.Chat).AwaitingApproval })
}

func packFixture(t *testing.T, s *server, manifest fixtureManifest) []byte {
	var packed bytes.Buffer
	archive, err := backup.NewWriter(&packed, s.dir, backup.Manifest{Version: gjson.Get(s.runCommand("", "version"), "version").Str, WithKey: true})
	require.NoError(t, err)
	checkout, err := filepath.Abs("..")
	require.NoError(t, err)
	require.NoError(t, filepath.WalkDir(s.dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		content, err := os.ReadFile(path)
		require.NoError(t, err)
		for _, local := range []string{filepath.Dir(s.dir), checkout + "/"} {
			require.False(t, bytes.Contains(content, []byte(local)), "%s names %s", path, local)
		}
		return archive.AddFile(path)
	}))
	encoded, err := json.Marshal(manifest)
	require.NoError(t, err)
	require.NoError(t, archive.AddBytes(manifestFileName, encoded))
	require.NoError(t, archive.Finish())
	return packed.Bytes()
}

func getURLPath(t testing.TB, address string) string {
	parsed, err := url.Parse(address)
	require.NoError(t, err)
	return parsed.Path
}
