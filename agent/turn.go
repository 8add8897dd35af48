package agent

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"time"

	"croft/agent/model"
	"croft/internal/apierror"
	"croft/kv"
	"croft/oauth/account"
	"croft/runtime/connector/provider"
	"croft/runtime/effect"
	"croft/runtime/engine"
	"croft/runtime/sandbox"
	"croft/runtime/store"
)

// phase is the state of a turn, which determines its next step.
type phase string

const (
	phaseReply     phase = ""
	phaseToolCalls phase = "calling"
	phaseCompact   phase = "compacting"
	phaseTitle     phase = "naming"
	phaseDone      phase = "over"
)

// The steps of a turn.
const (
	stepPrepare         = "chat.prepare"
	stepReply           = "chat.reply"
	stepTool            = "chat.tool"
	stepSummarizeResult = "chat.digest"
	stepCompact         = "chat.compact"
	stepTitle           = "chat.name"
)

// turnDriver drives the runs of turns. All its state is in the chat's rows, so a turn continues after a restart.
type turnDriver struct{ *Service }

func (turnDriver) Name() string { return "chat" }

// turn is the state loaded for one step of a turn.
type turn struct {
	*Service
	chat   Chat
	access account.Access
	prefix promptPrefix
	// usage counts the tokens of this step's model calls.
	usage model.Usage
}

// A chatUpdate modifies a chat during its turn.
type chatUpdate func(*kv.Tx, *Chat) error

func getChatForRun(tx *kv.Tx, input json.RawMessage) (Chat, error) {
	var ref Ref
	if err := json.Unmarshal(input, &ref); err != nil {
		return Chat{}, err
	}
	return getChat(tx, ref.key())
}

// load loads the chat, and checks the author's membership again.
func (s turnDriver) load(input json.RawMessage) (*turn, error) {
	return kv.Read(s.DB, func(tx *kv.Tx) (t *turn, err error) {
		t = &turn{Service: s.Service}
		if t.chat, err = getChatForRun(tx, input); err != nil {
			return nil, err
		}
		t.prefix, _ = prefixes.Get(tx, t.chat.key())
		if t.access, err = account.ForChat(tx, t.chat.Workspace, t.chat.Author); err != nil {
			return nil, apierror.New(apierror.Forbidden, "the chat's author is not a member of this workspace")
		}
		return t, nil
	})
}

func (t *turn) newStoreFunc(update chatUpdate) func(*kv.Tx) error {
	return func(tx *kv.Tx) error {
		chat, err := getChat(tx, t.chat.key())
		if err != nil {
			return err
		}
		chat.Usage.Input += t.usage.Input
		chat.Usage.Output += t.usage.Output
		if err = update(tx, &chat); err == nil {
			chats.Put(tx, chat.key(), chat)
		}
		return err
	}
}

// commitWithStep commits update in the same transaction as the step's result.
func (t *turn) commitWithStep(update chatUpdate) effect.Finish {
	return func(tx *kv.Tx) (any, error) { return nil, t.newStoreFunc(update)(tx) }
}

// newReadEffect returns an effect without external side effects, which is safe to retry.
func (t *turn) newReadEffect(attempts int, timeout time.Duration, work func(context.Context) (chatUpdate, error)) effect.Effect {
	plan := effect.Effect{
		Finishes: true, Outside: true, Timeout: timeout, Tokens: func() int64 { return int64(t.usage.Input + t.usage.Output) },
		Perform: func(ctx context.Context, _ effect.Attempt) (any, error) {
			update, err := work(ctx)
			return t.commitWithStep(update), err
		},
	}
	plan.Options.Retry.Attempts = attempts
	return plan
}

func (s turnDriver) Next(_ store.Ref, input json.RawMessage, last *store.Step) (engine.Action, error) {
	t, err := s.load(input)
	if err != nil {
		return engine.Action{}, err
	}
	if last != nil && last.Status == store.Failed && last.N > t.chat.Turn.LastHandledStep {
		return t.handleFailure(last)
	}
	switch t.chat.Turn.Phase {
	case phaseReply:
		return t.advanceReply(last)
	case phaseToolCalls:
		return t.advanceCall()
	case phaseCompact:
		return engine.Action{Call: stepCompact}, nil
	case phaseTitle:
		return engine.Action{Call: stepTitle}, nil
	}
	return engine.Action{}, nil
}

func (s turnDriver) Plan(_ store.Ref, input json.RawMessage, step *store.Step) (effect.Effect, error) {
	const replyTimeout = 30 * time.Minute
	t, err := s.load(input)
	if err != nil {
		return effect.Effect{}, err
	}
	switch step.Call {
	case stepPrepare:
		return t.newReadEffect(2, 2*time.Minute, t.buildPrefix), nil
	case stepReply:
		return t.newReadEffect(4, replyTimeout, t.requestReply), nil
	case stepCompact:
		return t.newReadEffect(4, replyTimeout, t.compact), nil
	case stepSummarizeResult:
		return t.newReadEffect(1, 2*time.Minute, t.summarizeResult), nil
	case stepTitle:
		return t.newReadEffect(1, 10*time.Second, t.generateTitle), nil
	}
	return t.planCall(step)
}

// handleFailure recovers from a failed step where possible. Any other failure ends the turn.
func (t *turn) handleFailure(step *store.Step) (engine.Action, error) {
	failure := toAPIError(step.Result.Failure)
	var update chatUpdate
	switch {
	case step.Call == stepTool:
		update = t.failCall(failure)
	case step.Call == stepSummarizeResult:
		update = t.storeResultSummary("")
	case step.Call == stepTitle:
		update = setPhase(phaseDone)
	case step.Call == stepReply && failure.Code == model.CodeTooLong && t.chat.canCompact():
		update = setPhase(phaseCompact)
	case step.Call == stepReply && isThinkingRejected(failure) && !t.chat.Turn.DroppedThinking:
		update = dropThinking
	default:
		return engine.Action{}, failure
	}
	return engine.Action{Store: t.newStoreFunc(func(tx *kv.Tx, chat *Chat) error {
		chat.Turn.LastHandledStep = step.N
		return update(tx, chat)
	})}, nil
}

func setPhase(next phase) chatUpdate {
	return func(_ *kv.Tx, chat *Chat) error { chat.Turn.Phase = next; return nil }
}

// isThinkingRejected detects an invalid thinking signature, as when redaction or a proxy has changed the signed content.
func isThinkingRejected(failure *apierror.Error) bool {
	return isBadRequest(failure) && strings.Contains(failure.Message, "thinking")
}

func isBadRequest(failure *apierror.Error) bool {
	return failure.Details["status"] == float64(http.StatusBadRequest)
}

func dropThinking(_ *kv.Tx, chat *Chat) error {
	chat.History.Epoch++
	chat.Turn.DroppedThinking = true
	return nil
}

func toAPIError(failure *sandbox.Failure) *apierror.Error {
	return &apierror.Error{Code: failure.Code, Message: failure.Message, Hint: failure.Hint, Details: provider.DecodeDetails(failure.Details)}
}

// isRetryable reports whether the engine would retry after err.
func isRetryable(err error) bool {
	_, retryable := errors.AsType[*effect.Retry](err)
	return retryable
}
