// Package worker runs work that cannot be limited in-process (workflow code, the compiler, SQL) in child processes of this
// binary. It enforces memory and time limits by killing them, and does not interpret their requests.
package worker

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"croft/internal/codec"
)

// Kind describes one type of worker. The parent and the worker use the same value.
type Kind[Request, Reply any] struct {
	Name string
	// Memory is the resident size, in bytes, at which the worker is killed.
	Memory uint64
	// Concurrent workers handle each request on its own goroutine; others take them in order.
	Concurrent bool
	// Compute is how long a serial worker may spend on one request; zero for no limit.
	Compute time.Duration
	// Idle is how long a worker with no requests and no holds keeps running.
	Idle time.Duration
	// Env is added to an otherwise empty environment.
	Env []string
}

// Process is one running worker. It is safe for concurrent use.
type Process[Request, Reply any] struct {
	kind   Kind[Request, Reply]
	cmd    *exec.Cmd
	stderr prefixBuffer
	wake   chan struct{} // there are frames to send
	busy   chan struct{} // there are requests to monitor
	done   chan struct{}
	// lastRepliedID is the id of the latest request with a reply. A serial worker is handling the next one.
	lastRepliedID atomic.Uint64

	mu           sync.Mutex
	sendQueue    []frame
	pendingCalls map[uint64]chan frame
	lastID       uint64
	holds        int
	// lastActivity is when the worker last started a request, replied to one or reported progress.
	lastActivity time.Time
	// meter is a copy of the one in enforceLimits, as of its last poll.
	meter computeMeter
	exit  *Exit
}

// Start launches a worker.
func (k *Kind[Request, Reply]) Start() (*Process[Request, Reply], error) {
	path, err := getExecutablePath()
	if err != nil {
		return nil, fmt.Errorf("start the %s worker: %w", k.Name, err)
	}
	p := &Process[Request, Reply]{
		kind: *k, cmd: exec.Command(path), lastActivity: time.Now(), pendingCalls: map[uint64]chan frame{},
		wake: make(chan struct{}, 1), busy: make(chan struct{}, 1), done: make(chan struct{}),
	}
	p.cmd.Args = []string{"croft", "worker", k.Name}
	p.cmd.Env = append([]string{kindVariable + "=" + k.Name, "TZ=UTC"}, k.Env...)
	p.cmd.Stderr = &p.stderr
	stdin, inErr := p.cmd.StdinPipe()
	stdout, outErr := p.cmd.StdoutPipe()
	if err = errors.Join(inErr, outErr); err == nil {
		err = p.cmd.Start()
	}
	if err != nil {
		return nil, fmt.Errorf("start the %s worker: %w", k.Name, err)
	}
	go p.sendFrames(stdin)
	go p.receiveFrames(stdout)
	go p.enforceLimits()
	return p, nil
}

func getExecutablePath() (string, error) {
	if runtime.GOOS == "linux" {
		// This path refers to the running build even after an upgrade has replaced the file.
		return "/proc/self/exe", nil
	}
	return os.Executable()
}

// Call sends a request and waits for its reply. If the worker ends first, the
// error is an *Exit. If ctx ends first, the worker goes on with the request
// and its reply is dropped.
func (p *Process[Request, Reply]) Call(ctx context.Context, request Request) (Reply, error) {
	return p.CallUnlessStuck(ctx, request, 0, nil)
}

// ErrStuck means that a caller stopped waiting because another request was occupying the worker.
var ErrStuck = errors.New("the worker is busy with another request")

// CallUnlessStuck is Call for a serial worker, but returns ErrStuck if another request has occupied the worker for longer
// than timeout and shouldAbandon returns true.
func (p *Process[Request, Reply]) CallUnlessStuck(ctx context.Context, request Request, timeout time.Duration, shouldAbandon func() bool) (reply Reply, err error) {
	answer := make(chan frame, 1)
	id, err := p.enqueue(request, answer)
	if err != nil {
		return reply, err
	}
	var ticks <-chan time.Time
	if shouldAbandon != nil {
		ticker := time.NewTicker(timeout / 2)
		defer ticker.Stop()
		ticks = ticker.C
	}
	for {
		select {
		case f, answered := <-answer:
			if !answered {
				exit := *p.exit
				exit.WasExecuting = !p.kind.Concurrent && id == p.lastRepliedID.Load()+1
				return reply, &exit
			}
			err = codec.Unmarshal(f.body, &reply)
			return reply, err
		case <-ticks:
			if id > p.lastRepliedID.Load()+1 && p.GetBusyTime() > timeout && shouldAbandon() {
				return reply, ErrStuck
			}
		case <-ctx.Done():
			return reply, context.Cause(ctx)
		}
	}
}

