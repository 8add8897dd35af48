//go:build unix

package filesystem

import (
	"context"
	"os"
	"os/exec"
	"syscall"
)

// watchdogScript runs $1 with a watchdog that kills the process group when descriptor 3 closes. The kernel closes it even if
// the server is killed.
const watchdogScript = `( (read -r -u 3; kill -KILL 0) >/dev/null 2>&1 & ); exec "$BASH" --norc -c -- "$1" bash 3<&-`

// newBashCommand prepares script to run in its own session, without a terminal. release kills all its processes.
func newBashCommand(ctx context.Context, script string) (command *exec.Cmd, release func(), err error) {
	readEnd, writeEnd, err := os.Pipe()
	if err != nil {
		return nil, nil, err
	}
	command = exec.CommandContext(ctx, "bash", "--norc", "-c", watchdogScript, "bash", script)
	command.ExtraFiles = []*os.File{readEnd}
	command.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	command.Cancel = func() error { return syscall.Kill(-command.Process.Pid, syscall.SIGKILL) }
	return command, func() { readEnd.Close(); writeEnd.Close() }, nil
}
