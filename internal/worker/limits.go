package worker

import (
	"time"

	"github.com/shirou/gopsutil/v4/process"
)

// An unbounded allocation touches about 2 GB a second, so it exceeds the limit by about 50 MB before it is detected.
const watchInterval = 25 * time.Millisecond

// enforceLimits runs in the parent, where the worker's code cannot block it. It polls only while the worker has requests.
func (p *Process[Request, Reply]) enforceLimits() {
	system := &process.Process{Pid: int32(p.cmd.Process.Pid)}
	var meter computeMeter
	for {
		p.mu.Lock()
		p.meter = meter
		working, changed := len(p.pendingCalls) > 0, p.lastActivity
		if !working && p.holds == 0 && time.Since(changed) >= p.kind.Idle && p.exit == nil {
			p.exit = &Exit{Reason: Stopped}
			_ = p.cmd.Process.Kill()
		}
		p.mu.Unlock()

		if !working {
			select {
			case <-p.busy:
			case <-time.After(max(p.kind.Idle, watchInterval)):
			case <-p.done:
				return
			}
		} else if memory, err := system.MemoryInfo(); err == nil && memory.RSS > p.kind.Memory {
			p.kill(OutOfMemory)
		} else if !p.kind.Concurrent && meter.measure(system, changed) > p.kind.Compute && p.kind.Compute > 0 {
			p.kill(OutOfTime)
		}
		select {
		case <-time.After(watchInterval):
		case <-p.done:
			return
		}
	}
}

// computeMeter measures one request as the lesser of wall time and CPU time, so that neither load on the machine nor the
// garbage collector's threads count against it.
type computeMeter struct {
	since             time.Time
	baseline, elapsed time.Duration
}

func (m *computeMeter) measure(system *process.Process, since time.Time) time.Duration {
	wall := time.Since(since)
	if wall < watchInterval {
		return 0
	}
	times, err := system.Times()
	if err != nil {
		m.since, m.elapsed = since, wall
		return wall
	}
	used := time.Duration((times.User + times.System) * float64(time.Second))
	if !since.Equal(m.since) {
		m.since, m.baseline = since, used
	}
	m.elapsed = min(wall, used-m.baseline)
	return m.elapsed
}
