package store

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/tidwall/gjson"

	"croft/internal/instant"
	"croft/kv"
	"croft/runtime/effect"
	"croft/runtime/sandbox"
)

// The calls that start a child run.
const (
	CallRunChild   = "workflows.run"
	CallStartChild = "workflows.start"
)

// Step is one row of a run's log.
type Step struct {
	// N is the step's number, from 1.
	N int `cbor:"1,keyasint"`
	// Call is as in sandbox.Command, and Args is its JSON array of arguments.
	Call      string          `cbor:"2,keyasint"`
	Args      json.RawMessage `cbor:"3,keyasint"`
	Site      sandbox.Site    `cbor:"4,keyasint,omitempty"`
	Status    Status          `cbor:"5,keyasint"`
	StartedAt instant.Instant `cbor:"6,keyasint"`
	// Result.At is zero while the step is open. Until then Result.Failure is the last attempt's.
	Result sandbox.Result `cbor:"7,keyasint,omitempty"`
	// Position is the result's index, from 1, in the order of delivery. The
	// results of ctx.step have none: they fill the gaps, in order.
	Position int `cbor:"8,keyasint,omitempty"`
	// WakeAt ends a sleep, times a hook out, or starts the next attempt.
	WakeAt     instant.Instant `cbor:"9,keyasint,omitempty"`
	Label      string          `cbor:"10,keyasint,omitempty"`
	Attempts   *effect.History `cbor:"11,keyasint,omitempty"`
	Child      *uuid.UUID      `cbor:"12,keyasint,omitempty"`
	AnsweredBy string          `cbor:"13,keyasint,omitempty"`
	// Duration is how long a ctx.step computed. The run's clock does not advance meanwhile.
	Duration time.Duration `cbor:"14,keyasint,omitempty"`
	// Writes means that the step changes something, and Reused that its result is an earlier run's.
	Writes bool `cbor:"15,keyasint,omitempty"`
	Reused bool `cbor:"16,keyasint,omitempty"`
	// Digests is set on a write that stands for an earlier run's; see GetDigests.
	Digests  []string        `cbor:"17,keyasint,omitempty"`
	Question *RepeatQuestion `cbor:"18,keyasint,omitempty"`
}

// RepeatQuestion is set on a step that was held back as a possible repeat, until someone allows it to be sent.
type RepeatQuestion struct {
	Reason Reason `cbor:"1,keyasint"`
	// PriorWrite is the row of PriorWrites that the question shows, if it shows one.
	PriorWrite int `cbor:"2,keyasint,omitempty"`
	// ContinuesChild means that the answer was "reuse", and that PriorWrite is a child run that did not complete.
	ContinuesChild bool `cbor:"3,keyasint,omitempty"`
}

// Steps holds each run's log.
var Steps = kv.NewWorkspaceTable[Step]("run_steps")

// IsOpen reports whether the step has yet to end.
func (s *Step) IsOpen() bool { return s.Result.At == 0 }

// IsUnsettled reports whether the step is a write that may have been sent, and whose outcome is not known.
func (s *Step) IsUnsettled() bool { return s.Attempts != nil && s.Attempts.Unsettled }

// IsSleep reports whether the step is ctx.sleep or ctx.sleep_until.
func (s *Step) IsSleep() bool { return s.Call == sandbox.CallSleep || s.Call == sandbox.CallSleepUntil }

// IsChildCall reports whether the step starts a child run.
func (s *Step) IsChildCall() bool { return s.Call == CallRunChild || s.Call == CallStartChild }

// SplitArguments returns the elements of Args.
func (s *Step) SplitArguments() (args []json.RawMessage) {
	for _, arg := range gjson.ParseBytes(s.Args).Array() {
		args = append(args, json.RawMessage(arg.Raw))
	}
	return args
}

// Event is one entry in a run's order of delivery: a step's result or, if IsCancellation, the run's cancellation.
type Event struct {
	Step           int32
	IsCancellation bool
}

// ReadDeliveryOrder returns a run's events in the order in which its code first received them. It calls visit for each step.
func ReadDeliveryOrder(tx *kv.Tx, run Run, visit func(*Step)) ([]Event, error) {
	order := make([]Event, run.EventCount)
	if run.Cancel != nil && run.Cancel.Position > 0 {
		order[run.Cancel.Position-1].IsCancellation = true
	}
	var computed []Event
	for _, step := range Steps.Scan(tx, run.Ref.Key()) {
		if visit(&step); step.Call == sandbox.CallStep {
			computed = append(computed, Event{Step: int32(step.N)})
		} else if step.Position > 0 {
			order[step.Position-1].Step = int32(step.N)
		}
	}
	for i := range order {
		if order[i] != (Event{}) {
			continue
		}
		if len(computed) == 0 {
			return nil, errors.New("the run's log has a gap")
		}
		order[i], computed = computed[0], computed[1:]
	}
	return order, nil
}

// KeepEventsBefore removes from order the cancellation, and the results of that step and later ones.
func KeepEventsBefore(order []Event, step int) []Event {
	return slices.DeleteFunc(order, func(event Event) bool { return event.IsCancellation || int(event.Step) >= step })
}

const maxAbbreviatedArguments = 1000

// AbbreviateArguments returns the start of Args, for a prompt.
func (s *Step) AbbreviateArguments() string {
	return Abbreviate(string(s.Args), maxAbbreviatedArguments)
}

// Abbreviate cuts text to about limit bytes, and marks the cut.
func Abbreviate(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "…"
}
