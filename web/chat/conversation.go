package chat

import (
	"slices"

	"croft/agent"
	"croft/agent/diff"
	"croft/internal/apierror"
	"croft/kv"
	"croft/runtime/connector"
	"croft/runtime/connector/provider"
)

const messagesPerPage = 20

// conversation is a snapshot of a chat's latest messages and pending state.
type conversation struct {
	settings agent.Settings
	entries  []messageEntry
	queued   []agent.QueuedMessage
	// pendingCall is the call that awaits permission, and proposedChange is the file change that it would make.
	pendingCall    *agent.Call
	proposedChange *diff.Change
	// failureNotice is the notice with which the last turn failed or was stopped.
	failureNotice *agent.Message
}

// messageEntry is a message and, if it is the last of its turn, the sum of that turn's changes.
type messageEntry struct {
	agent.Message
	fileCount, addedLines, removedLines int
	revertible, reverted                bool
	canRedo                             bool
}

// loadConversation reloads the current chat, and reads its messages starting at number first.
func (rc *chatContext) loadConversation(first int) (c conversation, err error) {
	err = rc.Site.DB.View(func(tx *kv.Tx) error {
		id := rc.getChatID()
		if rc.chat, err = agent.Find(tx, rc.Access, id); err != nil {
			return err
		}
		c.settings = agent.GetSettings(tx, rc.Access)
		if c.entries, err = rc.loadEntries(tx, first, rc.chat.MessageCount); err != nil {
			return err
		}
		if c.queued, err = agent.ListQueuedMessages(tx, rc.Access, id); err != nil {
			return err
		}
		if rc.chat.Turn == nil {
			last, err := agent.ListMessages(tx, rc.Access, id, rc.chat.MessageCount, rc.chat.MessageCount)
			if len(last) == 1 && last[0].Role == agent.Notice {
				c.failureNotice = &last[0]
			}
			return err
		}
		return c.loadPendingCall(tx, rc)
	})
	return c, err
}

func (c *conversation) loadPendingCall(tx *kv.Tx, rc *chatContext) error {
	if !rc.chat.Turn.AwaitingApproval {
		return nil
	}
	call, err := agent.FindCall(tx, rc.Access, rc.getChatID(), rc.chat.Turn.NextCall)
	if c.pendingCall = &call; err != nil || len(call.Changes) == 0 {
		return err
	}
	change, err := agent.LoadDiff(tx, rc.Access, rc.getChatID(), call.Changes[0])
	c.proposedChange = &change
	return err
}

func needsConnection(failure *apierror.Error) bool {
	return failure != nil && (failure.Code == provider.NeedsReauth || failure.Code == connector.ConnectionNotFound)
}

// findFirstMutableMessage returns the number of the first message whose HTML may still change, ignoring reverts.
func (c conversation) findFirstMutableMessage(chat agent.Chat) int {
	for _, e := range c.entries {
		if slices.ContainsFunc(e.Calls, func(call agent.Call) bool { return !call.State.IsFinal() }) {
			return e.Number
		}
	}
	if chat.Turn != nil {
		return chat.MessageCount
	}
	return chat.MessageCount + 1
}

func (rc *chatContext) loadEntries(tx *kv.Tx, first, last int) (entries []messageEntry, err error) {
	messages, err := agent.ListMessages(tx, rc.Access, rc.getChatID(), first, last+1)
	for i, m := range messages {
		if m.Number > last {
			break
		}
		e := messageEntry{Message: m}
		turnContinues := i+1 < len(messages) && messages[i+1].Turn == m.Turn || rc.chat.Turn != nil && rc.chat.Turn.FirstMessage == m.Turn
		if m.Turn > 0 && !turnContinues {
			calls, err := agent.ListTurnCalls(tx, rc.Access, rc.getChatID(), m.Turn)
			if err != nil {
				return nil, err
			}
			e.sumChanges(calls)
		}
		entries = append(entries, e)
	}
	return entries, err
}

func (e *messageEntry) sumChanges(calls []agent.Call) {
	paths := map[[2]string]bool{}
	e.reverted = true
	for _, call := range calls {
		for _, change := range listAppliedChanges(call) {
			paths[[2]string{call.Directory, change.Path}] = true
			e.addedLines, e.removedLines = e.addedLines+change.Added, e.removedLines+change.Removed
			e.revertible, e.reverted = e.revertible || call.CanRevert(change), e.reverted && change.Reverted
			e.canRedo = e.canRedo || call.CanRedo(change)
		}
	}
	e.fileCount = len(paths)
}

// listAppliedChanges returns call's changes, or nil if they were only proposed.
func listAppliedChanges(call agent.Call) []agent.Change {
	if len(call.Changes) == 0 || !call.Changes[0].Applied {
		return nil
	}
	return call.Changes
}

// showMessages shows the page of messages that ends at parameter "last", or the range from "first" to "last".
func (h *Handlers) showMessages(rc *chatContext) error {
	const maxCount = 2000
	last := min(rc.GetInt("last"), rc.chat.MessageCount)
	first := last - messagesPerPage + 1
	if rc.Request.Form.Has("first") {
		first = max(rc.GetInt("first"), last-maxCount)
	}
	entries, err := kv.Read(h.DB, func(tx *kv.Tx) ([]messageEntry, error) { return rc.loadEntries(tx, first, last) })
	if err != nil {
		return err
	}
	return rc.renderFragment(getChatTitle(rc.chat), messageList(rc, entries))
}
