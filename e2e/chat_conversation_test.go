package e2e

import (
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"

	"croft/agent/model/modeltest"
	"croft/app/apptest"
)

func TestChatStreamsQueuesAndStops(t *testing.T) {
	p := openChats(t, "anthropic", func(seen modeltest.Request) modeltest.Reply {
		if seen.Prompt == "Count slowly" {
			return modeltest.Reply{Text: "One, **two**", Hold: make(chan struct{})}
		}
		return modeltest.Reply{Text: "Heard by " + seen.Model + ": " + seen.Prompt}
	})
	p.Visit(p.server.url + chatsURL + "/new?text=Count+slowly")
	assert.Equal(t, "Count slowly ask", evaluateScript[string](p, `draft.value + " " + mode.value`))
	assert.Empty(t, p.model.Requests(), "a link sends nothing")
	p.pressKeys(kb.Enter)
	p.WaitForText("#partial strong", "two")
	p.sendMessage("Never mind")
	p.Click(".queued button")
	p.waitUntil(`!document.querySelector(".queued")`)
	p.dropFile("#chat", "notes.txt", "attached text")
	p.sendMessage("And then this")
	p.WaitForText(".queued", "And then this")
	p.CheckAccessibility("chat-streaming")
	p.waitUntil(`model.options.length === 2`)
	evaluateScript[bool](p, `model.value = "ai/%s", model.dispatchEvent(new Event("change"))`, modeltest.Small)
	p.waitUntil(`document.querySelector("[data-model$=%s]")`, modeltest.Small)
	p.Click("#stop")
	p.waitForReply("Stopped.")
	p.waitUntil(`draft.value === "And then this" && !document.querySelector(".queued")`)
	assert.Contains(t, p.Text("#attached"), "notes.txt")
	p.Click("#attached .chip")
	p.pressKeys(kb.Enter)
	p.waitForReply("Heard by small-model: And then this")
	assert.Contains(t, p.Text("#messages"), "This reply was cut short")
	assert.NotContains(t, p.Text("#messages"), "Never mind")

	p.pressKeys(kb.F2)
	p.waitUntil(`document.activeElement.value === %q`, modeltest.Title)
	p.pressKeys("Counting" + kb.Enter)
	p.WaitForText("#inbox-list", "Counting")
	p.Click("#chat-head .flag")
	p.WaitForText("#inbox-list", "Flagged")
	p.Click(".status-button")
	p.Click("[name=status][value=done]")
	p.WaitForText("#inbox-list", "Done")
	p.Click("[popovertarget=chat-menu]")
	p.Click("[name=archived]")
	p.WaitForText("#inbox-list", "No chats yet")
	p.Type("#inbox-filter input", "slowly")
	p.WaitForText("#inbox-list", "Counting")
	p.CheckAccessibility("chat-inbox")
	assert.Contains(t, p.server.newPageClient(apptest.Owner).get(canvasURL+"/search?q=slowly").text, "Counting")
	p.Click(".inbox-row")
	p.Click("[popovertarget=chat-menu]")
	p.Click("#chat-menu .wrong")
	p.Click("#delete-chat .primary")
	p.WaitForText("#inbox-list", "No chat matches")
}

