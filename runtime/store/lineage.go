package store

import (
	"slices"

	"github.com/google/uuid"

	"croft/kv"
)

// Origin links a resumed run to the run that it continues.
type Origin struct {
	ID uuid.UUID `cbor:"ID"`
	// Step is the step that the resume named. It is zero for a child run that its parent continues from the start.
	Step int `cbor:"Step"`
	// NamedDigest is the digest of that step's call and arguments, and NamedWrite its row in PriorWrites, if it has one.
	NamedDigest string `cbor:"NamedDigest,omitempty"`
	NamedWrite  int    `cbor:"NamedWrite,omitempty"`
	// RepeatsWrite means that naming the step asks for its write to be sent again.
	RepeatsWrite bool `cbor:"RepeatsWrite,omitempty"`
	// StoppedAsking means that someone has answered a question of this run with stop_asking.
	StoppedAsking bool `cbor:"StoppedAsking,omitempty"`
}

// PriorWrite is a write of an earlier run, stored for a resumed run. Its N is only its key.
type PriorWrite struct {
	Step
	// Matched means that a step of the resumed run stands for it.
	Matched bool `cbor:"100,keyasint,omitempty"`
	// ByAnswer means that the match rests only on a person's answer, so a write that matches exactly still reuses it.
	ByAnswer bool `cbor:"101,keyasint,omitempty"`
	// Replaced means that a later run made another write of the same call instead, which a question shows first.
	Replaced bool `cbor:"102,keyasint,omitempty"`
}

// PriorWrites holds, for each resumed run, the writes that its copied steps do not account for.
var PriorWrites = kv.NewWorkspaceTable[PriorWrite]("run_inherited_writes")

// GetLineage returns the run that was started first and all direct and indirect resumes of it, oldest first.
// They all do the same work, and at most one is open.
func GetLineage(tx *kv.Tx, run Run) []Run {
	for run.Origin != nil {
		earlier, found := Runs.Get(tx, run.Ref.WithID(run.Origin.ID).Key())
		if !found {
			break
		}
		run = earlier
	}
	lineage := []Run{run}
	for i := 0; i < len(lineage); i++ {
		for _, id := range lineage[i].Resumes {
			if resumed, found := Runs.Get(tx, run.Ref.WithID(id).Key()); found {
				lineage = append(lineage, resumed)
			}
		}
	}
	slices.SortFunc(lineage[1:], func(a, b Run) int { return slices.Compare(a.Ref.ID[:], b.Ref.ID[:]) })
	return lineage
}

// FindStepOwner follows a run's resumes for as long as they have copied the step, so that a hook's URL goes on working.
func FindStepOwner(tx *kv.Tx, ref Ref, step int) Run {
	run, _ := Runs.Get(tx, ref.Key())
	for len(run.Resumes) > 0 {
		resumed, found := Runs.Get(tx, ref.WithID(run.Resumes[len(run.Resumes)-1]).Key())
		if !found || step >= resumed.Origin.Step {
			break
		}
		run = resumed
	}
	return run
}
