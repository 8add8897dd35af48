package workflow

import (
	"github.com/jonboulle/clockwork"

	"croft/internal/instant"
	"croft/kv"
	"croft/records"
	"croft/runtime/compile"
	"croft/runtime/connector"
	"croft/runtime/sandbox"
)

// Service implements the operations that change workflows.
type Service struct {
	DB         *kv.DB
	Clock      clockwork.Clock
	Compiler   *compile.Compiler
	Sandbox    *sandbox.Pool
	Connectors *connector.Service
	Records    *records.Store
	Triggers   Triggers
	Tests      Tests
	// BaseURL is the server's public address.
	BaseURL string
}

// Triggers is implemented by package trigger, which imports this package.
type Triggers interface {
	// Arm updates the stored triggers to match w, in the transaction that changes w. It reports whether all of them have fired
	// for the last time.
	Arm(tx *kv.Tx, w Workflow) (finished bool, err error)
	// Forget deletes the stored state of a deleted workflow's triggers.
	Forget(tx *kv.Tx, w Workflow)
	// Status returns the status of the trigger at index.
	Status(tx *kv.Tx, w Workflow, index int) TriggerStatus
}

// TriggerStatus records trigger activity that started no run.
type TriggerStatus struct {
	// Due is when a poll runs next.
	Due instant.Instant `cbor:"due" json:"-"`
	// Skipped holds the latest ticks that started no run.
	Skipped []SkippedTick `json:"skipped,omitempty"`
	// LastPoll is when the last poll ended. Error is set if it failed.
	LastPoll  instant.Instant  `json:"last_poll,omitempty"`
	Error     *sandbox.Failure `json:"error,omitempty"`
	HeldItems *HeldItems       `cbor:"-" json:"held_items,omitempty"`
}

// HeldItems are poll items that may already have been processed. They wait until someone runs or skips them.
type HeldItems struct {
	Count int `json:"count"`
	// Keys holds the first few.
	Keys []string `json:"keys"`
}

// SkippedTick is a tick, or a poll's item, that started no run.
type SkippedTick struct {
	At     instant.Instant `json:"at"`
	Reason string          `json:"reason"`
}

func (s *Service) now() instant.Instant { return instant.Of(s.Clock.Now()) }
