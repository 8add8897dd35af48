package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/maphash"

	"croft/internal/apierror"
	"croft/internal/limits"
	"croft/kv"
	"croft/runtime/sandbox"
	"croft/runtime/store"
)

// replayLog is what a replay keeps in memory: a few bytes a step.
type replayLog struct {
	// remaining lists the events that are still to be delivered.
	remaining []store.Event
	// fingerprints holds a hash of each step's call and arguments, and checkedCount counts the steps that the code has matched.
	fingerprints []uint64
	checkedCount int
}

var fingerprintSeed = maphash.MakeSeed()

func computeFingerprint(call string, args []byte) uint64 {
	return maphash.String(fingerprintSeed, call) ^ maphash.Bytes(fingerprintSeed, args)
}

func readReplayLog(tx *kv.Tx, run store.Run) (_ *replayLog, err error) {
	log := &replayLog{}
	log.remaining, err = store.ReadDeliveryOrder(tx, run, func(step *store.Step) {
		log.fingerprints = append(log.fingerprints, computeFingerprint(step.Call, step.Args))
	})
	return log, err
}

// prepareReplay commits what is pending, since the log must hold all that there is to replay, and then reads the log.
func (x *Execution) prepareReplay() (*replayLog, error) {
	if len(x.pending.steps) > 0 || x.pending.requiresCommit {
		if _, err := x.committer.commit(x); err != nil || x.end != nil {
			return nil, err
		}
	}
	if x.run.StartedAt = cmp.Or(x.run.StartedAt, x.engine.now()); x.run.StepCount == 0 {
		return &replayLog{}, nil
	}
	return x.committer.readLog(x)
}

// replay starts the code from the top, and gives it the log's events in the order in which it first received them.
func (d *workflowDriver) replay(x *Execution, log *replayLog) (err error) {
	begin := sandbox.Begin{
		Entry: d.entry, Context: x.payload.Context, Input: x.payload.Input, Seed: x.payload.Seed, Links: x.payload.Links,
		Clock: x.payload.GetStartClock(x.run), Recorded: x.run.StepCount, Logged: x.run.LoggedCount,
	}
	d.request, begin.RequestLost = x.engine.unsealRequest(x.ref.Workspace, x.payload)
	begin.Request = d.request
	d.session.Begin(begin)
	x.events.takeReady()
	x.code = codeBlocked
	for isFirst := true; x.end == nil && (isFirst || len(log.remaining) > 0 || x.code == codeBacklogged); isFirst = false {
		var events []sandbox.Event
		if x.code != codeBacklogged {
			if events, err = x.readNextEvents(log); err != nil {
				return err
			}
		}
		if err := d.exchange(x, sandbox.Turn{Events: events, Replaying: len(log.remaining) > 0}, log); err != nil {
			return err
		}
	}
	if log.checkedCount < begin.Recorded && (x.end == nil || x.end.Failure == nil) {
		x.End(newMismatch(log.checkedCount+1, sandbox.Site{}, "is in the log, but the code did not ask for it"))
	}
	return nil
}

// readNextEvents reads about 1 MB of results, so that a large log is never in memory at once.
func (x *Execution) readNextEvents(log *replayLog) (events []sandbox.Event, err error) {
	const eventOverhead = 100
	if len(log.remaining) == 0 {
		return nil, nil
	}
	err = x.engine.DB.View(func(tx *kv.Tx) error {
		for size := 0; len(log.remaining) > 0 && size < limits.MB; log.remaining = log.remaining[1:] {
			var event sandbox.Event
			if next := log.remaining[0]; next.IsCancellation {
				event = x.run.Cancel.ToEvent()
			} else {
				step, _ := store.Steps.Get(tx, x.ref.StepKey(int(next.Step)))
				event = sandbox.Event{Step: int(next.Step), Result: step.Result}
			}
			events = append(events, event)
			size += len(event.Value.JSON) + eventOverhead
		}
		return nil
	})
	return events, err
}

func (log *replayLog) checkCommand(command sandbox.Command) *sandbox.Failure {
	if log.fingerprints[command.Step-1] != computeFingerprint(command.Call, command.Args) {
		return newMismatch(command.Step, command.Site, fmt.Sprintf("is now ctx.%s(%.200s), which is not what the log has", command.Call, command.Args[1:len(command.Args)-1]))
	}
	log.checkedCount = command.Step
	return nil
}

func newMismatch(step int, site sandbox.Site, problem string) *sandbox.Failure {
	return &sandbox.Failure{
		Code: sandbox.CodeReplayMismatch, Message: fmt.Sprintf("on replay, step %d %s", step, problem),
		Hint: "A replay skips the function of ctx.step, so that function must return its result and assign to no outer variable.",
		Step: step, File: site.File, Line: site.Line,
	}
}

// CheckCopiedSteps replays, with the program of a prepared resume, the steps that it would copy from its
// origin. It starts no step, and fails with replay_mismatch if the code does not ask for all of them.
func (p *PreparedRun) CheckCopiedSteps(ctx context.Context) error {
	e, origin := p.engine, p.Run
	origin.Ref = p.Run.Ref.WithID(p.Run.Origin.ID)
	program, err := e.LoadProgram(origin.Ref.Workspace, origin.Program)
	if err != nil {
		return err
	}
	d := &workflowDriver{session: e.Sandbox.Open(program.Program), entry: EntryRun}
	defer d.close()
	for {
		log, err := kv.Read(e.DB, func(tx *kv.Tx) (*replayLog, error) {
			stored, _ := store.Runs.Get(tx, origin.Ref.Key())
			return readReplayLog(tx, stored)
		})
		if err != nil {
			return err
		}
		log.remaining = store.KeepEventsBefore(log.remaining, p.Run.Origin.Step)
		x := e.newExecution(ctx, origin, &dryRunCommitter{})
		x.payload = p.Payload
		err = d.replay(x, log)
		switch x.abort(nil); {
		case errors.Is(err, sandbox.ErrLost):
		case err != nil || log.checkedCount == p.Run.StepCount:
			return err
		default:
			step := log.checkedCount + 1
			return apierror.New(sandbox.CodeReplayMismatch, "the code no longer matches step %d of the run: %s", step, x.end.Failure.Message).
				WithHint(`Resume from step %d or earlier, or with version "original".`, step).WithDetails(map[string]any{"step": step})
		}
	}
}
