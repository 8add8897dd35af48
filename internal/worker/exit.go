package worker

import (
	"fmt"
	"strings"
)

// Reason says why a worker ended.
type Reason string

// The reasons for which a worker ends.
const (
	OutOfMemory Reason = "ran out of memory"
	OutOfStack  Reason = "ran out of stack"
	OutOfTime   Reason = "ran out of time"
	Crashed     Reason = "crashed"
	Stopped     Reason = "was stopped" // or had ended before the request was sent
)

// Exit is the error of a request whose worker ended before it replied.
type Exit struct {
	Reason Reason
	// WasExecuting is set for the request that a serial worker was handling.
	WasExecuting bool
	// Signalled is set for a crash with nothing on standard error, which means that another process killed the worker.
	Signalled bool
	// Detail is for the log.
	Detail string
}

func (e *Exit) Error() string {
	return strings.TrimSpace(fmt.Sprintf("the worker %s %s", e.Reason, e.Detail))
}

// classifyExit inspects standard error, the only place where the Go runtime reports a fatal error.
func classifyExit(status error, stderr string) *Exit {
	switch {
	case strings.Contains(stderr, "out of memory"), strings.Contains(stderr, "cannot allocate memory"):
		return &Exit{Reason: OutOfMemory}
	case strings.Contains(stderr, "stack overflow"):
		return &Exit{Reason: OutOfStack}
	}
	return &Exit{Reason: Crashed, Signalled: stderr == "", Detail: fmt.Sprintf("(%v) %s", status, stderr)}
}

// prefixBuffer stores the first bytes that are written to it, and discards the rest.
type prefixBuffer struct{ kept []byte }

func (h *prefixBuffer) Write(data []byte) (int, error) {
	const size = 4096
	h.kept = append(h.kept, data[:min(len(data), size-len(h.kept))]...)
	return len(data), nil
}

func (h *prefixBuffer) String() string { return string(h.kept) }
