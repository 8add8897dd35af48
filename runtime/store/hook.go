package store

import (
	"encoding/json"
	"strings"

	"croft/internal/instant"
	"croft/kv"
)

// DoubtPrefix starts the name of the engine's own hooks. The step's number follows.
const DoubtPrefix = "in_doubt:"

// Reason says why a write is in doubt.
type Reason string

// ReasonUnknownOutcome marks a write that was sent. The others mark a write that was held back as a possible repeat.
const (
	ReasonUnknownOutcome Reason = ""
	ReasonResume         Reason = "resume"
	ReasonRestore        Reason = "restore"
)

// Hook is a question that a run has open. Its row exists exactly as long as it can be answered.
type Hook struct {
	Name      string          `json:"name"`
	Prompt    string          `json:"prompt,omitempty"`
	Schema    json.RawMessage `json:"schema,omitempty"`
	URL       string          `cbor:"-" json:"url,omitempty"`
	Step      int             `json:"step"`
	Approvers []string        `json:"approvers,omitempty"`
	ExpiresAt instant.Instant `json:"expires_at,omitempty"`
	Reason    Reason          `json:"reason,omitempty"`
}

// InDoubt reports whether the hook is the engine's own, about a write.
func (h Hook) InDoubt() bool { return strings.HasPrefix(h.Name, DoubtPrefix) }

// HasExpired reports whether the hook's timeout has passed.
func (h Hook) HasExpired(now instant.Instant) bool { return h.ExpiresAt != 0 && h.ExpiresAt <= now }

// Answer is what the SDK unpacks into a hook's value and its answered_by.
type Answer struct {
	Value json.RawMessage `json:"value"`
	By    string          `json:"answered_by"`
}

var (
	// Hooks holds the open hooks, by run and step.
	Hooks = kv.NewWorkspaceTable[Hook]("run_hooks")
	// hookNames holds the step that each name refers to. An older hook of that name can be reached only by its URL.
	hookNames = kv.NewWorkspaceTable[int]("run_hook_names")
)

// OpenHook stores a hook, and points its name to it.
func OpenHook(tx *kv.Tx, run Ref, hook Hook) {
	Hooks.Put(tx, run.StepKey(hook.Step), hook)
	hookNames.Put(tx, run.Key().Text(hook.Name), hook.Step)
}

// CloseHook removes a step's hook, if it has one.
func CloseHook(tx *kv.Tx, run Ref, step int) {
	hook, _ := Hooks.Get(tx, run.StepKey(step))
	Hooks.Delete(tx, run.StepKey(step))
	if named, _ := FindHookStep(tx, run, hook.Name); named == step {
		hookNames.Delete(tx, run.Key().Text(hook.Name))
	}
}

// FindHookStep returns the step of the open hook that a name refers to.
func FindHookStep(tx *kv.Tx, run Ref, name string) (step int, found bool) {
	return hookNames.Get(tx, run.Key().Text(name))
}

// HasNamedHook reports whether any name refers to an open hook of the run.
func HasNamedHook(tx *kv.Tx, run Ref) bool { return hookNames.HasPrefix(tx, run.Key()) }

const maxListedHooks = 100

// ListPendingHooks returns the hooks that names refer to or, if the run waits for no such hook, those that only URLs reach.
func ListPendingHooks(tx *kv.Tx, run Run) []Hook {
	pending := []Hook{}
	if run.HasEnded() {
		return pending
	}
	onlyNamed := HasNamedHook(tx, run.Ref) || run.Status != Waiting
	for _, hook := range Hooks.Scan(tx, run.Ref.Key()) {
		if named, _ := FindHookStep(tx, run.Ref, hook.Name); onlyNamed && named != hook.Step {
			continue
		}
		if pending = append(pending, hook); len(pending) == maxListedHooks {
			break
		}
	}
	return pending
}
