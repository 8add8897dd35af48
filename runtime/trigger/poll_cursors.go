package trigger

import (
	"encoding/json"

	"croft/kv"
	"croft/oauth/account"
)

// ListCursors returns the stored cursor of each of the workspace's polls, and the items that they hold.
func ListCursors(tx *kv.Tx, access account.Access) (cursors []json.RawMessage) {
	for _, t := range states.Scan(tx, kv.ID(access.Workspace())) {
		cursors = append(cursors, t.Cursor)
	}
	for _, held := range heldItems.Scan(tx, kv.ID(access.Workspace())) {
		cursors = append(cursors, held.Value)
	}
	return cursors
}
