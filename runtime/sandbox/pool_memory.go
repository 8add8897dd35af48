package sandbox

import (
	"slices"
	"sync/atomic"
	"time"
)

const (
	// idleEvictionDelay is how long a session must have had no turn before one that waits for memory may evict it.
	idleEvictionDelay      = time.Second
	admissionRetryInterval = 100 * time.Millisecond
)

// getMemoryBudget returns how many bytes a worker's sessions may reserve. The rest of its limit is for garbage and growth.
func (p *Pool) getMemoryBudget() int64 { return int64(p.limits.Memory / 4) }

// getEvictionThreshold is above the budget, so that sessions which grow a little after admission are not evicted.
func (p *Pool) getEvictionThreshold() int64 { return p.getMemoryBudget() * 3 / 2 }

// isLarge reports whether a session of this size has turns long enough to delay its worker's other sessions.
func (p *Pool) isLarge(bytes int64) bool { return bytes >= p.getMemoryBudget()/16 }

// A reservation is the memory that the pool counts for one session in one worker.
type reservation struct {
	session   uint64
	workspace [16]byte
	// bytes is guarded by the pool's mu.
	bytes int64
	// idleSince is nil during a turn, and for a pinned session.
	idleSince atomic.Pointer[time.Time]
}

func (p *Pool) selectFitting(workers []*poolWorker, requiredBytes int64) []*poolWorker {
	return slices.DeleteFunc(slices.Clone(workers), func(w *poolWorker) bool {
		return len(w.reservations) > 0 && w.reservedBytes+requiredBytes > p.getMemoryBudget()
	})
}

// selectCandidates returns the free workers that have memory for a new session. A workspace's large sessions use at most
// p.baseWorkerCount workers, and other workspaces avoid those while another worker can be started. The caller must hold p.mu.
func (p *Pool) selectCandidates(owner tenant, requiredBytes int64, free, blocked []*poolWorker) (candidates []*poolWorker, canStartWorker bool) {
	candidates, canStartWorker = p.selectFitting(free, requiredBytes), !p.isAtCapacity(free, blocked)
	hasNoOwnLarge := func(w *poolWorker) bool { return w.largeCounts[owner.workspace] == 0 }
	if p.isLarge(requiredBytes) && len(slices.DeleteFunc(slices.Concat(free, blocked), hasNoOwnLarge)) >= p.baseWorkerCount {
		return slices.DeleteFunc(candidates, hasNoOwnLarge), false
	}
	unshared := slices.DeleteFunc(slices.Clone(candidates), func(w *poolWorker) bool { return len(w.largeCounts) > 0 && hasNoOwnLarge(w) })
	if len(unshared) > 0 || canStartWorker {
		return unshared, canStartWorker
	}
	return candidates, false
}

// tryAdmit gives the session a worker and a reservation. If no worker has the memory, it returns a channel to wait on.
func (s *Session) tryAdmit() (memoryReleased <-chan struct{}, err error) {
	p := s.pool
	expectedBytes, _ := p.expectedMemory.Get(s.getTenant())
	requiredBytes := max(s.peakMemory, expectedBytes)
	p.mu.Lock()
	defer p.mu.Unlock()
	for {
		if s.worker, err = p.selectWorker(s.getTenant(), requiredBytes, s.needsIsolation); err != nil {
			return nil, err
		}
		if s.worker != nil {
			s.release, s.reservation = s.worker.Hold(), &reservation{session: s.id, workspace: s.program.Workspace}
			p.addReservation(s.worker, s.reservation, requiredBytes)
			return nil, nil
		}
		if !p.evictIdleSession(s.program.Workspace) {
			break
		}
	}
	if p.memoryReleased == nil {
		p.memoryReleased = make(chan struct{})
	}
	return p.memoryReleased, nil
}

// evictIdleSession drops the largest idle session whose memory workspace could use, and reports whether there was one. That
// session replays at its next turn. The caller must hold p.mu.
func (p *Pool) evictIdleSession(workspace [16]byte) bool {
	var holder *poolWorker
	var largest *reservation
	free, blocked := p.partitionWorkers()
	for _, w := range free {
		if !p.isAtCapacity(free, blocked) && w.largeCounts[workspace] == 0 {
			continue
		}
		for r := range w.reservations {
			if idleSince := r.idleSince.Load(); idleSince != nil && time.Since(*idleSince) > idleEvictionDelay && (largest == nil || r.bytes > largest.bytes) {
				holder, largest = w, r
			}
		}
	}
	if largest != nil {
		holder.Notify(request{Session: largest.session, Close: true})
		p.removeReservation(holder, largest)
	}
	return largest != nil
}

// recordMemory stores the worker's estimate for the session after a turn, and updates what its tenant's next sessions reserve.
func (s *Session) recordMemory(bytes int64, hasEnded bool) {
	p := s.pool
	s.peakMemory = max(s.peakMemory, bytes)
	if expectedBytes, _ := p.expectedMemory.Get(s.getTenant()); bytes > expectedBytes {
		p.expectedMemory.Add(s.getTenant(), bytes)
	} else if hasEnded {
		p.expectedMemory.Add(s.getTenant(), (expectedBytes+s.peakMemory)/2)
	}
	if !s.isPinned {
		s.reservation.idleSince.Store(new(time.Now()))
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	// A large reservation never shrinks, because the session may not have reached its peak.
	if r := s.reservation; (bytes > r.bytes || !p.isLarge(r.bytes)) && p.removeReservation(s.worker, r) {
		p.addReservation(s.worker, r, bytes)
	}
}

// addReservation requires p.mu.
func (p *Pool) addReservation(w *poolWorker, r *reservation, bytes int64) {
	w.reservations[r], r.bytes = true, bytes
	if w.reservedBytes += bytes; p.isLarge(bytes) {
		w.largeCounts[r.workspace]++
	}
}

// removeReservation reports whether m still had r, which an eviction removes early. The caller must hold p.mu.
func (p *Pool) removeReservation(w *poolWorker, r *reservation) bool {
	if !w.reservations[r] {
		return false
	}
	delete(w.reservations, r)
	if w.reservedBytes -= r.bytes; p.isLarge(r.bytes) {
		if w.largeCounts[r.workspace]--; w.largeCounts[r.workspace] == 0 {
			delete(w.largeCounts, r.workspace)
		}
	}
	return true
}

func (p *Pool) releaseReservation(w *poolWorker, r *reservation) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.removeReservation(w, r) && p.memoryReleased != nil {
		close(p.memoryReleased)
		p.memoryReleased = nil
	}
}
