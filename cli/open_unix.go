//go:build unix

package cli

import "syscall"

// getDetachedAttributes returns the attributes that let a process outlive its terminal.
func getDetachedAttributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }
