package kv

import "github.com/google/uuid"

// workspaceSizes holds the total size, in bytes, of each workspace's rows. A commit updates it for the workspaces that it wrote.
var workspaceSizes = NewTable[int64]("workspace_sizes")

func (t *table) getWorkspace(key Key) (workspace uuid.UUID, ok bool) {
	if !t.perWorkspace || len(key) < len(workspace) {
		return workspace, false
	}
	return uuid.UUID(key), true
}

func getRowSize(key Key, stored []byte) int64 {
	const leafElementSize = 16 // bbolt's overhead for each key
	if stored == nil {
		return 0
	}
	return int64(leafElementSize + len(key) + len(stored))
}

// GetWorkspaceSize returns the size, in bytes, of a workspace's rows, including this transaction's writes.
func (tx *Tx) GetWorkspaceSize(workspace uuid.UUID) int64 {
	size, isCached := tx.storedSizes[workspace]
	if !isCached {
		// A damaged total restarts from zero, so that it does not fail every commit.
		if err := tx.run(func(tx *Tx) error { size, _ = workspaceSizes.Get(tx, ID(workspace)); return nil }); err != nil {
			workspaceSizes.logSkippedRow(err)
		}
		if tx.storedSizes != nil {
			tx.storedSizes[workspace] = size
		}
	}
	return size + tx.addedBytes[workspace]
}

func saveWorkspaceSizes(tx *Tx) error {
	for workspace, addedBytes := range tx.addedBytes {
		if addedBytes == 0 {
			continue
		}
		if size := tx.GetWorkspaceSize(workspace); size > 0 {
			workspaceSizes.Put(tx, ID(workspace), size)
		} else {
			workspaceSizes.Delete(tx, ID(workspace))
		}
	}
	clear(tx.addedBytes)
	clear(tx.storedSizes)
	return nil
}
