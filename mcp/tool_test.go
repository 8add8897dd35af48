package mcp_test

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"croft/app/apptest"
	"croft/assets/document"
	"croft/internal/apierror"
	"croft/kv"
	"croft/oauth/account"
)

// contract is each tool's scope and hints, and its arguments after scope.
var contract = map[string]struct{ scope, hints, arguments string }{
	"records_query":    {"data:read", "read-only", "sql params?"},
	"records_append":   {"data:write", "", "stream rows idempotency_key?"},
	"data_put":         {"data:write", "destructive", "name value expected_hash?"},
	"data_delete":      {"data:write", "destructive", "name"},
	"file_put":         {"data:write", "destructive", "name text? base64? upload? content_type?"},
	"workflow_write":   {"workflows:write", "destructive open-world", "workflow content? path? files? expected_hash? dry_run?"},
	"workflow_edit":    {"workflows:write", "destructive open-world", "workflow old_string new_string path? replace_all? expected_hash? dry_run?"},
	"workflow_delete":  {"workflows:write", "destructive", "workflow"},
	"workflow_run":     {"runs:write", "destructive open-world", "workflow input? idempotency_key? wait_seconds?"},
	"run_resume":       {"runs:write", "destructive open-world", "run_id step version? repeat_writes? wait_seconds?"},
	"hook_resume":      {"runs:write", "destructive open-world", "run_id hook value wait_seconds?"},
	"run_fork":         {"runs:write", "open-world", "run_id files? step? input?"},
	"run_pin_as_test":  {"workflows:write", "", "run_id name"},
	"test_run":         {"runs:write", "open-world", "workflow name? live_reads?"},
	"artifact_create":  {"artifacts:write", "", "title html reads? hooks? visibility?"},
	"artifact_update":  {"artifacts:write", "destructive", "artifact_id title? html? reads? hooks? visibility? restore_version? expected_hash?"},
	"artifact_delete":  {"artifacts:write", "destructive", "artifact_id"},
	"workspace_create": {"workspaces:write", "", "name"},
}

func TestToolsKeepTheirContract(t *testing.T) {
	s := apptest.New(t)
	listed := listTools(t, s.Client)
	require.Len(t, listed, 18)
	for name, tool := range listed {
		expected, found := contract[name]
		require.True(t, found, "%s is not in the contract", name)
		assert.Contains(t, listTools(t, s.ConnectWithScopes(account.Scope(expected.scope))), name)
		assert.Equal(t, strings.Contains(expected.hints, "read-only"), tool.Annotations.ReadOnlyHint, name)
		assert.Equal(t, new(strings.Contains(expected.hints, "destructive")), tool.Annotations.DestructiveHint, name)
		assert.Equal(t, new(strings.Contains(expected.hints, "open-world")), tool.Annotations.OpenWorldHint, name)

		encoded, err := json.Marshal(tool.InputSchema)
		require.NoError(t, err)
		assert.NotRegexp(t, `:(true|false)|"(oneOf|anyOf|allOf)"`, string(encoded), "some clients drop every tool over such a schema")
		schema, required := gjson.ParseBytes(encoded), []any{}
		for argument := range strings.FieldsSeq("scope " + expected.arguments) {
			argument, optional := strings.CutSuffix(argument, "?")
			assert.NotEmpty(t, schema.Get("properties."+argument+".description").Str, "%s of %s", argument, name)
			if !optional {
				required = append(required, argument)
			}
		}
		assert.ElementsMatch(t, required, schema.Get("required").Value(), name)
	}
}

func TestToolsEndpointAddsResourceRead(t *testing.T) {
	s := apptest.New(t)
	client := apptest.Connect(t, s.URL+"/mcp/tools", s.APIKey)
	listed := listTools(t, client)
	assert.ElementsMatch(t, append(slices.Collect(maps.Keys(listTools(t, s.Client))), "resource_read"), slices.Collect(maps.Keys(listed)))
	for name, tool := range listed {
		assert.Less(t, len(tool.Description), 2048, "clients cut the description of %s", name)
	}
	read := func(uri string) gjson.Result {
		result, err := client.Session.CallTool(t.Context(), &sdk.CallToolParams{Name: "resource_read", Arguments: apptest.Args{"uri": uri}})
		require.NoError(t, err)
		return gjson.Parse(result.Content[0].(*sdk.TextContent).Text)
	}
	assert.JSONEq(t, s.Read("croft://workspaces").Raw, read("croft://workspaces").Raw)
	assert.Contains(t, read("croft://sdk/reference").Get("text").Str, "ctx.hook")
	assert.Equal(t, "not_found", read("https://example.com").Get("error.code").Str)
}

