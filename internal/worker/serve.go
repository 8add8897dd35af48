package worker

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"sync"
	"time"

	"croft/internal/codec"
	"croft/internal/memory"
)

const kindVariable = "CROFT_WORKER"

// ServeIfWorker returns immediately unless this process was started as a worker of this kind. In a worker it handles
// requests until the parent exits, and then exits. Call it first in main, and in the TestMain of a package that starts a
// worker. A panic in handle crashes the worker.
func (k *Kind[Request, Reply]) ServeIfWorker(handle func(Request) Reply) {
	if os.Getenv(kindVariable) != k.Name {
		return
	}
	time.Local = time.UTC // so that no result depends on the machine; TZ is not read on Windows
	// Ctrl-C reaches the whole process group, and the parent needs its workers to shut down.
	signal.Ignore(ignoredSignals...)
	debug.SetMemoryLimit(int64(k.Memory / 4 * 3))
	parent.out = bufio.NewWriterSize(os.Stdout, pipeBuffer)
	os.Stdout = os.Stderr

	requests := make(chan frame, 4096)
	go receiveRequests(requests)
	go memory.ReleaseWhenIdle(context.Background())
	answer := func(f frame) {
		var request Request
		exitOnError(codec.Unmarshal(f.body, &request))
		reply := handle(request)
		if f.kind == frameCall {
			body, err := codec.Marshal(&reply)
			exitOnError(err)
			parent.sendFrame(frame{id: f.id, body: body}, !k.Concurrent && len(requests) > 0)
		}
	}
	for f := range requests {
		if k.Concurrent {
			go answer(f)
		} else {
			parent.lastProgress = time.Now()
			answer(f)
		}
	}
}

// receiveRequests runs on its own goroutine, so that a busy worker still notices when its parent exits.
func receiveRequests(requests chan<- frame) {
	in := bufio.NewReaderSize(openInput(), pipeBuffer)
	for {
		f, err := readFrame(in)
		if err != nil {
			os.Exit(0)
		}
		requests <- f
	}
}

type parentPipe struct {
	mu               sync.Mutex
	out              *bufio.Writer
	isFlushScheduled bool
	lastProgress     time.Time
}

var parent parentPipe

// sendFrame delays the flush briefly if more frames will follow, to save system calls. A worker that crashes meanwhile
// loses the frame, and the parent attributes the crash to an earlier request. So callers must retry a request once before
// failing it.
func (l *parentPipe) sendFrame(f frame, more bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	exitOnError(f.writeTo(l.out))
	if !more {
		exitOnError(l.out.Flush())
	} else if !l.isFlushScheduled {
		l.isFlushScheduled = true
		time.AfterFunc(500*time.Microsecond, l.flush)
	}
}

func (l *parentPipe) flush() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.isFlushScheduled = false
	exitOnError(l.out.Flush())
}

// ReportProgress restarts the time limit of the request that a serial worker is handling.
func ReportProgress() {
	if parent.out != nil && time.Since(parent.lastProgress) > 100*time.Millisecond {
		parent.lastProgress = time.Now()
		parent.sendFrame(frame{kind: frameProgress}, false)
	}
}

func exitOnError(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}
