package e2e

import (
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"croft/app/apptest"
)

func connectThroughBridge(t *testing.T, s *server, protocol string, flags ...string) *apptest.Client {
	t.Helper()
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test", Version: "1"}, nil).Connect(t.Context(),
		&mcp.CommandTransport{Command: s.newCommand(append([]string{"mcp"}, flags...)...)}, &mcp.ClientSessionOptions{ProtocolVersion: protocol})
	require.NoError(t, err)
	t.Cleanup(func() { _ = session.Close() })
	require.Equal(t, protocol, session.InitializeResult().ProtocolVersion)
	return &apptest.Client{T: t, Session: session}
}

func listToolNames(t *testing.T, client *apptest.Client) (names []string) {
	t.Helper()
	for tool, err := range client.Session.Tools(t.Context(), nil) {
		require.NoError(t, err)
		names = append(names, tool.Name)
	}
	return names
}

func TestBridgeServesTheOfficialClient(t *testing.T) {
	s := startServer(t).login()
	for _, protocol := range protocolVersions {
		checkClientReport(t, startNode(t, s, "node", "clients/stdio.ts", binary, protocol).waitForExit(), protocol, apptest.Scope)
	}
}

func TestBridgeSurvivesServerRestarts(t *testing.T) {
	for _, protocol := range protocolVersions {
		t.Run(protocol, func(t *testing.T) {
			s, recordProcess := startServer(t).login(), apptest.Args{"name": "note", "value": 9007199254740993}
			s.stop()
			bridge := connectThroughBridge(t, s, protocol)
			early := listToolNames(t, bridge)
			assert.Contains(t, bridge.RequireError("unreachable", "data_put", recordProcess).Get("hint").Str, "Start croft")

			s.start()
			assert.Equal(t, early, listToolNames(t, bridge), "a client that listed before the server started has every tool")
			bridge.Call("data_put", recordProcess)

			s.kill()
			bridge.RequireError("unreachable", "data_put", recordProcess)
			s.start()
			assert.Equal(t, "9007199254740993", bridge.Read("/data/note").Get("value").Raw)

			s.stop()
			s.start()
			bridge.Call("data_put", recordProcess)
		})
	}
}

func TestBridgeNeverRepeatsALostCall(t *testing.T) {
	s := startServer(t).login()
	s.Write("slow", "", `await ctx.sleep("1 second"); for (;;) await ctx.sleep("1 second");`)
	bridge, answered := connectThroughBridge(t, s, protocolVersions[1]), make(chan *mcp.CallToolResult)
	go func() {
		result, _ := bridge.Session.CallTool(t.Context(), &mcp.CallToolParams{
			Name: "workflow_run", Arguments: apptest.Args{"scope": apptest.Scope, "workflow": "slow", "wait_seconds": 300},
		})
		answered <- result
	}()
	apptest.WaitUntil(t, "the run to start", func() bool { return len(s.ListRuns("slow")) == 1 })
	s.kill()
	s.start()
	result := <-answered
	require.NotNil(t, result)
	assert.Contains(t, result.Content[0].(*mcp.TextContent).Text, "may have taken effect")
	assert.Len(t, bridge.ListRuns("slow"), 1)
}

func TestBridgeForwardsErrors(t *testing.T) {
	s := startServer(t).login()
	bridge := connectThroughBridge(t, s, protocolVersions[0])
	_, code := bridge.TryRead("/data/absent")
	assert.Equal(t, "not_found", code)
	_, err := bridge.Session.CallTool(t.Context(), &mcp.CallToolParams{Name: "absent"})
	var wire *jsonrpc.Error
	require.ErrorAs(t, err, &wire)
	assert.EqualValues(t, jsonrpc.CodeInvalidParams, wire.Code)
	bridge.RequireError("limit_exceeded", "data_put", apptest.Args{"name": "large", "value": strings.Repeat("x", 17<<20)})

	assert.Contains(t, listToolNames(t, bridge), "resource_read")
	assert.NotContains(t, listToolNames(t, connectThroughBridge(t, s, protocolVersions[0], "--resources")), "resource_read")

	s.key = "croft_key_wrong"
	_, err = connectThroughBridge(t, s, protocolVersions[0]).Session.ListTools(t.Context(), nil)
	require.ErrorContains(t, err, "does not accept this key")
	s.key = ""
	_, stderr, err := s.tryCommand("", "mcp")
	require.Error(t, err)
	assert.Contains(t, stderr, "set CROFT_KEY")
}
