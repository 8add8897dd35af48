// Package effect is the contract between the engine and whatever a step does.
// A planner says what a call would do; the engine decides when it happens,
// records it, retries it, and asks a person when it cannot know the outcome.
package effect

import (
	"context"
	"encoding/json"
	"time"

	"github.com/google/uuid"

	"croft/kv"
	"croft/oauth/account"
)

// Request is one call of ctx.<Target>.<Method>(...Args).
type Request struct {
	// Access is the workflow's own: every scope, in its workspace.
	Access   account.Access
	Run      uuid.UUID
	Workflow string
	Step     int
	// Target is a built-in namespace, such as "data", or a connection's alias.
	Target string
	Method string
	// Args are the call's arguments as plain JSON; one that was undefined is null.
	Args []json.RawMessage
	// Connections are the aliases that the workflow declares.
	Connections []string
}

// A Planner checks a request and returns what it would do, without doing it.
// The engine plans again before every attempt, so a revoked connection stops
// the very next one. A *apierror.Error fails the step.
type Planner func(Request) (Effect, error)

// Effect has either Store or Perform. Their result is marshalled as JSON.
type Effect struct {
	// Store changes Croft's own data in the transaction that records the step,
	// which makes it happen exactly once. If it fails, its writes are taken back.
	Store func(*kv.Tx) (any, error)
	// ReadOnly means that Store changes nothing, so it need not wait for a commit.
	ReadOnly bool

	// Perform makes one attempt, and must return soon after ctx ends. An error
	// fails the step for good, unless it is a *Retry or an *Unknown.
	Perform func(ctx context.Context, attempt Attempt) (any, error)
	// Finishes means that the result of Perform is a Finish.
	Finishes bool
	// Outside means that others can see the attempt, so the run is made durable first.
	Outside bool
	// Write means that Perform changes something outside. Its intent is recorded
	// first, and after a crash or an *Unknown it is not repeated blindly.
	Write bool
	// Resolve is called instead of Perform when an earlier attempt at a write may
	// have happened. It returns the write's result, by repeating it under a key that
	// the provider honours, or by looking it up. A *Retry or an *Unknown has the
	// engine call it again while attempts remain, and a *Doubt asks a person at once,
	// as does a nil Resolve. Any other error says that the write surely failed.
	Resolve func(ctx context.Context, attempt Attempt) (any, error)

	// KeyLifetime is how long the provider answers a repeat of Attempt.Key with the first result. It is zero if it does not.
	KeyLifetime time.Duration

	// Options are the author's, from the call.
	Options Options
	// Timeout bounds an attempt unless Options does; zero means 60 seconds.
	Timeout time.Duration
	// Tokens, if set, reports the model tokens that Perform used, for the usage counters.
	Tokens func() int64
}

// Writes reports whether the effect changes anything, inside Croft or outside.
func (e Effect) Writes() bool { return e.Write || e.Finishes || e.Store != nil && !e.ReadOnly }

// Finish is a Store that a Perform returns to complete its step: it names a
// file that the attempt has staged, say.
type Finish func(*kv.Tx) (any, error)

// Attempt is what the engine knows about the earlier attempts.
type Attempt struct {
	// Key is unguessable, and the same for every attempt at this step. It changes
	// only when a person has chosen to send the write again.
	Key string
	// FirstSent is when the first attempt under Key began.
	FirstSent time.Time
	// Note is what an earlier attempt under Key passed to SaveNote.
	Note string
	// SaveNote makes a note durable, such as the id of a draft that is about to be sent.
	SaveNote func(note string) error
}

// Retry is a failure that surely changed nothing and may pass.
type Retry struct {
	Err error
	// After is the wait that a rate limit asked for. The run is suspended until then,
	// and the attempt does not count. Zero means the usual backoff.
	After time.Duration
}

func (r *Retry) Error() string { return r.Err.Error() }
func (r *Retry) Unwrap() error { return r.Err }

// Unknown is a failure after which the provider may or may not have acted: a
// time-out, a lost reply, most 5xx. For a read it is the same as a Retry.
type Unknown struct {
	Err error
	// After is the least wait before Resolve that the provider asked for.
	After time.Duration
}

func (u *Unknown) Error() string { return u.Err.Error() }
func (u *Unknown) Unwrap() error { return u.Err }

// Doubt is the error that Resolve returns when it cannot determine the outcome.
type Doubt struct{ Err error }

func (d *Doubt) Error() string { return d.Err.Error() }
func (d *Doubt) Unwrap() error { return d.Err }
