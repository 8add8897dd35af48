package agent_test

import (
	"bytes"
	"image"
	"image/png"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"croft/agent"
	"croft/agent/model"
	"croft/agent/model/modeltest"
	"croft/runtime/connector"
)

func TestTurnCallsToolsRepliesAndGeneratesTitle(t *testing.T) {
	runWithBothAPIs(t, func(t *testing.T, api string) {
		f := newFixture(t, api, agent.Ask,
			modelReply{Text: "Looking.", Calls: []modeltest.Call{
				{Tool: "read_file", Input: args{"path": "notes.txt", "_intent": "See the notes"}},
				{Tool: "no_such_tool", Input: args{}}, {Tool: "read_file", Input: `{"path": `},
			}},
			modelReply{Text: "They say **hello**."})
		f.writeFile("notes.txt", "héllo")
		f.writeFile("AGENTS.md", "Answer in haiku.")
		chat := f.send("What do my notes say?")

		assert.Equal(t, []string{"Looking.", "They say **hello**."}, f.listTexts(agent.Assistant, agent.Notice))
		assert.Equal(t, []agent.State{agent.Done, agent.Failed, agent.Failed}, f.listCallStates())
		assert.Equal(t, "See the notes", f.listCalls()[0].Intent)
		request := f.getLastRequest()
		assert.Equal(t, "héllo", request.Results[0].Text)
		assert.Contains(t, request.Results[2].Text, "not a JSON object")
		assert.Contains(t, request.System, "Answer in haiku.")
		assert.Subset(t, request.Tools, []string{"bash", "workflow_write", "workspace_create", "resource_read"})
		assert.Equal(t, modeltest.Title, chat.Title)
		assert.Equal(t, agent.NeedsReview, chat.Status)
		assert.True(t, chat.Unread)
		assert.Greater(t, chat.Usage.Input, chat.ContextTokens)
		assert.InDelta(t, len(request.Body.Raw)/4, chat.ContextTokens, 10)
	})
}

// The mock server fails the test if the content before a thinking block has changed.
func TestThinkingIsKeptUntilThePrefixMustChange(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "anthropic", agent.Ask, callTool("list_files", args{}))
	countThinkingBlocks := func() int { return strings.Count(f.getLastRequest().Body.Get("messages").Raw, `"type":"thinking"`) }
	f.send("one")
	f.writeFile("AGENTS.md", "Written later.")
	require.NoError(t, f.Chats.SetMode(f.Access, f.chatID, agent.Safe))
	f.Restart(48 * time.Hour)
	f.send("two")
	assert.Equal(t, 3, countThinkingBlocks())
	assert.Contains(t, f.getLastRequest().Body.Raw, "The mode is safe")
	assert.Contains(t, f.getLastRequest().Body.Raw, "Wednesday, 2027-01-06")
	assert.Equal(t, "ephemeral", f.getLastRequest().Body.Get("cache_control.type").Str)

	require.NoError(t, f.Chats.Attach(f.Access, f.chatID, agent.Source{Directory: t.TempDir()}))
	f.send("three")
	assert.Equal(t, 1, countThinkingBlocks())
	require.NoError(t, f.Chats.SetModel(f.Access, f.chatID, agent.ModelChoice{ID: modeltest.Small}))
	f.send("four")
	assert.Equal(t, 0, countThinkingBlocks())
	f.CreateConnection("ai", "other", f.model.Settings("openai"))
	require.NoError(t, f.Chats.SetModel(f.Access, f.chatID, agent.ModelChoice{Connection: "other"}))
	f.send("five")
	assert.Len(t, f.listTexts(agent.Assistant, agent.Notice), 5)
}

func TestThinkingThatTheServerRefusesIsDroppedOnce(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "anthropic", agent.Ask)
	f.send("one")
	refusal := modelReply{Status: http.StatusBadRequest, Error: "messages.1.content.0: Invalid `signature` in `thinking` block"}
	f.model.SetScript(func(request modelRequest) modelReply {
		if request.Prompt == "three" || strings.Contains(request.Body.Get("messages").Raw, `"type":"thinking"`) {
			return refusal
		}
		return modelReply{Text: "Fine."}
	})
	f.send("two")
	assert.Equal(t, []string{"Done.", "Fine."}, f.listTexts(agent.Assistant, agent.Notice))
	before := len(f.model.Requests())
	f.send("three")
	assert.Len(t, f.model.Requests(), before+2)
	assert.Len(t, f.listTexts(agent.Notice), 1)
}

