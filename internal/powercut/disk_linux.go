package powercut

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

// An Operation is one write or sync of a file or directory under the disk's root.
type Operation struct {
	// Path is relative to the root, and empty for the root itself.
	Path   string
	IsSync bool
	// Offset and Length are a write's range, in bytes.
	Offset, Length int64
}

// An Action is what the disk does with an operation.
type Action int

const (
	// Perform executes the operation.
	Perform Action = iota
	// Fail returns EIO. As on Linux, the blocks of a failed sync stay readable, and no later sync writes them.
	Fail
	// Ignore makes a sync succeed without effect. A write is performed.
	Ignore
	// Block never returns to the caller, as after a power cut.
	Block
)

// A Policy chooses the action for each operation. It is called concurrently, and may block.
type Policy func(Operation) Action

// Disk tracks which contents of one directory tree are durable.
type Disk struct {
	root    string
	policy  atomic.Pointer[Policy]
	command *exec.Cmd
	serving sync.WaitGroup

	mu    sync.Mutex
	files *fileTable
	err   error
}

// NewDisk returns a disk for root, which must be absolute and without symbolic links. It performs every operation until SetPolicy.
func NewDisk(root string) *Disk { return &Disk{root: root} }

// SetPolicy replaces the policy; nil performs every operation.
func (d *Disk) SetPolicy(policy Policy) { d.policy.Store(&policy) }

// Start starts command with the current contents of the root counted as durable. CutPower must follow before the next Start.
func (d *Disk) Start(command *exec.Cmd) (err error) {
	if d.files, err = loadFileTable(d.root); err != nil {
		return err
	}
	listener, err := startWithFilter(command)
	if err != nil {
		return err
	}
	d.command = command
	d.serving.Go(func() {
		var handlers sync.WaitGroup
		receiveNotifications(listener, func(call notification) { handlers.Go(func() { d.handleSyscall(listener, call) }) })
		handlers.Wait()
		_ = unix.Close(listener)
	})
	return nil
}

func (d *Disk) handleSyscall(listener int, call notification) {
	reply := response{id: call.id, flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE}
	descriptorPath := fmt.Sprintf("/proc/%d/fd/%d", call.threadID, call.arguments[0])
	path, _ := os.Readlink(descriptorPath) // it is empty for a closed descriptor
	relativePath, isTracked := strings.CutPrefix(path+"/", d.root+"/")
	info, err := os.Stat(descriptorPath)
	if !isTracked || err != nil {
		sendResponse(listener, reply)
		return
	}
	operation := Operation{Path: strings.TrimSuffix(relativePath, "/")}
	switch call.syscallNumber {
	case unix.SYS_PWRITE64:
		operation.Offset, operation.Length = int64(call.arguments[3]), int64(call.arguments[2])
	case unix.SYS_WRITE: // assumed to append
		operation.Offset, operation.Length = info.Size(), int64(call.arguments[2])
	default:
		operation.IsSync, reply.flags = true, 0
	}
	action := Perform
	if policy := d.policy.Load(); policy != nil && *policy != nil {
		action = (*policy)(operation)
	}
	if action == Block {
		return
	}
	if action == Fail {
		reply.errno, reply.flags = -int32(unix.EIO), 0
	}
	d.recordOperation(descriptorPath, operation, action)
	sendResponse(listener, reply)
}

func (d *Disk) recordOperation(descriptorPath string, operation Operation, action Action) {
	d.mu.Lock()
	defer d.mu.Unlock()
	target, err := d.files.open(descriptorPath)
	switch {
	case err != nil:
		return // the process has been killed
	case !operation.IsSync && action != Fail:
		target.markDirty(operation.Offset, operation.Length)
	case operation.IsSync && action == Perform:
		err = d.files.sync(target)
	case operation.IsSync && action == Fail:
		err = target.dropDirtyBlocks()
	}
	d.err = errors.Join(d.err, err)
}

// CutPower kills the command's process group, and replaces the root's contents with what a disk could hold afterwards:
// all that was synced, and each other block or directory entry with probability survivalRate.
func (d *Disk) CutPower(random *rand.Rand, survivalRate float64) error {
	_ = unix.Kill(-d.command.Process.Pid, unix.SIGKILL) // it fails if the group has exited
	d.serving.Wait()
	defer d.files.close()
	imagePath := d.root + ".image"
	if err := errors.Join(d.err, d.files.writeImage(d.files.root, imagePath, func() bool { return random.Float64() < survivalRate })); err != nil {
		return err
	}
	return errors.Join(os.RemoveAll(d.root), os.Rename(imagePath, d.root))
}
