package mcp

import (
	"encoding/json"

	"croft/internal/apierror"
	"croft/oauth/account"
	"croft/runtime/workflow"
)

var (
	workflowName = newRequiredArgument("workflow", stringType, "The workflow's name or id.")
	filePath     = newOptionalArgument("path", stringType, "The file; index.ts by default.")
	expectedHash = newOptionalArgument("expected_hash", stringType, "Fail with conflict unless the source still has this hash.")
	dryRun       = newOptionalArgument("dry_run", booleanType, "Check the source and save nothing.")
	fileMapType  = argumentType{
		map[string]any{"type": "object", "additionalProperties": map[string]any{"type": []string{"string", "null"}}},
		"{", "an object that maps paths to text",
	}
)

const writeDescription = `Creates or changes a workflow: TypeScript that Croft runs durably. Source that compiles is live at once, with its triggers armed. ` +
	`Source that does not gives ok: false and errors with their lines, and the last good version keeps running.

import { workflow } from "croft";
export default workflow(
  { description: "…", triggers: [{ schedule: "0 8 * * 1-5", timezone: "UTC" }], connections: ["email"] },
  async (ctx, input) => {
    const { rows } = await ctx.records.query("SELECT count(*) AS n FROM orders WHERE total > ?", [100]);
    await ctx.email.send({ to: "me@example.com", subject: "Orders", text: rows[0].n + " large orders" });
    return rows[0].n;
  },
);

Other triggers: {webhook: true}, {at: ISO time}, {poll: {every, fetch, key}}. Every ctx call is a durable step, so just await it: ` +
	`ctx.sleep("2 days"), ctx.hook(name, {prompt, schema}) for an approval, ctx.data.get/put, ctx.files, ctx.records.append/query, ` +
	`ctx.workflows.run, and ctx.<alias>.<method>({…}) for an alias in connections. There is no fetch, Node or npm. ` +
	`Without an email connection, mail reaches only members: the workspace's overview has your_email.

Read croft://sdk/reference first, and croft://providers for connector methods. croft://{org}/{workspace} lists workflows, streams and connections; ` +
	`under it are /workflows/{workflow}, /workflows/{workflow}/files/{path}, /runs, /runs/{id} and /runs/{id}/steps/{n}.`

var workflowTools = []*tool{
	{
		name: "workflow_write", title: "Write a workflow", requiredScope: account.WorkflowsWrite, hints: destructive | openWorld,
		description: writeDescription,
		arguments: []argument{
			newRequiredArgument("workflow", stringType, `A name such as "daily-report", or an existing workflow's id.`),
			newOptionalArgument("content", stringType, "The whole text of one file. Give this or files."),
			filePath,
			newOptionalArgument("files", fileMapType, "Several files, as path → text; null removes one. Files that are not named stay."),
			expectedHash, dryRun,
		},
		run: func(s *Server, c *toolCall) (any, error) {
			if c.hasArgument("content") == c.hasArgument("files") {
				return nil, apierror.Invalid("give either content or files").WithHint("content is one file's text; files maps paths to text.")
			}
			if c.hasArgument("content") {
				return s.Workflows.WriteFile(c.ctx, c.access, c.readWorkflowChange(), c.getString("path"), c.getString("content"))
			}
			files, err := c.readFiles()
			if err != nil {
				return nil, err
			}
			return s.Workflows.Write(c.ctx, c.access, c.readWorkflowChange(), files)
		},
	},
	{
		name: "workflow_edit", title: "Edit a workflow", requiredScope: account.WorkflowsWrite, hints: destructive | openWorld,
		description: `Replaces text in one file of a workflow, and answers as workflow_write does. old_string must match exactly once, unless replace_all is set. ` +
			`The source is at croft://{org}/{workspace}/workflows/{workflow}/files/{path}.`,
		arguments: []argument{
			workflowName,
			newRequiredArgument("old_string", stringType, "The exact text to replace."),
			newRequiredArgument("new_string", stringType, "What to put in its place."),
			filePath,
			newOptionalArgument("replace_all", booleanType, "Replace every match."),
			expectedHash, dryRun,
		},
		run: func(s *Server, c *toolCall) (any, error) {
			return s.Workflows.Edit(c.ctx, c.access, c.readWorkflowChange(), workflow.Edit{
				Path: c.getString("path"), Old: c.getString("old_string"), New: c.getString("new_string"), All: c.getBool("replace_all"),
			})
		},
	},
	{
		name: "workflow_delete", title: "Delete a workflow", requiredScope: account.WorkflowsWrite, hints: destructive,
		description: "Deletes a workflow and its source for good. It must be paused, which a person does on its page, or done. Its runs stay.",
		arguments:   []argument{workflowName},
		run: func(s *Server, c *toolCall) (any, error) {
			return map[string]bool{"deleted": true}, s.Workflows.Delete(c.access, c.getString("workflow"))
		},
	},
}

func (c *toolCall) readWorkflowChange() workflow.Change {
	return workflow.Change{Workflow: c.getString("workflow"), ExpectedHash: c.getString("expected_hash"), DryRun: c.getBool("dry_run")}
}

func (c *toolCall) readFiles() (files map[string]*string, err error) {
	if json.Unmarshal(c.arguments["files"], &files) != nil {
		return nil, apierror.Invalid("each value in files must be a file's text, or null to remove the file")
	}
	return files, nil
}
