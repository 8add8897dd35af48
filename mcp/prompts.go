package mcp

import (
	"context"
	"slices"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"croft/internal/apierror"
	"croft/oauth"
	"croft/oauth/account"
)

// prompt is a request that a person picks from their client's menu. Its text
// has {name} for each argument, and {root} for the workspace's URI.
type prompt struct {
	name, title, description string
	arguments                []*sdk.PromptArgument
	text                     string
}

func newPromptArgument(name, description string) *sdk.PromptArgument {
	return &sdk.PromptArgument{Name: name, Description: description, Required: true}
}

var (
	workflowPromptArgument = newPromptArgument("workflow", "The workflow's name")
	runPromptArgument      = newPromptArgument("run_id", "The run's id")
)

var prompts = []prompt{
	{
		"create_workflow", "Create a workflow", "Turn a recurring task into a workflow",
		[]*sdk.PromptArgument{newPromptArgument("task", "What should happen, and when")},
		`Write a Croft workflow in scope {scope} for this task:

{task}

1. Read croft://sdk/reference, then {root} for the streams, documents and connections that exist. croft://providers has each connection's methods.
2. Ask me about whatever the task leaves open, such as my time zone or who gets mail.
3. Save it with workflow_write, and fix every error and lint in the envelope. For a connection issue, give me its link.
4. A run really sends things, so ask me before you try it with workflow_run.
5. Tell me in plain words what it does and when it runs next.`,
	},
	{
		"change_workflow", "Change a workflow", "Change what a workflow does",
		[]*sdk.PromptArgument{workflowPromptArgument, newPromptArgument("change", "What should be different")},
		`Change the Croft workflow {workflow} in scope {scope} like this:

{change}

Read {root}/workflows/{workflow} and its files under {root}/workflows/{workflow}/files/, and croft://sdk/reference if you have not. Make the smallest change with workflow_edit, passing the hash as expected_hash. A change that compiles is live at once, so use dry_run while you are unsure. Runs that are under way keep the old version. Tell me what changed.`,
	},
	{
		"debug_run", "Debug a run", "Find out why a run failed or is stuck, and fix it",
		[]*sdk.PromptArgument{runPromptArgument},
		`Find out what went wrong with run {run_id} in the Croft scope {scope}.

Read {root}/runs/{run_id}: its error names the step, file and line. Read that step under {root}/runs/{run_id}/steps/, and the workflow's source. Explain the cause before you change anything. Try a fix with run_fork, which sends nothing, and save it with workflow_edit. Do not simply run the workflow again: the steps that succeeded would repeat their writes, which run_resume avoids. If the run is in_doubt, ask me whether the write happened before you answer its hook.`,
	},
	{
		"pin_test", "Pin a run as a test", "Keep a good run as a test of its workflow",
		[]*sdk.PromptArgument{runPromptArgument},
		`Make run {run_id} in the Croft scope {scope} a test of its workflow.

Read {root}/runs/{run_id} and check with me that its writes and output are right. Pin it with run_pin_as_test, under a name that says which case it covers, and confirm with test_run that it passes. From then on every write of the workflow runs it, and sends nothing.`,
	},
	{
		"add_approval", "Add an approval", "Make a workflow ask a person before it acts",
		[]*sdk.PromptArgument{workflowPromptArgument, newPromptArgument("action", "What needs approval, and by whom")},
		`In the Croft scope {scope}, make the workflow {workflow} wait for approval of this:

{action}

Read the Hooks section of croft://sdk/reference, and the source under {root}/workflows/{workflow}/files/. Put ctx.hook before the action, with a prompt that holds all that the approver needs, a schema for the answer, notify so that they hear of it, and a timeout. A refusal or a time-out must not go ahead. Save it with workflow_edit.`,
	},
	{
		"explore_data", "Explore data", "Answer a question from the workspace's records",
		[]*sdk.PromptArgument{newPromptArgument("question", "What you want to know")},
		`Answer this from the data in the Croft scope {scope}:

{question}

{root} lists the streams, and {root}/records/{stream} gives one's columns and a sample. Use records_query, in DuckDB's SQL, and aggregate there: at most 200 rows come back. Give me the answer, the query behind it, and anything in the data that makes it doubtful.`,
	},
	{
		"build_page", "Build a page", "Publish a live page over the workspace's data",
		[]*sdk.PromptArgument{newPromptArgument("page", "What the page should show, and to whom")},
		`Build a hosted page in the Croft scope {scope}:

{page}

Read the Pages section of croft://sdk/reference, and {root} for the data. Try each query with records_query. Then publish one self-contained HTML page with artifact_create, declaring those queries in reads; the page can load nothing from the network. Keep it for members unless I ask for a link to share. Give me its URL.`,
	},
}

func (p prompt) buildDefinition() *sdk.Prompt {
	scope := &sdk.PromptArgument{Name: "scope", Description: `The workspace, as "org/workspace". Leave it out if you have only one`}
	return &sdk.Prompt{Name: p.name, Title: p.title, Description: p.description, Arguments: append(slices.Clip(p.arguments), scope)}
}

func (s *Server) newPromptHandler(p prompt) sdk.PromptHandler {
	return func(ctx context.Context, request *sdk.GetPromptRequest) (*sdk.GetPromptResult, error) {
		given := request.Params.Arguments
		access, err := s.openWorkspace(oauth.IdentityFrom(ctx), given["scope"])
		if err != nil {
			return nil, newProtocolError("", err)
		}
		replacements := []string{"{scope}", access.Path(), "{root}", buildWorkspaceURI(access)}
		for _, argument := range p.arguments {
			if strings.TrimSpace(given[argument.Name]) == "" {
				return nil, newProtocolError("", apierror.Invalid("%s is missing", argument.Name))
			}
			replacements = append(replacements, "{"+argument.Name+"}", given[argument.Name])
		}
		return &sdk.GetPromptResult{Description: p.description, Messages: []*sdk.PromptMessage{
			{Role: "user", Content: &sdk.TextContent{Text: strings.NewReplacer(replacements...).Replace(p.text)}},
		}}, nil
	}
}

// openWorkspace opens scope or, if it is empty, the caller's only workspace.
func (s *Server) openWorkspace(caller account.Identity, scope string) (account.Access, error) {
	if scope == "" {
		scopes, err := s.listWorkspacePaths(caller)
		if err != nil {
			return account.Access{}, err
		}
		if len(scopes) != 1 {
			return account.Access{}, apierror.Invalid("scope is missing").WithHint("Yours are: %s.", strings.Join(scopes, ", "))
		}
		scope = scopes[0]
	}
	return s.Accounts.Open(caller, scope)
}

func (s *Server) listWorkspacePaths(caller account.Identity) (scopes []string, err error) {
	workspaces, err := s.Accounts.ListWorkspaces(caller)
	for _, w := range workspaces {
		scopes = append(scopes, w.Scope)
	}
	return scopes, err
}
