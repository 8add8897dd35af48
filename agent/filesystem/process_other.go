//go:build !unix

package filesystem

import (
	"context"
	"os/exec"

	"croft/internal/apierror"
)

// newBashCommand always fails: without process groups, a command's child processes could not be killed.
func newBashCommand(context.Context, string) (*exec.Cmd, func(), error) {
	return nil, nil, apierror.Invalid("bash is available only when Croft runs on Linux or macOS").WithHint("Use the file tools.")
}
