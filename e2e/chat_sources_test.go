package e2e

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"

	"croft/agent/model/modeltest"
	"croft/app/apptest"
	"croft/internal/testtool"
)

func TestChatCallsALocalMCPServerThatSeesNoCloudKey(t *testing.T) {
	node, everything := testtool.Find(t, "node"), testtool.Find(t, "mcp-server-everything")
	p := openChats(t, "openai", modeltest.ReplyInOrder(modeltest.CallTool("everything__get-env", modeltest.Args{})))
	evaluateScript[bool](p, `mode.value = "safe", mode.dispatchEvent(new Event("change"))`)
	p.Type("#draft", "half a thought")
	p.Reload()
	p.Click("#open-sources")
	p.Follow("#add-local")
	p.Type("[name=alias]", "everything")
	p.Type("[name=command]", node)
	p.Type("[name=args]", everything)
	p.Type("[name=env]", "GREETING: hello")
	p.Follow("main .actions button")
	p.WaitForText("#open-sources", "everything")
	assert.Equal(t, "safe: half a thought", evaluateScript[string](p, `mode.value + ": " + draft.value`))

	p.Click("#open-sources")
	p.Follow("#sources [href$='/sources/everything']")
	p.CheckAccessibility("chat-tools")
	p.Click("[name=reads]")
	p.Follow("main button.primary")
	p.sendMessage("What is in its environment?")
	p.waitForReply("Done.")
	p.Click(".call summary")
	p.WaitForText(".call .result", "GREETING")
	name, _, _ := strings.Cut(canaryVariable, "=")
	assert.NotContains(t, p.Text(".call .result"), name)

	chat := p.getPath()
	p.Click("#open-sources")
	p.Follow("#add-other")
	p.Follow("#add [href$=mcp]")
	p.Type("[name=alias]", "shop")
	p.Type("[name=url]", newOAuthMCPServer(t).url+"/mcp")
	p.Follow("[name=via]")
	p.Follow("a")
	assert.Equal(t, chat, p.getPath(), "consent leads back to the chat")
	p.WaitForText("#open-sources", "shop")
}

func TestAChatCreatesAScheduledWorkflow(t *testing.T) {
	source := apptest.BuildSource(`description: "Notes the day", triggers: [{schedule: "0 7 * * *"}]`, `await ctx.data.put("seen", true);`)
	p := openChats(t, "", modeltest.ReplyInOrder(modeltest.CallTool("workflow_write", modeltest.Args{"scope": apptest.Scope, "workflow": "morning", "content": source})))
	p.CheckAccessibility("chat-no-model")
	p.Follow("#connect-model")
	p.Type("[name=model]", modeltest.Large)
	p.Type("[name=base_url]", p.model.URL)
	p.Type("[name=api_key]", modeltest.Key)
	p.Follow("main button.primary")

	p.sendMessage("Do this every morning")
	p.WaitForText(".permission", `schedule: "0 7 * * *"`)
	p.Click(".permission [value=always]")
	p.waitForReply("Done.")
	p.Follow(".nav a")
	p.WaitForText("#workflow-morning", "07:00")

	p.Visit(p.server.url + chatsURL + "/settings")
	p.WaitForText("#rules", "workflow_write")
	p.CheckAccessibility("chat-settings")
	p.Follow("#rules button")
	p.WaitForText("#rules", "Nothing yet")
}

func TestStopEndsASlowMCPCallAsInDoubt(t *testing.T) {
	p := openChats(t, "anthropic", modeltest.ReplyInOrder(modeltest.CallTool("slow__build", modeltest.Args{})))
	server, started := sdk.NewServer(&sdk.Implementation{Name: "slow"}, nil), make(chan struct{})
	sdk.AddTool(server, &sdk.Tool{Name: "build"}, func(context.Context, *sdk.CallToolRequest, struct{}) (*sdk.CallToolResult, any, error) {
		close(started)
		<-t.Context().Done()
		return nil, nil, t.Context().Err()
	})
	remote := httptest.NewServer(sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, nil))
	t.Cleanup(remote.Close)
	p.server.adminConnect("mcp", "slow", apptest.Args{"url": remote.URL})
	p.Click("#open-sources")
	p.Click("#sources [value=slow]")
	p.WaitForText("#open-sources", "slow")
	p.sendMessage("Build it")
	p.Click(".permission [value=once]")
	<-started
	p.Click("#stop")
	p.waitForReply("Stopped.")
	p.WaitForText(".call.is-in_doubt", "may or may not have happened")
}
