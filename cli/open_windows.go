package cli

import (
	"syscall"

	"golang.org/x/sys/windows"
)

// getDetachedAttributes returns the attributes that let a process outlive its console.
func getDetachedAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{CreationFlags: windows.CREATE_NO_WINDOW | windows.CREATE_NEW_PROCESS_GROUP}
}
