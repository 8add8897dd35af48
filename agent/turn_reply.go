package agent

import (
	"context"
	"encoding/json"
	"strings"

	"github.com/tidwall/gjson"

	"croft/agent/model"
	"croft/internal/apierror"
	"croft/kv"
	"croft/runtime/connector/provider"
	"croft/runtime/connector/providers"
	"croft/runtime/engine"
	"croft/runtime/store"
)

const (
	// maxReplies limits the cost of a model that loops.
	maxReplies       = 500
	maxContinuations = 3
)

func (t *turn) advanceReply(last *store.Step) (engine.Action, error) {
	if last == nil {
		if stale, err := t.isPrefixStale(); stale || err != nil {
			return engine.Action{Call: stepPrepare}, err
		}
	}
	switch {
	case t.chat.Turn.ReplyCount == maxReplies:
		return engine.Action{}, apierror.Limit("the turn has reached the limit of %d model calls", maxReplies).WithHint("Try again to continue.")
	case t.chat.canCompact() && t.chat.ContextTokens > t.chat.ContextWindow/5*4:
		return engine.Action{Store: t.newStoreFunc(setPhase(phaseCompact)), Call: stepCompact}, nil
	}
	return engine.Action{Call: stepReply, Store: t.newStoreFunc(func(tx *kv.Tx, chat *Chat) error {
		chat.Turn.ReplyCount++
		t.addPendingNotes(tx, chat)
		return nil
	})}, nil
}

// callModel makes one model call. Secrets are redacted from the reply.
func (t *turn) callModel(ctx context.Context, request model.Request, live *stream) (reply model.Reply, err error) {
	result, err := t.Connectors.WithConnection(ctx, t.access, t.prefix.Connection, func(c *provider.Call) (any, error) {
		if c.Conn.Provider != providers.AI {
			return nil, errNoModel
		}
		return model.StreamReply(c, request, live.newDeltaHandler(c.Conn.Redactor.Text))
	})
	if err == nil {
		err = json.Unmarshal(result, &reply)
	}
	t.usage.Input += reply.Usage.Input
	t.usage.Output += reply.Usage.Output
	return reply, err
}

// runAuxiliaryPrompt makes a model call outside the conversation, for a title or a summary.
func (t *turn) runAuxiliaryPrompt(ctx context.Context, modelInfo model.Info, task, text string) (string, error) {
	reply, err := t.callModel(ctx, model.Request{Model: modelInfo, System: task, Messages: []model.Message{{Text: text}}, IsAuxiliary: true}, nil)
	if reply.Text = strings.TrimSpace(reply.Text); err == nil && (reply.Text == "" || reply.Stop == model.Refused) {
		err = apierror.New(providers.ModelRefused, "the model gave no summary")
	}
	return reply.Text, err
}

func (t *turn) requestReply(ctx context.Context) (chatUpdate, error) {
	request := model.Request{Model: t.prefix.Model, System: t.prefix.System}
	for _, tool := range t.prefix.Tools {
		request.Tools = append(request.Tools, tool.Tool)
	}
	err := t.DB.View(func(tx *kv.Tx) error {
		chat, err := getChat(tx, t.chat.key())
		request.Messages = chat.buildModelMessages(tx, t.prefix.Summary, chat.MessageCount)
		return err
	})
	if err != nil {
		return nil, err
	}
	live := t.live.startStream(t.chat.ID)
	reply, err := t.callModel(ctx, request, live)
	if isRetryable(err) {
		live.setRetryReason(rewordProviderError(apierror.ToPublic(err).Message) + ". Trying again…")
	}
	return func(tx *kv.Tx, chat *Chat) error {
		tx.AfterCommit(func() { t.live.clearStream(chat.ID) })
		t.storeReply(tx, chat, reply)
		return nil
	}, err
}

