package cli

import (
	"cmp"
	"context"
	"fmt"
	"html"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/pkg/browser"

	"croft/app"
	"croft/internal/apierror"
	"croft/internal/disk"
)

type openCommand struct {
	dataFlag
	Link string `arg:"" optional:"" help:"A page's address or path, such as /acme/main/chats."`
}

func (c *openCommand) Run(ctx context.Context) error {
	dir, err := c.resolveDir("croft")
	if err != nil {
		return err
	}
	if !isServerRunning(dir) {
		if err := startInBackground(ctx, dir); err != nil {
			return err
		}
	}
	link, err := sendTask(ctx, dir, c)
	if err != nil {
		return err
	}
	fmt.Println(link)
	// The link is a credential, and other users can read a browser's command line, so the browser opens a private file instead.
	page := filepath.Join(dir, "open.html")
	if err := os.WriteFile(page, fmt.Appendf(nil, `<!doctype html><meta http-equiv="refresh" content="0;url=%s">`, html.EscapeString(link)), 0o600); err != nil {
		return err
	}
	browser.Stdout = os.Stderr
	if err := browser.OpenFile(page); err != nil {
		return fmt.Errorf("no browser could be started (%w); open the link above", err)
	}
	return nil
}

// runOnServer returns a link that signs the operator in and redirects to the page.
func (c *openCommand) runOnServer(_ context.Context, croft *app.App) (string, error) {
	path := "/" + strings.TrimLeft(strings.TrimPrefix(c.Link, croft.URL), "/")
	if parsed, err := url.Parse(c.Link); err != nil || parsed.IsAbs() && !strings.HasPrefix(c.Link+"/", croft.URL+"/") {
		return "", apierror.Invalid("%.200q is not a page of this server, which is at %s", c.Link, croft.URL)
	}
	if claim, err := croft.Accounts.CreateClaimLink(); claim != "" || err != nil {
		return claim, err
	}
	return croft.Accounts.OperatorLogin(path)
}

// startInBackground starts a detached server, configured by the environment, and returns when it is ready.
func startInBackground(ctx context.Context, dir string) error {
	self, err := os.Executable()
	if err = cmp.Or(err, disk.MakeDirectories(dir)); err != nil {
		return err
	}
	log, err := os.OpenFile(filepath.Join(dir, "croft.log"), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	server := exec.Command(self, "serve", "--data", dir) //nolint:noctx // it outlives this command
	server.Stdout, server.Stderr, server.SysProcAttr = log, log, getDetachedAttributes()
	if err := server.Start(); err != nil {
		return err
	}
	exited := make(chan error, 1)
	go func() { exited <- server.Wait() }()
	// Wait for the startup message. The server creates its set-up link before that, which would invalidate the one that this
	// command creates.
	for ticks := time.Tick(10 * time.Millisecond); ; {
		select {
		case <-ticks:
			if logText, _ := os.ReadFile(log.Name()); strings.Contains(string(logText), runningNotice) {
				fmt.Fprintf(os.Stderr, "Started Croft as process %d, with its log in %s\n", server.Process.Pid, log.Name())
				return nil
			}
		case <-exited: //nolint:errcheck // the log has the cause
			logText, _ := os.ReadFile(log.Name())
			return fmt.Errorf("the server did not start: %s", strings.TrimPrefix(string(logText), "croft: "))
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
