package workflow

import (
	"cmp"
	"encoding/json"
	"slices"
	"time"

	"croft/internal/duration"
	"croft/runtime/schedule"
)

// Config is a workflow's validated config. Its functions remain in the sandbox.
type Config struct {
	Description string            `json:"description,omitempty"`
	Triggers    []Trigger         `json:"triggers,omitempty"`
	Connections []string          `json:"connections,omitempty"`
	Input       json.RawMessage   `json:"input,omitempty"`
	Concurrency Concurrency       `json:"concurrency,omitzero"`
	Timeout     duration.Duration `json:"timeout,omitempty"`
	OnFailure   OnFailure         `json:"on_failure,omitzero"`
}

// Concurrency limits the number of open runs, per key if Keyed. A zero Limit means unlimited.
type Concurrency struct {
	Limit int  `json:"limit"`
	Keyed bool `json:"keyed,omitempty"`
}

// OnFailure selects who is notified of a failed run. The default is the author.
type OnFailure struct {
	Ignore   bool   `json:"ignore,omitempty"`
	Workflow string `json:"workflow,omitempty"`
}

// The types of trigger that a config can name.
const (
	TriggerSchedule = "schedule"
	TriggerAt       = "at"
	TriggerWebhook  = "webhook"
	TriggerPoll     = "poll"
)

// The catch_up policies, which select the missed ticks that run.
const (
	CatchUpLatest = "latest"
	CatchUpAll    = "all"
	CatchUpNone   = "none"
)

// Trigger holds the fields of its Type. It is comparable.
type Trigger struct {
	Type string `json:"type"`

	Schedule    string `json:"schedule,omitempty"`
	Timezone    string `json:"timezone,omitempty"`
	CatchUp     string `json:"catch_up,omitempty"`
	SkipOverlap bool   `json:"skip_overlap,omitempty"`

	At time.Time `json:"at,omitzero"`

	Verify       string `json:"verify,omitempty"`
	DedupeHeader string `json:"dedupe_header,omitempty"`

	Every      duration.Duration `json:"every,omitempty"`
	RunInitial bool              `json:"run_initial,omitempty"`
	// Fetch is a hash of the fetch function's source, which identifies the poll across edits.
	Fetch [32]byte `cbor:"fetch,omitzero" json:"-"`
}

// FindWebhook returns the config's webhook trigger. A config has at most one.
func (c Config) FindWebhook() (Trigger, bool) {
	i := slices.IndexFunc(c.Triggers, func(t Trigger) bool { return t.Type == TriggerWebhook })
	if i < 0 {
		return Trigger{}, false
	}
	return c.Triggers[i], true
}

// NewNextTimeFunc returns a function that computes a schedule or at trigger's first fire time after a given time, or the zero
// time if there is none.
func (t Trigger) NewNextTimeFunc() (next func(after time.Time) time.Time, err error) {
	if t.Type != TriggerSchedule {
		return func(after time.Time) time.Time {
			if t.At.After(after) {
				return t.At
			}
			return time.Time{}
		}, nil
	}
	zone, err := schedule.LoadZone(cmp.Or(t.Timezone, "UTC"))
	if err != nil {
		return nil, err
	}
	parsed, err := schedule.Parse(t.Schedule, zone)
	return parsed.Next, err
}
