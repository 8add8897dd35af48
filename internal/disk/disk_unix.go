//go:build unix

package disk

import (
	"errors"
	"os"
	"syscall"
)

// SyncDirs flushes directories, so that files made or renamed in them survive a power cut.
func SyncDirs(names ...string) error {
	for _, name := range names {
		dir, err := os.Open(name)
		if err == nil {
			err = errors.Join(dir.Sync(), dir.Close())
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// IsOwn reports whether a file belongs to this process's user.
func IsOwn(info os.FileInfo) bool { return int(info.Sys().(*syscall.Stat_t).Uid) == os.Geteuid() }
