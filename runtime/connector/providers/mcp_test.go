package providers_test

import (
	"context"
	"errors"
	"net/http"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/require"

	"croft/internal/apierror"
	"croft/internal/testtool"
	"croft/runtime/connector"
	"croft/runtime/connector/connectortest"
	"croft/runtime/connector/providers"
	"croft/runtime/effect"
)

func addTool(server *mcp.Server, name string, readOnly bool, run func() error) {
	tool := &mcp.Tool{Name: name, Annotations: &mcp.ToolAnnotations{ReadOnlyHint: readOnly}}
	mcp.AddTool(server, tool, func(_ context.Context, _ *mcp.CallToolRequest, input object) (*mcp.CallToolResult, object, error) {
		return nil, input, run()
	})
}

func addMCPRoutes(f *fakeProvider) *mcp.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: "shop"}, &mcp.ServerOptions{PageSize: 2})
	addTool(server, "get_order", false, func() error { f.recordEffect("", object{}); return nil }) // the name does not make it read-only
	addTool(server, "look", true, func() error { return nil })
	addTool(server, "sulk", false, func() error { return errors.New("out of stock") })
	handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: true, JSONResponse: true})
	// Inject faults only into the example's own request, because the client ignores a failure of its first request.
	own := func(r *request) bool {
		return r.json["method"] == "tools/call" || f.method == "tools" && r.json["method"] == "tools/list"
	}
	f.handleRoute("/mcp", own, func(r *request) any {
		handler.ServeHTTP(r.w, r.Request)
		return nil
	})
	return server
}

var mcpCase = &providerCase{
	provider: "mcp", key: "headers", credential: getBearerToken,
	settings: func(url string) object {
		return object{"url": url + "/mcp", "headers": object{"Authorization": "Bearer " + token}}
	},
	reject: respondWith(401, nil), limit: respondWith(429, nil, "Retry-After", "4"), retryAfter: 4 * time.Second,
	routes: func(f *fakeProvider) { addMCPRoutes(f) },
	examples: []example{
		{"call", `"look",{"n":1}`, `{"structuredContent":{"n":1}}`, newReadMethod},
		{"tools", ``, `{"items":[{"name":"get_order"},{"name":"look"},{"name":"sulk"}]}`, newReadMethod},
		{"call", `"get_order"`, `{"structuredContent":{}}`, unresolvable},
	},
}

func TestMCPTools(t *testing.T) {
	var server *mcp.Server
	testCase := *mcpCase
	testCase.routes = func(f *fakeProvider) { server = addMCPRoutes(f) }
	fixture, f := startFake(t, &testCase)
	_, err := fixture.Call("mcp.call", `"sulk"`)
	require.Contains(t, requireCode(t, providers.ToolError, err).Message, "out of stock")
	_, err = fixture.Call("mcp.call", `"missing"`)
	requireCode(t, apierror.NotFound, err)

	step := fixture.NewStep("mcp.call", `"look"`)
	require.False(t, step.MustPlan().Write)
	addTool(server, "look", false, func() error { f.recordEffect("", object{}); return nil })
	_, err = step.Perform()
	requireErrorType[*effect.Retry](t, err)
	require.Zero(t, f.countEffects(), "a tool that has begun to write is not run as a read")
	require.True(t, step.MustPlan().Write)
}

func TestARedirectedToolCallMayHaveRun(t *testing.T) {
	fixture, f := startFake(t, mcpCase)
	f.injectFault(true, func(w http.ResponseWriter, _ *http.Request, act func()) {
		act()
		respondWith(302, nil, "Location", "/done")(w)
	})
	_, err := fixture.Call("mcp.call", `"get_order"`)
	requireErrorType[*effect.Unknown](t, err)
}

func TestServerEverything(t *testing.T) {
	t.Parallel()
	fixture := connectortest.New(t)
	fixture.AddConnection("mcp", object{"url": "http://" + testtool.Serve(t, "mcp-server-everything", "streamableHttp") + "/mcp"})
	require.Contains(t, fixture.MustCall("mcp.tools", ``), `"name":"echo"`)
	requireJSONSubset(t, `{"content":[{"type":"text","text":"Echo: é"}]}`, fixture.MustCall("mcp.call", `"echo",{"message":"é"}`))
	require.False(t, fixture.NewStep("mcp.call", `"echo"`).MustPlan().Write)
	_, err := fixture.Call("mcp.call", `"echo",{}`)
	requireCode(t, providers.ToolError, err)
}

func TestLocalCommandRequiresOperator(t *testing.T) {
	t.Setenv("CLOUD_KEY", "of-the-server")
	fixture := connectortest.New(t)
	fixture.AddConnection("mcp", object{"command": testtool.Find(t, "mcp-server-everything"), "args": []string{"stdio"}, "env": object{"OWN_KEY": token}})
	_, err := fixture.Call("mcp.tools", ``)
	requireCode(t, apierror.Forbidden, err)
	issues, _ := fixture.ListIssues(fixture.Workflow, []string{"mcp"})
	require.Equal(t, connector.StatusDisabled, issues[0].Status)

	fixture.Workflow = fixture.Operator
	environment := fixture.MustCall("mcp.call", `"get-env"`)
	require.Contains(t, environment, `OWN_KEY\": \"[redacted]`)
	require.NotContains(t, environment, "of-the-server")
}