// Notify sends a request that wants no reply, and is lost if the worker ends.
func (p *Process[Request, Reply]) Notify(request Request) { _, _ = p.enqueue(request, nil) }

func (p *Process[Request, Reply]) enqueue(request Request, answer chan frame) (uint64, error) {
	body, err := codec.Marshal(&request)
	if err != nil {
		return 0, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.exit != nil {
		return 0, &Exit{Reason: Stopped}
	}
	f := frame{kind: frameNotification, body: body}
	if answer != nil {
		if len(p.pendingCalls) == 0 {
			p.lastActivity = time.Now()
			sendSignal(p.busy)
		}
		p.lastID++
		f.kind, f.id = frameCall, p.lastID
		p.pendingCalls[f.id] = answer
	}
	p.sendQueue = append(p.sendQueue, f)
	sendSignal(p.wake)
	return f.id, nil
}

// Hold keeps an idle worker alive until release is called, once.
func (p *Process[Request, Reply]) Hold() (release func()) {
	adjust := func(by int) {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.holds += by
	}
	adjust(1)
	return func() { adjust(-1) }
}

// IsAlive reports whether the worker still takes requests.
func (p *Process[Request, Reply]) IsAlive() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.exit == nil
}

// GetBusyTime returns how long a serial worker has computed since it last replied or reported progress. It is CPU time, so
// load on the machine does not increase it.
func (p *Process[Request, Reply]) GetBusyTime() time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.pendingCalls) == 0 || !p.meter.since.Equal(p.lastActivity) {
		return 0
	}
	return p.meter.elapsed
}

// Stop kills the worker, and waits until it has exited and released its file locks.
func (p *Process[Request, Reply]) Stop() {
	p.kill(Stopped)
	<-p.done
}

func (p *Process[Request, Reply]) kill(reason Reason) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.exit == nil {
		p.exit = &Exit{Reason: reason}
		_ = p.cmd.Process.Kill() // fails only if it has already exited
	}
}

// sendFrames writes the queued frames to the worker, and flushes once for each batch.
func (p *Process[Request, Reply]) sendFrames(stdin io.Writer) {
	out := bufio.NewWriterSize(stdin, pipeBuffer)
	for {
		select {
		case <-p.wake:
		case <-p.done:
			return
		}
		p.mu.Lock()
		frames := p.sendQueue
		p.sendQueue = nil
		p.mu.Unlock()
		for _, f := range frames {
			_ = f.writeTo(out) // a write error sticks, and Flush returns it
		}
		if out.Flush() != nil {
			return // the worker has exited, which receiveFrames reports
		}
	}
}

func (p *Process[Request, Reply]) receiveFrames(stdout io.Reader) {
	in := bufio.NewReaderSize(stdout, pipeBuffer)
	for {
		f, err := readFrame(in)
		if err != nil {
			break
		}
		p.mu.Lock()
		p.lastActivity = time.Now()
		if p.exit != nil && p.exit.Reason == OutOfTime {
			p.exit.Reason = Stopped // the slow request finished, so the next one did not cause the timeout
		}
		if f.kind == frameCall {
			p.pendingCalls[f.id] <- f
			delete(p.pendingCalls, f.id)
			p.lastRepliedID.Store(f.id)
		}
		p.mu.Unlock()
	}
	p.kill(Crashed)
	status := p.cmd.Wait()

	p.mu.Lock()
	defer p.mu.Unlock()
	if p.exit.Reason == Crashed {
		p.exit = classifyExit(status, p.stderr.String())
	}
	for _, answer := range p.pendingCalls {
		close(answer)
	}
	clear(p.pendingCalls)
	close(p.done)
}

func sendSignal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
