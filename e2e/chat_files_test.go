package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"croft/agent/model/modeltest"
	"croft/app/apptest"
)

func TestChatTranslatesAReadmeAndRevertsOneHunk(t *testing.T) {
	const middle = "\n\n```sh\nmake\nmake test\nmake install\nkettle --version\nkettle --help\n```\n\n"
	const english, swedish = "# Kettle\n\nIt boils water." + middle + "Good luck!\n", "# Vattenkokare\n\nDen kokar vatten." + middle + "Lycka till!\n"
	p := openChats(t, "anthropic", modeltest.ReplyInOrder(
		modeltest.CallTool("read_file", modeltest.Args{"path": "README.md", "_intent": "See what there is to translate"}),
		modeltest.CallTool("write_file", modeltest.Args{"path": "README.md", "content": swedish}),
		modeltest.Reply{Text: "## Translated\n\nThe README is now in **Swedish**:\n\n- The title and the text\n- Not the commands, such as `make`\n\n" +
			"```go\n// Boil heats it.\nfunc Boil(litres int) error { return heat(\"water\", 100) }\n```\n\n| Word | Ord |\n| --- | --: |\n| kettle | vattenkokare |"},
	))
	p.CheckAccessibility("chat-new")
	p.Type("#draft", "Translate ")
	dir := p.attachDirectory(map[string]string{"README.md": english})
	p.pressKeys("@REA")
	p.WaitForText("#completions", "README.md")
	p.pressKeys(kb.Tab + "into Swedish" + kb.Enter)
	p.WaitForText(".bubble", "Translate @README.md into Swedish")
	p.WaitForText(".permission .added", "Lycka till!")
	p.WaitForText("#under-way", "Needs you")
	p.CheckAccessibility("chat-permission")

	p.pressKeys("Y" + kb.Escape + "y")
	assert.Equal(t, "Yy", p.getDraftText(), "a lone Y is text, inside and outside the message box")
	assert.Equal(t, english, readTextFile(dir, "README.md"))
	p.pressKeys("y", chromedp.ModifierCtrl, chromedp.ModifierShift)
	p.waitForReply("1 file changed")
	assert.Equal(t, swedish, readTextFile(dir, "README.md"))
	assert.Equal(t, "Yy", p.getDraftText())
	assert.Equal(t, "func", p.Text(".snippet .k"))
	p.WaitForText("#chat-head", modeltest.Title)

	p.pressKeys("d", chromedp.ModifierCtrl, chromedp.ModifierShift)
	p.Click("[data-view=split]")
	p.waitUntil(`(([a, b]) => a.top === b.top && a.right <= b.left)([".removed", ".added"].map((s) => document.querySelector(s).getBoundingClientRect()))`)
	p.Click("[name=hunk][value='1']")
	p.WaitForText(".undone", "Reverted")
	p.WaitForText("#messages", "You reverted part of the change to README.md")
	assert.Equal(t, strings.Replace(swedish, "Lycka till!", "Good luck!", 1), readTextFile(dir, "README.md"))
	p.CheckAccessibility("chat-diff")
	p.Click(".turn-changes [data-patch]")
	p.WaitForText(".toast", "Patch copied")
	assert.Contains(t, p.readClipboard(), "-# Kettle\n+# Vattenkokare\n")
	p.Click(".snippet [data-copy]")
	p.WaitForText(".snippet [data-copy]", "Copied")
	assert.Equal(t, "// Boil heats it.\nfunc Boil(litres int) error { return heat(\"water\", 100) }", p.readClipboard())

	p.Click("#open-sources")
	p.WaitForText("#sources", dir)
	p.CheckAccessibility("chat-sources")
	p.pressKeys(kb.Escape)
	p.pressKeys("/", chromedp.ModifierCtrl)
	p.WaitForText("#shortcuts", "Next permission mode")
	p.CheckAccessibility("chat-shortcuts")
}

func TestChatChangesFiftyFilesWithOneApprovalAndUndoesTheTurn(t *testing.T) {
	const command = `for f in *.json; do sed s/1.0.0/2.0.0/ "$f" >"$f.new" && mv "$f.new" "$f"; done`
	p := openChats(t, "openai", modeltest.ReplyInOrder(modeltest.CallTool("bash", modeltest.Args{"command": command})))
	files := map[string]string{}
	for i := range 50 {
		files[fmt.Sprintf("p%02d.json", i)] = fmt.Sprintf("{\n  \"name\": \"p%d\",\n  \"version\": \"1.0.0\"\n}\n", i)
	}
	dir := p.attachDirectory(files)
	p.sendMessage("Move every package to 2.0.0")
	p.WaitForText(".permission", command)
	p.pressKeys("y", chromedp.ModifierCtrl, chromedp.ModifierShift)
	p.waitForReply("50 files changed")
	assert.Equal(t, 50, p.countElements("details.change"))
	assert.Zero(t, p.countElements(".run"), "no diff is loaded until it is opened")
	for name := range files {
		assert.Contains(t, readTextFile(dir, name), "2.0.0")
	}

	require.NoError(t, os.WriteFile(filepath.Join(dir, "p07.json"), []byte("{}\n"), 0o600))
	p.Click(".turn-changes button")
	p.WaitForText(".undo-dialog", "Reverts the edits to 50 files")
	p.Click(".undo-dialog .primary")
	p.WaitForText(".undo-dialog .refusal", "07.json")
	assert.Contains(t, readTextFile(dir, "p00.json"), "2.0.0", "a later edit stops the whole revert")
	require.NoError(t, os.WriteFile(filepath.Join(dir, "p07.json"), []byte(strings.Replace(files["p07.json"], "1.0.0", "2.0.0", 1)), 0o600))
	otherTab := p.server.newPageClient(apptest.Owner)
	otherTab.post(evaluateScript[string](p, `document.querySelector(".undo-dialog form").getAttribute("action")`))
	p.WaitForText(".turn-changes", "Reverted")
	p.WaitForText("details.change", "Reverted")
	for name, content := range files {
		assert.Equal(t, content, readTextFile(dir, name))
	}

	p.model.SetScript(modeltest.ReplyInOrder(modeltest.CallTool("bash", modeltest.Args{"command": "seq 50000 | tee numbers.txt"})))
	p.sendMessage("Now something large")
	p.WaitForText(".permission", "tee numbers.txt")
	p.Click(".permission [value=turn]")
	p.waitForReply("1 file changed")
	p.pressKeys("d", chromedp.ModifierCtrl, chromedp.ModifierShift)
	p.WaitForText(".rest", "Show 49,400 more lines")
	p.Click(".rest summary")
	p.WaitForText(".rest .rest", "Show 48,800 more lines")
	p.Click(".call:has(.rest) summary")
	p.WaitForText(".call-body", "Open the whole result")
	whole := p.server.newPageClient(apptest.Owner).get(evaluateScript[string](p, `document.querySelector(".call-body a").href`))
	assert.Equal(t, readTextFile(dir, "numbers.txt"), whole.source)
}

