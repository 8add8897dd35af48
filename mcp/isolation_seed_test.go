package mcp_test

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/google/uuid"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"croft/agent"
	"croft/agent/model/modeltest"
	"croft/app/apptest"
	"croft/kv"
	"croft/oauth/account"
	"croft/oauth/account/accounttest"
)

// confidential is in everything that the seeded workspace holds, and in no request.
const confidential = "confidential"

// targets are the ids and names used in requests: those of the seeded workspace, or nonexistent ones.
type targets struct {
	workflow, run, artifact, member, key, grant, mail, chat, attachment, name string
}

func newAbsentTargets() targets {
	id := uuid.NewString
	return targets{id(), id(), id(), id(), id(), id(), id(), id(), strings.Repeat("0", 64), "absent"}
}

// seedTargets creates one resource of every kind in the server's workspace. Add each new kind here.
func seedTargets(t *testing.T, s *apptest.Server) targets {
	t.Helper()
	seeded := newAbsentTargets()
	seeded.name, seeded.member = "seeded", s.Access.Actor().Person.String()
	seeded.workflow = s.Write(confidential, `description: "confidential", connections: ["email"]`, `
		await ctx.email.send({ to: "`+apptest.Owner+`", subject: "confidential", html: "confidential" });
		await ctx.files.put("seeded", "confidential");
		await ctx.data.put("seeded", "confidential");
		await ctx.records.append("seeded", [{ note: "confidential" }]);
		console.log("confidential");
		return ctx.hook("seeded", { prompt: "confidential" });`).Get("workflow_id").Str
	seeded.run = s.Run(confidential, apptest.Args{"note": confidential})
	s.WaitForStatus(seeded.run, "waiting")
	seeded.mail = s.Read("/outbox").Get("mails.0.id").Str
	seeded.artifact = s.Call("artifact_create", apptest.Args{"title": confidential, "html": confidential + " seeded"}).Get("artifact_id").Str
	s.CreateConnection("http", "seeded", apptest.Args{"base_url": "https://confidential.example.com"})
	seeded.chat, seeded.attachment = seedChat(t, s)

	keys, err := s.Accounts.ListKeys(s.Access)
	require.NoError(t, err)
	createAccessToken(t, s, apptest.Owner, account.DataRead)
	grants, err := s.OAuth.ListGrants(accounttest.SignedIn(t, s.Accounts, apptest.Owner))
	require.NoError(t, err)
	seeded.key, seeded.grant = keys[0].ID.String(), grants[0].ID.String()
	return seeded
}

// seedChat creates a chat of one turn: a message with an attachment, a sources notice, and a call that changed a file.
func seedChat(t *testing.T, s *apptest.Server) (id, attachment string) {
	t.Helper()
	model := modeltest.New(t, modeltest.ReplyInOrder(modeltest.CallTool("write_file", modeltest.Args{"path": "note", "content": confidential})))
	s.CreateConnection("ai", "ai", model.Settings("anthropic"))
	setup := agent.Setup{Mode: agent.AllowAll, Sources: []agent.Source{{Directory: t.TempDir()}, {Connection: "seeded"}}}
	chat, err := s.Chats.CreateAndSend(s.Access, setup, agent.MessageInput{Text: confidential, Files: []agent.File{{Name: "note", Data: []byte(confidential)}}})
	require.NoError(t, err)
	apptest.WaitUntil(t, "the turn to end", func() bool {
		chat, err = kv.Read(s.DB, func(tx *kv.Tx) (agent.Chat, error) { return agent.Find(tx, s.Access, chat.ID.String()) })
		return err == nil && chat.Turn == nil
	})
	return chat.ID.String(), fmt.Sprintf("%x", sha256.Sum256([]byte(confidential)))
}

// buildArguments returns a value for every argument of tool, omitting those that are nil.
func (ids targets) buildArguments(t *testing.T, tool *sdk.Tool, scope string) apptest.Args {
	t.Helper()
	known := apptest.Args{
		"scope": scope, "workflow": ids.workflow, "run_id": ids.run, "artifact_id": ids.artifact, "name": ids.name, "stream": ids.name, "hook": ids.name,
		"sql": "SELECT * FROM " + ids.name, "rows": []any{apptest.Args{"note": "x"}}, "value": "x", "text": "x", "title": "x", "html": "x",
		"content": apptest.BuildSource("", "return 1;"), "old_string": "return", "new_string": "return ", "step": 1, "wait_seconds": 0,
		"uri": "croft://" + scope + "/runs/" + ids.run,
	}
	for name := range strings.FieldsSeq(`params idempotency_key widen expected_hash base64 upload content_type path files dry_run replace_all
		input held_items keys version repeat_writes live_reads reads hooks visibility restore_version rotate_link`) {
		known[name] = nil
	}
	schema, err := json.Marshal(tool.InputSchema)
	require.NoError(t, err)
	args := apptest.Args{}
	for name := range gjson.GetBytes(schema, "properties").Map() {
		value, found := known[name]
		require.True(t, found, "add the argument %q of %s to targets.arguments", name, tool.Name)
		if value != nil {
			args[name] = value
		}
	}
	return args
}

var (
	variablePattern = regexp.MustCompile(`([^/]*)/\{([^}]*)\}`)
	queryPattern    = regexp.MustCompile(`\{\?[^}]*\}`)
)

// expandPattern fills in a resource template or route. A variable is looked up by its name, or else by the preceding segment.
func (ids targets) expandPattern(t *testing.T, pattern, scope string) string {
	t.Helper()
	org, _, _ := strings.Cut(scope, "/")
	known := map[string]string{
		"workflows/": ids.workflow, "runs/": ids.run, "artifacts/": ids.artifact, "members/": ids.member, "keys/": ids.key, "grants/": ids.grant,
		"connections/": ids.name, "data/": ids.name, "documents/": ids.name, "records/": ids.name, "streams/": ids.name, "files/": ids.name,
		"outbox/": ids.mail, "hooks/": ids.name, "steps/": "1", "versions/": "1", "providers/": "http", "orgs/": org,
		"held-items/": "skip", "chats/": ids.chat, "hash": ids.attachment, "sources/": ids.name, "turns/": "1", "message": "3", "index": "0", "changes/": "0",
		"org": org, "part": "input", "path": "index.ts",
		"secret": "guessed", "token": "guessed", // the real token is a capability, so it grants access
	}
	pattern = strings.NewReplacer("{org}/{workspace}", scope, "{org}/{ws}", scope, "{$}", "", "{?q}", "?q="+ids.name).Replace(pattern)
	return variablePattern.ReplaceAllStringFunc(queryPattern.ReplaceAllString(pattern, ""), func(part string) string {
		match := variablePattern.FindStringSubmatch(part)
		value, found := known[strings.Trim(match[2], "+.")]
		if !found {
			value, found = known[match[1]+"/"]
		}
		require.True(t, found, "add {%s} of %s to targets.fill", match[2], pattern)
		return match[1] + "/" + value
	})
}