func TestTheWorkflowInTheDescriptionCompiles(t *testing.T) {
	s := apptest.New(t)
	example := strings.Split(listTools(t, s.Client)["workflow_write"].Description, "\n\n")[1]
	envelope := s.Call("workflow_write", apptest.Args{"workflow": "example", "content": example})
	assert.True(t, envelope.Get("live").Bool(), envelope.Raw)
}

func TestArgumentsSentAsJSONStrings(t *testing.T) {
	s := apptest.New(t)
	assert.EqualValues(t, 2, s.Call("records_append", apptest.Args{"stream": "orders", "rows": ` [{"n": 1}, {"n": 2}]`}).Get("appended").Int())
	assert.EqualValues(t, 2, s.Call("records_query", apptest.Args{"sql": "SELECT n FROM orders WHERE n > ?", "params": "[1]"}).Get("rows.0.n").Int())
	s.Write("echo", "", "return input;")
	for sent, seen := range map[string]string{`{"n": 1}`: `{"n":1}`, "42": `"42"`, "{oops": `"{oops"`} {
		assert.JSONEq(t, seen, s.Call("workflow_run", apptest.Args{"workflow": "echo", "input": sent, "wait_seconds": "60"}).Get("output").Raw)
	}
	s.Call("data_put", apptest.Args{"name": "text", "value": `{"n": 1}`})
	assert.Equal(t, `{"n": 1}`, s.Read("/data/text").Get("value").Str, "a document may well be a string")
}

func TestInvalidArgumentErrorsNameTheArgument(t *testing.T) {
	s := apptest.New(t)
	for message, args := range map[string]apptest.Args{
		"rows is missing":                  {"stream": "a", "rows": nil},
		"rows must be an array of objects": {"stream": "a", "rows": `{"n": 1}`},
		"stream must be a string":          {"stream": 7, "rows": []any{}},
		`there is no argument "row"`:       {"stream": "a", "row": []any{}},
	} {
		apiErr := s.RequireError("invalid_argument", "records_append", args)
		assert.Contains(t, apiErr.Get("message").Str, message)
		assert.Equal(t, "records_append takes scope, stream, rows, idempotency_key?, widen?.", apiErr.Get("hint").Str)
	}
}

func TestWorkspaceCreate(t *testing.T) {
	s := apptest.New(t)
	s.CreateConnection("http", "crm", apptest.Args{"base_url": "https://crm.example.com"})
	creator := connectOAuthClient(t, s, apptest.Owner, account.WorkspacesWrite, account.WorkflowsRead, account.DataRead)
	created := creator.Call("workspace_create", apptest.Args{"name": "Night Shift"})
	assert.Equal(t, "acme/night-shift", created.Get("scope").Str)
	assert.Contains(t, creator.Read("croft://workspaces").Get("workspaces.#.scope").Value(), "acme/night-shift")

	agent := apptest.Connect(t, s.URL+"/mcp", created.Get("api_key").Str)
	assert.JSONEq(t, `{"workspaces": [{"name": "Night Shift", "org": "acme", "scope": "acme/night-shift"}]}`, agent.Read("croft://workspaces").Raw)
	assert.NotContains(t, agent.Read("croft://acme/night-shift").Raw, "crm")
	agent.RequireError(account.InsufficientScope, "data_put", apptest.Args{"scope": "acme/night-shift", "name": "a", "value": 1})
}

func TestTimersOfADeletedWorkspaceNeverFire(t *testing.T) {
	s := apptest.New(t)
	sentinel := apptest.Connect(t, s.URL+"/mcp", s.Call("workspace_create", apptest.Args{"name": "Spare"}).Get("api_key").Str)
	s.Write("nap", "", `await ctx.sleep("1 hour"); await ctx.data.put("woke", true);`)
	run := s.Run("nap", nil)
	s.WaitForStatus(run, "sleeping")
	inSpare := apptest.Args{"scope": "acme/spare", "workflow": "nap", "content": apptest.BuildSource("", `await ctx.sleep("2 hours");`)}
	sentinel.Call("workflow_write", inSpare)
	later := "croft://acme/spare/runs/" + sentinel.Call("workflow_run", apptest.Args{"scope": "acme/spare", "workflow": "nap"}).Get("run_id").Str

	require.NoError(t, s.Accounts.DeleteWorkspace(s.Access))
	s.Clock.Advance(2 * time.Hour)
	apptest.WaitUntil(t, "a later timer to fire", func() bool { return sentinel.Read(later).Get("ended_at").Exists() })
	// An Access that outlives its workspace can still read the rows under that id, so this detects leftovers.
	require.NoError(t, s.DB.View(func(tx *kv.Tx) error {
		_, err := document.Get(tx, s.Access, "woke")
		assert.Equal(t, apierror.NotFound, apierror.GetCode(err))
		_, err = s.Engine.GetRun(tx, s.Access, run)
		assert.Equal(t, apierror.NotFound, apierror.GetCode(err))
		return nil
	}))
}
