// Package app wires the other packages into one server, for the cli package and for tests. It holds no product rules.
package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"sync"
	"time"

	"github.com/google/uuid"
	"github.com/jonboulle/clockwork"
	typescript "github.com/microsoft/typescript-go/croft"

	"croft/assets/file"
	"croft/internal/mail"
	"croft/internal/secret"
	"croft/kv"
	"croft/oauth/account"
	"croft/records"
	"croft/runtime/compile"
	"croft/runtime/connector"
	"croft/runtime/sandbox"
)

// ServeIfWorker turns this process into a worker if it was started as one.
// Call it first thing in main, and in the TestMain of a package that opens an app.
func ServeIfWorker() {
	sandbox.ServeIfWorker()
	compile.ServeIfWorker(typescript.Analyze)
	records.ServeIfWorker()
}

// Config is what the operator chooses.
type Config struct {
	DataDir string
	// URL is the public address, with no path. If empty, it is the last that a server used.
	URL string
	// SMTP is the URL of the server's mailer, or empty for none.
	SMTP       string
	OpenSignup bool
	// Public means that other computers can reach the server. Chats then reach only the folders under AllowFolders.
	Public       bool
	AllowFolders []string
	Retain       time.Duration
	Version      string
	// WorkspaceQuota and DiskReserve are in bytes. See kv.Quota for their defaults.
	WorkspaceQuota, DiskReserve int64
	// Console gets the sign-in mail when there is no mailer.
	Console io.Writer

	// The zero values select the real clock and the documented limits.
	Clock       clockwork.Clock
	Sandbox     sandbox.Limits
	BodyTimeout time.Duration
}

// Core is an open data directory, with the services that run no background work.
type Core struct {
	Config
	DB         *kv.DB
	Key        *secret.Key
	Accounts   *account.Service
	Files      *file.Store
	Connectors *connector.Service

	// stopRuns is Engine.StopWorkspace. Open sets it, since only a running server deletes workspaces.
	stopRuns func(workspace uuid.UUID) error
	// purgeFuncs delete, in order, the data that a workspace has outside its tables.
	purgeFuncs []func(workspace uuid.UUID) error
	// deletePersonData implements account.Options.ForgetPerson. Open sets it, since only a running server deletes accounts.
	deletePersonData func(tx *kv.Tx, workspace, person uuid.UUID)
	// backupMutex is held exclusively during a backup.
	backupMutex sync.RWMutex
}

// DefaultURL is the address of a server that is started with no flags.
const DefaultURL = "http://127.0.0.1:4455"

var settings = kv.NewTable[string]("server_settings")

// OpenCore locks the data directory, and creates it if necessary. It returns kv.ErrLocked if another process holds the
// lock.
func OpenCore(config Config) (_ *Core, err error) {
	c := &Core{Config: config}
	if c.Clock == nil {
		c.Clock = clockwork.NewRealClock()
	}
	var mailer *mail.Mailer
	if c.SMTP != "" {
		if mailer, err = mail.Parse(c.SMTP); err != nil {
			return nil, fmt.Errorf("--smtp: %w", err)
		}
	}
	if err := createPrivateDirectory(c.DataDir); err != nil {
		return nil, err
	}
	if c.DB, err = openDatabase(c.DataDir); err != nil {
		return nil, err
	}
	filesDirectory, recordsDirectory := filepath.Join(c.DataDir, "files"), filepath.Join(c.DataDir, recordsName)
	c.DB.SetQuota(kv.Quota{
		WorkspaceBytes: c.WorkspaceQuota, ReserveBytes: c.DiskReserve, Directories: []string{filesDirectory, recordsDirectory},
		ReadFreeBytes: func(workspace uuid.UUID) int64 { return records.ReadFreeBytes(recordsDirectory, workspace) },
	})
	if c.Key, err = secret.Load(c.DataDir); err == nil {
		err = c.saveURL()
	}
	if err != nil {
		return nil, errors.Join(err, c.DB.Close())
	}
	c.Files = file.NewStore(c.DB, filesDirectory, c.Clock)
	c.Connectors = connector.New(connector.Options{
		DB: c.DB, Clock: c.Clock, Key: c.Key, Files: c.Files, Mailer: mailer, BaseURL: c.URL, NoLocalCommands: !c.getFolderPolicy().IsEnabled(),
	})
	c.Accounts = account.New(c.DB, c.Clock, account.Options{
		URL: c.URL, OpenSignup: c.OpenSignup, MailOnConsole: mailer == nil, PurgeWorkspace: c.purgeWorkspace,
		DeletePersonData: func(tx *kv.Tx, workspace, person uuid.UUID) { c.deletePersonData(tx, workspace, person) },
		Mail: func(ctx context.Context, to, subject, text, html string) error {
			if mailer != nil {
				return mailer.Send(ctx, mail.Message{To: []string{to}, Subject: subject, Text: text, HTML: html})
			}
			_, err := fmt.Fprintf(c.Console, "\nMail to %s: %s\n\n%s\n", to, subject, text)
			return err
		},
	})
	return c, nil
}

func (c *Core) openRecords() (*records.Store, error) {
	return records.Open(c.DB, filepath.Join(c.DataDir, recordsName), c.Clock)
}

// saveURL stores the public URL, so that admin commands can build links while no server is running.
func (c *Core) saveURL() error {
	return c.DB.Update(func(tx *kv.Tx) error {
		last, _ := settings.Get(tx, kv.Text("url"))
		c.URL = cmp.Or(c.URL, last, DefaultURL)
		settings.Put(tx, kv.Text("url"), c.URL)
		return nil
	})
}

func (c *Core) purgeWorkspace(workspace uuid.UUID) error {
	if err := c.stopRuns(workspace); err != nil { // which must not wait for a backup
		return err
	}
	for _, purge := range c.purgeFuncs {
		if err := c.runBetweenBackups(func() error { return purge(workspace) }); err != nil {
			return err
		}
	}
	return nil
}

// Close releases the data directory.
func (c *Core) Close() error {
	c.Accounts.WaitForMail()
	return c.DB.Close()
}
