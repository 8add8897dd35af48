package workflow

import (
	"fmt"
	"time"

	"github.com/google/uuid"

	"croft/kv"
	"croft/oauth/account"
	"croft/runtime/compile"
	"croft/runtime/connector"
)

// Envelope is the result of a write: a version's diagnostics, tests, graph and triggers.
type Envelope struct {
	// OK means that the source compiled, and Live that it is the running version.
	OK         bool      `json:"ok"`
	Live       bool      `json:"live"`
	WorkflowID uuid.UUID `json:"workflow_id,omitzero"`
	Hash       string    `json:"hash"`
	// LiveHash identifies the older version that runs instead, if any.
	LiveHash         string               `json:"live_hash,omitempty"`
	State            State                `json:"state"`
	Errors           []compile.Diagnostic `json:"errors"`
	Lints            []compile.Diagnostic `json:"lints"`
	Tests            []TestResult         `json:"tests"`
	Graph            Graph                `json:"graph"`
	ConnectionIssues []connector.Issue    `json:"connection_issues"`
	Triggers         []ArmedTrigger       `json:"triggers"`
	URL              string               `json:"url"`

	program Program
}

// ArmedTrigger is a trigger with its next fire times or its webhook URL.
type ArmedTrigger struct {
	Trigger
	Next []time.Time `json:"next,omitempty"`
	URL  string      `json:"url,omitempty"`
	TriggerStatus
}

// Details is a workflow with the envelope of its latest version.
type Details struct {
	Workflow
	Files    []string `json:"files"`
	Envelope Envelope `json:"envelope"`
}

// Get returns a workflow with the envelope of its latest version.
func (s *Service) Get(access account.Access, nameOrID string) (details Details, err error) {
	if err := access.Require(account.WorkflowsRead); err != nil {
		return details, err
	}
	var graph Graph
	version, err := kv.Read(s.DB, func(tx *kv.Tx) (version Version, err error) {
		if details.Workflow, err = Find(tx, access, nameOrID); err == nil {
			version, _ = versions.Get(tx, details.versionKey(details.Latest))
			graph = GetGraph(tx, details.Workspace, version.Program)
		}
		return version, err
	})
	if err != nil {
		return details, err
	}
	details.Files = version.Paths
	details.Envelope, err = s.buildEnvelope(access, details.Workflow, version, graph)
	return details, err
}

func (s *Service) buildEnvelope(access account.Access, w Workflow, version Version, graph Graph) (Envelope, error) {
	envelope := Envelope{
		OK: len(version.Errors) == 0, Live: w.Live == version.Number, WorkflowID: w.ID, Hash: version.Hash, State: w.State,
		Errors: orEmpty(version.Errors), Lints: orEmpty(version.Lints), Triggers: []ArmedTrigger{},
		Graph: graph, URL: w.URL(s.BaseURL, access),
	}
	envelope.Graph.Nodes, envelope.Graph.Edges = orEmpty(graph.Nodes), orEmpty(graph.Edges)
	aliases := w.Config.listAliases()
	issues, err := s.Connectors.ListIssues(access, aliases)
	if err != nil {
		return envelope, err
	}
	envelope.ConnectionIssues = orEmpty(issues)
	if s.Connectors.UsesOutbox(access, aliases) {
		envelope.Lints = append(envelope.Lints, version.Locations[aliasLocationKey("email")].Value.Diagnostic("mail_to_outbox",
			"this server has no mailer, so ctx.email.send puts mail in the workspace's outbox and delivers none",
			"To deliver it, start Croft with --smtp, or add an email connection."))
	}
	err = s.DB.View(func(tx *kv.Tx) error {
		envelope.Tests = orEmpty(s.Tests.Results(tx, w))
		if live, found := versions.Get(tx, w.versionKey(w.Live)); found && !envelope.Live {
			envelope.LiveHash = live.Hash
		}
		for i := range w.Config.Triggers {
			armed, err := s.describeTrigger(tx, access, w, i)
			if err != nil {
				return err
			}
			if armed.Type == TriggerAt && !armed.At.After(version.At.Time()) {
				envelope.Lints = append(envelope.Lints, version.Locations[triggerLocationKey(i)].Value.Diagnostic("time_has_passed",
					fmt.Sprintf("%s had passed when this was written, so this write starts no run for it", armed.At.Format(time.RFC3339)), ""))
			}
			envelope.Triggers = append(envelope.Triggers, armed)
		}
		return nil
	})
	return envelope, err
}

func (s *Service) describeTrigger(tx *kv.Tx, access account.Access, w Workflow, index int) (ArmedTrigger, error) {
	const fireTimeCount = 5
	armed := ArmedTrigger{Trigger: w.Config.Triggers[index], TriggerStatus: s.Triggers.Status(tx, w, index)}
	switch {
	case armed.Type == TriggerWebhook:
		if w.ID != uuid.Nil && access.Can(account.RunsWrite) {
			armed.URL = s.BaseURL + WebhookPath + w.getWebhookToken()
		}
	case w.State == Paused:
	case armed.Type == TriggerPoll:
		for i := range fireTimeCount {
			armed.Next = append(armed.Next, max(armed.Due, s.now()).Add(time.Duration(i)*time.Duration(armed.Every)).Time())
		}
	default:
		next, err := armed.NewNextTimeFunc()
		if err != nil {
			return armed, err
		}
		for at := next(s.Clock.Now()); !at.IsZero() && len(armed.Next) < fireTimeCount; at = next(at) {
			armed.Next = append(armed.Next, at)
		}
	}
	return armed, nil
}

// orEmpty converts nil to an empty slice, so that it is not null in JSON.
func orEmpty[T any](list []T) []T { return append([]T{}, list...) }
