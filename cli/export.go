package cli

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"

	"golang.org/x/term"

	"croft/internal/disk"
)

type exportCommand struct {
	transferFlags
	File string `arg:"" optional:"" default:"-" help:"The file to write. By default, standard output."`
}

func (c *exportCommand) Run(ctx context.Context) error {
	if info, err := os.Lstat(c.File); c.File != "-" && err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a plain file; leave it out, and redirect standard output", c.File)
	}
	response, err := c.sendRequest(ctx, http.MethodGet, c.File, url.Values{}, nil)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	var rows io.Reader = response.Body
	if c.File != "-" || !term.IsTerminal(int(os.Stdout.Fd())) { // otherwise the progress bar would mix with the rows
		bar := newProgressBar("Exporting", response.ContentLength)
		defer bar.Close()
		rows = io.TeeReader(rows, bar)
	}
	save := func(to io.Writer) error { _, err := io.Copy(to, rows); return err }
	if c.File == "-" {
		err = save(os.Stdout)
	} else {
		err = disk.WriteAtomically(c.File, save)
	}
	if err != nil {
		return fmt.Errorf("the export did not finish: %w", err)
	}
	return nil
}
