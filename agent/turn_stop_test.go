package agent_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"croft/agent"
	"croft/agent/model/modeltest"
	"croft/app/apptest"
	"croft/kv"
)

func TestStopKeepsThePartialReplyAndDoesNotSendQueuedMessages(t *testing.T) {
	runWithBothAPIs(t, func(t *testing.T, api string) {
		f := newFixture(t, api, agent.Ask, modelReply{Text: "Once upon a", Hold: make(chan struct{})})
		f.sendWithoutWaiting("Tell a story")
		f.waitForStreamedText("Once upon a")
		f.model.SetScript(modeltest.ReplyInOrder())
		f.sendWithoutWaiting("Never mind")
		require.NoError(t, f.Chats.Stop(f.Access, f.chatID))
		f.send("Another one")
		assert.Equal(t, []string{"Tell a story", "Once upon a", "Stopped.", "Another one", "Done."}, f.listTexts(agent.Person, agent.Assistant, agent.Notice))
		assert.True(t, f.listMessages(agent.Assistant)[0].Interrupted)
		queued := mustRead(f, func(tx *kv.Tx) ([]agent.QueuedMessage, error) {
			return agent.ListQueuedMessages(tx, f.Access, f.chatID)
		})
		require.Len(t, queued, 1)
		assert.Equal(t, "Never mind", queued[0].Text)
	})
}

// attachMCPTool attaches an MCP server whose only tool is the write remote__tool.
func (f *fixture) attachMCPTool(handler sdk.ToolHandler) {
	server := sdk.NewServer(&sdk.Implementation{Name: "remote"}, nil)
	server.AddTool(&sdk.Tool{Name: "tool", InputSchema: args{"type": "object"}}, handler)
	remote := httptest.NewServer(sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, nil))
	f.t.Cleanup(remote.Close)
	f.CreateConnection("mcp", "remote", args{"url": remote.URL})
	require.NoError(f.t, f.Chats.Attach(f.Access, f.chatID, agent.Source{Connection: "remote"}))
}

func TestStopAbortsASlowMCPCallAfterTheGracePeriod(t *testing.T) {
	t.Parallel()
	for _, expected := range []agent.State{agent.InDoubt, agent.Done} {
		t.Run(string(expected), func(t *testing.T) {
			f := newFixture(t, "anthropic", agent.AllowAll, callTool("remote__tool", args{}))
			started, finish := make(chan struct{}), make(chan struct{})
			f.attachMCPTool(func(context.Context, *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
				close(started)
				select {
				case <-finish:
				case <-t.Context().Done():
				}
				return &sdk.CallToolResult{}, nil
			})
			f.sendWithoutWaiting("go")
			<-started
			require.NoError(t, f.Chats.Stop(f.Access, f.chatID))
			if expected == agent.Done {
				close(finish)
			} else {
				f.Clock.Advance(3 * time.Second)
			}
			apptest.WaitUntil(t, "the turn to end", func() bool { return f.getChat().Turn == nil })
			assert.Equal(t, []agent.State{expected}, f.listCallStates())
			assert.Equal(t, []string{"Stopped."}, f.listTexts(agent.Notice))
		})
	}
}