func (t *turn) storeReply(tx *kv.Tx, chat *Chat, reply model.Reply) {
	m := Message{
		Role: Assistant, Text: reply.Text, Thinking: reply.Thinking, Model: t.prefix.Model.ID, Usage: reply.Usage,
		Blocks: reply.Blocks, Epoch: chat.History.Epoch,
	}
	for _, call := range reply.Calls {
		m.Calls = append(m.Calls, Call{
			ID: call.ID, Tool: call.Tool, Input: call.Input, IsMalformed: call.IsMalformed, State: Pending,
			Title: call.Tool, Intent: toSingleLine(gjson.GetBytes(call.Input, intentField).Str, 500),
		})
	}
	turn, hasContent := chat.Turn, m.Text != "" || len(m.Calls) > 0
	if hasContent {
		t.appendMessage(tx, chat, m)
		turn.Compacted = false
	}
	if reply.Usage.Input > 0 {
		chat.ContextTokens = reply.Usage.Input + reply.Usage.Output
	}
	if turn.Phase = phaseDone; len(m.Calls) > 0 {
		turn.Phase, turn.NextCall, turn.CallCount = phaseToolCalls, CallIndex{Message: chat.MessageCount}, len(m.Calls)
	}
	switch reply.Stop {
	case model.Refused:
		t.addErrorNotice(tx, chat, apierror.New(providers.ModelRefused, "the model declined to continue").WithHint("Rephrase the request, or choose another model."))
	case model.MaxTokens, model.WindowFull:
		t.requestContinuation(tx, chat, reply.Stop)
	case model.Paused:
		if turn.Phase == phaseDone {
			turn.Phase = phaseReply
		}
	default:
		if turn.ContinuationCount = 0; !hasContent && chat.History.LastReply < turn.FirstMessage {
			t.addErrorNotice(tx, chat, apierror.New(provider.ProviderError, "the model's reply was empty"))
		} else if turn.Phase == phaseDone && !chat.HasFinalTitle {
			turn.Phase = phaseTitle
		}
	}
}

// requestContinuation asks the model to continue a truncated reply.
func (t *turn) requestContinuation(tx *kv.Tx, chat *Chat, stop model.StopReason) {
	if stop == model.WindowFull {
		chat.ContextTokens = max(chat.ContextTokens, chat.ContextWindow)
	}
	if chat.Turn.ContinuationCount++; chat.Turn.Phase == phaseDone && chat.Turn.ContinuationCount > maxContinuations {
		t.addErrorNotice(tx, chat, apierror.New(providers.OutputTruncated, "the model's reply was truncated %d times in a row", chat.Turn.ContinuationCount).WithHint("Ask for less at a time."))
		return
	}
	t.appendOrQueue(tx, chat, Message{Role: Note, Hidden: true, Text: "Your reply ran out of room, and a tool call that was unfinished did not run. Go on from there, in smaller pieces."})
	if chat.Turn.Phase == phaseDone {
		chat.Turn.Phase = phaseReply
	}
}

func (t *turn) addErrorNotice(tx *kv.Tx, chat *Chat, problem *apierror.Error) {
	t.appendMessage(tx, chat, Message{Role: Notice, Text: problem.Message, Error: problem})
}

func (t *turn) generateTitle(ctx context.Context) (chatUpdate, error) {
	firstMessage, err := kv.Read(t.DB, func(tx *kv.Tx) (string, error) {
		for _, m := range messages.Scan(tx, t.chat.key()) {
			if m.Role == Person {
				return m.Text, nil
			}
		}
		return "", nil
	})
	if err != nil {
		return nil, err
	}
	title, err := t.runAuxiliaryPrompt(ctx, t.prefix.SmallModel, "Write a title of two to six words for this conversation, in its own language. Reply with the title alone.",
		"Request: "+truncate(firstMessage, 2000)+"\n\nAnswer: "+t.chat.Preview)
	return func(_ *kv.Tx, chat *Chat) error {
		if title = strings.Trim(toSingleLine(title, 80), `"*#“” .`); !chat.HasFinalTitle && title != "" {
			chat.Title = title
		}
		chat.HasFinalTitle, chat.Turn.Phase = true, phaseDone
		return nil
	}, err
}
