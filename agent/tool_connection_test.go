package agent_test

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"croft/agent"
)

func TestToolCallsKeepLargeIntegersAndMarkupExact(t *testing.T) {
	runWithBothAPIs(t, func(t *testing.T, api string) {
		const payload = `{"html":"<td>","id":7311234567890123457}`
		echo := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/conflict" {
				w.WriteHeader(http.StatusConflict)
			}
			_, _ = io.Copy(w, r.Body)
		}))
		defer echo.Close()
		post := func(path string) modelReply {
			return callTool("use_shop", args{"method": "post", "args": []any{path, args{"json": json.RawMessage(payload)}}})
		}
		f := newFixture(t, api, agent.AllowAll, post("/"), post("/conflict"), callTool("remote__tool", args{"html": "<td>", "id": 7311234567890123457}))
		f.CreateConnection("http", "shop", args{"base_url": echo.URL})
		require.NoError(t, f.Chats.Attach(f.Access, f.chatID, agent.Source{Connection: "shop"}))
		f.attachMCPTool(func(_ context.Context, request *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
			return &sdk.CallToolResult{StructuredContent: request.Params.Arguments}, nil
		})
		f.send("go")
		require.Equal(t, []agent.State{agent.Done, agent.Failed, agent.Done}, f.listCallStates())
		for _, call := range f.listCalls() {
			assert.Regexp(t, `\{"html":"<td>","id":"?7311234567890123457"?\}`, call.Result)
		}
	})
}
