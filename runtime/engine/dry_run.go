package engine

import (
	"context"
	"errors"

	"croft/kv"
	"croft/runtime/sandbox"
	"croft/runtime/store"
	"croft/runtime/workflow"
)

// DryRun describes an execution that is never stored: a poll's fetch, a pinned test or a fork.
type DryRun struct {
	Run     store.Run
	Payload store.Payload
	Program *workflow.Program
	// Entry names the function that the sandbox calls.
	Entry string
	// NewSource is called again if the dry run starts over. The source must intercept every write, hook and child run.
	NewSource func() ResultSource
}

// DryRunOutcome is how a dry run ended.
type DryRunOutcome struct {
	Status store.Status
	Output sandbox.Value
	Error  *sandbox.Failure
	Logs   []sandbox.Log
}

// ExecuteDryRun runs to the end. A dry run changes nothing, so one that loses its sandbox worker starts over.
func (e *Engine) ExecuteDryRun(ctx context.Context, dryRun DryRun) (DryRunOutcome, error) {
	session := e.Sandbox.Open(dryRun.Program.Program)
	session.Pin()
	config := dryRun.Program.Config
	config.Timeout = 0 // ctx bounds it instead
	for {
		committer := &dryRunCommitter{}
		x := e.newExecution(ctx, dryRun.Run, committer)
		x.payload, x.config, x.source = dryRun.Payload, &config, dryRun.NewSource()
		x.driver = &workflowDriver{session: session, entry: dryRun.Entry}
		switch err := x.execute(); {
		case errors.Is(err, sandbox.ErrLost):
		case err != nil:
			return DryRunOutcome{}, err
		case x.end == nil:
			return DryRunOutcome{}, context.Canceled // the engine is stopping
		default:
			status, failure := x.getOutcome()
			return DryRunOutcome{Status: status, Output: x.end.Value, Error: failure, Logs: committer.logs}, nil
		}
	}
}

// dryRunCommitter keeps console lines in memory, and stores only the count of model tokens, which were really spent.
type dryRunCommitter struct{ logs []sandbox.Log }

func (*dryRunCommitter) load(x *Execution) (state, error) {
	x.code = codeNeedsReplay
	return stateAdvancing, x.engine.DB.View(x.loadAccess)
}

func (c *dryRunCommitter) commit(x *Execution) (next state, err error) {
	if spent := (store.Usage{Tokens: x.pending.usage.Tokens}); spent.Tokens > 0 {
		err = x.engine.DB.Update(func(tx *kv.Tx) error { store.AddUsage(tx, x.ref.Workspace, spent); return nil })
	}
	c.logs = append(c.logs, x.pending.logs...)
	x.pending = pendingChanges{isStatusCurrent: !x.isBusy()}
	if x.end != nil || x.engine.isStopping() {
		return stateUnloaded, err
	}
	return stateLaunching, err
}

// readLog returns sandbox.ErrLost, so that ExecuteDryRun starts over: a dry run has no log to replay after its worker is lost.
func (*dryRunCommitter) readLog(*Execution) (*replayLog, error) { return nil, sandbox.ErrLost }

func (*dryRunCommitter) checkSpace(*Execution) error          { return nil }
func (*dryRunCommitter) acquireLease(*Execution, string) bool { return true }
func (*dryRunCommitter) releaseLease(*Execution, string)      {}
func (*dryRunCommitter) close()                               {}
