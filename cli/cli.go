// Package cli owns the command line: one file for each command, and the parser that chooses among them.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/alecthomas/kong"

	"croft/app"
	"croft/internal/apierror"
)

type commands struct {
	Serve   serveCommand   `cmd:"" default:"withargs" help:"Run the server (the default)."`
	Admin   adminCommands  `cmd:"" help:"Change a data directory, whether or not its server is running."`
	Backup  backupCommand  `cmd:"" help:"Write an archive of a data directory, whether or not its server is running."`
	Restore restoreCommand `cmd:"" help:"Fill an empty data directory from an archive."`
	Call    callCommand    `cmd:"" help:"Call an MCP tool."`
	Read    readCommand    `cmd:"" help:"Read an MCP resource."`
	Push    pushCommand    `cmd:"" help:"Save a directory as a workflow."`
	Pull    pullCommand    `cmd:"" help:"Write a workflow to a directory, with its types."`
	Import  importCommand  `cmd:"" help:"Append the rows of a CSV, JSON Lines or Parquet file to a stream."`
	Export  exportCommand  `cmd:"" help:"Write a stream as CSV, JSON Lines or Parquet."`
	Chat    chatCommand    `cmd:"" help:"Run one turn of the built-in agent on the running server, and print its answer."`
	Open    openCommand    `cmd:"" help:"Open a page in the browser, starting the server if need be."`
	MCP     bridgeCommand  `cmd:"" name:"mcp" help:"Bridge MCP on standard input and output to a server."`
	Version versionCommand `cmd:"" help:"Print the version and the data format."`
}

// Main runs the command that os.Args names, and exits with status 1 if it fails.
func Main() {
	app.ServeIfWorker()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once

	parser := kong.Must(&commands{}, kong.Name("croft"), kong.DefaultEnvars("CROFT"),
		kong.Description("Croft runs the workflows that an agent writes, durably."), kong.BindTo(ctx, (*context.Context)(nil)))
	command, err := parser.Parse(os.Args[1:])
	if err != nil {
		err = fmt.Errorf("%w (see croft --help)", err)
	} else {
		err = command.Run()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "croft:", formatErrorLine(err))
		os.Exit(1)
	}
}

func formatErrorLine(err error) string {
	message := err.Error()
	if coded, ok := errors.AsType[*apierror.Error](err); ok && coded.Hint != "" {
		message += ". " + coded.Hint
	}
	return strings.Join(strings.Fields(message), " ")
}
