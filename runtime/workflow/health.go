package workflow

import (
	"cmp"
	"slices"
	"time"

	"croft/kv"
	"croft/oauth/account"
	"croft/runtime/connector"
	"croft/runtime/sandbox"
)

// Health is a workflow with its current problems, other than failed runs.
type Health struct {
	Workflow
	FailingTests     []string
	PollError        *sandbox.Failure
	HeldItemCount    int
	ConnectionIssues []connector.Issue
}

// IsLatestLive reports whether the latest version compiled and is live.
func (w Workflow) IsLatestLive() bool { return w.Live == w.Latest }

// listAliases returns the aliases of the connections that a workflow needs.
func (c Config) listAliases() []string {
	if webhook, _ := c.FindWebhook(); webhook.Verify != "" && !slices.Contains(c.Connections, webhook.Verify) {
		return append(slices.Clip(c.Connections), webhook.Verify)
	}
	return c.Connections
}

// ListHealth returns the health of every workflow, sorted by name.
func (s *Service) ListHealth(access account.Access) (healths []Health, err error) {
	var aliases []string
	err = s.DB.View(func(tx *kv.Tx) error {
		all, err := List(tx, access, "", 0)
		healths = make([]Health, len(all))
		for i, w := range all {
			healths[i] = s.getHealth(tx, w)
			aliases = append(aliases, w.Config.listAliases()...)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	slices.Sort(aliases)
	issues, err := s.Connectors.ListIssues(access, slices.Compact(aliases))
	for i := range healths {
		for _, issue := range issues {
			if slices.Contains(healths[i].Config.listAliases(), issue.Alias) {
				healths[i].ConnectionIssues = append(healths[i].ConnectionIssues, issue)
			}
		}
	}
	return healths, err
}

func (s *Service) getHealth(tx *kv.Tx, w Workflow) Health {
	health := Health{Workflow: w}
	for _, result := range s.Tests.Results(tx, w) {
		if !result.Passed {
			health.FailingTests = append(health.FailingTests, result.Name)
		}
	}
	for i, trigger := range w.Config.Triggers {
		if trigger.Type != TriggerPoll {
			continue
		}
		status := s.Triggers.Status(tx, w, i)
		if health.PollError = cmp.Or(health.PollError, status.Error); status.HeldItems != nil {
			health.HeldItemCount += status.HeldItems.Count
		}
	}
	return health
}

// GetNextFireTime returns the earliest next fire time of a workflow's triggers, or the zero time if there is none.
func (s *Service) GetNextFireTime(tx *kv.Tx, access account.Access, w Workflow) (first time.Time, err error) {
	if err := access.Require(account.WorkflowsRead); err != nil {
		return first, err
	}
	for i := range w.Config.Triggers {
		armed, err := s.describeTrigger(tx, access, w, i)
		if err != nil {
			return first, err
		}
		if len(armed.Next) > 0 && (first.IsZero() || armed.Next[0].Before(first)) {
			first = armed.Next[0]
		}
	}
	return first, nil
}
