package agent

import (
	"encoding/json"
	"slices"

	"croft/agent/model"
	"croft/internal/apierror"
	"croft/internal/instant"
	"croft/kv"
	"croft/oauth/account"
)

// Role identifies a message's sender or purpose.
type Role string

// The roles. Notice and Summary messages are not sent to the model.
const (
	Person    Role = "user"
	Assistant Role = "assistant"
	// Note is a message from Croft to the model, for example about a revert.
	Note Role = "note"
	// Instructions is the text of the skill named in Message.Name.
	Instructions Role = "skill"
	// Notice is a message from Croft to the person. Message.Error is set if it reports a failure.
	Notice Role = "notice"
	// Summary marks a compaction, and holds the summary that replaces the earlier messages.
	Summary Role = "summary"
)

var roles = []Role{Person, Assistant, Note, Instructions, Notice, Summary}

// Message is one entry of a conversation. Its JSON encoding is one line of an export.
type Message struct {
	Number int             `json:"n"`
	Role   Role            `json:"role"`
	At     instant.Instant `json:"at"`
	// Turn is the number of the first message of its turn.
	Turn        int             `json:"turn,omitempty"`
	Text        string          `json:"text,omitempty"`
	Name        string          `json:"name,omitempty"`
	Attachments []Blob          `json:"attachments,omitempty"`
	Error       *apierror.Error `json:"error,omitempty"`
	// Hidden marks a note that is not displayed to the person.
	Hidden bool `json:"routine,omitempty"`
	// Withheld excludes a message that the model rejected from later requests. For a reply, it excludes only the media in its
	// tool results.
	Withheld bool `json:"withheld,omitempty"`

	Model       string      `json:"model,omitempty"`
	Thinking    string      `json:"thinking,omitempty"`
	Usage       model.Usage `json:"usage,omitzero"`
	Interrupted bool        `json:"interrupted,omitempty"`
	// Calls are stored in their own table, because each is updated separately.
	Calls     []Call `cbor:"-" json:"calls,omitempty"`
	CallCount int    `cbor:"call_count,omitempty" json:"-"`
	// Blocks are the reply's raw content blocks. They are valid only in the history epoch Epoch.
	Blocks []json.RawMessage `cbor:"blocks,omitempty" json:"-"`
	Epoch  int               `cbor:"epoch,omitempty" json:"-"`
}

// CallIndex identifies a call by its message's number and its index in that message.
type CallIndex struct {
	Message int `cbor:"Message"`
	Index   int `cbor:"Index"`
}

// State is the state of a tool call.
type State string

// The states of a call.
const (
	Pending     State = "pending"
	Asking      State = "asking"
	Allowed     State = "allowed"
	Running     State = "running"
	Summarizing State = "digesting" // its large result is being summarized
	Done        State = "done"
	Failed      State = "failed"
	Denied      State = "denied"
	InDoubt     State = "in_doubt"
	Stopped     State = "stopped"
)

// IsFinal reports whether the call has its result.
func (s State) IsFinal() bool {
	return slices.Contains([]State{Done, Failed, Denied, InDoubt, Stopped}, s)
}

// Call is one tool call.
type Call struct {
	CallIndex   `cbor:"place" json:"-"`
	ID          string          `cbor:"id" json:"-"`
	Tool        string          `json:"tool"`
	Input       json.RawMessage `json:"input"`
	IsMalformed bool            `cbor:"garbled,omitempty" json:"-"`
	State       State           `json:"state"`
	// Title describes the call. Intent is the model's stated reason for it.
	Title  string `json:"title,omitempty"`
	Intent string `json:"intent,omitempty"`
	Writes bool   `json:"writes,omitempty"`
	// Reason explains why it needs approval. Rule is what the answer Always would store, if anything.
	Reason string `cbor:"reason,omitempty" json:"-"`
	Rule   Rule   `cbor:"rule,omitzero" json:"-"`
	// Result is sent to the model. If the result was too large for that, FullResult holds all of it.
	Result     string `json:"result,omitempty"`
	FullResult Blob   `json:"whole,omitzero"`
	Media      []Blob `json:"media,omitempty"`
	// FinalState is the state that follows Summarizing.
	FinalState State `cbor:"after,omitempty" json:"-"`
	// Changes were made in Directory. Until the call has finished, they are the proposed changes.
	Changes   []Change `json:"changes,omitempty"`
	Directory string   `cbor:"folder,omitempty" json:"-"`
}

