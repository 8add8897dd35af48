package agent

import (
	"slices"

	"croft/internal/apierror"
	"croft/kv"
	"croft/oauth/account"
)

// Mode determines which calls run without approval.
type Mode string

// The modes.
const (
	Safe     Mode = "safe"
	Ask      Mode = "ask"
	AllowAll Mode = "allow-all"
)

// Modes lists the modes, strictest first.
var Modes = []Mode{Safe, Ask, AllowAll}

var modeNotes = map[Mode]string{
	Safe:     "The mode is safe: you can read, and every write is refused. Say what you would change.",
	Ask:      "The mode is ask: the person is asked before each write.",
	AllowAll: "The mode is allow-all: writes run without a question.",
}

func (m Mode) validate() error {
	if !slices.Contains(Modes, m) {
		return apierror.Invalid("mode must be safe, ask or allow-all, got %.40q", m)
	}
	return nil
}

// SetMode changes the chat's mode. It affects a turn in progress only if the new mode is stricter.
func (s *Service) SetMode(access account.Access, id string, mode Mode) error {
	if err := mode.validate(); err != nil {
		return err
	}
	return s.updateChat(access, id, func(tx *kv.Tx, chat *Chat) error {
		if chat.Mode = mode; chat.Turn == nil || slices.Index(Modes, mode) >= slices.Index(Modes, chat.Turn.Mode) {
			return nil
		}
		if chat.Turn.Mode = mode; chat.Turn.AwaitingApproval {
			return s.applyAnswer(tx, chat, Deny)
		}
		return nil
	})
}

// Rule permanently allows one kind of write in all of a person's chats in a workspace.
type Rule struct {
	// Source is a directory path, a connection alias, or empty for Croft's own tools.
	Source string `cbor:"Source"`
	// Name is a tool name, a method name, or a command prefix.
	Name string `cbor:"Name"`
}

var rules = kv.NewWorkspaceTable[Rule]("chat_rules")

func (r Rule) key(owner kv.Key) kv.Key { return owner.Text(r.Source).Text(r.Name) }
func (r Ref) ownerKey() kv.Key         { return kv.ID(r.Workspace).ID(r.Author) }

// ListRules returns the caller's rules.
func ListRules(tx *kv.Tx, access account.Access) ([]Rule, error) {
	owner, err := getOwnerKey(access)
	if err != nil {
		return nil, err
	}
	return rules.ListRows(tx, owner), nil
}

// DeleteRule deletes a rule, so that matching calls need approval again.
func (s *Service) DeleteRule(access account.Access, rule Rule) error {
	owner, err := getOwnerKey(access)
	if err != nil {
		return err
	}
	return s.DB.Update(func(tx *kv.Tx) error { rules.Delete(tx, rule.key(owner)); return nil })
}

// checkPermission returns Allowed, Denied or Asking, and records the reason in call.
func (c *Chat) checkPermission(tx *kv.Tx, call *Call) State {
	turn := c.Turn
	isRepeat := slices.Contains(c.InDoubtFingerprints, call.computeFingerprint())
	switch {
	case !call.Writes:
		return Allowed
	case turn.Mode == Safe:
		call.Result = "Refused: the chat is in safe mode, where nothing can be changed. " + call.Reason
		return Denied
	case call.State == Allowed:
		return Allowed
	case !isRepeat && (turn.Mode == AllowAll || turn.WritesGranted || call.Rule.Name != "" && rules.Has(tx, call.Rule.key(c.ownerKey()))):
		return Allowed
	case turn.Unattended:
		call.Result = "Refused: this needs the person's permission, and a script runs this turn, so nobody can be asked."
		return Denied
	case isRepeat:
		call.Reason, call.Rule = "The same call may have happened already.", Rule{}
	}
	return Asking
}

// Choice is the answer to an approval request.
type Choice string

// The choices.
const (
	Once    Choice = "once"
	ForTurn Choice = "turn"
	Always  Choice = "always"
	Deny    Choice = "deny"
)

const permissionHook = "permission"

var errNotAwaitingApproval = apierror.New(apierror.Conflict, "that question is no longer open")

// Answer answers the approval request for the call at index. A second answer returns a conflict.
func (s *Service) Answer(access account.Access, id string, index CallIndex, choice Choice) error {
	return s.updateChat(access, id, func(tx *kv.Tx, chat *Chat) error {
		if chat.Turn == nil || !chat.Turn.AwaitingApproval || chat.Turn.NextCall != index {
			return errNotAwaitingApproval
		}
		return s.applyAnswer(tx, chat, choice)
	})
}

func (s *Service) applyAnswer(tx *kv.Tx, chat *Chat, choice Choice) error {
	call := chat.getNextCall(tx)
	call.State, chat.Turn.AwaitingApproval = Allowed, false
	switch {
	case choice == Once:
	case choice == ForTurn:
		chat.Turn.WritesGranted = true
	case choice == Always && call.Rule.Name != "":
		rules.Put(tx, call.Rule.key(chat.ownerKey()), call.Rule)
	case choice == Deny:
		call.State, call.Result = Denied, "The person refused this call."
	default:
		return apierror.Invalid("choice must be once, turn, deny or, if a rule covers the call, always; got %.40q", choice)
	}
	if call.State == Allowed {
		allowed := call.computeFingerprint()
		chat.InDoubtFingerprints = slices.DeleteFunc(chat.InDoubtFingerprints, func(fingerprint string) bool { return fingerprint == allowed })
	}
	chat.saveNextCall(tx, call)
	if !s.Engine.AnswerDriverHook(tx, chat.getRunRef(), permissionHook) {
		return errNotAwaitingApproval
	}
	return nil
}
