package store

import (
	"time"

	"github.com/google/uuid"
)

// The trigger types that no workflow config names.
const (
	TriggerManual  = "manual"
	TriggerChild   = "child"
	TriggerFailure = "failure"
	TriggerResume  = "resume"
)

// RunContext is ctx.run and ctx.trigger. Payload.Context holds it as JSON.
type RunContext struct {
	Run     RunInfo `json:"run"`
	Trigger Trigger `json:"trigger"`
}

// RunInfo is ctx.run.
type RunInfo struct {
	ID       uuid.UUID `json:"id"`
	Workflow string    `json:"workflow"`
	URL      string    `json:"url"`
}

// Trigger is ctx.trigger.
type Trigger struct {
	Type        string            `json:"type"`
	ScheduledAt time.Time         `json:"scheduled_at,omitzero"`
	Headers     map[string]string `json:"headers,omitzero"`
	Query       map[string]string `json:"query,omitzero"`
	RawBody     *string           `json:"raw_body,omitempty"`
}
