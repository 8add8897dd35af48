package mcp

import (
	"encoding/json"
	"time"

	"croft/internal/apierror"
	"croft/internal/schema"
	"croft/oauth/account"
	"croft/runtime/query"
	"croft/runtime/trigger"
)

var (
	runID       = newRequiredArgument("run_id", stringType, "The run's id.")
	waitSeconds = newOptionalArgument("wait_seconds", numberType, "How long to wait for the run to end or to need an answer: 20 by default, 0 for not at all, 300 at most.")
)

var runTools = []*tool{
	{
		name: "workflow_run", title: "Run a workflow", requiredScope: account.RunsWrite, hints: destructive | openWorld,
		description: `Starts a real run, whose mails and other writes really happen, and waits for it. The result has the run's status, and its output, error or pending_hooks. ` +
			`A run that is still running, sleeping or waiting goes on by itself: read croft://{org}/{workspace}/runs/{run_id} for its steps and logs, and do not start it again.`,
		arguments: []argument{
			workflowName,
			newOptionalArgument("input", anyJSONType, "The input of the workflow's function; {} by default."),
			newOptionalArgument("idempotency_key", stringType, "A repeat of a call with the same key returns the first call's run."),
			newOptionalArgument("held_items", argumentType{map[string]any{"type": "string", "enum": []string{"run", "skip"}}, stringType.firstBytes, stringType.description},
				"Instead of starting one run: run or skip the items that a poll holds (held_items in the envelope's triggers). Ask the user which are new."),
			newOptionalArgument("keys", argumentType{map[string]any{"type": "array", "items": stringType.schema}, arrayType.firstBytes, "an array of strings"}, "With held_items, only the items with these keys."),
			waitSeconds,
		},
		run: (*Server).runWorkflow,
	},
	{
		name: "hook_resume", title: "Answer a hook", requiredScope: account.RunsWrite, hints: destructive | openWorld,
		description: `Answers one of a run's pending_hooks, once, and waits for the run to go on. A hook usually asks for a person's decision, so ask them before you answer. ` +
			`For a run that is in_doubt the hook is in_doubt:<step> and the value is {action: "retry" | "skip" | "fail", value?}; find out from the provider whether the write happened first. After a resume or a restore its schema has further choices.`,
		arguments: []argument{
			runID,
			newRequiredArgument("hook", stringType, "The hook's name."),
			newRequiredArgument("value", anyJSONType, "The answer. It must fit the hook's schema."),
			waitSeconds,
		},
		run: (*Server).resumeHook,
	},
}

func (s *Server) runWorkflow(c *toolCall) (any, error) {
	if c.hasArgument("held_items") || c.hasArgument("keys") {
		return s.releaseHeldItems(c)
	}
	input := func(valueSchema json.RawMessage) json.RawMessage {
		return unwrapStringifiedJSON(c.arguments["input"], valueSchema)
	}
	draft, err := s.Engine.PrepareManualRun(c.ctx, c.access, c.getString("workflow"), input, c.getString("idempotency_key"))
	if err != nil {
		return nil, err
	}
	start := draft.StartBeforeCommit
	if c.getWaitTimeout() == 0 {
		start = draft.Start
	}
	started, err := start()
	if err != nil {
		return nil, err
	}
	run, err := s.waitForRun(c, started.ID.String())
	return struct {
		query.RunReport
		Duplicate bool `json:"duplicate"`
	}{run, started.Duplicate}, err
}

func (s *Server) releaseHeldItems(c *toolCall) (any, error) {
	if c.hasArgument("input") || c.hasArgument("idempotency_key") {
		return nil, apierror.Invalid("held_items and keys cannot be combined with input or idempotency_key")
	}
	var keys []string
	if c.hasArgument("keys") && json.Unmarshal(c.arguments["keys"], &keys) != nil {
		return nil, apierror.Invalid("keys must be an array of strings, got %.60s", c.arguments["keys"])
	}
	return s.Triggers.ReleaseHeldItems(c.ctx, c.access, c.getString("workflow"), trigger.HeldAction(c.getString("held_items")), keys)
}

// unwrapStringifiedJSON decodes JSON that a client sent as a string, unless valueSchema accepts the string itself.
func unwrapStringifiedJSON(value, valueSchema json.RawMessage) json.RawMessage {
	inner := unquoteJSON(value)
	if inner == nil || valueSchema != nil && schema.Validate(valueSchema, value) == nil || valueSchema == nil && inner[0] != '{' && inner[0] != '[' {
		return value
	}
	return inner
}

func (s *Server) resumeHook(c *toolCall) (any, error) {
	id, name := c.getString("run_id"), c.getString("hook")
	hook, err := s.Engine.FindHookByName(c.access, id, name)
	if err == nil {
		err = s.Engine.AnswerHook(hook, &c.access, unwrapStringifiedJSON(c.arguments["value"], hook.Schema))
	}
	if err != nil {
		return nil, err
	}
	return s.waitForRun(c, id)
}

func (c *toolCall) getWaitTimeout() time.Duration {
	return time.Duration(min(c.getNumber("wait_seconds", 20), 300) * float64(time.Second))
}

func (s *Server) waitForRun(c *toolCall, id string) (query.RunReport, error) {
	run, err := s.Engine.WaitUntilIdle(c.ctx, c.access, id, c.getWaitTimeout())
	return truncateRun(c.caller, run, maxResultBytes/2, buildRunURI(c.access, id)), err
}
