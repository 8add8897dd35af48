package chat

import (
	"fmt"

	"croft/agent"
	"croft/kv"
)

// undoPreview lists the paths of a turn's changes by what undoing the turn does to them.
type undoPreview struct {
	removed, reverted, restored, omitted []string
}

func buildUndoPreview(calls []agent.Call) (preview undoPreview) {
	type fileKey struct{ directory, path string }
	var files []fileKey
	netChanges := map[fileKey]agent.Change{}
	for _, call := range calls {
		for _, change := range listAppliedChanges(call) {
			file := fileKey{call.Directory, change.Path}
			if change.Omitted {
				preview.omitted = append(preview.omitted, change.Path)
			} else if call.CanRevert(change) {
				if earlier, view := netChanges[file]; view {
					change.Created = earlier.Created
				} else {
					files = append(files, file)
				}
				netChanges[file] = change
			}
		}
	}
	for _, file := range files {
		switch change := netChanges[file]; {
		case change.Created && change.Deleted: // a temporary file
		case change.Created:
			preview.removed = append(preview.removed, file.path)
		case change.Deleted:
			preview.restored = append(preview.restored, file.path)
		default:
			preview.reverted = append(preview.reverted, file.path)
		}
	}
	return preview
}

func (rc *chatContext) buildTurnPath(turn int) string {
	return rc.buildChatPath(fmt.Sprint("/turns/", turn))
}

func (h *Handlers) showUndoPreview(rc *chatContext) error {
	calls, err := kv.Read(h.DB, func(tx *kv.Tx) ([]agent.Call, error) {
		return agent.ListTurnCalls(tx, rc.Access, rc.getChatID(), rc.GetInt("turn"))
	})
	if err != nil {
		return err
	}
	return rc.renderFragment("Undo this turn?", undoForm(rc, rc.GetInt("turn"), buildUndoPreview(calls)))
}

func (h *Handlers) revertTurn(rc *chatContext) error {
	return rc.finishInChat(h.Chats.RevertTurn(rc.Access, rc.getChatID(), rc.GetInt("turn")))
}

func (h *Handlers) redoTurn(rc *chatContext) error {
	return rc.finishInChat(h.Chats.RedoTurn(rc.Access, rc.getChatID(), rc.GetInt("turn")))
}
