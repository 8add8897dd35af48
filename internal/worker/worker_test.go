package worker_test

import (
	"bytes"
	"errors"
	"os"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"croft/internal/limits"
	"croft/internal/worker"
)

var kind = worker.Kind[string, string]{Name: "test", Memory: 128 * limits.MB, Compute: 300 * time.Millisecond, Idle: time.Minute}

var held [][]byte

func TestMain(m *testing.M) {
	kind.ServeIfWorker(func(request string) string {
		switch request {
		case "spin":
			for {
				runtime.Gosched()
			}
		case "grow":
			for {
				held = append(held, bytes.Repeat([]byte{1}, 8*limits.MB))
			}
		case "panic":
			panic("test panic")
		case "report progress":
			for began := time.Now(); time.Since(began) < 2*kind.Compute; {
				worker.ReportProgress()
			}
		}
		return "did " + request
	})
	os.Exit(m.Run())
}

func TestAWorkerPastALimitIsKilledAndReplaced(t *testing.T) {
	single := worker.Single[string, string]{Kind: kind}
	defer single.Close()
	for request, reason := range map[string]worker.Reason{"spin": worker.OutOfTime, "grow": worker.OutOfMemory, "panic": worker.Crashed} {
		if single.Kind.Compute = kind.Compute; reason == worker.OutOfMemory {
			single.Kind.Compute = 0
		}
		process, err := single.Get()
		require.NoError(t, err)
		_, err = process.Call(t.Context(), request)
		exit, died := errors.AsType[*worker.Exit](err)
		require.True(t, died, request)
		assert.Equal(t, reason, exit.Reason)
		assert.True(t, exit.WasExecuting)
		assert.False(t, process.IsAlive())
	}
	process, err := single.Get()
	require.NoError(t, err)
	reply, err := process.Call(t.Context(), "report progress")
	require.NoError(t, err)
	assert.Equal(t, "did report progress", reply)
}

func TestEachCallerGetsItsOwnReply(t *testing.T) {
	process, err := kind.Start()
	require.NoError(t, err)
	defer process.Stop()
	var group sync.WaitGroup
	for size := range 300 {
		group.Go(func() {
			request := string(bytes.Repeat([]byte{'x'}, size*size))
			reply, err := process.Call(t.Context(), request)
			assert.NoError(t, err)
			assert.Len(t, reply, len("did ")+len(request))
		})
	}
	group.Wait()
}

func TestACallerCanStopWaitingForABusyWorker(t *testing.T) {
	unlimited := kind
	unlimited.Compute = 0
	process, err := unlimited.Start()
	require.NoError(t, err)
	defer process.Stop()
	go process.Call(t.Context(), "spin") //nolint:errcheck // it never answers
	require.Eventually(t, func() bool { return process.GetBusyTime() > 0 }, time.Minute, time.Millisecond)
	_, err = process.CallUnlessStuck(t.Context(), "next", 10*time.Millisecond, func() bool { return true })
	assert.ErrorIs(t, err, worker.ErrStuck)
}

func TestAnIdleWorkerExitsOnceNothingHoldsIt(t *testing.T) {
	shortLived := kind
	shortLived.Idle = 200 * time.Millisecond
	process, err := shortLived.Start()
	require.NoError(t, err)
	process.Hold()()
	require.Eventually(t, func() bool { return !process.IsAlive() }, time.Minute, time.Millisecond)
}
