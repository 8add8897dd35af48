package ui

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"croft/internal/instant"
	"croft/runtime/sandbox"
	"croft/runtime/store"
	"croft/runtime/workflow"
)

// FormatStatus returns the label of a run or step status.
func FormatStatus(status store.Status) string { return Humanize(string(status)) }

// TriggerLabels maps each trigger type to its label.
var TriggerLabels = map[string]string{
	store.TriggerManual: "On demand", store.TriggerChild: "From another run", store.TriggerFailure: "After a failure",
	store.TriggerResume: "Resumed", workflow.TriggerSchedule: "On schedule", workflow.TriggerAt: "At its set time",
	workflow.TriggerWebhook: "By webhook", workflow.TriggerPoll: "From a poll",
}

// DescribeTriggers describes a workflow's triggers in one line.
func DescribeTriggers(config workflow.Config) string {
	var query []string
	for _, trigger := range config.Triggers {
		query = append(query, trigger.Describe())
	}
	return cmp.Or(strings.Join(query, " · "), TriggerLabels[store.TriggerManual])
}

// FormatDuration formats the time between from and to, or returns "" if either is zero.
func FormatDuration(from, to instant.Instant) string {
	if from == 0 || to == 0 {
		return ""
	}
	switch d := to.Time().Sub(from.Time()); {
	case d < time.Millisecond:
		return "<1 ms"
	case d < time.Second:
		return fmt.Sprintf("%d ms", d.Milliseconds())
	case d < time.Minute:
		return fmt.Sprintf("%.1f s", d.Seconds())
	case d < 2*time.Hour:
		return fmt.Sprintf("%.0f min", d.Minutes())
	case d < 48*time.Hour:
		return fmt.Sprintf("%.0f h", d.Hours())
	default:
		return fmt.Sprintf("%.0f days", d.Hours()/24)
	}
}

// FormatFailure returns the truncated message of failure, or "" if it is nil.
func FormatFailure(failure *sandbox.Failure) string {
	if failure == nil {
		return ""
	}
	return Truncate(failure.Message, 200)
}
