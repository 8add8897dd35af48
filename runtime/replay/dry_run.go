package replay

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"croft/internal/instant"
	"croft/oauth/account"
	"croft/runtime/engine"
	"croft/runtime/query"
	"croft/runtime/sandbox"
	"croft/runtime/store"
	"croft/runtime/workflow"
)

// dryRunOptions say how to run a program against a recording.
type dryRunOptions struct {
	program workflow.Program
	// liveReads lets a read that has no record really happen.
	liveReads bool
	// explore goes on past a write or a hook that has no record, which otherwise ends the dry run.
	explore bool
	// offline gives a read that has no record a placeholder result, and ends the dry run once every recorded step has been asked for.
	offline bool
	// fromStep, if set, is the first step whose recorded result is not used.
	fromStep int
	// input, if set, replaces the recorded one.
	input json.RawMessage
}

// dryRunResult is what code did against a recording. None of it was sent or stored.
type dryRunResult struct {
	// Recording is that of the dry run itself. Its Status is Waiting if a step could get no result.
	store.Recording
	// divergence is the first way in which it differs from what was recorded, or nil.
	divergence *Divergence
	// writes are the steps that would have changed something.
	writes []query.StepReport
	// unansweredHook names the hook with no recorded answer that it ended at.
	unansweredHook string
	logs           []sandbox.Log
}

// recordedSource is the engine.ResultSource that settles steps from a recording.
type recordedSource struct {
	engine.LiveSource
	dryRunOptions
	dryRunResult
	recorded *store.Recording
	pool     stepPool
	// used holds the numbers of the recorded steps that have been matched.
	used map[int]bool
	// requested lists the dry run's steps, and isRequested has their numbers.
	requested   []*engine.OpenStep
	isRequested map[int]bool
	// matched steps wait, by recorded position, for their result in results. Sleeps with no record come last, by time.
	matched, sleeps engine.StepHeap
	results         map[int]sandbox.Result
	clock           instant.Instant
	// placeholderStep is the last write that had no record.
	placeholderStep *engine.OpenStep
}

// executeDryRun runs a program against a recording: steps get their recorded
// results, in the recorded order, and sleeps take no time. ctx must have a deadline.
func executeDryRun(ctx context.Context, e *engine.Engine, access account.Access, recorded *store.Recording, options dryRunOptions) (dryRunResult, error) {
	payload := recorded.Start
	if options.input != nil {
		var err error
		if payload.Input, err = engine.CheckInput(engine.Launch{Input: options.input, Workflow: workflow.Workflow{Config: options.program.Config}}); err != nil {
			return dryRunResult{}, err
		}
	}
	var r *recordedSource
	outcome, err := e.ExecuteDryRun(ctx, engine.DryRun{
		Run:     store.Run{Ref: store.Ref{Workspace: access.Workspace(), ID: recorded.Run}, Workflow: recorded.Workflow, Status: store.Queued},
		Payload: payload, Program: &options.program, Entry: engine.EntryRun,
		NewSource: func() engine.ResultSource { r = newRecordedSource(recorded, options); return r },
	})
	if err != nil {
		return dryRunResult{}, err
	}
	r.Recording = store.Recording{Run: recorded.Run, WorkflowID: recorded.WorkflowID, Workflow: recorded.Workflow, Start: payload, Status: store.Waiting}
	if r.logs = outcome.Logs; outcome.Error != errNoResult {
		r.Status, r.Error, r.Output, r.unansweredHook = outcome.Status, outcome.Error, outcome.Output.JSON, ""
	}
	for _, step := range r.requested {
		if r.Steps = append(r.Steps, step.Step); step.Writes && (r.fromStep == 0 || !step.Reused) {
			r.writes = append(r.writes, query.ReportStep(&step.Step))
		}
	}
	if r.Error != nil && r.placeholderStep != nil {
		r.Error.Hint = fmt.Sprintf("This may come from the fork itself: step %d, ctx.%s, was captured and not made, so it got a stand-in result and later reads do not see it. %s",
			r.placeholderStep.N, r.placeholderStep.Call, r.Error.Hint)
	}
	if r.divergence == nil {
		r.divergence = r.compareEndings()
	}
	return r.dryRunResult, nil
}

