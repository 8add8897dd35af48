package agent

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"unicode"

	"github.com/google/uuid"

	"croft/internal/apierror"
	"croft/internal/limits"
	"croft/kv"
	"croft/oauth/account"
)

// MessageInput is a message from a person. Text may be a command: "/skill NAME [message]" or "/theme NAME|JSON|reset".
type MessageInput struct {
	Text  string
	Files []File
}

// QueuedMessage is a message that waits for the current turn to end.
type QueuedMessage struct {
	ID uuid.UUID `cbor:"ID"`
	Message
	// Returned means that the turn was stopped. The message is not sent, and stays queued until its author withdraws it.
	Returned bool `cbor:"returned,omitempty"`
}

var queue = kv.NewWorkspaceTable[QueuedMessage]("chat_queue")

const maxQueued = 50

func (in MessageInput) validate() (MessageInput, error) {
	checked, size := MessageInput{Text: strings.TrimSpace(strings.ToValidUTF8(strings.ReplaceAll(in.Text, "\r\n", "\n"), "\uFFFD"))}, 0
	switch {
	case checked.Text == "" && len(in.Files) == 0:
		return in, apierror.Invalid("the message is empty")
	case len(checked.Text) > MaxTextBytes:
		return in, apierror.Limit("the message has %d bytes, past the limit of %d MB", len(checked.Text), MaxTextBytes/limits.MB)
	case len(in.Files) > MaxAttachments:
		return in, apierror.Limit("a message can have at most %d attachments, got %d", MaxAttachments, len(in.Files))
	}
	for _, file := range in.Files {
		if size += len(file.Data); size > MaxAttachedBytes {
			return in, apierror.Limit("the attachments are past the limit of %d MB together", MaxAttachedBytes/limits.MB)
		}
		file, err := checkAttachment(file)
		if err != nil {
			return in, err
		}
		checked.Files = append(checked.Files, file)
	}
	return checked, nil
}

// Send starts a turn, or queues the message if one is in progress. The message is durable when Send returns.
func (s *Service) Send(access account.Access, id string, input MessageInput) error {
	input, err := input.validate()
	if err != nil {
		return err
	}
	return s.updateChat(access, id, func(tx *kv.Tx, chat *Chat) error { return s.send(tx, chat, input) })
}

// CreateAndSend creates a chat and sends its first message in one transaction.
func (s *Service) CreateAndSend(access account.Access, setup Setup, input MessageInput) (Chat, error) {
	return s.createAndSend(access, setup, input, false)
}

func (s *Service) createAndSend(access account.Access, setup Setup, input MessageInput, unattended bool) (chat Chat, err error) {
	if setup, err = s.checkSetup(access, setup); err != nil {
		return chat, err
	}
	if input, err = input.validate(); err != nil {
		return chat, err
	}
	return kv.Write(s.DB, func(tx *kv.Tx) (Chat, error) {
		chat := s.newChat(tx, access.Workspace(), access.Actor().Person, setup)
		err := s.send(tx, &chat, input)
		if chat.Turn != nil {
			chat.Turn.Unattended = unattended
		}
		chats.Put(tx, chat.key(), chat)
		return chat, err
	})
}

func cutFirstWord(text string) (word, rest string) {
	if end := strings.IndexFunc(text, unicode.IsSpace); end >= 0 {
		return text[:end], strings.TrimSpace(text[end:])
	}
	return text, ""
}

func (s *Service) send(tx *kv.Tx, chat *Chat, input MessageInput) (err error) {
	switch command, rest := cutFirstWord(input.Text); command {
	case "/theme":
		input.Text = ""
		chat.Theme, err = parseTheme(rest)
	case "/skill":
		var name string
		name, input.Text = cutFirstWord(rest)
		err = s.loadSkill(tx, chat, name)
	}
	if err != nil || input.Text == "" && len(input.Files) == 0 {
		return err
	}
	tx.RequireSpace(chat.Workspace)
	m := Message{Role: Person, Text: input.Text}
	for _, file := range input.Files {
		m.Attachments = append(m.Attachments, chat.storeBlob(tx, file))
	}
	if chat.Turn == nil {
		s.startTurn(tx, chat, m)
		return nil
	}
	if len(queue.ListRows(tx, chat.key())) >= maxQueued {
		return apierror.Limit("the chat's queue is at the limit of %d messages", maxQueued)
	}
	s.appendOrQueue(tx, chat, m)
	return nil
}

// appendOrQueue queues m during a turn. Appended while the model streams, m would precede a reply generated without it.
func (s *Service) appendOrQueue(tx *kv.Tx, chat *Chat, m Message) {
	if chat.Turn == nil {
		s.appendMessage(tx, chat, m)
		return
	}
	queued := QueuedMessage{ID: kv.NewID(), Message: m}
	queue.Put(tx, chat.key().ID(queued.ID), queued)
}

// dequeue removes and returns the person's queued messages if fromPerson is true, and all the others if not.
func (c *Chat) dequeue(tx *kv.Tx, fromPerson bool) (dequeued []Message) {
	for _, queued := range queue.ListRows(tx, c.key()) {
		if (queued.Role == Person) == fromPerson && !queued.Returned {
			queue.Delete(tx, c.key().ID(queued.ID))
			dequeued = append(dequeued, queued.Message)
		}
	}
	return dequeued
}

func (s *Service) startTurn(tx *kv.Tx, chat *Chat, initialMessages ...Message) {
	runInput, _ := json.Marshal(chat.Ref) // marshalling UUIDs cannot fail
	chat.Turn = &Turn{Run: s.Engine.StartDriverRun(tx, s.Turns(), chat.Workspace, runInput).ID, FirstMessage: chat.MessageCount + 1, Mode: chat.Mode}
	chat.Archived = false
	chat.setStatus(tx, InProgress)
	s.addPendingNotes(tx, chat)
	for _, m := range initialMessages {
		s.appendMessage(tx, chat, m)
		if m.Role == Person {
			chat.Title = cmp.Or(chat.Title, toSingleLine(m.Text, 60))
		}
	}
}

// ListQueuedMessages returns the person's queued messages, including returned ones.
func ListQueuedMessages(tx *kv.Tx, access account.Access, id string) ([]QueuedMessage, error) {
	chat, err := Find(tx, access, id)
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(queue.ListRows(tx, chat.key()), func(queued QueuedMessage) bool { return queued.Role != Person }), nil
}

// Withdraw deletes a queued message.
func (s *Service) Withdraw(access account.Access, id string, queued uuid.UUID) error {
	return s.updateChat(access, id, func(tx *kv.Tx, chat *Chat) error {
		if !queue.Has(tx, chat.key().ID(queued)) {
			return apierror.New(apierror.Conflict, "that message has been sent already")
		}
		queue.Delete(tx, chat.key().ID(queued))
		return nil
	})
}

// Retry starts a turn that continues one that failed or was stopped.
func (s *Service) Retry(access account.Access, id string) error {
	return s.updateChat(access, id, func(tx *kv.Tx, chat *Chat) error {
		if chat.Turn != nil || chat.MessageCount == 0 {
			return apierror.New(apierror.Conflict, "there is no turn to try again")
		}
		chat.updateWithheld(tx, func(Message) bool { return false })
		s.startTurn(tx, chat, Message{Role: Note, Hidden: true, Text: "The last turn did not finish. Go on with what the person asked."})
		return nil
	})
}
