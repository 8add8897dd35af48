package query

import (
	"encoding/json"

	"croft/internal/codec"
	"croft/internal/instant"
	"croft/kv"
	"croft/oauth/account"
	"croft/runtime/engine"
	"croft/runtime/sandbox"
	"croft/runtime/store"
	"croft/runtime/workflow"
)

// smallValue decodes a value only if it is small.
type smallValue[T any] struct {
	value   T
	isLarge bool
}

func (m *smallValue[T]) UnmarshalCBOR(data []byte) error {
	const maxSize = 4 << 10
	if m.isLarge = len(data) > maxSize; m.isLarge {
		return nil
	}
	return codec.Unmarshal(data, &m.value)
}

// outlineRow is a Step that costs the same to read whatever the size of its values.
type outlineRow struct {
	store.Step
	Args   smallValue[json.RawMessage] `cbor:"3,keyasint"`
	Result struct {
		At      instant.Instant           `cbor:"1,keyasint"`
		Value   smallValue[sandbox.Value] `cbor:"2,keyasint"`
		Failure *sandbox.Failure          `cbor:"3,keyasint"`
	} `cbor:"7,keyasint"`
}

// StepOutline is a StepReport that lacks the input or the output where that is large.
type StepOutline struct {
	StepReport
	LargeInput, LargeOutput bool
	// Title is the label of the step's node, if it has one.
	Title string
}

// ListStepOutlines returns up to limit of a run's steps, from the given number on.
func ListStepOutlines(tx *kv.Tx, access account.Access, runID string, from, limit int) (list []StepOutline, err error) {
	run, err := readRun(tx, access, runID)
	if err != nil {
		return nil, err
	}
	graph := workflow.GetGraph(tx, access.Workspace(), run.Program)
	for _, row := range kv.Table[outlineRow](store.Steps).ScanFrom(tx, run.Ref.Key(), run.Ref.StepKey(max(from, 0))) {
		step := row.Step
		step.Args, step.Result = row.Args.value, sandbox.Result{At: row.Result.At, Value: row.Result.Value.value, Failure: row.Result.Failure}
		outline := StepOutline{StepReport: reportStepInGraph(&step, graph), LargeInput: row.Args.isLarge, LargeOutput: row.Result.Value.isLarge}
		for _, node := range graph.Nodes {
			if node.ID == outline.Node {
				outline.Title = node.Label
			}
		}
		if list = append(list, outline); len(list) == limit {
			break
		}
	}
	return list, nil
}

// CountAttempts counts how often the step behind a hook has been tried.
func (s *Service) CountAttempts(hook engine.AnswerableHook) (int, error) {
	return kv.Read(s.engine.DB, func(tx *kv.Tx) (int, error) {
		step, _ := kv.Table[outlineRow](store.Steps).Get(tx, hook.Run.StepKey(hook.Step))
		if step.Attempts == nil {
			return 0, nil
		}
		return step.Attempts.Total, nil
	})
}
