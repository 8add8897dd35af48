package store

import (
	"encoding/json"

	"github.com/google/uuid"

	"croft/internal/apierror"
	"croft/internal/limits"
	"croft/kv"
	"croft/oauth/account"
	"croft/runtime/sandbox"
)

// Recording is all that a run saw and did, apart from the run itself.
type Recording struct {
	Run        uuid.UUID        `cbor:"Run"`
	WorkflowID uuid.UUID        `cbor:"WorkflowID"`
	Workflow   string           `cbor:"Workflow"`
	Status     Status           `cbor:"Status"`
	Output     json.RawMessage  `cbor:"Output"`
	Error      *sandbox.Failure `cbor:"Error"`
	Start      Payload          `cbor:"Start"`
	// Steps leaves out ctx.step, which a dry run computes again.
	Steps []Step `cbor:"Steps"`
}

const maxRecordingBytes = 64 * limits.MB

// RecordRun copies a run as it stands. Its caller checks the scope that it is copied for.
func RecordRun(tx *kv.Tx, access account.Access, runID string) (Recording, error) {
	run, err := FindRun(tx, access, runID)
	if err != nil {
		return Recording{}, err
	}
	r := Recording{Run: run.Ref.ID, WorkflowID: run.WorkflowID, Workflow: run.Workflow, Status: run.Status, Error: run.Error}
	r.Start, _ = Payloads.Get(tx, run.Ref.Key())
	r.Output, r.Start.Output, r.Start.Clock = r.Start.Output.JSON, sandbox.Value{}, r.Start.GetStartClock(run)
	size := 0
	for _, step := range Steps.Scan(tx, run.Ref.Key()) {
		if step.Call == sandbox.CallStep {
			continue
		}
		if size += len(step.Args) + len(step.Result.Value.JSON); size > maxRecordingBytes {
			return r, apierror.Limit("the run's steps hold more than the %d MB that a fork or a test can", maxRecordingBytes/limits.MB)
		}
		r.Steps = append(r.Steps, step)
	}
	return r, nil
}
