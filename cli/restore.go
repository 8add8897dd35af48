package cli

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/jonboulle/clockwork"

	"croft/app"
	"croft/internal/secret"
)

type restoreCommand struct {
	dataFlag
	File string `arg:"" help:"An archive from croft backup, or - for standard input."`
}

func (c *restoreCommand) Run(ctx context.Context) error {
	dir, err := c.resolveDir("croft")
	if err != nil {
		return err
	}
	archive := os.Stdin
	if c.File != "-" {
		if archive, err = os.Open(c.File); err != nil {
			return err
		}
	}
	defer archive.Close()
	defer context.AfterFunc(ctx, func() { _ = archive.Close() })() // so that an interrupted restore cleans up
	manifest, err := app.Restore(archive, dir, clockwork.NewRealClock())
	if err != nil {
		return fmt.Errorf("nothing was restored from %s: %w", archive.Name(), err)
	}
	fmt.Fprintf(os.Stderr, "Restored %s as it was at %s.\n%s\n", dir, manifest.TakenAt.Format(time.RFC3339), heldNotice)
	if !manifest.WithKey {
		fmt.Fprintf(os.Stderr, "The archive has no key. For connections and signed links to work, put the old one in %s or %s before you start.\n",
			filepath.Join(dir, secret.FileName), secret.EnvName)
	}
	return nil
}

const heldNotice = "Triggers and open runs are held, since they may repeat what was done after the backup. " +
	"Cancel the runs that must not go on, then use croft admin release."
