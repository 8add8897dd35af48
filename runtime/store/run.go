// Package store owns the rows of runs in kv: runs, steps, hooks, signals and their indexes.
// It keeps the indexes consistent and decides nothing; package engine says when a row changes.
package store

import (
	"cmp"
	"encoding/json"

	"github.com/google/uuid"

	"croft/internal/apierror"
	"croft/internal/instant"
	"croft/kv"
	"croft/oauth/account"
	"croft/runtime/sandbox"
)

// Status is the state of a run or of a step.
type Status string

// The statuses of a run. A step can also be Pending or Dropped, and is never Queued.
const (
	Queued    Status = "queued"
	Running   Status = "running"
	Sleeping  Status = "sleeping"
	Waiting   Status = "waiting"
	InDoubt   Status = "in_doubt"
	Completed Status = "completed"
	Failed    Status = "failed"
	Cancelled Status = "cancelled"

	Pending Status = "pending" // not started, or between two attempts
	Dropped Status = "dropped" // still open when the run ended
)

// RunStatuses lists the statuses of a run.
var RunStatuses = []Status{Queued, Running, Sleeping, Waiting, InDoubt, Completed, Failed, Cancelled}

// Ref identifies a run.
type Ref struct {
	_             struct{} `cbor:",toarray"`
	Workspace, ID uuid.UUID
}

// Key is the key of the run's row, and the prefix of its other rows.
func (r Ref) Key() kv.Key { return kv.ID(r.Workspace).ID(r.ID) }

// StepKey is the key of the run's row with that number in Steps, Hooks, Logs or PriorWrites.
func (r Ref) StepKey(number int) kv.Key { return r.Key().Int(int64(number)) }

// WithID identifies another run of the same workspace.
func (r Ref) WithID(id uuid.UUID) Ref { return Ref{Workspace: r.Workspace, ID: id} }

// ParseRef reads the run from a key that starts with Ref.Key.
func ParseRef(key kv.Key) Ref { return Ref{Workspace: uuid.UUID(key[:16]), ID: uuid.UUID(key[16:32])} }

// Run is the small row that changes as a run goes on. While a run is
// in memory its execution owns the row, and others change only Wake.
type Run struct {
	Ref        Ref              `cbor:"1,keyasint"`
	WorkflowID uuid.UUID        `cbor:"2,keyasint"`
	Workflow   string           `cbor:"3,keyasint"`
	Version    int              `cbor:"4,keyasint"`
	Program    string           `cbor:"5,keyasint"`
	Trigger    string           `cbor:"6,keyasint"`
	Status     Status           `cbor:"7,keyasint"`
	CreatedAt  instant.Instant  `cbor:"8,keyasint"`
	StartedAt  instant.Instant  `cbor:"9,keyasint,omitempty"`
	EndedAt    instant.Instant  `cbor:"10,keyasint,omitempty"`
	Error      *sandbox.Failure `cbor:"11,keyasint,omitempty"`
	Wake       WakeTime         `cbor:"12,keyasint,omitempty"`

	StepCount int `cbor:"13,keyasint,omitempty"`
	// EventCount counts what a replay delivers: the steps with results, and a cancellation.
	EventCount int `cbor:"14,keyasint,omitempty"`
	// LogCount counts the stored console lines. LoggedCount is passed as sandbox.Begin.Logged.
	LogCount    int `cbor:"15,keyasint,omitempty"`
	LoggedCount int `cbor:"16,keyasint,omitempty"`

	Cancel *Cancellation `cbor:"17,keyasint,omitempty"`
	Parent *Parent       `cbor:"18,keyasint,omitempty"`
	// Depth counts the run's ancestors.
	Depth int `cbor:"19,keyasint,omitempty"`
	// IdempotencyKey is the key of the run's row in RunsByIdempotencyKey, and SlotGroup its group under a concurrency limit.
	IdempotencyKey kv.Key `cbor:"20,keyasint,omitempty"`
	SlotGroup      kv.Key `cbor:"21,keyasint,omitempty"`
	// SleepsUntil is set while the status is Sleeping, whether or not the run is in memory.
	SleepsUntil instant.Instant `cbor:"22,keyasint,omitempty"`
	// Origin is set for a resumed run, and Resumes lists the runs resumed from this one.
	Origin  *Origin     `cbor:"23,keyasint,omitempty"`
	Resumes []uuid.UUID `cbor:"24,keyasint,omitempty"`
	// Driver names the engine.RunDriver of a run that is not a workflow's.
	Driver  string       `cbor:"25,keyasint,omitempty"`
	Restore *RestoreMark `cbor:"26,keyasint,omitempty"`
	// BlockedOn is a call target for whose lease the run waits.
	BlockedOn string `cbor:"27,keyasint,omitempty"`
}

// HasEnded reports whether the run has reached its final status.
func (r Run) HasEnded() bool { return r.EndedAt != 0 }

// IsWorkflowRun reports whether the run executes workflow code rather than an engine.RunDriver. Only such runs are listed.
func (r Run) IsWorkflowRun() bool { return r.Driver == "" }

// Parent is the run that started a child run. Step is zero unless it waits for the result.
type Parent struct {
	ID   uuid.UUID `cbor:"ID"`
	Step int       `cbor:"Step"`
}

// Cancellation is a request to cancel a run. Position is set once the run's code has received it.
type Cancellation struct {
	Reason   *sandbox.Failure `cbor:"Reason"`
	Position int              `cbor:"Position"`
	At       instant.Instant  `cbor:"At"`
}

