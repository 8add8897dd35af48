package workflow

import (
	"fmt"
	"strings"

	"github.com/google/uuid"

	"croft/internal/apierror"
	"croft/kv"
	"croft/runtime/trigger"
	"croft/runtime/workflow"
	"croft/web/request"
	"croft/web/ui"
	"croft/web/ui/schemaform"
)

func (h *Handlers) findWorkflow(rc *request.Context) (workflow.Workflow, error) {
	return kv.Read(h.DB, func(tx *kv.Tx) (workflow.Workflow, error) {
		return workflow.Find(tx, rc.Access, rc.Request.PathValue("name"))
	})
}

// withWorkflowName adapts action to a handler that redirects to tab and shows the notice that action returns.
func withWorkflowName(tab string, action func(rc *request.Context, name string) (notice string, err error)) request.Handler {
	return func(rc *request.Context) error {
		name := rc.Request.PathValue("name")
		notice, err := action(rc, name)
		return rc.FinishForm(err, rc.BuildWorkflowPath(name, tab), notice)
	}
}

func (h *Handlers) showStart(rc *request.Context) error {
	w, err := h.findWorkflow(rc)
	if err != nil {
		return err
	}
	return ui.RenderPage(rc, "Run "+w.Name, startPage(rc, w, newInputForm(rc, w)))
}

func newInputForm(rc *request.Context, w workflow.Workflow) *schemaform.Form {
	form := schemaform.New(w.Config.Input, rc.Request.PostForm)
	if form.Root.Label == "" {
		form.Root.Label = "Input"
	}
	return form
}

// newIdempotencyKey returns the key that makes a form submitted twice start only one run.
func newIdempotencyKey() string { return "form " + uuid.NewString() }

func (h *Handlers) startRun(rc *request.Context) error {
	w, err := h.findWorkflow(rc)
	if err != nil {
		return err
	}
	form := newInputForm(rc, w)
	if input := form.ReadValue(rc); input != nil {
		if w.Config.Input == nil && strings.TrimSpace(rc.GetValue(form.Root.Name)) == "" {
			input = nil // an empty textarea means no input, which differs from null
		}
		started, err := h.Engine.StartManualRun(rc.Request.Context(), rc.Access, w.ID.String(), input, rc.GetValue(":key"))
		if apierror.GetCode(err) == "" {
			return rc.FinishForm(err, rc.BuildWorkflowPath(w.Name, "?run="+started.ID.String()), "The run has started.")
		}
		rc.Error = request.StripHint(err)
	}
	return ui.RenderPage(rc, "Run "+w.Name, startPage(rc, w, form))
}

func (h *Handlers) pauseWorkflow(rc *request.Context, name string) (string, error) {
	return "Paused. Runs under way go on, and no new one starts.", h.Workflows.SetPaused(rc.Access, name, true)
}

func (h *Handlers) resumeWorkflow(rc *request.Context, name string) (string, error) {
	return "Resumed.", h.Workflows.SetPaused(rc.Access, name, false)
}

func (h *Handlers) rotateWebhook(rc *request.Context, name string) (string, error) {
	return "The webhook has a new address.", h.Workflows.RotateWebhook(rc.Access, name)
}

func (h *Handlers) releaseHeldItems(rc *request.Context, name string) (string, error) {
	var keys []string
	if rc.Request.PostForm.Has("key") {
		keys = rc.Request.PostForm["key"]
	}
	release, err := h.Triggers.ReleaseHeldItems(rc.Request.Context(), rc.Access, name, trigger.HeldAction(rc.Request.PathValue("action")), keys)
	return fmt.Sprintf("%s started, %d skipped.", ui.FormatCount(release.Started, "run"), release.Skipped), err
}

func (h *Handlers) restoreVersion(rc *request.Context, name string) (string, error) {
	_, err := h.Workflows.Restore(rc.Request.Context(), rc.Access, workflow.Change{Workflow: name, ExpectedHash: rc.GetValue("hash")}, rc.GetInt("n"))
	return fmt.Sprintf("Version %d is restored.", rc.GetInt("n")), err
}

func (h *Handlers) acceptTest(rc *request.Context, name string) (string, error) {
	_, err := h.Replay.Accept(rc.Request.Context(), rc.Access, name, rc.GetValue("test"))
	return "The test now expects what the live version does.", err
}

func (h *Handlers) deleteTest(rc *request.Context, name string) (string, error) {
	return "The test is deleted.", h.Replay.Delete(rc.Access, name, rc.GetValue("test"))
}

func (h *Handlers) deleteWorkflow(rc *request.Context) error {
	w, err := h.findWorkflow(rc)
	if err == nil {
		err = rc.CheckConfirmation(w.Name)
	}
	if err == nil {
		err = h.Workflows.Delete(rc.Access, w.ID.String())
	}
	return rc.FinishForm(err, rc.BuildPath(""), w.Name+" is deleted.")
}
