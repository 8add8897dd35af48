package mcp_test

import (
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"croft/app/apptest"
	"croft/oauth/account"
	"croft/oauth/account/accounttest"
)

func TestPromptsTakeTheirArguments(t *testing.T) {
	s := apptest.New(t)
	var names []string
	for prompt, err := range s.Session.Prompts(t.Context(), nil) {
		require.NoError(t, err)
		names = append(names, prompt.Name)
		params := &sdk.GetPromptParams{Name: prompt.Name, Arguments: map[string]string{}}
		for _, argument := range prompt.Arguments {
			if argument.Required {
				_, err := s.Session.GetPrompt(t.Context(), params)
				require.ErrorContains(t, err, `missing required argument "`+argument.Name)
				params.Arguments[argument.Name] = "my {scope} " + argument.Name
			}
		}
		result, err := s.Session.GetPrompt(t.Context(), params)
		require.NoError(t, err)
		text := result.Messages[0].Content.(*sdk.TextContent).Text
		assert.Contains(t, text, apptest.Root)
		for _, value := range params.Arguments {
			assert.Contains(t, text, value, "what was typed stays as it is")
		}
	}
	assert.ElementsMatch(t, []string{"create_workflow", "change_workflow", "debug_run", "pin_test", "add_approval", "explore_data", "build_page"}, names)
}

func TestPromptRequiresScopeOnlyWithSeveralWorkspaces(t *testing.T) {
	s := apptest.New(t)
	accounttest.Workspace(t, s.DB, "rival/main")
	s.Call("workspace_create", apptest.Args{"name": "Other"})
	person := connectOAuthClient(t, s, apptest.Owner, account.DataRead)
	get := func(scope string) error {
		_, err := person.Session.GetPrompt(t.Context(), &sdk.GetPromptParams{Name: "explore_data", Arguments: map[string]string{"question": "?", "scope": scope}})
		return err
	}
	require.NoError(t, get("acme/other"))
	require.ErrorContains(t, get(""), "acme/main, acme/other")
	require.EqualError(t, get("rival/main"), get("rival/absent").Error())
}

func TestCompletionListsOnlyAccessibleValues(t *testing.T) {
	s := apptest.New(t)
	s.Call("workspace_create", apptest.Args{"name": "Other"})
	accounttest.Workspace(t, s.DB, "rival/main")
	s.Write("daily", "", "")
	s.Write("weekly", "", "")
	s.Call("records_append", apptest.Args{"stream": "orders", "rows": `[{"n": 1}]`})
	run, person := s.Run("daily", nil), connectOAuthClient(t, s, apptest.Owner, account.AllScopes...)
	otherOrgUser, unscoped := connectOAuthClient(t, s, accounttest.Email, account.AllScopes...), s.ConnectWithScopes(account.WorkspacesWrite)
	inMain := map[string]string{"scope": apptest.Scope}
	for _, c := range []struct {
		client          *apptest.Client
		argument, typed string
		known           map[string]string
		expected        []string
	}{
		{person, "scope", "", nil, []string{"acme/main", "acme/other"}},
		{person, "org", "", nil, []string{"acme"}},
		{person, "workspace", "o", map[string]string{"org": "acme"}, []string{"other"}},
		{person, "workflow", "Da", inMain, []string{"daily"}},
		{person, "stream", "", map[string]string{"org": "acme", "workspace": "main"}, []string{"orders"}},
		{s.Client, "run_id", "", nil, []string{run}},
		{person, "workflow", "", nil, nil},
		{otherOrgUser, "workflow", "", inMain, nil},
		{unscoped, "workflow", "", nil, nil},
		{unscoped, "run_id", "", nil, nil},
		{unscoped, "stream", "", nil, nil},
	} {
		result, err := c.client.Session.Complete(t.Context(), &sdk.CompleteParams{
			Ref:      &sdk.CompleteReference{Type: "ref/prompt", Name: "change_workflow"},
			Argument: sdk.CompleteParamsArgument{Name: c.argument, Value: c.typed}, Context: &sdk.CompleteContext{Arguments: c.known},
		})
		require.NoError(t, err)
		assert.ElementsMatch(t, c.expected, result.Completion.Values, "%s with %v", c.argument, c.known)
	}
}
