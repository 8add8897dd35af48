package agent

import (
	"fmt"
	"slices"
	"strings"

	"croft/agent/diff"
	"croft/agent/filesystem"
	"croft/internal/apierror"
	"croft/kv"
	"croft/oauth/account"
)

// ListTurnCalls returns the tool calls of a turn, which is identified by the number of its first message.
func ListTurnCalls(tx *kv.Tx, access account.Access, id string, turn int) (all []Call, err error) {
	chat, err := Find(tx, access, id)
	if err != nil {
		return nil, err
	}
	for _, m := range messages.ScanFrom(tx, chat.key(), chat.messageKey(turn)) {
		if m.Turn != turn {
			break
		}
		all = append(all, chat.withCalls(tx, m).Calls...)
	}
	return all, nil
}

// turnOperation is an undo or a redo of a turn's changes.
type turnOperation struct {
	isApplicable func(Call, Change) bool
	writeFiles   func(*filesystem.Directory, []diff.Change) error
	// reverted is the value of Change.Reverted afterwards.
	reverted bool
	// verb is the operation's past tense, for the note to the model.
	verb string
	// errNoChanges is returned if isApplicable is false for every change.
	errNoChanges error
}

// RevertTurn reverts every change of a finished turn, atomically per directory. The removed or replaced content stays stored
// for RedoTurn.
func (s *Service) RevertTurn(access account.Access, id string, turn int) error {
	return s.applyToTurn(access, id, turn, turnOperation{Call.CanRevert, (*filesystem.Directory).RevertAll, true, "reverted", errNothingToRevert})
}

// RedoTurn applies every reverted change and hunk of a turn again. It never overwrites a later edit.
func (s *Service) RedoTurn(access account.Access, id string, turn int) error {
	return s.applyToTurn(access, id, turn, turnOperation{Call.CanRedo, (*filesystem.Directory).RedoAll, false, "reapplied", errNothingToRedo})
}

func (s *Service) applyToTurn(access account.Access, id string, turn int, operation turnOperation) error {
	var dirs []string
	changesByDirectory := map[string][]diff.Change{}
	err := s.DB.View(func(tx *kv.Tx) error {
		chat, err := Find(tx, access, id)
		if err == nil && chat.Turn != nil {
			err = apierror.New(apierror.Conflict, "the chat has a turn in progress").WithHint("Stop it, or wait for it to end.")
		}
		turnCalls, _ := ListTurnCalls(tx, access, id, turn)
		for _, call := range turnCalls {
			for _, change := range call.Changes {
				if !operation.isApplicable(call, change) {
					continue
				}
				if changesByDirectory[call.Directory] == nil {
					dirs = append(dirs, call.Directory)
				}
				changesByDirectory[call.Directory] = append(changesByDirectory[call.Directory], chat.loadChange(tx, change))
			}
		}
		return err
	})
	if err == nil && len(dirs) == 0 {
		err = operation.errNoChanges
	}
	for i := 0; i < len(dirs) && err == nil; i++ {
		err = s.applyInDirectory(access, id, turn, operation, dirs[i], changesByDirectory[dirs[i]])
	}
	return err
}

func (s *Service) applyInDirectory(access account.Access, id string, turn int, operation turnOperation, dir string, changes []diff.Change) error {
	directory, err := s.openDirectory(access, dir)
	if err != nil {
		return err
	}
	defer directory.Close()
	if err := operation.writeFiles(directory, changes); err != nil {
		return err
	}
	return s.updateChat(access, id, func(tx *kv.Tx, chat *Chat) error {
		turnCalls, err := ListTurnCalls(tx, access, id, turn)
		var writtenPaths, omittedPaths []string
		for _, call := range slices.DeleteFunc(turnCalls, func(call Call) bool { return call.Directory != dir }) {
			for i, change := range call.Changes {
				if operation.isApplicable(call, change) {
					call.Changes[i].Reverted, call.Changes[i].RevertedHunks = operation.reverted, nil
					writtenPaths = append(writtenPaths, change.Path)
				} else if change.Omitted && operation.reverted {
					omittedPaths = append(omittedPaths, change.Path)
				}
			}
			chat.putCall(tx, call)
		}
		text := "The person " + operation.verb + " a turn's changes to " + formatList(writtenPaths) + "."
		if len(omittedPaths) > 0 {
			text += " These were too large to keep, and stay as they are: " + formatList(omittedPaths) + "."
		}
		chat.RevertCount++
		s.appendOrQueue(tx, chat, Message{Role: Note, Text: text})
		return err
	})
}

func formatList(paths []string) string {
	const maxListed = 5
	if paths = slices.Compact(slices.Sorted(slices.Values(paths))); len(paths) > maxListed {
		return fmt.Sprintf("%s and %d more", strings.Join(paths[:maxListed], ", "), len(paths)-maxListed)
	}
	return strings.Join(paths, ", ")
}
