package records

import (
	"os"
	"path/filepath"
	"strconv"

	"github.com/google/uuid"

	"croft/records/internal/engine"
)

// ReadFreeBytes returns how much of a workspace's DuckDB file under directory is free for later rows, or zero if
// that is unknown. The file does not shrink when a stream is deleted.
func ReadFreeBytes(directory string, workspace uuid.UUID) int64 {
	text, _ := os.ReadFile(filepath.Join(directory, workspace.String(), engine.FreeBytesFileName))
	freeBytes, _ := strconv.ParseInt(string(text), 10, 64)
	return freeBytes
}
