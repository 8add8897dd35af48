package powercut

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	launcherName = "powercut-launcher"
	// launcherSocket is the descriptor of the first of exec.Cmd's ExtraFiles.
	launcherSocket = 3
)

// notification and response are struct seccomp_notif and struct seccomp_notif_resp of linux/seccomp.h.
type notification struct {
	id            uint64
	threadID, _   uint32
	syscallNumber int32
	_             uint32
	_             uint64
	arguments     [6]uint64
}

type response struct {
	id    uint64
	_     int64
	errno int32
	flags uint32
}

// ExecIfLauncher returns at once unless Disk.Start started this process. Then it installs the filter,
// and executes the command. Call it when the test binary starts.
func ExecIfLauncher() {
	if os.Args[0] == launcherName {
		fmt.Fprintln(os.Stderr, launcherName+":", execWithFilter(os.Args[1:]))
		os.Exit(1)
	}
}

func execWithFilter(args []string) error {
	runtime.LockOSThread() // the filter belongs to the thread that calls exec
	intercepted := []uint32{unix.SYS_WRITE, unix.SYS_PWRITE64, unix.SYS_FSYNC, unix.SYS_FDATASYNC}
	filter := []unix.SockFilter{{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS}} // loads the syscall's number
	for index, number := range intercepted {
		filter = append(filter, unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: number, Jt: uint8(len(intercepted) - index)})
	}
	filter = append(filter, unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ALLOW}, unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_USER_NOTIF})
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return err
	}
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	const flags = unix.SECCOMP_FILTER_FLAG_NEW_LISTENER | unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV
	listener, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(&program)))
	if errno != 0 {
		return fmt.Errorf("install the seccomp filter, which needs Linux 5.19: %w", errno)
	}
	if err := errors.Join(unix.Sendmsg(launcherSocket, []byte{0}, unix.UnixRights(int(listener)), nil, 0), unix.Close(launcherSocket)); err != nil {
		return err
	}
	return syscall.Exec(args[0], args, os.Environ())
}

// startWithFilter starts command through the launcher, in a new process group, and returns the filter's listener.
func startWithFilter(command *exec.Cmd) (listener int, err error) {
	sockets, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return 0, err
	}
	defer unix.Close(sockets[0])
	childSocket := os.NewFile(uintptr(sockets[1]), launcherName)
	command.Args = append([]string{launcherName, command.Path}, command.Args[1:]...)
	command.Path, command.ExtraFiles, command.SysProcAttr = "/proc/self/exe", []*os.File{childSocket}, &syscall.SysProcAttr{Setpgid: true}
	if err := errors.Join(command.Start(), childSocket.Close()); err != nil {
		return 0, err
	}
	control := make([]byte, unix.CmsgSpace(4))
	_, controlSize, _, _, err := unix.Recvmsg(sockets[0], make([]byte, 1), control, unix.MSG_CMSG_CLOEXEC)
	if err != nil {
		return 0, err
	}
	messages, err := unix.ParseSocketControlMessage(control[:controlSize])
	if err != nil || len(messages) == 0 {
		return 0, errors.Join(errors.New("the launcher sent no listener; its standard error has the cause"), err)
	}
	descriptors, err := unix.ParseUnixRights(&messages[0])
	if err != nil {
		return 0, err
	}
	return descriptors[0], nil
}

// receiveNotifications calls handle for each intercepted syscall, until every process under the filter has exited.
func receiveNotifications(listener int, handle func(notification)) {
	for {
		events := []unix.PollFd{{Fd: int32(listener), Events: unix.POLLIN}}
		if _, err := unix.Poll(events, -1); err != nil {
			continue // a signal interrupted it
		}
		if events[0].Revents&unix.POLLIN == 0 {
			return
		}
		var received notification
		// It fails if a signal has interrupted the syscall, which is then restarted.
		if _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(listener), unix.SECCOMP_IOCTL_NOTIF_RECV, uintptr(unsafe.Pointer(&received))); errno == 0 {
			handle(received)
		}
	}
}

// sendResponse has no effect if the calling process has been killed.
func sendResponse(listener int, sent response) {
	_, _, _ = unix.Syscall(unix.SYS_IOCTL, uintptr(listener), unix.SECCOMP_IOCTL_NOTIF_SEND, uintptr(unsafe.Pointer(&sent)))
}