func TestChatFailuresAreClearAndLoseNothing(t *testing.T) {
	p := openChats(t, "openai", modeltest.ReplyInOrder(modeltest.Reply{Status: http.StatusUnauthorized, Error: "Incorrect API key provided"}))
	p.sendMessage("My first message")
	p.waitForReply("The model's key was refused (Incorrect API key provided)")
	p.Visit(p.server.url + canvasURL + "/connections/new?provider=ai&alias=ai&replace=1&chat=" + filepath.Base(p.URL()))
	p.Type("[name=api_key]", modeltest.Key)
	p.Follow("main button.primary")

	p.model.SetScript(modeltest.ReplyInOrder(modeltest.Reply{Text: "Half an ans", Disconnect: true}))
	p.Click("#retry button")
	p.WaitForText("#partial", "Trying again")
	assert.Contains(t, p.Text("#partial"), "Half an ans")
	p.model.SetScript(func(seen modeltest.Request) modeltest.Reply { return modeltest.Reply{Text: "Answer to " + seen.Prompt} })
	p.waitForReply("Answer to My first message")

	p.model.SetContextWindow(20_000)
	p.dropFile("#chat", "long.txt", strings.Repeat("word ", 30_000))
	p.sendMessage("Too much")
	p.waitForReply("This does not fit in the model's context window")
	assert.Contains(t, p.Text("#messages"), "long.txt")
	p.CheckAccessibility("chat-failures")
	p.sendMessage("Less")
	p.waitForReply("Answer to Less")

	const damagedTheme = `/theme {"light": {"accent": "url(x)"}}`
	p.sendMessage(damagedTheme)
	p.WaitForText("#chat-problem", "light.accent must be a colour")
	assert.Equal(t, damagedTheme, p.getDraftText())
	p.Type("#draft", "/theme pa")
	p.WaitForText("#completions", "paper")
	p.pressKeys(kb.Enter + kb.Enter)
	p.waitUntil(`getComputedStyle(document.body).fontFamily.includes("Charter")`)
	p.CheckAccessibility("chat-theme")

	p.uploadFiles("#files", filepath.Join(createDirectory(t, map[string]string{"a.bin": "\x00\x01"}), "a.bin"))
	p.sendMessage("Look at this")
	p.WaitForText("#chat-problem", "is neither text")
	assert.Equal(t, "Look at this", p.getDraftText())
	assert.Contains(t, p.Text("#attached"), "a.bin")

	p.dropFile("#inbox", "chat.zip", "PK, cut short")
	p.WaitForText("#chat-problem", "Nothing was imported")
	assert.Equal(t, 1, p.countElements(".inbox-row"))
}

func TestChatIsExportedImportedAndPrivate(t *testing.T) {
	p := openChats(t, "anthropic", modeltest.ReplyInOrder(modeltest.Reply{Text: "It is a page."}))
	p.dropFile("#chat", "page.html", "<html><script>alert(1)</script>")
	evaluateScript[bool](p, `(() => {
		const clipboardData = new DataTransfer(), picture = atob(document.createElement("canvas").toDataURL().split(",")[1]);
		clipboardData.items.add(new File([Uint8Array.from(picture, (c) => c.charCodeAt(0))], "pasted.png"));
		return draft.dispatchEvent(new ClipboardEvent("paste", {clipboardData, cancelable: true}));
	})()`)
	p.sendMessage("What is this?")
	p.waitForReply("It is a page.")
	p.waitUntil(`document.querySelector(".bubble img").naturalWidth`)
	s, chat, attachment := p.server, p.getPath(), evaluateScript[string](p, `document.querySelector(".bubble .chip").href`)
	author := s.newPageClient(apptest.Owner)
	assert.Equal(t, "text/plain; charset=utf-8", author.get(attachment).Header.Get("Content-Type"))

	s.runCommand("", "admin", "key", "--email", "colleague@example.com", "--scope", apptest.Scope)
	otherMember := s.newPageClient("colleague@example.com")
	assert.Contains(t, otherMember.get(chatsURL).text, "No chats yet")
	assert.Contains(t, otherMember.get(canvasURL+"/search?q=page").text, "Nothing matches")
	for _, address := range []string{chat, chat + "/live", chat + "/export", attachment} {
		assert.Equal(t, http.StatusNotFound, otherMember.get(address).StatusCode, address)
	}
	assert.Contains(t, otherMember.post(chatsURL+"/new/sources", "folder", t.TempDir()).text, "only its operator")

	dir, calls := createDirectory(t, map[string]string{"chat.zip": author.get(chat + "/export").source}), len(p.model.Requests())
	s.runCommand("", "admin", "key", "--email", apptest.Owner, "--scope", "acme/other")
	p.Visit(s.url + "/acme/other/chats")
	p.Click("[popovertarget=inbox-menu]")
	p.Click("#inbox-menu [popovertarget=import]")
	p.uploadFiles("#import input", filepath.Join(dir, "chat.zip"))
	p.Click("#import .primary")
	p.WaitForText("#messages", "It is a page.")
	assert.Contains(t, p.Text(".bubble"), "page.html")
	assert.True(t, strings.HasPrefix(p.getPath(), "/acme/other/chats/"))
	p.dropFile("#inbox", "chat.zip", readTextFile(dir, "chat.zip"))
	p.waitUntil(`document.querySelectorAll(".inbox-row").length === 2`)
	assert.Len(t, p.model.Requests(), calls)
}

