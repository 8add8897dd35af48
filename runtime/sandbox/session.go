package sandbox

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"croft/internal/apierror"
	"croft/internal/limits"
	"croft/internal/worker"
)

// ErrLost means that the session's state was lost, with no proof that its code was the cause. Call Begin again and replay the
// log.
var ErrLost = errors.New("the sandbox lost the session")

// Session is one execution of a program. It is not safe for concurrent use.
type Session struct {
	pool        *Pool
	program     Program
	begin       *Begin // until the first turn has been sent
	id          uint64
	worker      *poolWorker
	release     func()
	reservation *reservation
	// peakMemory is the session's maximum retained memory in bytes. It survives ErrLost, for the next admission.
	peakMemory int64
	isPinned   bool
	// needsIsolation is set once a worker has died while running this session.
	needsIsolation bool
}

// Open returns a session that has not begun.
func (p *Pool) Open(program Program) *Session { return &Session{pool: p, program: program} }

// Pin exempts the session from eviction while it is idle. It is for a session that has no log to replay.
func (s *Session) Pin() { s.isPinned = true }

// Begin restarts the session. The code runs in the next Advance.
func (s *Session) Begin(begin Begin) {
	s.Close()
	s.begin, s.id = &begin, s.pool.lastSession.Add(1)
}

// Advance executes one turn. Code that exceeds a limit ends with a failure that names the limit.
func (s *Session) Advance(ctx context.Context, turn Turn) (Progress, error) {
	if err := s.acquireTurn(ctx); err != nil {
		return Progress{}, err
	}
	defer s.pool.turns.Leave(s.getTenant())
	r := request{Session: s.id, Turn: turn, EvictionThreshold: s.pool.getEvictionThreshold()}
	if s.begin != nil {
		r.Begin, r.Program, s.begin = s.begin, &Program{Hash: s.program.Hash}, nil
	}
	response, err := s.call(ctx, r)
	if err == nil && response.NeedsCode {
		r.Program = &s.program
		response, err = s.call(ctx, r)
	}
	if exit, ok := errors.AsType[*worker.Exit](err); ok {
		return s.handleWorkerExit(exit)
	}
	if err != nil {
		return Progress{}, err
	}
	s.recordMemory(response.SessionMemory, response.Progress.End != nil)
	if response.IsEvicted {
		s.pool.evictedSessions.Add(1)
		s.releaseWorker()
		return Progress{}, ErrLost
	}
	if response.Progress.End != nil {
		s.releaseWorker()
	}
	return response.Progress, nil
}

// acquireTurn enters the pool's turn gate. A session that has not begun also waits for a worker with enough memory.
func (s *Session) acquireTurn(ctx context.Context) error {
	if s.begin == nil {
		s.reservation.idleSince.Store(nil)
		return s.pool.turns.Enter(ctx, s.getTenant())
	}
	if err := s.pool.admissions.Enter(ctx, s.getTenant()); err != nil {
		return err
	}
	defer s.pool.admissions.Leave(s.getTenant())
	for {
		if err := s.pool.turns.Enter(ctx, s.getTenant()); err != nil {
			return err
		}
		memoryReleased, err := s.tryAdmit()
		if err == nil && memoryReleased == nil {
			return nil
		}
		if s.pool.turns.Leave(s.getTenant()); err != nil {
			return err
		}
		select {
		case <-memoryReleased:
		case <-time.After(admissionRetryInterval):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func (s *Session) call(ctx context.Context, r request) (reply, error) {
	defer s.worker.addTurn(s)()
	response, err := s.worker.CallUnlessStuck(ctx, r, blockedThreshold, func() bool { return s.pool.hasFreeWorker(s.getTenant()) })
	if errors.Is(err, worker.ErrStuck) {
		err = ErrLost
	}
	return response, err
}

// handleWorkerExit decides whether this session caused the worker's exit. A timeout is attributed directly. Memory is shared,
// so after any other exit the session is retried once in an isolated worker.
func (s *Session) handleWorkerExit(exit *worker.Exit) (Progress, error) {
	if exit.Reason != worker.Stopped && !s.worker.isKillCounted.Swap(true) {
		s.pool.killedWorkers.Add(1)
	}
	if !exit.WasExecuting || exit.Reason == worker.Stopped {
		return Progress{}, ErrLost
	}
	if !s.needsIsolation && exit.Reason != worker.OutOfTime {
		s.needsIsolation = true
		return Progress{}, ErrLost
	}
	var cause error
	switch exit.Reason {
	case worker.OutOfTime:
		cause = apierror.Limit("the code computed for longer than the limit of %v between two steps", s.pool.limits.Compute).
			WithHint("Look for an endless loop or a slow regular expression, or split the work with ctx.step.")
	case worker.OutOfMemory:
		cause = apierror.Limit("the code used more than the memory limit of %d MB", s.pool.limits.Memory/limits.MB).
			WithHint("Hold less at once: work in batches, or leave sorting and grouping to ctx.records.query.")
	case worker.OutOfStack:
		cause = errCallDepth
	default:
		slog.Error("a sandbox worker crashed twice on one run", "error", exit)
		if exit.Signalled { // killed by the operator or the system, not by the code
			return Progress{}, exit
		}
		cause = apierror.New(CodeWorkflowError, "the code crashed its worker twice; the server's log has the cause")
	}
	return Progress{End: &Result{Failure: Fail(cause)}}, nil
}

// Close frees what the session holds in its worker.
func (s *Session) Close() {
	if s.worker != nil {
		s.worker.Notify(request{Session: s.id, Close: true})
		s.releaseWorker()
	}
}

func (s *Session) releaseWorker() {
	s.release()
	s.pool.releaseReservation(s.worker, s.reservation)
	if s.worker.isIsolated {
		s.worker.Stop()
	}
	s.worker = nil
}

// Evaluate calls an entry that takes no steps.
func (p *Pool) Evaluate(ctx context.Context, program Program, begin Begin) (Result, error) {
	session := p.Open(program)
	defer session.Close()
	for {
		session.Begin(begin)
		progress, err := session.Advance(ctx, Turn{Now: begin.Clock})
		switch {
		case errors.Is(err, ErrLost):
		case err != nil:
			return Result{}, err
		case progress.End == nil:
			return Result{Failure: Fail(apierror.New(CodeWorkflowError, "a timer cannot start outside the workflow's function"))}, nil
		default:
			return *progress.End, nil
		}
	}
}
