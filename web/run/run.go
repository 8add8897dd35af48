package run

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"

	"croft/internal/apierror"
	"croft/internal/instant"
	"croft/kv"
	"croft/runtime"
	"croft/runtime/query"
	"croft/runtime/sandbox"
	"croft/runtime/store"
	"croft/web/graph"
	"croft/web/request"
	"croft/web/ui"
	"croft/web/ui/schemaform"
)

const (
	stepsPerPage = 100
	logsPerPage  = 200
	maxHookForms = 5
)

type runView struct {
	query.RunDetails
	code  query.RunSource
	trail *query.ExecutionPath
	// stepOffset and logOffset count the steps and log lines before those shown.
	stepOffset, logOffset int
	steps                 []query.StepOutline
	logs                  []sandbox.Log
	// forms holds the forms of the first maxHookForms pending hooks, by step number.
	forms map[int]*schemaform.Form
	// inDoubtSteps holds the steps of the in-doubt hooks among those.
	inDoubtSteps   map[int]query.StepOutline
	failureExcerpt ui.Excerpt
	// timelineStart and timelineEnd are the time range of the step bars.
	timelineStart, timelineEnd instant.Instant
}

func (h *Handlers) showRun(rc *request.Context) error {
	return h.showRunWithForms(rc, map[int]*schemaform.Form{})
}

// showRunWithForms renders the run. forms holds submitted hook forms to show again, by step number.
func (h *Handlers) showRunWithForms(rc *request.Context, forms map[int]*schemaform.Form) error {
	run := runView{forms: forms, inDoubtSteps: map[int]query.StepOutline{}}
	if err := h.DB.View(func(tx *kv.Tx) error { return run.loadRun(tx, rc, h.Engine) }); err != nil {
		return err
	}
	for _, hook := range run.PendingHooks[:min(len(run.PendingHooks), maxHookForms)] {
		if forms[hook.Step] == nil {
			forms[hook.Step] = newHookForm(hook, nil)
		}
	}
	for _, step := range run.steps {
		run.timelineStart = instant.Earliest(run.timelineStart, step.StartedAt)
		run.timelineEnd = max(run.timelineEnd, cmp.Or(step.EndedAt, run.EndedAt, instant.Of(h.Clock.Now())))
	}
	if run.Status == store.Failed {
		var err error
		if run.failureExcerpt, err = ui.ExtractExcerpt(run.code.Files[run.Error.File], run.Error.Line); err != nil {
			return err
		}
	}
	return ui.RenderPage(rc, "Run of "+run.Workflow, runPage(rc, run))
}

func (run *runView) loadRun(tx *kv.Tx, rc *request.Context, engine *runtime.Engine) (err error) {
	id := rc.Request.PathValue("id")
	if run.RunDetails, err = engine.GetRun(tx, rc.Access, id); err != nil {
		return err
	}
	if run.code, err = query.GetRunSource(tx, rc.Access, id); err != nil {
		return err
	}
	if run.trail, err = query.GetExecutionPath(tx, rc.Access, id); err != nil {
		return err
	}
	// An open or failed run starts at the page of its latest or failed step.
	focusStep := rc.GetInt("step")
	if focusStep == 0 && run.Status != store.Completed {
		focusStep = run.getResumeStep()
	}
	run.stepOffset = max(min(focusStep, run.StepCount)-1, 0) / stepsPerPage * stepsPerPage
	if run.steps, err = query.ListStepOutlines(tx, rc.Access, id, run.stepOffset+1, stepsPerPage); err != nil {
		return err
	}
	for _, hook := range run.PendingHooks[:min(len(run.PendingHooks), maxHookForms)] {
		if hook.InDoubt() {
			if run.inDoubtSteps[hook.Step], err = findStep(rc, tx, hook.Step); err != nil {
				return err
			}
		}
	}
	run.logOffset = min(rc.GetInt("logs"), run.LogCount)
	return query.ScanLogs(tx, rc.Access, id, run.logOffset+1, func(line sandbox.Log) bool {
		run.logs = append(run.logs, line)
		return len(run.logs) < logsPerPage
	})
}

// findStep returns step n of the run in the path.
func findStep(rc *request.Context, tx *kv.Tx, n int) (query.StepOutline, error) {
	steps, err := query.ListStepOutlines(tx, rc.Access, rc.Request.PathValue("id"), n, 1)
	if len(steps) == 0 {
		return query.StepOutline{}, cmp.Or[error](err, apierror.NewNotFound())
	}
	return steps[0], nil
}

// getResumeStep returns the failed step's number, or StepCount+1 if the failure was outside a step.
func (run *runView) getResumeStep() int {
	if run.Error != nil && run.Error.Step > 0 {
		return run.Error.Step
	}
	return run.StepCount + 1
}

// computeBar returns the x and width of step's timeline bar, in percent.
func (run *runView) computeBar(step query.StepOutline) (x, width string) {
	const minWidth = 6.0
	scale := (100 - minWidth) / float64(max(run.timelineEnd-run.timelineStart, 1))
	start := float64(step.StartedAt-run.timelineStart) * scale
	duration := float64(max(cmp.Or(step.EndedAt, run.timelineEnd)-step.StartedAt, 0)) * scale
	return fmt.Sprintf("%.1f%%", start), fmt.Sprintf("%.1f%%", duration+minWidth)
}

func buildStepPath(rc *request.Context, run runView, n int) string {
	return rc.BuildRunPath(run.ID, fmt.Sprintf("?step=%d#step-%[1]d", n))
}

// sendValue sends the complete input or output of a run or a step.
func (h *Handlers) sendValue(rc *request.Context) error {
	value, err := kv.Read(h.DB, func(tx *kv.Tx) (json.RawMessage, error) {
		id, part := rc.Request.PathValue("id"), rc.Request.PathValue("part")
		if rc.Request.PathValue("n") == "" {
			run, err := h.Engine.GetRun(tx, rc.Access, id)
			return map[string]json.RawMessage{"input": run.Input, "output": run.Output}[part], err
		}
		step, err := query.GetStep(tx, rc.Access, id, rc.GetInt("n"))
		return map[string]json.RawMessage{"input": step.Input, "output": step.Output}[part], err
	})
	if err == nil && value == nil {
		err = apierror.NewNotFound()
	}
	if err != nil {
		return err
	}
	rc.Writer.Header().Set("Content-Type", "application/json")
	_, _ = rc.Writer.Write(value) // fails only if the client disconnected
	return nil
}

// getStepTitle returns the title from the graph. If that has a placeholder, it uses the step's actual label or name.
func getStepTitle(step query.StepOutline) string {
	if start, _, hasPlaceholder := strings.Cut(step.Title, "{"); hasPlaceholder {
		name := gjson.ParseBytes(step.Input)
		if name.IsArray() {
			name = name.Get("0")
		}
		if step.Label != "" {
			return step.Label
		} else if graph.GetCallIcon(step.Call) == "file" && name.Str != "" {
			return start[:strings.LastIndex(start, " ")+1] + name.Str
		}
	}
	return cmp.Or(step.Title, step.Label, step.Call)
}

// isRetrying reports whether a step's last attempt failed, and another is due.
func isRetrying(step query.StepOutline) bool {
	return step.Status == store.Pending && step.Error != nil && step.WakeAt != 0
}