func TestUndoTurnListsWhatItRemovesAndCanBeRedone(t *testing.T) {
	const command = "mv ../photo.png .; mv .env .env.local; touch ../started; until test -e ../saved; do sleep 0.05; done"
	p := openChats(t, "anthropic", modeltest.ReplyInOrder(modeltest.CallTool("bash", modeltest.Args{"command": command})))
	dir := p.attachDirectory(map[string]string{".gitignore": ".env\n", ".env": "KEY=1\n", "notes.md": "old\n", "../photo.png": "\x89PNG\x00"})
	p.sendMessage("Tidy up")
	p.WaitForText(".permission", "photo.png")
	p.Click(".permission [value=once]")
	require.Eventually(t, func() bool { _, err := os.Stat(dir + "/../started"); return err == nil }, time.Minute, 10*time.Millisecond)
	require.NoError(t, os.WriteFile(dir+"/notes.md", []byte("my edit\n"), 0o600))
	require.NoError(t, os.WriteFile(dir+"/../saved", nil, 0o600))
	p.waitForReply("3 files changed")
	readFiles := func() []string {
		return []string{readTextFile(dir, "photo.png"), readTextFile(dir, ".env.local"), readTextFile(dir, "notes.md")}
	}
	expected := []string{"\x89PNG\x00", "KEY=1\n", "my edit\n"}
	assert.Contains(t, p.Text(".call"), "All changes made in the folder while this command ran")

	p.Click(".turn-changes button")
	p.WaitForText("[data-kind=removed]", ".env.local\nphoto.png")
	p.WaitForText("[data-kind=reverted]", "notes.md")
	p.CheckAccessibility("chat-undo")
	assert.Equal(t, expected, readFiles())
	p.Click(".undo-dialog .primary")
	p.WaitForText(".turn-changes", "Redo turn")
	assert.Equal(t, []string{"", "", "old\n"}, readFiles())
	p.Click("details.change summary")
	p.WaitForText("details.change", "Download the reverted version")
	p.CheckAccessibility("chat-redo")
	assert.Equal(t, "KEY=1\n", p.server.newPageClient(apptest.Owner).get(evaluateScript[string](p, `document.querySelector(".change [download]").href`)).source)
	p.Click(".turn-changes .redo")
	p.WaitForText("details.change", "Remove file")
	assert.Equal(t, expected, readFiles())

	p.Click(".change .diff-tools > .danger")
	p.WaitForText(".change .dialog", "may be its only copy")
	p.CheckAccessibility("chat-remove-file")
	p.Click(".change .dialog .primary")
	p.WaitForText(".turn-changes", "Redo turn")
	assert.NoFileExists(t, dir+"/.env.local")
}

func TestChatSurvivesAKillWithNoWriteRepeated(t *testing.T) {
	p := openChats(t, "anthropic", modeltest.ReplyInOrder(
		modeltest.CallTool("bash", modeltest.Args{"command": "echo first >>log"}),
		modeltest.CallTool("bash", modeltest.Args{"command": "echo second >>log; sleep 20"}),
	))
	dir := p.attachDirectory(nil)
	p.pressKeys(kb.Tab, chromedp.ModifierShift)
	p.sendMessage("Write the log")
	apptest.WaitUntil(t, "the second command to begin", func() bool { return strings.Contains(readTextFile(dir, "log"), "second") })
	p.Type("#draft", "half a thought")
	p.server.kill()
	p.pressKeys(kb.Enter)
	p.WaitForText("#chat-problem", "Croft did not answer")
	p.server.start()

	p.waitForReply("Done.")
	p.WaitForText(".call.is-in_doubt", "may or may not have happened")
	assert.Equal(t, "first\nsecond\n", readTextFile(dir, "log"))
	assert.Equal(t, "half a thought", p.getDraftText())
	assert.Equal(t, "allow-all", evaluateScript[string](p, "mode.value"))
	p.CheckAccessibility("chat-in-doubt")
}