var (
	messages = kv.NewWorkspaceTable[Message]("chat_messages")
	calls    = kv.NewWorkspaceTable[Call]("chat_calls")
)

func (r Ref) messageKey(n int) kv.Key { return r.key().Int(int64(max(n, 0))) }
func (r Ref) callKey(index CallIndex) kv.Key {
	return r.messageKey(index.Message).Int(int64(max(index.Index, 0)))
}
func (r Ref) putCall(tx *kv.Tx, call Call) { calls.Put(tx, r.callKey(call.CallIndex), call) }

func (r Ref) withCalls(tx *kv.Tx, m Message) Message {
	if m.CallCount > 0 {
		m.Calls = calls.ListRows(tx, r.messageKey(m.Number))
	}
	return m
}

// listMessagesFrom returns the messages from number first to the end.
func (r Ref) listMessagesFrom(tx *kv.Tx, first int) (all []Message) {
	for _, m := range messages.ScanFrom(tx, r.key(), r.messageKey(first)) {
		all = append(all, r.withCalls(tx, m))
	}
	return all
}

// ListMessages returns the messages numbered first to last, in order.
func ListMessages(tx *kv.Tx, access account.Access, id string, first, last int) (all []Message, err error) {
	chat, err := Find(tx, access, id)
	if err != nil {
		return nil, err
	}
	for _, m := range messages.ScanFrom(tx, chat.key(), chat.messageKey(first)) {
		if m.Number > last {
			break
		}
		all = append(all, chat.withCalls(tx, m))
	}
	return all, nil
}

// FindCall returns one call of one of the caller's chats.
func FindCall(tx *kv.Tx, access account.Access, id string, index CallIndex) (Call, error) {
	chat, err := Find(tx, access, id)
	if err != nil {
		return Call{}, err
	}
	call, found := calls.Get(tx, chat.callKey(index))
	if !found {
		return call, apierror.NewNotFound()
	}
	return call, nil
}

// appendMessage appends m to the chat. Messages before the model's last reply are immutable.
func (s *Service) appendMessage(tx *kv.Tx, chat *Chat, m Message) {
	chat.MessageCount++
	m.Number, m.CallCount, chat.UpdatedAt = chat.MessageCount, len(m.Calls), s.now()
	if m.At == 0 {
		m.At = s.now()
	}
	if chat.Turn != nil {
		m.Turn = chat.Turn.FirstMessage
	}
	for i, call := range m.Calls {
		call.CallIndex = CallIndex{m.Number, i}
		chat.putCall(tx, call)
		chat.ContextTokens += estimateTokens(len(call.Input) + len(call.Result))
	}
	messages.Put(tx, chat.messageKey(m.Number), m)
	if m.Role == Assistant {
		chat.History.LastReply = m.Number
	}
	if m.Role != Notice && m.Role != Summary {
		chat.ContextTokens += estimateTokens(len(m.Text)) + estimateBlobTokens(m.Attachments)
	}
	if (m.Role == Person || m.Role == Assistant || m.Error != nil) && m.Text != "" {
		chat.Preview = toSingleLine(m.Text, 160)
	}
}

// estimateTokens approximates a token count until the model's next reply reports the real one.
func estimateTokens(bytes int) int { return bytes / 4 }

func estimateBlobTokens(files []Blob) (tokens int) {
	const tokensPerMedia = 1600
	for _, file := range files {
		if file.IsText() {
			tokens += estimateTokens(file.Size)
		} else {
			tokens += tokensPerMedia
		}
	}
	return tokens
}
