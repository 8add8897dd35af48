package engine

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"croft/internal/apierror"
	"croft/internal/duration"
	"croft/internal/mail"
	"croft/internal/schema"
	"croft/kv"
	"croft/oauth/account"
	"croft/runtime/effect"
	"croft/runtime/sandbox"
	"croft/runtime/store"
)

const hookUsage = `ctx.hook(name, {prompt?, schema?, timeout?, notify?, approvers?})`

type hookOptions struct {
	Prompt    string            `json:"prompt"`
	Schema    json.RawMessage   `json:"schema"`
	Timeout   duration.Duration `json:"timeout"`
	Notify    addressList       `json:"notify"`
	Approvers addressList       `json:"approvers"`
}

// addressList is one address or a list. It is nil only if it was not given.
type addressList []string

func (a *addressList) UnmarshalJSON(data []byte) (err error) {
	if data[0] == '"' {
		data = slices.Concat([]byte("["), data, []byte("]"))
	}
	err = json.Unmarshal(data, (*[]string)(a))
	for i := 0; i < len(*a) && err == nil; i++ {
		(*a)[i], err = account.NormalizeEmail((*a)[i])
	}
	return err
}

func parseHookArguments(args []json.RawMessage) (name string, options hookOptions, err error) {
	if json.Unmarshal(args[0], &name) != nil || name == "" || len(name) > 200 || strings.HasPrefix(name, store.DoubtPrefix) {
		return name, options, apierror.Invalid("ctx.hook: name must be text of 1 to 200 bytes that does not start with %q, got %.60s", store.DoubtPrefix, args[0]).WithHint(hookUsage)
	}
	if err := effect.Decode(args[1], &options); err != nil {
		return name, options, apierror.Invalid("hook %q: %v", name, err).WithHint(hookUsage)
	}
	if options.Approvers != nil && len(options.Approvers) == 0 {
		return name, options, apierror.Invalid("hook %q: approvers is empty, so nobody could answer", name)
	}
	if string(options.Schema) == "null" {
		options.Schema = nil
	} else if options.Schema != nil {
		if err := schema.Check(options.Schema); err != nil {
			return name, options, apierror.Invalid("hook %q: its schema is not a valid JSON Schema: %v", name, err)
		}
	}
	return name, options, nil
}

func (x *Execution) startHook(step *OpenStep) error {
	name, options, err := parseHookArguments(step.SplitArguments())
	if err != nil {
		return err
	}
	hook := store.Hook{Name: name, Prompt: options.Prompt, Schema: options.Schema, Step: step.N, Approvers: options.Approvers}
	if options.Timeout > 0 {
		hook.ExpiresAt = step.StartedAt.Add(time.Duration(options.Timeout))
	}
	x.runStepInCommit(step, func(tx *kv.Tx) error {
		for _, address := range slices.Concat(options.Notify, options.Approvers) {
			if !slices.Contains(account.ListMemberEmails(tx, x.access), address) {
				return apierror.New("recipient_not_allowed", "hook %q: %s is not a member of this workspace or its org", name, address).
					WithHint("notify and approvers list members. To ask someone else, send them the hook's url yourself.")
			}
		}
		for _, address := range options.Approvers {
			if !account.CanAccessWorkspace(tx, x.access, address) {
				return apierror.New("recipient_not_allowed", "hook %q: %s cannot open this workspace, and so could not answer", name, address).
					WithHint("An admin can add them to it on the members page.")
			}
		}
		store.OpenHook(tx, x.ref, hook)
		if step.Status, step.Label, step.WakeAt = store.Waiting, name, hook.ExpiresAt; step.WakeAt != 0 {
			x.addTimer(step)
		}
		x.MarkChanged(step)
		if len(options.Notify) > 0 {
			x.engine.notifier.Queue(tx, x.ref.Workspace, mail.Message{
				To: options.Notify, Subject: fmt.Sprintf("%s is waiting for your answer", x.run.Workflow),
				Text: fmt.Sprintf("%s\n\nAnswer here:\n%s\n", cmp.Or(options.Prompt, name), x.engine.GetHookLinks(x.ref).GetHookURL(step.N)),
			})
		}
		return nil
	})
	return nil
}

// expireHook decides inside the commit, because an answer that arrived first has closed the hook by then.
func (x *Execution) expireHook(step *OpenStep) {
	x.runStepInCommit(step, func(tx *kv.Tx) error {
		if store.Hooks.Has(tx, x.ref.StepKey(step.N)) {
			store.CloseHook(tx, x.ref, step.N)
			x.FailStep(step, apierror.New("hook_timeout", "nobody answered hook %q in time", step.Label))
		}
		return nil
	})
}

func (x *Execution) takeAnswer(tx *kv.Tx, step *OpenStep, given store.Answer) {
	step.AnsweredBy = given.By
	if step.Status == store.InDoubt {
		x.applyDoubtAnswer(tx, step, given)
		return
	}
	value, _ := sandbox.ValueOf(given) // it was checked when it was given
	x.SettleStep(step, sandbox.Result{Value: value})
}