func TestALongChatLoadsInPagesAndKeepsItsScrollPosition(t *testing.T) {
	hold := make(chan struct{})
	p := openChats(t, "openai", modeltest.ReplyInOrder(modeltest.Reply{Text: "Noted", Hold: hold}))
	p.Visit(importLongChat(t, p.server.newPageClient(apptest.Owner), 200))
	assert.Equal(t, 20, p.countElements("[data-n]"))
	p.sendMessage("One more")
	p.WaitForText("#partial", "Noted")
	p.Type("#draft", "unsent")
	evaluateScript[bool](p, `m182.querySelector("details").open = true, scroller.scrollTop = 0, true`)
	p.waitUntil(`document.getElementById("m161")`)
	const positionScript = `m182.getBoundingClientRect().top`
	before := evaluateScript[float64](p, positionScript)
	assert.InDelta(t, 300, before, 300, "earlier messages go in above what is being read")
	close(hold)
	p.waitForReply("Noted")
	assert.InDelta(t, before, evaluateScript[float64](p, positionScript), 1)
	assert.Equal(t, "true draft unsent", evaluateScript[string](p, `[m182.querySelector("details").open, document.activeElement.id, draft.value].join(" ")`))
}

func TestSkillsAndSchedulesInChromium(t *testing.T) {
	p := openChats(t, "anthropic", modeltest.ReplyInOrder())
	dir := createDirectory(t, map[string]string{"terse/SKILL.md": "---\nname: terse\ndescription: Few words\n---\nBe brief.\n", "terse/words.txt": "yes"})
	p.Visit(p.server.url + chatsURL + "/skills")
	p.uploadFiles("#upload-folder input", dir)
	p.waitUntil(`document.querySelector("#upload-folder input").files.length`)
	p.Follow("#upload-folder button")
	p.CheckAccessibility("chat-skills")
	p.Follow("#skills a")
	p.Type("[name=markdown]", "# Terse\nUse three words.")
	p.Follow("#skill button")
	assert.Contains(t, p.Text("#versions"), "Version 2")
	assert.Contains(t, p.Text("#files"), "words.txt")
	p.CheckAccessibility("chat-skill")

	p.Follow(".tabs [href$=schedules]")
	p.Follow("#new-schedule")
	p.Type("[name=prompt]", "Sum up yesterday")
	p.Type("[name=timezone]", "Mars/Olympus")
	p.Follow("#schedule button.primary")
	assert.Contains(t, p.Text("#problem"), "cannot be read")
	p.CheckAccessibility("chat-schedule")
	p.Type("[name=timezone]", "UTC")
	p.Follow("#schedule button.primary")
	assert.Regexp(t, `(?s)Sum up yesterday.*Weekdays at 08:00 UTC.*Next`, p.Text("#schedules"))
	p.CheckAccessibility("chat-schedules")
	p.Follow("[name=paused]")
	assert.Contains(t, p.Text("#schedules"), "Paused")

	p.Follow(".way-back")
	p.Type("#draft", "/skill t")
	p.WaitForText("#completions", "terse")
	p.pressKeys(kb.Tab + "Hello" + kb.Enter)
	p.waitForReply("Loaded the skill terse")
	assert.Contains(t, p.model.Requests()[0].Body.Raw, "Use three words.")
}

func TestChatDraftIsNotShownToTheNextPerson(t *testing.T) {
	p := openChats(t, "anthropic", modeltest.ReplyInOrder())
	const member = "member@example.com"
	p.server.runCommand("", "admin", "key", "--email", member, "--scope", apptest.Scope)
	p.Type("#draft", "a private draft")
	p.Reload()
	p.waitUntil(`draft.value === "a private draft"`)
	p.Visit(p.server.createSignInLink(member)) // with no sign-out, as after a session has expired
	p.Follow("button.primary")
	p.Visit(p.server.url + chatsURL + "/new")
	assert.Empty(t, p.getDraftText())

	p.Type("#draft", "another private draft")
	p.Visit(p.server.url + "/account")
	p.Follow(`main [action="/signout"] button`)
	assert.Zero(t, evaluateScript[int](p, "sessionStorage.length"))
}
