package engine

import (
	"encoding/json"
	"fmt"
	"strconv"

	"croft/internal/apierror"
	"croft/internal/schema"
	"croft/kv"
	"croft/runtime/effect"
	"croft/runtime/sandbox"
	"croft/runtime/store"
)

const (
	// CodeOutcomeUnknown is the code of a write that may or may not have happened.
	CodeOutcomeUnknown = "outcome_unknown"
	// CheckProviderAdvice ends the prompt of a question that the provider's records can answer.
	CheckProviderAdvice = "Check with the provider, then say how the run should go on."
)

// DoubtAnswer is the answer to a step in doubt, which has passed the schema from buildDoubtSchema.
type DoubtAnswer struct {
	Action     string          `json:"action"`
	Value      json.RawMessage `json:"value"`
	All        bool            `json:"all"`
	StopAsking bool            `json:"stop_asking"`
}

func parseDoubtAnswer(value json.RawMessage) (parsed DoubtAnswer) {
	_ = json.Unmarshal(value, &parsed) // the schema has been checked
	return parsed
}

func buildDoubtSchema(asked *store.RepeatQuestion) json.RawMessage {
	const (
		format = `{"type":"object","required":["action"],"additionalProperties":false,"properties":{` +
			`"action":{"type":"string","enum":[%s"retry","skip","fail"],"description":"%sretry sends it, skip goes on as if it had succeeded, and fail throws an error in the workflow"},` +
			`"value":{"description":"With skip, the result that the workflow gets"}%s}}`
		bulkFormat = `,"all":{"type":"boolean","description":"Give this answer to every open question of this kind in the %[1]s"},` +
			`"stop_asking":{"type":"boolean","description":"Send the %[1]s's later writes without this question"}`
	)
	switch {
	case asked == nil:
		return fmt.Appendf(nil, format, "", "", "")
	case asked.Reason == store.ReasonResume && asked.PriorWrite == 0:
		return fmt.Appendf(nil, format, "", "", fmt.Sprintf(bulkFormat, "run"))
	case asked.Reason == store.ReasonResume:
		return fmt.Appendf(nil, format, `"reuse",`, "reuse takes the earlier write for this one, ", fmt.Sprintf(bulkFormat, "run"))
	}
	return fmt.Appendf(nil, format, "", "", fmt.Sprintf(bulkFormat, "workspace"))
}

// handleUnknownOutcome deals with a write whose outcome cannot be found out. It is never sent
// again unless the author or a person says so. cause is nil after a crash.
func (x *Execution) handleUnknownOutcome(step *OpenStep, options effect.Options, cause error) {
	reason := "Croft was interrupted while the call was under way"
	if cause != nil {
		reason = sandbox.Fail(cause).Message
	}
	failure := &sandbox.Failure{Code: CodeOutcomeUnknown, Message: fmt.Sprintf("ctx.%s may or may not have happened: %s", step.Call, reason)}
	switch {
	case options.IfUnknown == effect.IfUnknownFail:
		x.SettleStep(step, sandbox.Result{Failure: failure})
	case options.IfUnknown == effect.IfUnknownRetry && step.Attempts.HasAttemptsLeft(options) && !x.isCancellationPending():
		step.Attempts.Unsettled = false
		x.scheduleRetry(step, step.Attempts.GetRetryDelay(options), apierror.New(failure.Code, "%s", failure.Message))
	default:
		x.AskAboutWrite(step, failure.Message, CheckProviderAdvice)
	}
}

// AskAboutWrite puts a step in doubt and opens its hook, whose prompt is message and then advice.
func (x *Execution) AskAboutWrite(step *OpenStep, message, advice string) {
	failure := &sandbox.Failure{Code: CodeOutcomeUnknown, Message: message}
	step.Status, step.WakeAt, step.Result.Failure = store.InDoubt, 0, failure
	x.MarkChanged(step)
	hook := store.Hook{Name: store.DoubtPrefix + strconv.Itoa(step.N), Step: step.N, Prompt: fmt.Sprintf("Step %d: %s.\n\n%s", step.N, failure.Message, advice)}
	if step.Question != nil {
		hook.Reason = step.Question.Reason
	}
	hook.Schema = buildDoubtSchema(step.Question)
	located := *failure
	located.Step, located.File, located.Line = step.N, step.Site.File, step.Site.Line
	report := x.prepareRunReport(store.InDoubt, &located)
	x.runStepInCommit(step, func(tx *kv.Tx) error {
		store.OpenHook(tx, x.ref, hook)
		report(tx)
		return nil
	})
}

func (x *Execution) applyDoubtAnswer(tx *kv.Tx, step *OpenStep, given store.Answer) {
	choice := parseDoubtAnswer(given.Value)
	if x.source.HandleAnswer(tx, x, step, choice) {
		return
	}
	switch choice.Action {
	case "retry":
		if step.Question == nil {
			*step.Attempts = effect.History{Total: step.Attempts.Total, ResendCount: step.Attempts.ResendCount + 1}
		}
		x.AllowWrite(step)
		step.Question = nil
		x.EnqueueStep(step)
	case "skip":
		x.SettleStep(step, sandbox.Result{Value: sandbox.Value{JSON: choice.Value}})
	default:
		x.SettleStep(step, sandbox.Result{Failure: step.Result.Failure})
	}
}

// AllowWrite records that a person wants the step to be sent, so that neither a resume nor a restore asks about it.
func (x *Execution) AllowWrite(step *OpenStep) {
	if step.Attempts == nil {
		step.Attempts = &effect.History{}
	}
	if x.run.Restore != nil {
		step.Attempts.AllowedAfterRestore = x.run.Restore.RestoredAt
	}
	x.MarkChanged(step)
}

// answerRelatedQuestions carries out the all and stop_asking of an answer to hook, which has been closed.
func (e *Engine) answerRelatedQuestions(tx *kv.Tx, hook AnswerableHook, given store.Answer) {
	choice, prefix := parseDoubtAnswer(given.Value), hook.Run.Key()
	if hook.Reason == store.ReasonRestore {
		prefix = kv.ID(hook.Run.Workspace)
		if run, _ := store.Runs.Get(tx, hook.Run.Key()); choice.StopAsking {
			store.ClosedRestores.Put(tx, prefix, run.Restore.RestoredAt)
		}
	}
	if !choice.All {
		return
	}
	var related []AnswerableHook
	for key, other := range store.Hooks.Scan(tx, prefix) {
		if other.Reason == hook.Reason && schema.Validate(other.Schema, given.Value) == nil {
			related = append(related, AnswerableHook{Hook: other, Run: store.ParseRef(key)})
		}
	}
	for _, other := range related {
		e.deliverAnswer(tx, other.Run, other.Step, given)
	}
}
