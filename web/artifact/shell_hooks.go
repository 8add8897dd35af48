package artifact

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/google/uuid"

	"croft/assets/artifact"
	"croft/internal/apierror"
	"croft/internal/instant"
	"croft/kv"
	"croft/runtime/engine"
	"croft/runtime/query"
	"croft/runtime/store"
	"croft/runtime/workflow"
)

// maxHooksPerDeclaration limits the open hooks listed for each hook that an artifact declares.
const maxHooksPerDeclaration = 200

// openHook is an open hook as sent to an artifact. It omits the hook's URL.
type openHook struct {
	Run       uuid.UUID       `json:"run_id"`
	Workflow  string          `json:"workflow"`
	Hook      string          `json:"hook"`
	Prompt    string          `json:"prompt"`
	Schema    json.RawMessage `json:"schema,omitempty"`
	ExpiresAt instant.Instant `json:"expires_at,omitempty"`
}

func (viewer viewerContext) mayAnswer(hook store.Hook) bool {
	return len(hook.Approvers) == 0 || viewer.member != nil && slices.Contains(hook.Approvers, viewer.GetEmail())
}

func (h *Handlers) readHooks(viewer viewerContext) (any, error) {
	return kv.Read(h.DB, func(tx *kv.Tx) ([]openHook, error) { return h.listOpenHooks(tx, viewer) })
}

// listOpenHooks lists the declared hooks that this viewer may answer, oldest run first.
func (h *Handlers) listOpenHooks(tx *kv.Tx, viewer viewerContext) ([]openHook, error) {
	list := []openHook{}
	for _, declared := range viewer.page.Hooks {
		limit := len(list) + maxHooksPerDeclaration
		for _, status := range []store.Status{store.Waiting, store.InDoubt, store.Running} {
			for filter, more := (query.RunFilter{Workflow: declared.Workflow, Status: status}), true; more && len(list) < limit; {
				runs, err := h.Engine.ListRuns(tx, viewer.page.Access, filter, maxHooksPerDeclaration)
				if err != nil && apierror.GetCode(err) != apierror.NotFound { // the workflow may not exist yet
					return nil, err
				}
				for _, run := range runs {
					filter.Before = run.ID.String()
					for _, hook := range run.PendingHooks {
						if hook.Name == declared.Hook && viewer.mayAnswer(hook) && len(list) < limit {
							list = append(list, openHook{run.ID, run.Workflow, hook.Name, hook.Prompt, hook.Schema, hook.ExpiresAt})
						}
					}
				}
				more = len(runs) == maxHooksPerDeclaration
			}
		}
	}
	slices.SortFunc(list, func(a, b openHook) int { return strings.Compare(a.Run.String()+a.Hook, b.Run.String()+b.Hook) })
	return slices.CompactFunc(list, func(a, b openHook) bool { return a.Run == b.Run && a.Hook == b.Hook }), nil
}

// findDeclaredHook returns the hook that the request names. Its error reveals nothing about a run of an undeclared workflow.
func (h *Handlers) findDeclaredHook(viewer viewerContext) (engine.AnswerableHook, error) {
	access, runID, name := viewer.page.Access, viewer.GetValue("run_id"), viewer.GetValue("hook")
	if err := h.DB.View(func(tx *kv.Tx) error {
		run, err := h.Engine.GetRun(tx, access, runID)
		if err != nil && apierror.GetCode(err) != apierror.NotFound {
			return err
		}
		for _, declared := range viewer.page.Hooks {
			if w, err := workflow.Find(tx, access, declared.Workflow); err == nil && declared.Hook == name && w.Name == run.Workflow {
				return nil
			}
		}
		return artifact.NewUndeclaredError("hook", name, "hooks, under its run's workflow,")
	}); err != nil {
		return engine.AnswerableHook{}, err
	}
	hook, err := h.Engine.FindHookByName(access, runID, name)
	if apierror.GetCode(err) == engine.CodeHookNotPending { // the original hint names the run's other hooks
		return hook, apierror.New(engine.CodeHookNotPending, "this hook is no longer open")
	}
	if err == nil && !viewer.mayAnswer(hook.Hook) {
		err = apierror.New(engine.CodeNotAnApprover, "only the hook's approvers may answer it, signed in as themselves")
	}
	return hook, err
}

// readHookPrompt returns the text of the shell's confirmation dialog. It comes from the workflow, never from the artifact.
func (h *Handlers) readHookPrompt(viewer viewerContext) (any, error) {
	hook, err := h.findDeclaredHook(viewer)
	return map[string]any{"workflow": hook.Workflow, "prompt": hook.Prompt, "step": hook.Step}, err
}

func (h *Handlers) answerHook(viewer viewerContext) (any, error) {
	hook, err := h.findDeclaredHook(viewer)
	if err != nil {
		return nil, err
	}
	if viewer.GetValue("step") != strconv.Itoa(hook.Step) {
		return nil, apierror.New(engine.CodeHookNotPending, "the run has gone on to another question since this one was shown")
	}
	return nil, h.Engine.AnswerHook(hook, viewer.member, json.RawMessage(viewer.GetValue("value")))
}
