package engine

import (
	"fmt"
	"time"

	"croft/internal/instant"
	"croft/kv"
	"croft/runtime/effect"
	"croft/runtime/sandbox"
	"croft/runtime/store"
)

// trackRestoredClock clears KeysMatch when the code has read a time that the old server would have read differently.
func (x *Execution) trackRestoredClock(clockRead instant.Instant) {
	if mark := x.run.Restore; mark != nil && clockRead > mark.BackupAt {
		mark.KeysMatch = false
	}
}

// trackRestoredResult clears KeysMatch when a step's result, or its order among parallel steps, may differ from the old server's.
// A hook's answer counts as the same: whoever gives another one asks for another write.
func (x *Execution) trackRestoredResult(step *OpenStep) {
	if mark := x.run.Restore; mark != nil && mark.KeysMatch {
		isWait := step.IsSleep() || step.Call == sandbox.CallHook
		mark.KeysMatch = len(x.steps.open) == 0 && (isWait || step.hasLiveKey && step.Status == store.Completed)
	}
}

// askIfRestoredRepeat reports whether it has held back an outside write that the old server may have sent.
func (x *Execution) askIfRestoredRepeat(step *OpenStep, plan effect.Effect) (asked bool, err error) {
	mark := x.run.Restore
	if mark == nil || !plan.Write || step.IsUnsettled() || plan.Options.IfUnknown == effect.IfUnknownRetry ||
		step.Attempts != nil && step.Attempts.AllowedAfterRestore == mark.RestoredAt {
		return false, nil
	}
	keyMatches, firstSent := mark.KeysMatch, mark.BackupAt
	if step.Attempts != nil && step.Attempts.Key != "" {
		keyMatches, firstSent = true, min(firstSent, step.Attempts.FirstSent)
	}
	if keyMatches && plan.KeyLifetime > 0 && x.engine.now() <= firstSent.Add(plan.KeyLifetime) {
		step.hasLiveKey = true
		return false, nil
	}
	isClosed, err := kv.Read(x.engine.DB, func(tx *kv.Tx) (bool, error) {
		restoredAt, _ := store.ClosedRestores.Get(tx, kv.ID(x.ref.Workspace))
		return restoredAt == mark.RestoredAt, nil
	})
	if isClosed || err != nil {
		return false, err
	}
	step.Question = &store.RepeatQuestion{Reason: store.ReasonRestore}
	x.AskAboutWrite(step, fmt.Sprintf("ctx.%s has not been sent, because Croft was restored from a backup of %s and may have sent it after that",
		step.Call, mark.BackupAt.Time().Format(time.RFC3339)), "Arguments: "+step.AbbreviateArguments()+"\n\n"+CheckProviderAdvice)
	return true, nil
}