func TestFailuresAreReportedAndLoseNoMessage(t *testing.T) {
	runWithBothAPIs(t, func(t *testing.T, api string) {
		f := newFixture(t, api, agent.Ask, modelReply{Text: "Half an ans", Disconnect: true})
		failure := func() string { notices := f.listMessages(agent.Notice); return notices[len(notices)-1].Text }
		f.send("first")
		assert.Contains(t, failure(), "broke off")
		assert.Len(t, f.model.Requests(), 4)

		connect := func(key string) {
			settings := `{"api":"` + api + `","model":"large-model","api_key":"` + key + `","base_url":"` + f.model.URL + `"}`
			_, err := f.Connectors.Connect(t.Context(), f.Access, connector.CreateRequest{Provider: "ai", Settings: []byte(settings), Replace: true})
			require.NoError(t, err)
		}
		connect("sk-wrong-0000000000")
		f.send("second")
		assert.Equal(t, "the model's key was refused (invalid x-api-key)", failure())

		connect(modeltest.Key)
		f.model.SetScript(modeltest.ReplyInOrder(modelReply{Text: "The key is " + modeltest.Key}))
		require.NoError(t, f.Chats.Retry(f.Access, f.chatID))
		f.waitForIdle()
		assert.Equal(t, "second", f.getLastRequest().Prompt)
		chatMessages := f.listTexts(agent.Person, agent.Assistant)
		assert.Equal(t, []string{"first", "Half an ans", "second"}, chatMessages[:3])
		assert.NotContains(t, chatMessages[3], modeltest.Key)
	})
}

func TestEachStopReasonIsHandled(t *testing.T) {
	runWithBothAPIs(t, func(t *testing.T, api string) {
		truncated := callWriteFile("half.txt", "x")
		truncated.Text, truncated.Stop = "Writing it", "max_tokens"
		f := newFixture(t, api, agent.AllowAll, truncated)
		f.send("long")
		assert.Equal(t, []string{"Writing it", "Done."}, f.listTexts(agent.Assistant, agent.Notice))

		truncated.Stop = "refusal"
		f.model.SetScript(modeltest.ReplyInOrder(truncated))
		f.send("bad")
		assert.Equal(t, "model_refused", f.listMessages(agent.Notice)[0].Error.Code)
		assert.Empty(t, f.readFile("half.txt"))

		f.model.SetScript(func(modelRequest) modelReply { return modelReply{Text: "and", Stop: "max_tokens"} })
		f.send("endless")
		assert.Equal(t, "output_truncated", f.listMessages(agent.Notice)[1].Error.Code)
	})
}

func TestPausedOrOverflowingReplyContinues(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "anthropic", agent.Ask, modelReply{Text: "First half.", Stop: "pause_turn"})
	f.send("go")
	assert.Equal(t, []string{"First half.", "Done."}, f.listTexts(agent.Assistant, agent.Notice))

	f.model.SetScript(func(request modelRequest) modelReply {
		if request.IsAuxiliary() || strings.HasPrefix(request.Prompt, "<summary") {
			return modelReply{Text: "Short."}
		}
		return modelReply{Text: "Too much", Stop: "model_context_window_exceeded"}
	})
	f.send("more")
	assert.Equal(t, []string{"Too much", "Short.", "Short."}, f.listTexts(agent.Assistant, agent.Summary, agent.Notice)[2:])
}

