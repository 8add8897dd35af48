// Package apierror owns the coded errors that people and models see. An error of
// any other type is internal: it is logged, and its text is not shown.
package apierror

import (
	"errors"
	"fmt"
	"log/slog"
)

// Codes that several packages use. A code that only one uses is declared there.
const (
	Conflict        = "conflict"
	Forbidden       = "forbidden"
	Internal        = "internal"
	InvalidArgument = "invalid_argument"
	LimitExceeded   = "limit_exceeded"
	NotFound        = "not_found"
)

// Error says what went wrong (Message) and what to change (Hint).
type Error struct {
	Code    string         `json:"code"`
	Message string         `json:"message"`
	Hint    string         `json:"hint,omitempty"`
	Details map[string]any `json:"details,omitempty"`
}

func (e *Error) Error() string { return e.Code + ": " + e.Message }

// New makes a coded error.
func New(code, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// Invalid reports an argument that the caller must change.
func Invalid(format string, args ...any) *Error { return New(InvalidArgument, format, args...) }

// Limit reports a stated limit. The message must name it.
func Limit(format string, args ...any) *Error { return New(LimitExceeded, format, args...) }

// NewNotFound returns the same error for an item that does not exist, has a malformed id or belongs to someone else, so
// that a caller cannot distinguish those cases.
func NewNotFound() *Error {
	return New(NotFound, "not found, or you do not have access to it").
		WithHint("Read croft://workspaces for your scopes, and croft://{org}/{workspace} for the names in one.")
}

// WithHint returns a copy of e with the hint set.
func (e *Error) WithHint(format string, args ...any) *Error {
	hinted := *e
	hinted.Hint = fmt.Sprintf(format, args...)
	return &hinted
}

// WithDetails returns a copy of e with details that workflow code can inspect.
func (e *Error) WithDetails(details map[string]any) *Error {
	detailed := *e
	detailed.Details = details
	return &detailed
}

// GetCode returns the code of err, or "" if it has none.
func GetCode(err error) string {
	if coded, ok := errors.AsType[*Error](err); ok {
		return coded.Code
	}
	return ""
}

// ToPublic returns what a caller may see of a non-nil err.
func ToPublic(err error) *Error {
	if coded, ok := errors.AsType[*Error](err); ok {
		return coded
	}
	slog.Error("internal error", "error", err)
	if failure := getStorageFailure(err); failure != nil {
		return failure
	}
	return New(Internal, "internal error; the server's log has the cause")
}