// ToEvent has the code "cancelled" for a timeout too, so that one catch block serves both.
func (c *Cancellation) ToEvent() sandbox.Event {
	return sandbox.Event{Result: sandbox.Result{At: c.At, Failure: &sandbox.Failure{Code: sandbox.CodeCancelled, Message: c.Reason.Message}}}
}

// Payload is the large part of a run, written when it starts and when it ends.
type Payload struct {
	// Context is the JSON of a RunContext.
	Context json.RawMessage `cbor:"1,keyasint"`
	Input   json.RawMessage `cbor:"2,keyasint"`
	Seed    [32]byte        `cbor:"3,keyasint"`
	// Links is stored because a replay must build the same URLs, even if the server's address or key has changed.
	Links  sandbox.Links `cbor:"4,keyasint"`
	Output sandbox.Value `cbor:"5,keyasint,omitempty"`
	// Clock is set if the code's time starts at another run's start.
	Clock instant.Instant `cbor:"6,keyasint,omitempty"`
	// SealedRequest holds the real values of the headers and query parameters that are masked in Context.
	SealedRequest []byte `cbor:"7,keyasint,omitempty"`
}

// GetStartClock returns the time that the run's code sees first.
func (p Payload) GetStartClock(run Run) instant.Instant {
	return cmp.Or(p.Clock, run.StartedAt, run.CreatedAt)
}

// The tables of runs. Write Runs only through SaveRun, which updates the indexes.
var (
	Runs                 = kv.NewWorkspaceTable[Run]("runs")
	Payloads             = kv.NewWorkspaceTable[Payload]("run_payloads")
	Logs                 = kv.NewWorkspaceTable[sandbox.Log]("run_logs")
	RunsByIdempotencyKey = kv.NewWorkspaceTable[uuid.UUID]("runs_by_key")
	RunsByWorkflow       = kv.NewWorkspaceTable[uuid.UUID]("runs_by_workflow")
	// RunsByStatus omits completed runs: they are most runs, and quick to find without it.
	RunsByStatus = kv.NewWorkspaceTable[uuid.UUID]("runs_by_status")
	// BlockedRuns indexes the runs whose BlockedOn is set.
	BlockedRuns = kv.NewWorkspaceTable[Ref]("runs_blocked")
)

// GetStatusPrefix returns the prefix in RunsByStatus of a workspace's runs with that status.
func GetStatusPrefix(workspace uuid.UUID, status Status) kv.Key {
	return kv.ID(workspace).Text(string(status))
}

func (r Run) workflowKey() kv.Key { return kv.ID(r.Ref.Workspace).ID(r.WorkflowID).ID(r.Ref.ID) }
func (r Run) statusKey() kv.Key   { return GetStatusPrefix(r.Ref.Workspace, r.Status).ID(r.Ref.ID) }

// SaveRun stores a run and updates its indexes. It reports whether the run is new.
func SaveRun(tx *kv.Tx, run Run) (created bool) {
	old, existed := Runs.Get(tx, run.Ref.Key())
	Runs.Put(tx, run.Ref.Key(), run)
	if run.IsWorkflowRun() && !existed {
		RunsByWorkflow.Add(tx, run.workflowKey(), run.Ref.ID)
	}
	if run.IsWorkflowRun() && old.Status != run.Status {
		if existed {
			RunsByStatus.Delete(tx, old.statusKey())
		}
		if run.Status != Completed {
			RunsByStatus.Put(tx, run.statusKey(), run.Ref.ID)
		}
	}
	if run.BlockedOn != "" {
		BlockedRuns.Put(tx, run.Ref.Key(), run.Ref)
	} else if old.BlockedOn != "" {
		BlockedRuns.Delete(tx, run.Ref.Key())
	}
	moveWakeup(tx, run.Ref, old.Wake, run.Wake)
	return !existed
}

// FindRun returns a workflow run of the caller's workspace, or a not_found error. It checks no scope.
func FindRun(tx *kv.Tx, access account.Access, id string) (Run, error) {
	parsed, _ := uuid.Parse(id) // a malformed id finds nothing
	run, found := Runs.Get(tx, kv.ID(access.Workspace()).ID(parsed))
	if !found || !run.IsWorkflowRun() {
		return run, apierror.NewNotFound()
	}
	return run, nil
}

// IsRunOpen reports whether a run exists and has not ended.
func IsRunOpen(tx *kv.Tx, access account.Access, id uuid.UUID) bool {
	run, found := Runs.Get(tx, kv.ID(access.Workspace()).ID(id))
	return found && !run.HasEnded()
}

// RemoveRun deletes a run that has ended, with all its rows.
func RemoveRun(tx *kv.Tx, run Run) {
	Runs.Delete(tx, run.Ref.Key())
	Payloads.Delete(tx, run.Ref.Key())
	Steps.DeletePrefix(tx, run.Ref.Key())
	PriorWrites.DeletePrefix(tx, run.Ref.Key())
	Logs.DeletePrefix(tx, run.Ref.Key())
	RunsByWorkflow.Delete(tx, run.workflowKey())
	RunsByStatus.Delete(tx, run.statusKey())
	if run.IdempotencyKey != nil {
		RunsByIdempotencyKey.Delete(tx, run.IdempotencyKey)
	}
}
