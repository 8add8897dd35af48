// Package memory returns a process's unused heap to the operating system.
package memory

import (
	"context"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// ReleaseWhenIdle releases unused heap after each burst of allocation, until ctx ends. The Go runtime would take minutes
// to do so.
func ReleaseWhenIdle(ctx context.Context) {
	const idleBytes, burstBytes = 256 << 10, 16 << 20
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	var last, released uint64
	for ticks := time.Tick(3 * time.Second); ; {
		select {
		case <-ticks:
		case <-ctx.Done():
			return
		}
		metrics.Read(sample)
		allocated := sample[0].Value.Uint64()
		if allocated-last < idleBytes && allocated-released > burstBytes {
			debug.FreeOSMemory()
			released = allocated
		}
		last = allocated
	}
}
