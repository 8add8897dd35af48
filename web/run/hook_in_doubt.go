package run

import (
	"croft/runtime/store"
	"croft/web/ui/schemaform"
)

// inDoubtLabels holds the page's text for one kind of in-doubt question.
type inDoubtLabels struct {
	heading, argumentsLabel, allLabel string
	actionLabels                      map[string]string
}

var inDoubtLabelsByReason = map[store.Reason]inDoubtLabels{
	store.ReasonUnknownOutcome: {
		heading: "Did this step happen?", argumentsLabel: "What it may have sent",
		actionLabels: map[string]string{"retry": "No, send it again", "skip": "Yes, go on", "fail": "Fail the step"},
	},
	store.ReasonResume: {
		heading: "Is this the earlier write again?", argumentsLabel: "What it would send", allLabel: "Same answer to all such questions of this run",
		actionLabels: map[string]string{"reuse": "Yes, reuse its result", "retry": "No, send it", "skip": "Skip it", "fail": "Fail the step"},
	},
	store.ReasonRestore: {
		heading: "Was this sent before the restore?", argumentsLabel: "What it would send", allLabel: "Same answer to all such questions in this workspace",
		actionLabels: map[string]string{"retry": "No, send it", "skip": "Yes, go on", "fail": "Fail the step"},
	},
}

// labelInDoubtForm replaces the schema's descriptions, which are written for a model.
func labelInDoubtForm(form *schemaform.Form, reason store.Reason) {
	labels := inDoubtLabelsByReason[reason]
	for _, field := range form.Root.Children {
		switch field.Key {
		case "value":
			field.Label, field.Description = "Its result", "If it is not sent, what the workflow gets from the step."
		case "all":
			field.Label, field.Description = labels.allLabel, ""
		case "stop_asking":
			field.Label, field.Description = "Stop asking", "Later writes are then sent without this question."
		}
	}
	form.Decision.Label, form.Decision.Description = "", ""
	for i, option := range form.Decision.Options {
		form.Decision.Options[i].Label = labels.actionLabels[option.Value]
	}
}
