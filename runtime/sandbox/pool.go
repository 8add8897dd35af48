package sandbox

import (
	"cmp"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"croft/internal/limits"
	"croft/internal/worker"
)

// Limits are a worker's resource limits.
type Limits struct {
	// Compute is how long code may run between two steps.
	Compute time.Duration
	Memory  uint64
}

// DefaultLimits are the documented limits.
var DefaultLimits = Limits{Compute: 10 * time.Second, Memory: 512 * limits.MB}

const (
	// blockedThreshold is how long one turn may occupy a worker before its other sessions move to another.
	blockedThreshold = 300 * time.Millisecond
	// maxQueuedTurns is how many turns may wait on a worker before another worker is started.
	maxQueuedTurns = 4
	// turnsPerWorker limits one tenant's queued turns, per worker. It is enough to keep the workers busy.
	turnsPerWorker = 16
)

// A tenant is one program in one workspace.
type tenant struct {
	workspace [16]byte
	program   string
}

func (s *Session) getTenant() tenant { return tenant{s.program.Workspace, s.program.Hash} }

func newWorkerKind(workerLimits Limits) worker.Kind[request, reply] {
	return worker.Kind[request, reply]{
		Name: "sandbox", Memory: workerLimits.Memory, Compute: workerLimits.Compute, Idle: time.Minute,
		// A worker executes one turn at a time, so more threads would only spin.
		Env: []string{"GOMAXPROCS=1"},
	}
}

// Pool starts workers on demand and distributes sessions among them.
type Pool struct {
	limits Limits
	// baseWorkerCount workers share the normal load. While they are blocked by long computations, the pool may grow to
	// 2*baseWorkerCount+4.
	baseWorkerCount int
	lastSession     atomic.Uint64
	turns           worker.Gate[tenant]
	// admissions lets one new session per tenant look for a worker at a time.
	admissions worker.Gate[tenant]
	// expectedMemory holds the peak memory, in bytes, of each tenant's recent sessions.
	expectedMemory                                 *lru.Cache[tenant, int64]
	startedWorkers, killedWorkers, evictedSessions atomic.Int64

	mu      sync.Mutex
	workers []*poolWorker
	closed  bool
	// memoryReleased is nil unless a session waits for memory. The next release closes it.
	memoryReleased chan struct{}
}

type poolWorker struct {
	*worker.Process[request, reply]
	// An isolated worker runs only one session, which is suspected of a crash.
	isIsolated bool
	// reservations, their sum reservedBytes, and the number of large ones by workspace are guarded by the pool's mu.
	reservations  map[*reservation]bool
	reservedBytes int64
	largeCounts   map[[16]byte]int
	// isKillCounted is set once the worker's death is in the pool's statistics.
	isKillCounted atomic.Bool

	mu sync.Mutex
	// turns holds the sessions with a running or queued turn, in order.
	turns []*Session
}

func (w *poolWorker) countTurns() int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return len(w.turns)
}

func (w *poolWorker) addTurn(s *Session) (leave func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.turns = append(w.turns, s)
	return func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		i := slices.Index(w.turns, s)
		w.turns = slices.Delete(w.turns, i, i+1)
	}
}

func (w *poolWorker) getRunningTenant() tenant {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.turns) == 0 {
		return tenant{}
	}
	return w.turns[0].getTenant()
}

// findLeastLoaded returns nil if members is empty.
func findLeastLoaded(workers []*poolWorker) *poolWorker {
	if len(workers) == 0 {
		return nil
	}
	return slices.MinFunc(workers, func(a, b *poolWorker) int { return cmp.Compare(a.countTurns(), b.countTurns()) })
}

// NewPool returns a pool with no workers yet.
func NewPool(workerLimits Limits) *Pool {
	width := runtime.GOMAXPROCS(0)
	expectedMemory, _ := lru.New[tenant, int64](4096)
	return &Pool{
		limits: workerLimits, baseWorkerCount: width, expectedMemory: expectedMemory,
		turns: worker.Gate[tenant]{Width: turnsPerWorker * width}, admissions: worker.Gate[tenant]{Width: 1},
	}
}

