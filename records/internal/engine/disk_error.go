package engine

import (
	"errors"
	"strings"
	"syscall"

	"croft/records/internal/duck"
)

// getDiskErrorReason returns the operating system's reason for a failed file operation, or "" for any other error.
// DuckDB gives such an error the class IO, or TransactionContext in a commit, and ends its message with the reason.
func getDiskErrorReason(err error) string {
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno.Error()
	}
	if class := duck.GetErrorClass(err); class != "IO" && class != "TransactionContext" {
		return ""
	}
	message := err.Error()
	return strings.ToLower(strings.TrimSpace(message[strings.LastIndex(message, ":")+1:]))
}
