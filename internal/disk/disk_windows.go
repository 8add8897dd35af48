package disk

import "os"

// SyncDirs does nothing, since Windows refuses to flush a directory that is open for reading.
func SyncDirs(...string) error { return nil }

// IsOwn is always true, since a new file there takes its permissions from its directory.
func IsOwn(os.FileInfo) bool { return true }
