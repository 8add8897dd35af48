package records

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"croft/internal/apierror"
	"croft/internal/limits"
	"croft/internal/worker"
	"croft/records/internal/engine"
)

const (
	workerSlots    = 16
	workspaceSlots = 4
	// killGracePeriod is how long after its timeout a request may ignore the interrupt before the worker is killed.
	killGracePeriod = time.Second
	// A request fails after maxCrashes worker crashes, or after maxAttempts worker exits of any kind.
	maxCrashes, maxAttempts = 3, 20
)

// callWorker runs a request in the worker. Concurrent requests share the worker's memory, so a crash or an out-of-memory
// error does not identify its cause. The request is then retried alone in a new worker, and fails only if it recurs.
func (s *Store) callWorker(ctx context.Context, request engine.Request) (engine.Reply, error) {
	if request.MinMark > 0 && s.isFileMissing(request.Workspace) { // else DuckDB would create an empty one
		return engine.Reply{}, s.recordDamage(request.Workspace, missingFileReason, errors.New(s.getFilePath(request.Workspace)+" does not exist"))
	}
	isExclusive, crashes := false, 0
	for attempt := 1; ; attempt++ {
		reply, err := s.callOnce(ctx, request, isExclusive)
		exit, ended := errors.AsType[*worker.Exit](err)
		switch {
		case reply.TimedOut:
			return reply, newLimitError(request, fmt.Sprintf("ran past the time limit of %g s", request.Timeout.Seconds()))
		case reply.OutOfMemory || ended && exit.Reason == worker.OutOfMemory:
			if isExclusive {
				return reply, newLimitError(request, "needs more than the memory limit of "+formatSize(s.limits.Memory))
			}
			isExclusive = true
		case ended && exit.Reason != worker.Stopped:
			slog.Warn("the SQL worker crashed", "workspace", request.Workspace, "error", exit)
			if isExclusive, crashes = true, crashes+1; crashes == maxCrashes {
				return reply, newCrashError(request, exit)
			}
		case ended && attempt < maxAttempts:
		case reply.DamageReason != "":
			return reply, s.recordDamage(request.Workspace, reply.DamageReason, errors.New(reply.Failure))
		case reply.APIError != nil:
			return reply, reply.APIError
		case reply.DiskErrorReason != "":
			return reply, apierror.WrapWriteError(errors.New(reply.Failure), reply.DiskErrorReason)
		case reply.Failure != "":
			return reply, errors.New(reply.Failure)
		default:
			return reply, err
		}
	}
}

// callOnce returns when ctx ends, but the request keeps its slots and its timeout until the worker has finished it.
func (s *Store) callOnce(ctx context.Context, request engine.Request, isExclusive bool) (engine.Reply, error) {
	slots := int64(1)
	if isExclusive {
		slots = workerSlots
	}
	if err := s.slots.Acquire(ctx, slots); err != nil {
		return engine.Reply{}, err
	}
	process, err := s.worker.Get()
	if err == nil && isExclusive {
		process.Stop() // it may be full of other workspaces' cached pages
		process, err = s.worker.Get()
	}
	if err != nil {
		s.slots.Release(slots)
		return engine.Reply{}, err
	}
	request.ID = s.lastRequestID.Add(1)
	type outcome struct {
		reply engine.Reply
		err   error
	}
	outcomes := make(chan outcome, 1)
	go func() {
		defer s.slots.Release(slots)
		reply, err := callOrKill(process, request)
		outcomes <- outcome{reply, err}
	}()
	select {
	case o := <-outcomes:
		return o.reply, o.err
	case <-ctx.Done():
		process.Notify(engine.Request{ID: request.ID, Cancel: true})
		return engine.Reply{}, context.Cause(ctx)
	}
}

// callOrKill enforces the time limit on functions that DuckDB cannot interrupt.
func callOrKill(process *worker.Process[engine.Request, engine.Reply], request engine.Request) (engine.Reply, error) {
	ctx := context.Background()
	if request.Timeout > 0 {
		var stop context.CancelFunc
		ctx, stop = context.WithTimeout(ctx, request.Timeout+killGracePeriod)
		defer stop()
	}
	reply, err := process.Call(ctx, request)
	if errors.Is(err, context.DeadlineExceeded) {
		process.Stop()
		return engine.Reply{TimedOut: true}, nil
	}
	return reply, err
}

func newLimitError(request engine.Request, description string) error {
	switch {
	case request.Query != nil:
		return apierror.Limit("the query %s", description).WithHint("Filter or aggregate sooner, and check that every join has a condition.")
	case request.Convert != nil:
		return apierror.Limit("the import %s", description).WithHint("Split the file.")
	case request.Verify:
		return errors.New("verifying the records " + description)
	}
	return errors.New("applying the journal " + description)
}

func newCrashError(request engine.Request, exit *worker.Exit) error {
	switch {
	case request.Query != nil:
		return apierror.New(SQLError, "DuckDB crashed on this query; no rows were lost").WithHint("Write the query another way.")
	case request.Convert != nil:
		return apierror.Invalid("DuckDB crashed on this file, which is probably damaged")
	}
	return exit
}

func formatSize(bytes uint64) string {
	const gb = 1024 * limits.MB
	if bytes%gb == 0 {
		return fmt.Sprint(bytes/gb, " GB")
	}
	return fmt.Sprint(bytes/limits.MB, " MB")
}
