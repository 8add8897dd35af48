package agent

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/google/uuid"

	"croft/agent/model"
	"croft/internal/apierror"
	"croft/internal/instant"
	"croft/kv"
	"croft/oauth/account"
	"croft/runtime/store"
)

// Ref identifies a chat. Every key includes Author, so a lookup cannot return another person's chat.
type Ref struct {
	Workspace uuid.UUID `cbor:"Workspace"`
	Author    uuid.UUID `cbor:"Author"`
	ID        uuid.UUID `cbor:"ID"`
}

func (r Ref) key() kv.Key { return kv.ID(r.Workspace).ID(r.Author).ID(r.ID) }

// Setup is a chat's configuration.
type Setup struct {
	Mode    Mode        `cbor:"Mode"`
	Model   ModelChoice `cbor:"Model"`
	Sources []Source    `cbor:"Sources"`
}

// Chat is a conversation's summary row. Its messages and calls are in separate tables.
type Chat struct {
	Ref
	Setup
	Title string `cbor:"Title"`
	// HasFinalTitle means that the title will not be generated again. Preview is the start of the latest message.
	HasFinalTitle bool   `cbor:"Named"`
	Preview       string `cbor:"Preview"`
	// Status is the id of one of the workspace's statuses.
	Status    string          `cbor:"Status"`
	Flagged   bool            `cbor:"Flagged"`
	Archived  bool            `cbor:"Archived"`
	Unread    bool            `cbor:"Unread"`
	Theme     json.RawMessage `cbor:"Theme,omitempty"`
	CreatedAt instant.Instant `cbor:"CreatedAt"`
	UpdatedAt instant.Instant `cbor:"UpdatedAt"`
	// MessageCount is also the number of the last message.
	MessageCount int         `cbor:"Messages"`
	Usage        model.Usage `cbor:"Usage"`
	// ContextTokens estimates how many tokens of the model's ContextWindow are in use.
	ContextTokens int `cbor:"Context"`
	ContextWindow int `cbor:"Window"`
	// Turn is nil unless a turn is in progress.
	Turn    *Turn   `cbor:"Turn"`
	History history `cbor:"History"`
	// InDoubtFingerprints identifies the calls whose outcome is unknown. Repeating one requires the author's approval.
	InDoubtFingerprints []string `cbor:"Doubts"`
	// RevertCount lets a page detect reverts, the only updates to a finished call.
	RevertCount int `cbor:"Reverts"`
}

// Turn is the state of a turn in progress.
type Turn struct {
	Run uuid.UUID `cbor:"Run"`
	// FirstMessage is the number of the turn's first message.
	FirstMessage int  `cbor:"First"`
	Mode         Mode `cbor:"Mode"`
	// AwaitingApproval means that a call is waiting for the author's approval.
	AwaitingApproval bool `cbor:"Asking"`
	Stopping         bool `cbor:"Stopping"`
	// WritesGranted allows all writes for the rest of the turn. Unattended denies the writes that would need approval.
	WritesGranted bool `cbor:"Granted"`
	Unattended    bool `cbor:"Unattended"`

	Phase phase `cbor:"Phase"`
	// NextCall is the call to process next, and CallCount the number of calls in its message.
	NextCall  CallIndex `cbor:"Next"`
	CallCount int       `cbor:"Calls"`
	// LastHandledStep is the number of the last step whose failure was handled.
	LastHandledStep int `cbor:"Handled"`
	// ReplyCount counts model calls, and ContinuationCount the consecutive ones that follow a truncated reply.
	ReplyCount        int `cbor:"Replies"`
	ContinuationCount int `cbor:"Nudges"`
	// Compacted means that the model has not replied since the last compaction.
	Compacted bool `cbor:"Compacted"`
	// DroppedThinking means that earlier thinking blocks were dropped because the server rejected them. That happens once per
	// turn.
	DroppedThinking bool `cbor:"Rethought"`
}

var chats = kv.NewWorkspaceTable[Chat]("chats")

func (c *Chat) getRunRef() store.Ref { return store.Ref{Workspace: c.Workspace, ID: c.Turn.Run} }

// getOwnerKey returns the key prefix of the caller's rows, or an error unless the caller is a signed-in person.
func getOwnerKey(access account.Access) (kv.Key, error) {
	return kv.ID(access.Workspace()).ID(access.Actor().Person), access.Identity().RequireInteractive()
}

// Find returns one of the caller's chats, or a not_found error.
func Find(tx *kv.Tx, access account.Access, id string) (Chat, error) {
	prefix, err := getOwnerKey(access)
	if err != nil {
		return Chat{}, err
	}
	parsed, _ := uuid.Parse(id) // a malformed id is not found
	return getChat(tx, prefix.ID(parsed))
}

func getChat(tx *kv.Tx, key kv.Key) (Chat, error) {
	chat, found := chats.Get(tx, key)
	if !found {
		return chat, apierror.NewNotFound()
	}
	return chat, nil
}

// List returns the caller's chats, most recently updated first.
func List(tx *kv.Tx, access account.Access) ([]Chat, error) {
	prefix, err := getOwnerKey(access)
	if err != nil {
		return nil, err
	}
	all := chats.ListRows(tx, prefix)
	slices.Reverse(all)
	slices.SortStableFunc(all, func(a, b Chat) int { return cmp.Compare(b.UpdatedAt, a.UpdatedAt) })
	return all, nil
}

