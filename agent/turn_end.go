package agent

import (
	"encoding/json"
	"log/slog"
	"regexp"
	"slices"
	"strings"
	"time"

	"croft/agent/model"
	"croft/internal/apierror"
	"croft/kv"
	"croft/oauth/account"
	"croft/runtime/connector/provider"
	"croft/runtime/sandbox"
	"croft/runtime/store"
)

// Ended cleans up after a turn, however it ended, and starts the next turn if a message is queued.
func (s turnDriver) Ended(tx *kv.Tx, _ store.Ref, input json.RawMessage, failure *sandbox.Failure) {
	chat, err := getChatForRun(tx, input)
	if err != nil { // it has been deleted
		return
	}
	if chat.Turn.Phase == phaseToolCalls {
		s.finishOpenCalls(tx, &chat)
	}
	if partial := s.live.getPartialReply(chat.ID); strings.TrimSpace(partial.Text) != "" {
		s.appendMessage(tx, &chat, Message{Role: Assistant, Text: partial.Text, Thinking: partial.Thinking, Interrupted: true})
	}
	tx.AfterCommit(func() { s.live.clearStream(chat.ID) })
	if failure != nil && chat.Turn.Phase != phaseTitle {
		s.appendMessage(tx, &chat, chat.buildFailureNotice(tx, toAPIError(failure)))
	}
	if chat.Unread = !chat.Turn.Stopping; chat.Status == InProgress {
		chat.setStatus(tx, NeedsReview)
	}
	for _, m := range chat.dequeue(tx, false) {
		s.appendMessage(tx, &chat, m)
	}
	chat.Turn = nil
	if queued := chat.dequeue(tx, true); len(queued) > 0 {
		s.startTurn(tx, &chat, queued...)
	}
	chats.Put(tx, chat.key(), chat)
}

// finishOpenCalls gives every call a result, because model APIs reject a tool call without one.
func (s *Service) finishOpenCalls(tx *kv.Tx, chat *Chat) {
	for _, call := range calls.ListRows(tx, chat.messageKey(chat.Turn.NextCall.Message)) {
		if call.State == Summarizing {
			chat.putCall(tx, chat.withResultSummary(tx, call, ""))
		} else if !call.State.IsFinal() {
			if call = call.markInterrupted(); call.State == InDoubt {
				chat.InDoubtFingerprints = append(chat.InDoubtFingerprints, call.computeFingerprint())
			}
			chat.putCall(tx, call)
		}
	}
}

func (c Call) markInterrupted() Call {
	if c.State == Running && c.Writes {
		c.State, c.Result = InDoubt, "The turn ended while this call was in progress, so it may or may not have happened."
		return c
	}
	c.State, c.Result, c.Changes = Stopped, "The turn ended before this call had run.", nil
	return c
}

// providerErrorPattern matches a connection's HTTP error. Its alias prefix is not useful in a chat.
var providerErrorPattern = regexp.MustCompile(`^\S+ answered \d+: (.*?)\.?$`)

func rewordProviderError(message string) string {
	return providerErrorPattern.ReplaceAllString(message, "the model's server said: $1")
}

// buildFailureNotice describes failure. It withholds content that the model rejected, which would otherwise fail every later
// request.
func (c *Chat) buildFailureNotice(tx *kv.Tx, failure *apierror.Error) Message {
	wasBadRequest, answer := isBadRequest(failure), providerErrorPattern.FindStringSubmatch(failure.Message)
	failure.Details, failure.Message = nil, rewordProviderError(failure.Message)
	switch {
	case failure.Code == sandbox.CodeCancelled:
		return Message{Role: Notice, Text: "Stopped."}
	case failure.Code == provider.NeedsReauth && answer != nil:
		failure.Message = "the model's key was refused (" + answer[1] + ")"
		failure.Hint = "Put a working one on the Connections page, and try again."
	case failure.Code == model.CodeTooLong:
		c.updateWithheld(tx, func(m Message) bool { return m.Role == Person || m.Role == Instructions })
		if failure.Message = "this does not fit in the model's context window"; answer != nil {
			failure.Message += " (" + answer[1] + ")"
		}
		failure.Hint = "Your last message is kept here, but the model is no longer shown it. Send less at a time, or choose a larger model and try again."
	case wasBadRequest:
		if c.updateWithheld(tx, func(m Message) bool { return slices.ContainsFunc(m.Attachments, Blob.isMedia) }) {
			failure.Hint = "The model may not take that image or PDF, so it is no longer shown it. Choose another model and try again, or go on without it."
		}
	}
	return Message{Role: Notice, Text: failure.Message, Error: failure}
}

func (b Blob) isMedia() bool { return !b.IsText() }

// updateWithheld sets Withheld from choose on each unanswered message, and reports whether any is withheld. For the last
// reply, only the media in its tool results can be withheld.
func (c *Chat) updateWithheld(tx *kv.Tx, choose func(Message) bool) (anyWithheld bool) {
	for _, m := range c.listMessagesFrom(tx, c.History.LastReply) {
		if m.Role == Assistant {
			var media []Blob
			for _, call := range m.Calls {
				media = append(media, call.Media...)
			}
			m.Withheld = choose(Message{Role: Person, Attachments: media}) && len(media) > 0
		} else {
			m.Withheld = choose(m)
		}
		anyWithheld = anyWithheld || m.Withheld
		messages.Put(tx, c.messageKey(m.Number), m)
	}
	return anyWithheld
}

// stopGracePeriod is how long a write in progress may take to finish after Stop, before it is aborted and in doubt.
const stopGracePeriod = 3 * time.Second

// Stop ends the current turn, and marks the person's queued messages as Returned.
// A command is killed at once, and any other write gets stopGracePeriod.
func (s *Service) Stop(access account.Access, id string) error {
	return s.updateChat(access, id, func(tx *kv.Tx, chat *Chat) error {
		for _, queued := range queue.ListRows(tx, chat.key()) {
			queued.Returned = queued.Role == Person
			queue.Put(tx, chat.key().ID(queued.ID), queued)
		}
		s.stop(tx, chat)
		return nil
	})
}

func (s *Service) stop(tx *kv.Tx, chat *Chat) {
	if chat.Turn == nil {
		return
	}
	chat.Turn.Stopping = true
	run, chatID := chat.getRunRef(), chat.ID
	s.Engine.StopDriverRun(tx, run)
	tx.AfterCommit(func() { s.live.interrupt(chatID) })
	// A filesystem call is never aborted, because its result holds the changes that can be reverted.
	if chat.Turn.Phase != phaseToolCalls || chat.getNextCall(tx).Directory == "" {
		tx.AfterCommit(func() { s.Clock.AfterFunc(stopGracePeriod, func() { s.abortRun(run) }) })
	}
}

// abortRun does nothing if run has ended.
func (s *Service) abortRun(run store.Ref) {
	if err := s.DB.Update(func(tx *kv.Tx) error { s.Engine.AbortDriverRun(tx, run); return nil }); err != nil {
		slog.Warn("stopped turn was not aborted", "run", run.ID, "error", err)
	}
}
