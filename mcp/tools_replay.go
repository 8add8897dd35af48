package mcp

import (
	"math"

	"croft/internal/apierror"
	"croft/oauth/account"
	"croft/runtime/replay"
)

var replayTools = []*tool{
	{
		name: "run_fork", title: "Try a run again without sending", requiredScope: account.RunsWrite, hints: openWorld,
		description: `Replays a past run against the live source, or against a candidate in files, and sends and stores nothing: use it to prove a fix before you save it. ` +
			`Steps with the same call and arguments get their recorded results, failures included. Other reads (ai calls too) really happen, ` +
			`writes are captured in would_send, sleeps take no time, and a hook with no recorded answer ends it as waiting. ` +
			`divergence is the first difference from the run, or null.`,
		arguments: []argument{
			runID,
			newOptionalArgument("files", fileMapType, "A candidate: files laid over the latest source, as path → text. It needs workflows:write too."),
			newOptionalArgument("step", positiveIntegerType, "Use no recorded result from this step on, to see past a failure."),
			newOptionalArgument("input", anyJSONType, "Another input than the run's."),
		},
		run: (*Server).forkRun,
	},
	{
		name: "run_resume", title: "Resume a run from a step", requiredScope: account.RunsWrite, hints: destructive | openWorld,
		description: `Goes on from a failed or stuck run without repeating what it did: a new run copies the steps before step, runs that step again, and continues for real. ` +
			`The old run is ended if it is still open. Writes that had completed after that step are reused where the call and arguments match; a write that may be one of them with other arguments is asked about (in_doubt). ` +
			`It is refused, naming the step, if the code no longer matches the copied steps. ` +
			`The named step is sent again even if it is in doubt: for a run that is in_doubt, answer its hook with hook_resume instead.`,
		arguments: []argument{
			runID,
			newRequiredArgument("step", positiveIntegerType, "The step to run again, usually error.step. If the code failed between steps, use step_count + 1."),
			newOptionalArgument("version", argumentType{map[string]any{"type": "string", "enum": []string{"live", "original"}}, stringType.firstBytes, stringType.description},
				`Which code to run: "live" (the default), or the run's "original".`),
			newOptionalArgument("repeat_writes", booleanType, "Send again the writes that had completed after that step."),
			waitSeconds,
		},
		run: (*Server).resumeRun,
	},
	{
		name: "run_pin_as_test", title: "Pin a run as a test", requiredScope: account.WorkflowsWrite,
		description: `Freezes a finished run as a test of its workflow: its input and step results are the fixtures, and its writes and output the expectation. ` +
			`Every later write runs the tests, sends nothing, and reports them in its envelope. Pinning an existing name replaces it, and keeps the old pin in its history.`,
		arguments: []argument{runID, newRequiredArgument("name", stringType, "The case that the run covers.")},
		run: func(s *Server, c *toolCall) (any, error) {
			return s.Replay.PinRun(c.ctx, c.access, c.getString("run_id"), c.getString("name"))
		},
	},
	{
		name: "test_run", title: "Run pinned tests", requiredScope: account.RunsWrite, hints: openWorld,
		description: "Runs a workflow's pinned tests against its live version, and sends nothing. A test that fails gives the first differing step and a diff.",
		arguments: []argument{
			workflowName,
			newOptionalArgument("name", stringType, "One test; all by default."),
			newOptionalArgument("live_reads", booleanType, "Let reads that a test has no record of really happen, rather than fail it."),
		},
		run: func(s *Server, c *toolCall) (any, error) {
			results, err := s.Replay.Run(c.ctx, c.access, c.getString("workflow"), c.getString("name"), c.getBool("live_reads"))
			return map[string]any{"tests": results}, err
		},
	},
}

var positiveIntegerType = argumentType{map[string]any{"type": "integer", "minimum": 1}, numberType.firstBytes, "a whole number from 1"}

func (c *toolCall) readStepNumber() (int, error) {
	step := c.getNumber("step", 0)
	if c.hasArgument("step") && (step < 1 || step > math.MaxInt32 || step != math.Trunc(step)) {
		return 0, apierror.Invalid("step must be %s, got %.40s", positiveIntegerType.description, c.arguments["step"])
	}
	return int(step), nil
}

func (s *Server) forkRun(c *toolCall) (_ any, err error) {
	options := replay.ForkOptions{Input: unwrapStringifiedJSON(c.arguments["input"], nil)}
	if options.Step, err = c.readStepNumber(); err == nil && c.hasArgument("files") {
		options.Files, err = c.readFiles()
	}
	if err != nil {
		return nil, err
	}
	fork, err := s.Replay.Fork(c.ctx, c.access, c.getString("run_id"), options)

	// A fork is not stored, so there is no URI for the rest.
	writes, logs := &pageBuilder{remainingBytes: maxResultBytes / 2}, &pageBuilder{remainingBytes: maxResultBytes / 8}
	for _, write := range fork.WouldSend {
		if write.Input = truncateValue(c.caller, write.Input, maxResultBytes/8, ""); !writes.addEntry(write) {
			break
		}
	}
	for _, line := range fork.Logs {
		if !logs.addEntry(line) {
			break
		}
	}
	fork.Output, fork.Error = truncateValue(c.caller, fork.Output, maxResultBytes/4, ""), truncateFailure(fork.Error, maxResultBytes/16, "")
	return struct {
		replay.Fork
		WouldSend []any `json:"would_send"`
		Writes    int   `json:"would_send_count"`
		Logs      []any `json:"logs,omitempty"`
	}{fork, append([]any{}, writes.entries...), len(fork.WouldSend), logs.entries}, err
}

func (s *Server) resumeRun(c *toolCall) (any, error) {
	step, err := c.readStepNumber()
	if version := c.getString("version"); version != "" && version != "live" && version != "original" {
		err = apierror.Invalid(`version must be "live" or "original", got %.40q`, version)
	}
	if err != nil {
		return nil, err
	}
	started, err := s.Engine.Resume(c.ctx, c.access, replay.ResumeOptions{
		RunID: c.getString("run_id"), Step: step, Original: c.getString("version") == "original", RepeatWrites: c.getBool("repeat_writes"),
	})
	if err != nil {
		return nil, err
	}
	return s.waitForRun(c, started.ID.String())
}
