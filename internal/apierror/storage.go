package apierror

import (
	"errors"
	"syscall"
)

// StorageFailed is the code of a failure of the server's storage. Only Public returns it:
// to Code such an error is internal, since it says nothing about the request.
const StorageFailed = "storage_failed"

type storageError struct {
	error
	public *Error
}

func (e storageError) Unwrap() error { return e.error }

// WrapStorageError marks cause as a storage failure, for which Public returns message and hint.
func WrapStorageError(cause error, message, hint string) error {
	return storageError{cause, &Error{Code: StorageFailed, Message: message, Hint: hint}}
}

// WrapWriteError marks cause as a failed disk write. reason is shown to callers, so it must contain no path.
func WrapWriteError(cause error, reason string) error {
	return WrapStorageError(cause, "Croft cannot write to its disk: "+reason, "Try again once the server's operator has freed disk space or repaired the disk.")
}

// getStorageFailure returns nil unless err was marked as a storage failure or wraps a disk's errno.
func getStorageFailure(err error) *Error {
	if marked, ok := errors.AsType[storageError](err); ok {
		return marked.public
	}
	for _, errno := range []syscall.Errno{syscall.ENOSPC, syscall.EDQUOT, syscall.EFBIG, syscall.EROFS, syscall.EIO} {
		if errors.Is(err, errno) {
			return getStorageFailure(WrapWriteError(err, errno.Error()))
		}
	}
	return nil
}