// Stats counts events since the pool was created.
type Stats struct {
	// KilledWorkers crashed or exceeded a limit.
	StartedWorkers, KilledWorkers int64
	// EvictedSessions were dropped to free a worker's memory.
	EvictedSessions int64
}

// GetStats returns the pool's counters.
func (p *Pool) GetStats() Stats {
	return Stats{StartedWorkers: p.startedWorkers.Load(), KilledWorkers: p.killedWorkers.Load(), EvictedSessions: p.evictedSessions.Load()}
}

// Close stops every worker.
func (p *Pool) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = true
	for _, w := range p.workers {
		w.Stop()
	}
}

// selectWorker returns the worker for a new session that needs requiredBytes of memory, or nil if the session must wait. The
// caller must hold p.mu.
func (p *Pool) selectWorker(owner tenant, requiredBytes int64, isolated bool) (*poolWorker, error) {
	if p.closed {
		return nil, worker.ErrClosed
	}
	if free, blocked := p.partitionWorkers(); !isolated {
		if queue := p.getRequiredQueue(owner, free, blocked); queue != nil {
			return findLeastLoaded(p.selectFitting(queue, requiredBytes)), nil
		}
		candidates, canStartWorker := p.selectCandidates(owner, requiredBytes, free, blocked)
		// Prefer the oldest worker with a short queue, so that surplus workers become idle and exit.
		if i := slices.IndexFunc(candidates, func(w *poolWorker) bool { return w.countTurns() < maxQueuedTurns }); i >= 0 {
			return candidates[i], nil
		}
		if len(candidates) >= p.baseWorkerCount || !canStartWorker {
			return findLeastLoaded(candidates), nil
		}
	}
	kind := newWorkerKind(p.limits)
	process, err := kind.Start()
	if err != nil {
		return nil, err
	}
	p.startedWorkers.Add(1)
	p.workers = append(p.workers, &poolWorker{Process: process, isIsolated: isolated, reservations: map[*reservation]bool{}, largeCounts: map[[16]byte]int{}})
	return p.workers[len(p.workers)-1], nil
}

// getRequiredQueue returns the blocked workers that a tenant must wait for, or nil if it may use a free one. A program or
// workspace that already blocks its share of workers waits for those.
func (p *Pool) getRequiredQueue(owner tenant, free, blocked []*poolWorker) []*poolWorker {
	if len(free) == 0 && p.isAtCapacity(free, blocked) {
		return blocked
	}
	if own := slices.DeleteFunc(slices.Clone(blocked), func(w *poolWorker) bool { return w.getRunningTenant() != owner }); len(own) >= p.baseWorkerCount {
		return own
	}
	if own := slices.DeleteFunc(slices.Clone(blocked), func(w *poolWorker) bool { return w.getRunningTenant().workspace != owner.workspace }); len(own) >= p.baseWorkerCount+2 {
		return own
	}
	return nil
}

// hasFreeWorker reports whether a session that left a blocked worker would get an unblocked one.
func (p *Pool) hasFreeWorker(owner tenant) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	free, blocked := p.partitionWorkers()
	return p.getRequiredQueue(owner, free, blocked) == nil
}

func (p *Pool) isAtCapacity(free, blocked []*poolWorker) bool {
	return len(free)+len(blocked) >= 2*p.baseWorkerCount+4
}

func (p *Pool) partitionWorkers() (free, blocked []*poolWorker) {
	p.workers = slices.DeleteFunc(p.workers, func(w *poolWorker) bool { return !w.IsAlive() })
	for _, w := range p.workers {
		switch {
		case w.isIsolated:
		case w.GetBusyTime() > blockedThreshold:
			blocked = append(blocked, w)
		default:
			free = append(free, w)
		}
	}
	return free, blocked
}
