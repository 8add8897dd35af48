//go:build !unix

package worker

import (
	"os"
	"syscall"
)

var ignoredSignals = []os.Signal{os.Interrupt, syscall.SIGTERM}

func input() *os.File { return os.Stdin }