// Anthropic reports its context window, so compaction precedes an overflow. OpenAI only returns an error.
func TestALongChatIsCompacted(t *testing.T) {
	runWithBothAPIs(t, func(t *testing.T, api string) {
		f := newFixture(t, api, agent.Ask)
		f.model.SetContextWindow(20_000)
		for _, letter := range "abcdef" {
			f.send(strings.Repeat(string(letter)+" ", 8000))
		}
		assert.Empty(t, f.listTexts(agent.Notice))
		assert.Len(t, f.listTexts(agent.Person), 6)
		assert.NotEmpty(t, f.listTexts(agent.Summary))
		request := f.getLastRequest()
		assert.Contains(t, request.Body.Raw, "A summary.")
		assert.NotContains(t, request.Body.Raw, "a a a")
		assert.Len(t, request.Prompt, 15999)
		for _, request := range f.model.Requests() {
			assert.True(t, api == "openai" || len(request.Body.Raw)/4 <= 20_000, "the window filled")
		}

		f.send(strings.Repeat("huge ", 30_000))
		assert.Equal(t, model.CodeTooLong, f.listMessages(agent.Notice)[0].Error.Code)
		assert.Len(t, f.listTexts(agent.Person), 7)
		f.send("small again")
		assert.Len(t, f.listMessages(agent.Notice), 1)
	})
}

func TestAttachmentsReachTheModelAndOneThatItRefusesIsWithheld(t *testing.T) {
	runWithBothAPIs(t, func(t *testing.T, api string) {
		f := newFixture(t, api, agent.Ask)
		var picture bytes.Buffer
		require.NoError(t, png.Encode(&picture, image.NewGray(image.Rect(0, 0, 1, 1))))
		f.send("look", agent.File{Name: `C:\tmp\list.txt`, Data: []byte("\xff\xfec\x00a\x00f\x00\xe9\x00")}, agent.File{Name: "a.pdf", Data: []byte("%PDF-1.7\n")})
		assert.Contains(t, f.getLastRequest().Prompt, "<attachment name=\"list.txt\">\ncafé\n")
		assert.Contains(t, f.getLastRequest().Body.Raw, "JVBERi0xLjcK")

		f.model.SetScript(func(request modelRequest) modelReply {
			if strings.Contains(request.Body.Raw, "image/png") {
				return modelReply{Status: http.StatusBadRequest, Error: "this model takes no images"}
			}
			return modelReply{Text: "Fine."}
		})
		f.send("and this", agent.File{Name: "wrongly-named.txt", Data: picture.Bytes()})
		f.send("then without it")
		assert.Equal(t, []string{"Done.", "the model's server said: this model takes no images", "Fine."}, f.listTexts(agent.Assistant, agent.Notice))

		err := f.Chats.Send(f.Access, f.chatID, agent.MessageInput{Files: []agent.File{{Name: "a.exe", Data: []byte("MZ\x00\x01")}}})
		assert.ErrorContains(t, err, "a.exe is neither text")
	})
}

func TestALargeResultIsSummarisedAndCanBeRead(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "anthropic", agent.Ask)
	f.writeFile("big.log", strings.Repeat("filler line\n", 10_000)+"the needle\n")
	f.model.SetScript(func(request modelRequest) modelReply {
		switch {
		case request.IsAuxiliary():
			assert.Equal(t, modeltest.Small, request.Model)
			assert.Contains(t, request.Prompt, "Intent: find the needle")
			return modelReply{Text: "Mostly filler."}
		case request.Step == 0:
			return callTool("bash", args{"command": "cat big.log", "_intent": "find the needle"})
		case request.Step == 1:
			return callTool("read_result", args{"id": f.listCalls()[0].FullResult.Hash, "find": "needle"})
		}
		return modelReply{Text: "Done."}
	})
	f.send("look")
	calls := f.listCalls()
	assert.Equal(t, 120_011, calls[0].FullResult.Size)
	assert.Contains(t, calls[0].Result, "Mostly filler.")
	assert.Less(t, len(calls[0].Result), 500)
	assert.Contains(t, calls[1].Result, "the needle")

	f.model.SetScript(func(request modelRequest) modelReply {
		if request.IsAuxiliary() {
			return modelReply{Status: http.StatusInternalServerError}
		}
		return modeltest.ReplyInOrder(callBash("cat big.log"))(request)
	})
	f.send("again")
	assert.Contains(t, f.listCalls()[2].Result, "This is its start")
	assert.Empty(t, f.listMessages(agent.Notice))
}
