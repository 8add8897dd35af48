package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"strconv"
	"time"

	"golang.org/x/term"

	"croft/app"
	"croft/internal/disk"
	"croft/internal/secret"
)

const (
	backupPath = "/backup"
	// outcomeTrailer is the HTTP trailer that holds the backup's error message as JSON, or "" on success.
	outcomeTrailer = "Croft-Outcome"
	// backupWriteTimeout aborts a backup whose client has stopped reading, because it may block queries and deletions.
	backupWriteTimeout = time.Minute
)

type backupCommand struct {
	dataFlag
	File    string `arg:"" help:"The archive to make, such as croft.tar.zst, or - for standard output."`
	WithKey bool   `help:"Include the server's key, with which the archive gives away every connection's secrets."`
}

func (c *backupCommand) Run(ctx context.Context) error {
	dir, err := c.resolveExistingDir()
	if err != nil {
		return err
	}
	writeBackup := func(to io.Writer) error {
		return runOnlineOrOffline(dir,
			func() error { return fetchBackup(ctx, dir, to, c.WithKey) },
			func(core *app.Core) error { return core.Backup(ctx, to, c.WithKey) })
	}
	switch _, statErr := os.Lstat(c.File); {
	case c.File == "-" && term.IsTerminal(int(os.Stdout.Fd())):
		err = errors.New("standard output is a terminal; redirect it, or name a file")
	case c.File == "-":
		err = writeBackup(os.Stdout)
	case statErr == nil:
		err = fmt.Errorf("%s exists, and a backup replaces nothing", c.File)
	default:
		err = disk.WriteAtomically(c.File, writeBackup)
	}
	switch {
	case err != nil:
		return fmt.Errorf("no backup was made: %w", err)
	case c.WithKey:
		fmt.Fprintf(os.Stderr, "Backed up %s, with the server's key: guard the archive as you would its connections' secrets.\n", dir)
	default:
		fmt.Fprintf(os.Stderr, "Backed up %s, without the server's key, which connections and signed links need: keep a copy of %s or %s, or pass --with-key.\n",
			dir, secret.FileName, secret.EnvName)
	}
	return nil
}

func fetchBackup(ctx context.Context, dir string, to io.Writer, withKey bool) error {
	response, err := postToServer(ctx, dir, backupPath+"?key="+strconv.FormatBool(withKey), nil)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return newVersionMismatchError(response)
	}
	if _, err := io.Copy(to, response.Body); err != nil {
		return err
	}
	var failure string
	if err := json.Unmarshal([]byte(response.Trailer.Get(outcomeTrailer)), &failure); err != nil {
		return newVersionMismatchError(response)
	} else if failure != "" {
		return errors.New(failure)
	}
	return nil
}

func serveBackup(croft *app.App) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Trailer", outcomeTrailer)
		w.WriteHeader(http.StatusOK)
		failure := ""
		if err := croft.Backup(r.Context(), deadlineWriter{w}, r.URL.Query().Get("key") == "true"); err != nil {
			slog.Error("a backup failed", "error", err)
			failure = formatErrorLine(err)
		}
		outcome, _ := json.Marshal(failure) // a string always encodes
		w.Header().Set(outcomeTrailer, string(outcome))
	}
}

type deadlineWriter struct{ destination http.ResponseWriter }

func (w deadlineWriter) Write(data []byte) (int, error) {
	connection := http.NewResponseController(w.destination)
	_ = connection.SetWriteDeadline(time.Now().Add(backupWriteTimeout))
	defer connection.SetWriteDeadline(time.Time{}) //nolint:errcheck // the next write fails too
	return w.destination.Write(data)
}
