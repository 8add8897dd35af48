// Package demo owns the example that `croft --demo` and the welcome page run.
package demo

import (
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"

	"croft/examples"
	"croft/kv"
	"croft/oauth/account"
	"croft/records"
	"croft/runtime"
	"croft/runtime/engine"
	"croft/runtime/workflow"
)

const workflowName = "daily-report"

// Run appends three orders for yesterday to a stream, writes a workflow that mails their total to the caller, and starts it.
func Run(ctx context.Context, access account.Access, runs *runtime.Engine, workflows *workflow.Service, stream string) (engine.Started, error) {
	template, err := examples.Files.ReadFile(workflowName + "/index.ts")
	if err != nil {
		return engine.Started{}, err
	}
	day := workflows.Clock.Now().UTC().AddDate(0, 0, -1).Format(time.DateOnly)
	batch, err := records.NewBatch(stream, json.RawMessage(fmt.Sprintf(
		`[{"date":%q,"item":"kettle","total":49.5},{"date":%[1]q,"item":"teapot","total":32},{"date":%[1]q,"item":"mug","total":12.5}]`, day)))
	if err != nil {
		return engine.Started{}, err
	}
	_, err = kv.Write(workflows.DB, func(tx *kv.Tx) (records.Appended, error) {
		return workflows.Records.Append(tx, access, batch, "example "+day)
	})
	if err != nil {
		return engine.Started{}, err
	}
	source := strings.NewReplacer(`"me@example.com"`, strconv.Quote(access.Actor().Email), "FROM orders", "FROM "+stream).Replace(string(template))
	if _, err := workflows.WriteFile(ctx, access, workflow.Change{Workflow: workflowName}, "", source); err != nil {
		return engine.Started{}, err
	}
	return runs.StartManualRun(ctx, access, workflowName, nil, "")
}
