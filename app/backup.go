package app

import (
	"context"
	"io"
	"strconv"

	"croft/internal/backup"
	"croft/internal/secret"
	"croft/kv"
	"croft/records"
)

// lastBackupKey is the setting that holds the time of the last backup, in Unix seconds.
var lastBackupKey = kv.Text("last backup")

// Backup writes a consistent archive of the data directory while the server keeps running.
func (a *App) Backup(ctx context.Context, to io.Writer, withKey bool) error {
	return a.writeBackup(ctx, a.Records, to, withKey)
}

// Backup is App.Backup for a data directory with no running server.
func (c *Core) Backup(ctx context.Context, to io.Writer, withKey bool) error {
	streams, err := c.openRecords()
	if err != nil {
		return err
	}
	defer streams.Close()
	return c.writeBackup(ctx, streams, to, withKey)
}

func (c *Core) writeBackup(ctx context.Context, streams *records.Store, to io.Writer, withKey bool) error {
	c.backupMutex.Lock()
	defer c.backupMutex.Unlock()
	now := c.Clock.Now().UTC()
	if withKey {
		if err := c.CheckKey(); err != nil {
			return err
		}
	}
	archive, err := backup.NewWriter(to, c.DataDir, backup.Manifest{Version: c.Version, TakenAt: now, WithKey: withKey})
	if err == nil && withKey {
		err = archive.AddBytes(secret.FileName, c.Key.Export())
	}
	if err != nil {
		return err
	}
	err = streams.Snapshot(ctx, archive.AddFile, func() error {
		return c.DB.Snapshot(func(size int64, content io.WriterTo) error { return archive.Add(databaseName, size, content) })
	})
	if err == nil {
		err = c.Files.Snapshot(archive.AddFile)
	}
	if err == nil {
		err = archive.Finish()
	}
	if err == nil { // a full disk must not fail the backup
		_ = c.DB.Update(func(tx *kv.Tx) error { settings.Put(tx, lastBackupKey, strconv.FormatInt(now.Unix(), 10)); return nil })
	}
	return err
}

// runBetweenBackups runs remove, which may delete files, while no backup is in progress.
func (c *Core) runBetweenBackups(remove func() error) error {
	c.backupMutex.RLock()
	defer c.backupMutex.RUnlock()
	return remove()
}
