package engine

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"

	"croft/internal/apierror"
	"croft/internal/largeint"
	"croft/internal/limits"
	"croft/kv"
	"croft/runtime/effect"
	"croft/runtime/sandbox"
)

// EntryRun is the sandbox entry that calls a workflow's function.
const EntryRun = "run"

// workflowDriver runs workflow code in a sandbox session.
type workflowDriver struct {
	session *sandbox.Session
	entry   string
	// request is the payload's SealedRequest, unsealed.
	request []byte
}

func (d *workflowDriver) advance(x *Execution) (err error) {
	if x.code.isLoaded() {
		err = d.exchange(x, sandbox.Turn{Events: x.events.takeReady()}, nil)
	} else {
		var log *replayLog
		if log, err = x.prepareReplay(); err != nil || x.end != nil {
			return err
		}
		err = d.replay(x, log)
	}
	if errors.Is(err, sandbox.ErrLost) {
		// Every recorded result of ctx.step comes next, as in a replay.
		x.code, x.events.position = codeNeedsReplay, x.run.EventCount
		return nil
	}
	return err
}

// exchange plays one turn in the sandbox. Commands that are in the log already are checked against it.
func (d *workflowDriver) exchange(x *Execution, turn sandbox.Turn, log *replayLog) error {
	turn.Now, turn.Slice = x.engine.now(), x.engine.TimeSlice
	progress, err := d.session.Advance(x.ctx, turn)
	if err != nil {
		return err
	}
	switch x.code = codeBlocked; {
	case progress.Backlog:
		x.code = codeBacklogged
	case progress.More:
		x.code = codeYielded
	}
	x.events.position += progress.Delivered
	x.trackRestoredClock(progress.ClockRead)
	for _, command := range progress.Commands {
		if command.Step > x.run.StepCount {
			x.recordCommand(command)
		} else if failure := log.checkCommand(command); failure != nil {
			x.End(failure)
			return nil
		}
	}
	x.run.LoggedCount = max(x.run.LoggedCount, progress.Logged)
	maskCredentials(d.request, progress.Logs)
	x.recordLogs(progress.Logs)
	if x.end = progress.End; x.steps.argumentBytes > maxOpenArgumentBytes {
		x.End(sandbox.Fail(apierror.Limit("the calls under way hold more than the limit of %d MB", maxOpenArgumentBytes/limits.MB).
			WithHint("Await them in smaller batches.")))
	}
	if err := x.committer.checkSpace(x); err != nil && x.end == nil && len(x.steps.due) > 0 {
		x.End(sandbox.Fail(err))
	}
	return nil
}

func (x *Execution) recordLogs(lines []sandbox.Log) {
	for _, line := range lines {
		if x.run.LogCount == sandbox.MaxLogs {
			line.Level, line.Text = "warn", fmt.Sprintf("The log has reached its limit of %d lines; later ones are left out.", sandbox.MaxLogs)
		}
		if x.run.LogCount <= sandbox.MaxLogs {
			x.run.LogCount++
			x.pending.logs = append(x.pending.logs, line)
		}
	}
}

func (*workflowDriver) plan(x *Execution, step *OpenStep) (effect.Effect, error) {
	target, method, _ := strings.Cut(step.Call, ".")
	return x.engine.Plan(effect.Request{
		Access: x.access, Run: x.ref.ID, Workflow: x.run.Workflow, Step: step.N,
		Target: target, Method: method, Args: step.SplitArguments(), Connections: x.config.Connections,
	})
}

// createIdempotencyKey gives the same key when a restored run reaches a write that the old server has sent. The key covers the
// run's id because a resume shares the seed, and the call because parallel branches may get other step numbers.
func (*workflowDriver) createIdempotencyKey(x *Execution, step *OpenStep) string {
	mac := hmac.New(sha256.New, x.payload.Seed[:])
	fmt.Fprintf(mac, "%s %d %d %s ", x.ref.ID, step.N, step.Attempts.ResendCount, step.Call)
	mac.Write(step.Args)
	return hex.EncodeToString(mac.Sum(nil)[:16])
}

func (*workflowDriver) normalizeJSON(text []byte) []byte { return largeint.Quote(text) }

func (*workflowDriver) handleEnd(*kv.Tx, *Execution) {}

func (d *workflowDriver) close() { d.session.Close() }
