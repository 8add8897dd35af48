package run

import (
	"cmp"

	"croft/internal/apierror"
	"croft/kv"
	"croft/runtime/query"
	"croft/runtime/replay"
	"croft/web/request"
	"croft/web/ui"
	"croft/web/ui/schemaform"
)

func (h *Handlers) findRun(rc *request.Context) (query.RunReport, error) {
	return kv.Read(h.DB, func(tx *kv.Tx) (query.RunReport, error) {
		return h.Engine.GetRunSummary(tx, rc.Access, rc.Request.PathValue("id"))
	})
}

func (h *Handlers) answerRunHook(rc *request.Context) error {
	hook, err := h.Engine.FindHookByStep(rc.Access, rc.Request.PathValue("id"), rc.GetInt("n"))
	if err != nil {
		return err
	}
	attempts, err := h.Engine.CountAttempts(hook)
	if err != nil {
		return err
	}
	if stale := checkAttemptCount(rc, hook, attempts); stale != nil {
		return stale
	}
	form := newHookForm(hook.Hook, rc.Request.PostForm)
	if value := form.ReadValue(rc); value != nil {
		err := h.Engine.AnswerHook(hook, &rc.Access, value)
		if apierror.GetCode(err) == "" {
			return rc.FinishForm(err, rc.BuildRunPath(rc.GetID(), ""), "Your answer is sent.")
		}
		rc.Error = request.StripHint(err)
	}
	return h.showRunWithForms(rc, map[int]*schemaform.Form{hook.Step: form})
}

func (h *Handlers) cancelRun(rc *request.Context) error {
	return rc.FinishForm(h.Engine.Cancel(rc.Access, rc.Request.PathValue("id")), rc.BuildRunPath(rc.GetID(), ""), "The run is being cancelled.")
}

func (h *Handlers) pinRun(rc *request.Context) error {
	test, err := h.Replay.PinRun(rc.Request.Context(), rc.Access, rc.Request.PathValue("id"), rc.GetValue("name"))
	return rc.FinishForm(err, rc.BuildWorkflowPath(test.Workflow, "/tests"), "The run is pinned.")
}

func (h *Handlers) showResume(rc *request.Context) error {
	run, err := h.findRun(rc)
	if err != nil {
		return err
	}
	steps, err := kv.Read(h.DB, func(tx *kv.Tx) ([]query.StepOutline, error) {
		return query.ListStepOutlines(tx, rc.Access, run.ID.String(), rc.GetInt("step"), 1)
	})
	if err != nil {
		return err
	}
	return ui.RenderPage(rc, "Resume a run of "+run.Workflow, resumePage(rc, run, cmp.Or(rc.GetInt("step"), 1), steps))
}

func (h *Handlers) resumeRun(rc *request.Context) error {
	run, err := h.findRun(rc)
	if err != nil {
		return err
	}
	// The engine rejects a second resume only while the first is open, and a short run can end between two clicks.
	if len(run.ResumedAs) > rc.GetInt("resumes") {
		return apierror.New(apierror.Conflict, "nothing was started, because this run was resumed after you opened the page").
			WithHint("Look at that run before you resume this one again.")
	}
	started, err := h.Engine.Resume(rc.Request.Context(), rc.Access, replay.ResumeOptions{
		RunID: rc.Request.PathValue("id"), Step: rc.GetInt("step"), Original: rc.GetValue("version") == "original", RepeatWrites: rc.GetValue("writes") == "repeat",
	})
	return rc.FinishForm(err, rc.BuildRunPath(started.ID, ""), "Resumed as a new run.")
}

// forkRun requires a POST, because a fork performs the reads that have no recorded result.
func (h *Handlers) forkRun(rc *request.Context) error {
	run, err := h.findRun(rc)
	if err != nil {
		return err
	}
	fork, err := h.Replay.Fork(rc.Request.Context(), rc.Access, run.ID.String(), replay.ForkOptions{Step: rc.GetInt("step")})
	if err != nil {
		return err
	}
	return ui.RenderPage(rc, "Fork of "+run.Workflow, forkPage(rc, run, fork))
}
