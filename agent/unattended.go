package agent

import (
	"context"
	"strings"

	"croft/internal/apierror"
	"croft/kv"
	"croft/oauth/account"
)

// RunUnattended runs one turn in a new chat and returns the model's final text. Writes that need approval are denied. If ctx
// is cancelled first, the turn is stopped.
func (s *Service) RunUnattended(ctx context.Context, access account.Access, setup Setup, prompt string) (answer string, err error) {
	watch := s.DB.Watch(access.Workspace())
	defer watch.Close()
	chat, err := s.createAndSend(access, setup, MessageInput{Text: prompt}, true)
	for err == nil && chat.Turn != nil {
		select {
		case <-watch.C:
			chat, err = kv.Read(s.DB, func(tx *kv.Tx) (Chat, error) { return getChat(tx, chat.key()) })
		case <-s.Engine.Stopping():
			err = apierror.New(apierror.Conflict, "the server is stopping; the turn continues after the restart, and its answer will be in the inbox")
		case <-ctx.Done():
			_ = s.Stop(access, chat.ID.String()) // the caller is gone, so an error cannot be reported
			err = ctx.Err()
		}
	}
	if err != nil {
		return "", err
	}
	return kv.Read(s.DB, func(tx *kv.Tx) (string, error) { return extractAnswer(chat.listMessagesFrom(tx, 1)) })
}

// extractAnswer concatenates the replies after the last tool call, because a truncated reply continues in the next.
func extractAnswer(chatMessages []Message) (string, error) {
	var answer strings.Builder
	for _, m := range chatMessages {
		switch {
		case m.Error != nil:
			return "", m.Error
		case m.Role == Notice:
			return "", apierror.New(apierror.Conflict, "the turn was stopped")
		case len(m.Calls) > 0:
			answer.Reset()
		case m.Role == Assistant:
			answer.WriteString(m.Text)
		}
	}
	return answer.String(), nil
}