// Create creates an empty chat. The zero Setup means ask mode with the workspace's default model.
func (s *Service) Create(access account.Access, setup Setup) (Chat, error) {
	setup, err := s.checkSetup(access, setup)
	if err != nil {
		return Chat{}, err
	}
	return kv.Write(s.DB, func(tx *kv.Tx) (Chat, error) {
		chat := s.newChat(tx, access.Workspace(), access.Actor().Person, setup)
		chats.Put(tx, chat.key(), chat)
		return chat, nil
	})
}

func (s *Service) newChat(tx *kv.Tx, workspace, author uuid.UUID, setup Setup) Chat {
	return Chat{
		Ref: Ref{workspace, author, kv.NewID()}, Setup: setup, Status: loadSettings(tx, workspace).Statuses[0].ID,
		CreatedAt: s.now(), UpdatedAt: s.now(),
	}
}

func (s *Service) checkSetup(access account.Access, setup Setup) (Setup, error) {
	if _, err := getOwnerKey(access); err != nil {
		return setup, err
	}
	checked := Setup{Mode: cmp.Or(setup.Mode, Ask), Model: setup.Model}
	for _, source := range setup.Sources {
		source, err := s.checkSource(access, source)
		if err = cmp.Or(err, checked.attach(source)); err != nil {
			return setup, err
		}
	}
	return checked, checked.Mode.validate()
}

// updateChat applies edit to one of the caller's chats in a transaction.
func (s *Service) updateChat(access account.Access, id string, edit func(*kv.Tx, *Chat) error) error {
	return s.DB.Update(func(tx *kv.Tx) error {
		chat, err := Find(tx, access, id)
		if err != nil {
			return err
		}
		if err = edit(tx, &chat); err == nil {
			chats.Put(tx, chat.key(), chat)
		}
		return err
	})
}

// Labels are the chat fields shown in the inbox. A nil field is left unchanged.
type Labels struct {
	Title, Status             *string
	Flagged, Archived, Unread *bool
}

const maxTitleBytes = 200

// SetLabels updates a chat's title, status and flags.
func (s *Service) SetLabels(access account.Access, id string, labels Labels) error {
	return s.updateChat(access, id, func(tx *kv.Tx, chat *Chat) error {
		if labels.Title != nil {
			if chat.Title, chat.HasFinalTitle = toSingleLine(*labels.Title, maxTitleBytes), true; chat.Title == "" {
				return apierror.Invalid("title must not be empty")
			}
		}
		if labels.Status != nil && !chat.setStatus(tx, *labels.Status) {
			return apierror.Invalid("this workspace has no status %.60q", *labels.Status)
		}
		chat.Flagged = *cmp.Or(labels.Flagged, &chat.Flagged)
		chat.Archived = *cmp.Or(labels.Archived, &chat.Archived)
		chat.Unread = *cmp.Or(labels.Unread, &chat.Unread)
		return nil
	})
}

func (c *Chat) setStatus(tx *kv.Tx, id string) (exists bool) {
	if exists = loadSettings(tx, c.Workspace).GetStatus(id).ID == id; exists {
		c.Status = id
	}
	return exists
}

// Delete stops a chat's turn, and deletes the chat with its messages and blobs.
func (s *Service) Delete(access account.Access, id string) error {
	return s.DB.Update(func(tx *kv.Tx) error {
		chat, err := Find(tx, access, id)
		if err == nil {
			s.deleteChat(tx, chat)
		}
		return err
	})
}

func (s *Service) deleteChat(tx *kv.Tx, chat Chat) {
	s.stop(tx, &chat)
	tx.AfterCommit(func() { s.live.clearStream(chat.ID) })
	for _, table := range []interface{ DeletePrefix(*kv.Tx, kv.Key) }{chats, messages, calls, queue, blobs, prefixes} {
		table.DeletePrefix(tx, chat.key())
	}
}

// DeletePersonData deletes a person's chats, schedules and rules in a workspace, when their account is deleted.
func (s *Service) DeletePersonData(tx *kv.Tx, workspace, person uuid.UUID) (hadChats bool) {
	prefix := kv.ID(workspace).ID(person)
	hadChats = chats.HasPrefix(tx, prefix)
	for _, chat := range chats.ListRows(tx, prefix) {
		s.deleteChat(tx, chat)
	}
	for _, schedule := range schedules.ListRows(tx, kv.ID(workspace)) {
		if schedule.Author == person {
			removeSchedule(tx, schedule)
		}
	}
	rules.DeletePrefix(tx, prefix)
	return hadChats
}

// toSingleLine collapses the whitespace in text and truncates it to maxBytes.
func toSingleLine(text string, maxBytes int) string {
	return truncate(strings.Join(strings.Fields(truncate(text, 4*maxBytes)), " "), maxBytes)
}

func truncate(text string, maxBytes int) string {
	if len(text) <= maxBytes {
		return text
	}
	return strings.ToValidUTF8(text[:maxBytes], "") + "…"
}
