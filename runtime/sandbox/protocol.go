// Package sandbox executes workflow code with goja in worker processes, and contains the SDK's TypeScript. A session is a pure
// state machine that consumes events and emits commands. It does no I/O and stores nothing. No other package imports goja.
//
// This file defines the protocol. session.go and pool.go run in the server; worker.go and machine.go run in a worker.
package sandbox

import (
	"encoding/json"
	"time"

	"croft/internal/apierror"
	"croft/internal/instant"
)

// The calls that the sandbox handles specially. Every other call is an effect.
const (
	CallStep       = "step" // runs inside the sandbox
	CallSleep      = "sleep"
	CallSleepUntil = "sleep_until"
	CallHook       = "hook"
)

// Codes of the failures that the sandbox reports.
const (
	CodeCancelled      = "cancelled"
	CodeInvalidValue   = "invalid_value"
	CodeNeverSettles   = "never_settles"
	CodeReplayMismatch = "replay_mismatch"
	CodeStepFailed     = "step_failed"
	CodeWorkflowError  = "workflow_error"
)

// MaxSteps is the maximum number of steps in a run.
const MaxSteps = 100_000

// Program is a compiled bundle, with the SDK inside it.
type Program struct {
	Hash      string `cbor:"Hash"`
	Code      string `cbor:"Code"`
	SourceMap []byte `cbor:"SourceMap"`
	// Workspace is the pool's key for fair scheduling.
	Workspace [16]byte `cbor:"-" json:"-"`
}

// Begin is the input of a session. Its code sees nothing else, except for step results.
type Begin struct {
	_ struct{} `cbor:",toarray"`
	// Entry names the function to call; see sdk/main.ts.
	Entry string
	// Context is the JSON of ctx.run and ctx.trigger.
	Context json.RawMessage
	// Request is a JSON object whose fields replace those of ctx.trigger. If RequestLost is set, reading them throws.
	Request     json.RawMessage
	RequestLost bool
	Input       json.RawMessage
	Seed        [32]byte
	Clock       instant.Instant
	Links       Links
	// Recorded is the number of steps in the log. Their results arrive as events.
	Recorded int
	// Logged is the number of console lines outside ctx.step that are already stored.
	Logged int
}

// Turn is the input of one Advance. The sandbox delivers Events in order, draining microtasks after each, and then the results
// of its own ctx.step calls.
type Turn struct {
	_      struct{} `cbor:",toarray"`
	Events []Event
	// Replaying defers the results of new ctx.step calls, because more recorded events follow.
	Replaying bool
	Now       instant.Instant
	// Slice is the time after which the session yields the worker, between two steps.
	Slice time.Duration
}

// Event settles one step or, if Step is zero, fails every open step with Failure.
type Event struct {
	_    struct{} `cbor:",toarray"`
	Step int
	Result
}

// Result is how a step or a run ended. At becomes the clock when it is delivered.
type Result struct {
	At      instant.Instant `cbor:"1,keyasint,omitempty"`
	Value   Value           `cbor:"2,keyasint,omitempty"`
	Failure *Failure        `cbor:"3,keyasint,omitempty"`
}

// Progress is the output of one Advance.
type Progress struct {
	_        struct{} `cbor:",toarray"`
	Commands []Command
	Logs     []Log
	// Logged counts the console lines outside ctx.step so far.
	Logged int
	// Delivered counts the ctx.step results that the sandbox delivered internally in this turn.
	Delivered int
	// ClockRead is the latest time that the code has read from the clock in this turn, or zero.
	ClockRead instant.Instant
	// More means that the time slice ended with work left. Backlog means that this work includes undelivered events.
	More, Backlog bool
	// End is set once the function has settled and no effect is in progress. The worker has then dropped the session.
	End *Result
}

// Command is a step that the code has requested.
type Command struct {
	_    struct{} `cbor:",toarray"`
	Step int
	// Call is one of the Call constants, or "target.method".
	Call string
	// Args is a JSON array.
	Args json.RawMessage
	Site Site
	// Result and Took are set for a ctx.step that has just run.
	Result *Result
	Took   time.Duration
}

// Site is a position in the workflow's source.
type Site struct {
	File   string `cbor:"1,keyasint,omitempty" json:"file,omitempty"`
	Line   int    `cbor:"2,keyasint,omitempty" json:"line,omitempty"`
	Column int    `cbor:"3,keyasint,omitempty" json:"-"`
}

// Log is a line of console output.
type Log struct {
	At    instant.Instant `json:"at"`
	Level string          `json:"level"`
	Text  string          `json:"message"`
}

// Failure is an error as stored in the log. Workflow code sees it as a CroftError.
type Failure struct {
	Code    string          `json:"code"`
	Message string          `json:"message"`
	Hint    string          `json:"hint,omitempty"`
	Details json.RawMessage `json:"details,omitempty"`
	Step    int             `json:"step,omitempty"`
	File    string          `json:"file,omitempty"`
	Line    int             `json:"line,omitempty"`
	Stack   string          `json:"stack,omitempty"`
	// Cause is what a ctx.step threw.
	Cause Value `cbor:"cause,omitempty" json:"-"`
}

// Fail turns an error into a Failure, hiding the text of an internal one.
func Fail(err error) *Failure {
	coded := apierror.ToPublic(err)
	failure := &Failure{Code: coded.Code, Message: coded.Message, Hint: coded.Hint}
	if coded.Details != nil {
		failure.Details, _ = json.Marshal(coded.Details) // details that are not JSON are left out
	}
	return failure
}

type request struct {
	_       struct{} `cbor:",toarray"`
	Session uint64
	Close   bool
	// Program and Begin are sent with a session's first turn. Program.Code is sent only after NeedsCode.
	Program *Program
	Begin   *Begin
	Turn    Turn
	// EvictionThreshold is the memory of the worker's other sessions, in bytes, above which it evicts this one.
	EvictionThreshold int64
}

type reply struct {
	_         struct{} `cbor:",toarray"`
	NeedsCode bool
	// IsEvicted means that the worker has dropped the session without executing the turn.
	IsEvicted bool
	// SessionMemory is the estimated heap, in bytes, that the session retains.
	SessionMemory int64
	Progress      Progress
}
