package engine

import (
	"context"
	"encoding/json"
	"fmt"

	"croft/kv"
	"croft/oauth/account"
	"croft/runtime/notify"
	"croft/runtime/sandbox"
	"croft/runtime/store"
	"croft/runtime/workflow"
)

// prepareFailureReport returns nil for a run that completed, or that a person cancelled.
func (x *Execution) prepareFailureReport() func(*kv.Tx) {
	status, failure := x.getOutcome()
	if status == store.Completed || status == store.Cancelled && failure.Code == sandbox.CodeCancelled {
		return nil
	}
	return x.prepareRunReport(status, failure)
}

func (x *Execution) prepareRunReport(status store.Status, failure *sandbox.Failure) func(*kv.Tx) {
	incident := notify.Incident{
		Workflow: x.run.Workflow, WorkflowID: x.run.WorkflowID, Run: x.ref.ID, Status: status, Error: failure, URL: x.engine.GetRunURL(x.access, x.ref.ID),
	}
	policy, cause := x.config.OnFailure, x.run
	if status == store.InDoubt {
		incident.Hook = fmt.Sprint(store.DoubtPrefix, failure.Step)
		cause.Restore = nil // the old server had no such question to report
	}
	if x.run.Trigger == store.TriggerFailure { // so that handlers cannot start each other in a cycle
		policy.Workflow = ""
	}
	return x.engine.prepareReport(x.ctx, x.access, policy, incident, cause)
}

// PrepareTriggerReport is for a trigger's failure, which has no run. Call the result in the transaction that records the failure.
func (e *Engine) PrepareTriggerReport(ctx context.Context, access account.Access, w workflow.Workflow, failure *sandbox.Failure) func(*kv.Tx) {
	incident := notify.Incident{Workflow: w.Name, WorkflowID: w.ID, Status: store.Failed, Error: failure, URL: w.URL(e.BaseURL, access)}
	return e.prepareReport(ctx, access, w.Config.OnFailure, incident, store.Run{})
}

// prepareReport carries out on_failure. A handler run takes its depth and restore mark from cause.
func (e *Engine) prepareReport(ctx context.Context, access account.Access, policy workflow.OnFailure, incident notify.Incident, cause store.Run) func(*kv.Tx) {
	if policy.Ignore {
		return func(*kv.Tx) {}
	}
	postscript := ""
	if policy.Workflow != "" {
		input, _ := json.Marshal(incident) // its parts are all JSON
		handler, err := e.prepareDescendant(ctx, access, cause.Depth, policy.Workflow, store.TriggerFailure, input)
		if err == nil {
			handler.Run.Restore = cause.Restore.CopyForNewRun()
			return func(tx *kv.Tx) { handler.Enqueue(tx) }
		}
		postscript = "Its on_failure workflow could not start: " + sandbox.Fail(err).Message + "\n\n"
	}
	return func(tx *kv.Tx) { e.notifier.MailAuthor(tx, access, incident, postscript) }
}
