package worker

import (
	"errors"
	"sync"
)

// ErrClosed means that the owner of a worker has shut down.
var ErrClosed = errors.New("the workers have shut down")

// Single keeps at most one worker of a kind, started when it is needed.
type Single[Request, Reply any] struct {
	Kind Kind[Request, Reply]

	mu      sync.Mutex
	current *Process[Request, Reply]
	closed  bool
}

// Get returns the worker. It starts a new one only after the previous one has exited.
func (s *Single[Request, Reply]) Get() (*Process[Request, Reply], error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil, ErrClosed
	}
	if s.current != nil {
		if s.current.IsAlive() {
			return s.current, nil
		}
		<-s.current.done
	}
	var err error
	s.current, err = s.Kind.Start()
	return s.current, err
}

// Close stops the worker, and makes later calls of Get fail.
func (s *Single[Request, Reply]) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	if s.current != nil {
		s.current.Stop()
	}
}