func newRecordedSource(recorded *store.Recording, options dryRunOptions) *recordedSource {
	r := &recordedSource{
		dryRunOptions: options, recorded: recorded, pool: stepPool{}, used: map[int]bool{},
		isRequested: map[int]bool{}, results: map[int]sandbox.Result{}, clock: recorded.Start.Clock,
	}
	for i := range recorded.Steps {
		r.pool.add(stripHookTokens(getIdentity(&recorded.Steps[i])), &recorded.Steps[i])
	}
	return r
}

// errNoResult ends a dry run that cannot go on.
var errNoResult = &sandbox.Failure{}

func (r *recordedSource) GetResultTime(instant.Instant) instant.Instant { return r.clock }

func (r *recordedSource) InterceptStep(x *engine.Execution, step *engine.OpenStep) (bool, error) {
	if r.isRequested[step.N] { // a live read, back for another attempt
		return false, nil
	}
	r.isRequested[step.N], r.requested = true, append(r.requested, step)
	record := r.pool.take(stripHookTokens(getIdentity(&step.Step)), r.used)
	if record != nil {
		step.Writes, step.Label = record.Writes, record.Label
	}
	isHook := step.Call == sandbox.CallHook
	// A test that asks for live reads does not fail for making one.
	if isAllowed := r.liveReads && !r.explore && !isHook; record == nil && !step.IsSleep() && !isAllowed {
		r.recordDivergence(step)
	}
	switch {
	case record != nil && record.Position > 0 && (r.fromStep == 0 || record.N < r.fromStep):
		step.Reused, r.results[step.N] = true, record.Result
		r.matched.Add(int64(record.Position), step.N)
	case r.offline && len(r.used) == len(r.recorded.Steps):
		x.End(errNoResult)
	case step.IsSleep():
		end, err := engine.GetSleepEnd(&step.Step, r.clock)
		if err != nil {
			return true, err
		}
		r.sleeps.Add(int64(end), step.N)
	case isHook && record != nil && record.Status == store.Dropped: // it lost a race
	case isHook && r.explore:
		_ = json.Unmarshal(step.SplitArguments()[0], &r.unansweredHook) // a name that is not text is shown as none
	case r.offline:
		r.InterceptWrite(x, step)
	case isHook || !r.liveReads:
		x.End(errNoResult)
	case step.IsChildCall():
		r.InterceptWrite(x, step)
	default:
		return false, nil
	}
	return true, nil
}

// InterceptWrite gives a write with no record the result of the likeliest recorded one, or else an empty object.
func (r *recordedSource) InterceptWrite(x *engine.Execution, step *engine.OpenStep) bool {
	if step.Writes = true; !r.explore {
		r.recordDivergence(step)
		x.End(errNoResult)
		return true
	}
	r.placeholderStep = step
	result := sandbox.Result{Value: sandbox.Value{JSON: json.RawMessage("{}")}}
	isSimilar := func(record store.Step) bool { return record.Call == step.Call && record.Status == store.Completed }
	i := slices.IndexFunc(r.recorded.Steps, func(record store.Step) bool { return isSimilar(record) && record.N >= step.N })
	if i < 0 {
		i = slices.IndexFunc(r.recorded.Steps, isSimilar)
	}
	if i >= 0 {
		result.Value = r.recorded.Steps[i].Result.Value
	}
	x.SettleStep(step, result)
	return true
}

func (r *recordedSource) recordDivergence(step *engine.OpenStep) {
	if r.divergence == nil {
		r.divergence = r.compareStep(&step.Step)
	}
}

// HasIdleWork waits for a live read's retry, which is the only timer that a dry run has.
func (*recordedSource) HasIdleWork(x *engine.Execution) bool { return x.GetNextTimer() == 0 }

// HandleIdle gives the code its next results: those that were first delivered together, or else the next sleep's.
func (r *recordedSource) HandleIdle(x *engine.Execution) error {
	switch {
	case r.matched.Len() > 0:
		for position := r.matched[0].Key; r.matched.Len() > 0 && r.matched[0].Key == position; position++ {
			number := r.matched.TakeFirst().Step
			r.clock = max(r.clock, r.results[number].At)
			x.SettleStep(x.GetOpenStep(number), r.results[number])
		}
	case r.sleeps.Len() > 0 && r.unansweredHook == "":
		next := r.sleeps.TakeFirst()
		r.clock = max(r.clock, instant.Instant(next.Key))
		x.SettleStep(x.GetOpenStep(next.Step), sandbox.Result{})
	default:
		x.End(errNoResult)
	}
	return nil
}
