package agent

import (
	"context"
	"strings"
	"sync"

	"github.com/google/uuid"

	"croft/agent/model"
	"croft/kv"
	"croft/oauth/account"
)

// PartialReply is the streamed part of a reply. It is not stored, and is empty between replies.
type PartialReply struct {
	Text, Thinking string
	// Tool names the tool call being streamed. RetryReason explains a pause in the stream.
	Tool, RetryReason string
}

// liveTurns holds the in-memory state of turns, by chat id. mu also guards its streams.
type liveTurns struct {
	mu            sync.Mutex
	streams       map[uuid.UUID]*stream
	commands      map[uuid.UUID]context.CancelFunc
	subscriptions map[*Subscription]bool
}

// stream buffers one attempt at a reply. Subscribers no longer see it once it is replaced or cleared.
type stream struct {
	turns             *liveTurns
	chat              uuid.UUID
	text, thinking    strings.Builder
	tool, retryReason string
	redact            func(string) string
}

func newLiveTurns() *liveTurns {
	return &liveTurns{streams: map[uuid.UUID]*stream{}, commands: map[uuid.UUID]context.CancelFunc{}, subscriptions: map[*Subscription]bool{}}
}

// update runs change under the lock, and notifies the chat's subscribers.
func (l *liveTurns) update(chat uuid.UUID, change func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	change()
	for subscription := range l.subscriptions {
		if subscription.chat == chat {
			select {
			case subscription.changed <- struct{}{}:
			default:
			}
		}
	}
}

func (l *liveTurns) startStream(chat uuid.UUID) *stream {
	s := &stream{turns: l, chat: chat, redact: func(text string) string { return text }}
	l.update(chat, func() { l.streams[chat] = s })
	return s
}

func (l *liveTurns) clearStream(chat uuid.UUID) { l.update(chat, func() { delete(l.streams, chat) }) }

// newDeltaHandler returns a callback that appends deltas to s. If s is nil, it discards them.
func (s *stream) newDeltaHandler(redact func(string) string) func(model.Delta) {
	return func(delta model.Delta) {
		if s == nil || delta == (model.Delta{}) {
			return
		}
		s.turns.update(s.chat, func() {
			s.text.WriteString(delta.Text)
			s.thinking.WriteString(delta.Thinking)
			s.tool, s.redact = delta.Tool, redact
		})
	}
}

func (s *stream) setRetryReason(reason string) {
	s.turns.update(s.chat, func() { s.retryReason = reason })
}

func (l *liveTurns) getPartialReply(chat uuid.UUID) PartialReply {
	l.mu.Lock()
	defer l.mu.Unlock()
	s := l.streams[chat]
	if s == nil {
		return PartialReply{}
	}
	return PartialReply{Text: s.redact(s.text.String()), Thinking: s.redact(s.thinking.String()), Tool: s.redact(s.tool), RetryReason: s.retryReason}
}

// withInterrupt returns a context that is cancelled when the chat's turn is stopped.
func (l *liveTurns) withInterrupt(ctx context.Context, chat uuid.UUID) (_ context.Context, done func()) {
	ctx, cancel := context.WithCancel(ctx)
	l.update(chat, func() { l.commands[chat] = cancel })
	return ctx, func() {
		cancel()
		l.update(chat, func() { delete(l.commands, chat) })
	}
}

func (l *liveTurns) interrupt(chat uuid.UUID) {
	l.update(chat, func() {
		if cancel := l.commands[chat]; cancel != nil {
			cancel()
		}
	})
}

// Subscription reports a chat's streamed reply. Watch kv for changes to stored rows.
type Subscription struct {
	// C receives when GetPartialReply may have changed. Notifications are coalesced.
	C       <-chan struct{}
	changed chan struct{}
	chat    uuid.UUID
	turns   *liveTurns
}

// Subscribe subscribes to one of the caller's chats. The caller must call Close.
func (s *Service) Subscribe(access account.Access, id string) (*Subscription, error) {
	chat, err := kv.Read(s.DB, func(tx *kv.Tx) (Chat, error) { return Find(tx, access, id) })
	if err != nil {
		return nil, err
	}
	changed := make(chan struct{}, 1)
	sub := &Subscription{C: changed, changed: changed, chat: chat.ID, turns: s.live}
	s.live.update(chat.ID, func() { s.live.subscriptions[sub] = true })
	return sub, nil
}

// GetPartialReply returns the reply being streamed.
func (sub *Subscription) GetPartialReply() PartialReply { return sub.turns.getPartialReply(sub.chat) }

// Close ends the subscription.
func (sub *Subscription) Close() {
	sub.turns.update(sub.chat, func() { delete(sub.turns.subscriptions, sub) })
}
