package agent_test

import (
	"archive/zip"
	"bytes"
	"io/fs"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"croft/agent"
	"croft/agent/model/modeltest"
	"croft/agent/skill"
	"croft/agent/theme"
	"croft/internal/apierror"
	"croft/kv"
)

func exportChat(t *testing.T) (*fixture, []byte) {
	f := newFixture(t, "anthropic", agent.AllowAll, callWriteFile("a.txt", "new\n"), callTool("read_skill_file", args{"skill": "style", "path": "words.txt"}))
	require.NoError(t, f.Chats.SaveSkills(f.Access, skill.Skill{Name: "style", Description: "Use when: always", Body: "Be brief.", Files: map[string][]byte{"words.txt": []byte("terse")}}))
	f.sendWithoutWaiting("/theme paper")
	f.send("/skill Style write <it>", agent.File{Name: "brief.md", Data: []byte("# Brief")})
	assert.Contains(t, f.getLastRequest().Body.Raw, "Be brief.")
	assert.Contains(t, f.listCalls()[1].Result, "terse")
	var archive bytes.Buffer
	require.NoError(t, f.Chats.Export(f.Access, f.chatID, &archive))
	return f, archive.Bytes()
}

func TestImportedChatIsCompleteAndCanContinue(t *testing.T) {
	t.Parallel()
	from, archive := exportChat(t)
	f := newFixture(t, "anthropic", agent.Ask)
	chat, err := f.Chats.Import(f.Access, bytes.NewReader(archive), int64(len(archive)))
	require.NoError(t, err)
	f.chatID = chat.ID.String()

	assert.Equal(t, agent.Setup{Mode: agent.Ask}, chat.Setup)
	assert.Equal(t, modeltest.Title, chat.Title)
	assert.Empty(t, f.model.Requests())
	assert.Equal(t, from.listTexts(agent.Person, agent.Assistant, agent.Instructions), f.listTexts(agent.Person, agent.Assistant, agent.Instructions))
	assert.Equal(t, theme.Presets["paper"].CSS(), mustRead(f, func(tx *kv.Tx) (string, error) { return agent.ResolveTheme(tx, f.Access, chat).CSS(), nil }))
	loaded := mustRead(f, func(tx *kv.Tx) (skill.Skill, error) { return agent.FindSkill(tx, f.Access, "style", 1) })
	assert.Equal(t, skill.Skill{Name: "style", Description: "Use when: always", Body: "Be brief.", Files: map[string][]byte{"words.txt": []byte("terse")}}, loaded)
	call := f.listCalls()[0]
	assert.Equal(t, "new\n", string(mustRead(f, func(tx *kv.Tx) ([]byte, error) {
		return agent.GetBlobContent(tx, f.Access, f.chatID, call.Changes[0].After.Hash)
	})))
	assert.Error(t, f.Chats.Revert(f.Access, f.chatID, call.CallIndex, 0, -1), "an archive names no folder")

	f.send("and now?")
	assert.Empty(t, f.listTexts(agent.Notice))
	assert.Contains(t, f.getLastRequest().Body.Raw, "# Brief")
}

// rewriteArchive applies change to each entry, and omits the entries for which it returns an empty name.
func rewriteArchive(t *testing.T, archive []byte, change func(name, content string) (string, string)) []byte {
	old, err := zip.NewReader(bytes.NewReader(archive), int64(len(archive)))
	require.NoError(t, err)
	var out bytes.Buffer
	packed := zip.NewWriter(&out)
	for _, file := range old.File {
		content, err := fs.ReadFile(old, file.Name)
		require.NoError(t, err)
		if name, changed := change(file.Name, string(content)); name != "" {
			entry, _ := packed.Create(name)
			_, _ = entry.Write([]byte(changed))
		}
	}
	require.NoError(t, packed.Close())
	return out.Bytes()
}

func TestCorruptArchiveReportsCauseAndImportsNothing(t *testing.T) {
	t.Parallel()
	f, archive := exportChat(t)
	editEntries := func(prefix string, edit func(string) string) []byte {
		return rewriteArchive(t, archive, func(name, content string) (string, string) {
			if strings.HasPrefix(name, prefix) {
				content = edit(content)
			}
			return name, content
		})
	}
	for cause, damaged := range map[string][]byte{
		"cut short":            archive[:len(archive)/2],
		"has no chat.json":     rewriteArchive(t, archive, func(name, content string) (string, string) { return strings.TrimPrefix(name, "chat.json"), content }),
		"its format is 2":      editEntries("chat.json", func(text string) string { return strings.Replace(text, ":1,", ":2,", 1) }),
		"line 2 of messages":   editEntries("messages", func(text string) string { return strings.Replace(text, "\n{", "\n{{", 1) }),
		"has 1 of its":         editEntries("messages", func(text string) string { return text[:strings.Index(text, "\n")+1] }),
		`"brief.md" of messag`: editEntries("files/", func(string) string { return "other" }),
		"theme.json":           editEntries("theme", func(string) string { return `{"radius": "round"}` }),
	} {
		_, err := f.Chats.Import(f.Access, bytes.NewReader(damaged), int64(len(damaged)))
		assert.Equal(t, apierror.InvalidArgument, apierror.GetCode(err), cause)
		assert.ErrorContains(t, err, cause)
	}
	assert.Len(t, mustRead(f, func(tx *kv.Tx) ([]agent.Chat, error) { return agent.List(tx, f.Access) }), 1)

	// Simulate an archive that was extracted, saved by a Windows editor, and zipped again.
	resaved := rewriteArchive(t, archive, func(name, content string) (string, string) {
		if !strings.HasPrefix(name, "files/") {
			content = "\uFEFF" + strings.ReplaceAll(content, "\n", "\r\n") + "\r\n"
		}
		return "My chat/" + name, content
	})
	chat, err := f.Chats.Import(f.Access, bytes.NewReader(resaved), int64(len(resaved)))
	require.NoError(t, err)
	assert.Equal(t, f.getChat().MessageCount, chat.MessageCount)
}
