//go:build unix

package worker

import (
	"os"
	"syscall"
)

// Ignoring SIGXFSZ turns a file size limit into an error of the write; on a C library's own thread it would kill the worker.
var ignoredSignals = []os.Signal{os.Interrupt, syscall.SIGTERM, syscall.SIGXFSZ}

// openInput returns standard input in non-blocking mode. With one thread, a blocking read would delay the request just
// received until the Go scheduler preempted the read.
func openInput() *os.File {
	exitOnError(syscall.SetNonblock(syscall.Stdin, true))
	return os.NewFile(uintptr(syscall.Stdin), "requests")
}
