package run

import (
	"cmp"
	"net/url"
	"slices"

	"croft/internal/apierror"
	"croft/internal/loopback"
	"croft/oauth/account"
	"croft/runtime/engine"
	"croft/runtime/store"
	"croft/web/request"
	"croft/web/ui/schemaform"
)

const hookPattern = engine.HookPath + "{token}"

// hookRequest is a request to an open hook's URL from a user who may answer it.
type hookRequest struct {
	hook engine.AnswerableHook
	// access is nil unless the user is signed in and can open the hook's workspace.
	access *account.Access
	form   *schemaform.Form
	// attempts is the attempt count of an in-doubt step.
	attempts int
}

// newHookForm returns the form that answers hook. submitted is as for schemaform.New.
func newHookForm(hook store.Hook, submitted url.Values) *schemaform.Form {
	form := schemaform.New(hook.Schema, submitted).WithDecisionButtons()
	if form.Decision == nil {
		form.Root.Label = cmp.Or(form.Root.Label, "Your answer")
	}
	if hook.InDoubt() {
		labelInDoubtForm(form, hook.Reason)
	}
	return form
}

// checkAttemptCount rejects an answer about an earlier attempt of an in-doubt step, because a retry can end in doubt again.
func checkAttemptCount(rc *request.Context, hook engine.AnswerableHook, attempts int) *apierror.Error {
	if !hook.InDoubt() || rc.GetInt("attempts") == attempts {
		return nil
	}
	return apierror.New(apierror.Conflict, "your answer was not used, because the step has been sent again since you opened the page").
		WithHint("Check whether that attempt happened, then answer.")
}

func (h *Handlers) withHook(rc *request.Context, next func(hookRequest) error) error {
	rc.Writer.Header().Set("X-Robots-Tag", "noindex, nofollow")
	// On plain HTTP the CSRF check relies on the Origin header, which no-referrer sets to null. The default same-origin policy also
	// hides the URL from other sites.
	if rc.Site.URL.Scheme == "https" || loopback.IsHost(rc.Site.URL.Hostname()) {
		rc.Writer.Header().Set("Referrer-Policy", "no-referrer")
	}
	hook, err := h.Engine.FindHookByToken(rc.Request.PathValue("token"))
	if err != nil {
		return renderHookError(rc, err)
	}
	pending := hookRequest{hook: hook, form: newHookForm(hook.Hook, rc.Request.PostForm)}
	if pending.attempts, err = h.Engine.CountAttempts(hook); err != nil {
		return err
	}
	if rc.IsSignedIn() {
		if access, err := h.Accounts.Open(rc.Identity, hook.Scope); err == nil {
			pending.access = &access
		} else if apierror.GetCode(err) != apierror.NotFound {
			return err
		}
	}
	switch {
	case len(hook.Approvers) == 0 || pending.access != nil && slices.Contains(hook.Approvers, rc.GetEmail()):
		return next(pending)
	case !rc.IsSignedIn():
		return rc.Redirect(request.BuildSignInPath("/signin", "", rc.Request.URL.Path))
	}
	rc.Error = apierror.New(apierror.Forbidden, "not an approver")
	return rc.Render(notApproverPage(rc, pending))
}

func renderHookError(rc *request.Context, err error) error {
	switch apierror.GetCode(err) {
	case apierror.NotFound:
		rc.Error = apierror.NewNotFound()
		return rc.Render(invalidHookPage())
	case engine.CodeHookNotPending:
		rc.Error = apierror.New(account.Expired, "the hook is closed")
		return rc.Render(closedHookPage(rc))
	}
	return err
}

// showHook has no side effects, because mail scanners follow links.
func (h *Handlers) showHook(rc *request.Context) error {
	return h.withHook(rc, func(pending hookRequest) error { return rc.Render(hookPage(rc, pending)) })
}

func (h *Handlers) answerHook(rc *request.Context) error {
	return h.withHook(rc, func(pending hookRequest) error {
		if rc.Error = checkAttemptCount(rc, pending.hook, pending.attempts); rc.Error != nil {
			pending.form = newHookForm(pending.hook.Hook, nil)
			return rc.Render(hookPage(rc, pending))
		}
		value := pending.form.ReadValue(rc)
		if value == nil {
			return rc.Render(hookPage(rc, pending))
		}
		switch err := h.Engine.AnswerHook(pending.hook, pending.access, value); {
		case err == nil:
			return rc.Render(answeredPage(pending))
		case apierror.GetCode(err) == engine.CodeInvalidAnswer || apierror.GetCode(err) == apierror.LimitExceeded:
			rc.Error = apierror.Invalid("%s", apierror.ToPublic(err).Message) // its hint is for a model
			return rc.Render(hookPage(rc, pending))
		default:
			return renderHookError(rc, err)
		}
	})
}
