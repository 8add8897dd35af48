package engine

import (
	"crypto/subtle"
	"encoding/base64"
	"regexp"
	"strconv"

	"croft/internal/apierror"
	"croft/internal/capability"
	"croft/kv"
	"croft/oauth/account"
	"croft/runtime/sandbox"
	"croft/runtime/store"
)

// HookPath is where a hook's URL starts; its token follows.
const HookPath = "/answer/"

// A token is the workspace and run, the step, and a signature.
var hookToken = regexp.MustCompile(`^` + capability.HookPrefix + `([\w-]{43})-(\d{1,6})-[\w-]+$`)

// GetHookLinks returns what builds the URLs of a run's hooks.
func (e *Engine) GetHookLinks(run store.Ref) sandbox.Links {
	return sandbox.Links{
		Prefix: e.BaseURL + HookPath + capability.HookPrefix + base64.RawURLEncoding.EncodeToString(run.Key()),
		Key:    e.Key.Sign("hook", run.Key()),
	}
}

// FindHookByToken returns a not_found error for a token that Croft did not sign, and
// hook_not_pending for one whose hook has closed. It changes nothing.
func (e *Engine) FindHookByToken(token string) (AnswerableHook, error) {
	parts := hookToken.FindStringSubmatch(token)
	if parts == nil {
		return AnswerableHook{}, apierror.NewNotFound()
	}
	ids, _ := base64.RawURLEncoding.DecodeString(parts[1]) // the pattern allows nothing else
	step, _ := strconv.Atoi(parts[2])
	ref := store.ParseRef(ids)
	if subtle.ConstantTimeCompare([]byte(e.BaseURL+HookPath+token), []byte(e.GetHookLinks(ref).GetHookURL(step))) == 0 {
		return AnswerableHook{}, apierror.NewNotFound()
	}
	return kv.Read(e.DB, func(tx *kv.Tx) (AnswerableHook, error) {
		access, err := account.ForWorkflow(tx, ref.Workspace)
		if err != nil {
			return AnswerableHook{}, err
		}
		run := store.FindStepOwner(tx, ref, step)
		hook, open := store.Hooks.Get(tx, run.Ref.StepKey(step))
		if !open || hook.HasExpired(e.now()) {
			return AnswerableHook{}, errHookClosed
		}
		namedStep, _ := store.FindHookStep(tx, run.Ref, hook.Name)
		return AnswerableHook{Hook: hook, Workflow: run.Workflow, Scope: access.Path(), Superseded: namedStep != step, Run: run.Ref}, nil
	})
}
