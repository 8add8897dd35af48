package canvas

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"croft/kv"
	"croft/runtime/connector"
	"croft/runtime/demo"
	"croft/runtime/query"
	"croft/runtime/workflow"
	"croft/web/request"
	"croft/web/run"
	"croft/web/ui"
)

const (
	cardsPerPage       = 12
	outcomeStripLength = 16
	maxQuestions       = 30
	maxActionItems     = 60
	// exampleStream keeps the example's rows separate from a real "orders" stream.
	exampleStream = "example_orders"
)

type canvasView struct {
	actionItems []ui.ActionItem
	// hasMoreActionItems is set if actionItems was truncated.
	hasMoreActionItems        bool
	cards                     []workflowCard
	workflowCount, matchCount int
	offset                    int
	recentRuns                []run.RecentRun
	// mailGoesToOutbox is set only for the welcome page.
	mailGoesToOutbox bool
}

type workflowCard struct {
	workflow.Workflow
	graph      workflow.Graph
	nextRunAt  time.Time
	recentRuns []query.RunReport
}

func (h *Handlers) showCanvas(rc *request.Context) error {
	workflows, err := h.Workflows.ListHealth(rc.Access)
	if err != nil {
		return err
	}
	c := canvasView{workflowCount: len(workflows)}
	if len(workflows) == 0 {
		c.mailGoesToOutbox = h.Connectors.UsesOutbox(rc.Access, []string{"email"})
	}
	err = h.DB.View(func(tx *kv.Tx) (err error) {
		if err := h.loadActionItems(tx, rc, &c, workflows); err != nil {
			return err
		}
		if c.recentRuns, err = run.ListRecent(tx, rc, h.Engine, ""); err != nil {
			return err
		}
		return h.loadCards(tx, rc, &c, workflows)
	})
	if err != nil {
		return err
	}
	return ui.RenderPage(rc, "Canvas", canvasPage(rc, c))
}

func (h *Handlers) loadCards(tx *kv.Tx, rc *request.Context, c *canvasView, workflows []workflow.Health) (err error) {
	searchText := strings.ToLower(strings.TrimSpace(rc.GetValue("q")))
	workflows = slices.DeleteFunc(workflows, func(w workflow.Health) bool {
		return searchText != "" && !strings.Contains(strings.ToLower(w.Name+" "+w.Config.Description), searchText)
	})
	c.matchCount, c.offset = len(workflows), min(rc.GetInt("from"), len(workflows))
	for _, w := range workflows[c.offset:min(c.offset+cardsPerPage, len(workflows))] {
		card := workflowCard{Workflow: w.Workflow, graph: workflow.GetGraph(tx, w.Workspace, w.Program)}
		if card.nextRunAt, err = h.Workflows.GetNextFireTime(tx, rc.Access, w.Workflow); err != nil {
			return err
		}
		if card.recentRuns, err = h.Engine.ListRuns(tx, rc.Access, query.RunFilter{Workflow: w.Name}, outcomeStripLength); err != nil {
			return err
		}
		c.cards = append(c.cards, card)
	}
	return nil
}

func (h *Handlers) loadActionItems(tx *kv.Tx, rc *request.Context, c *canvasView, workflows []workflow.Health) error {
	questions, err := h.Engine.ListPendingHooks(tx, rc.Access, maxQuestions+1)
	if err != nil {
		return err
	}
	c.hasMoreActionItems = len(questions) > maxQuestions
	for _, q := range questions[:min(len(questions), maxQuestions)] {
		item := ui.ActionItem{ID: fmt.Sprint("hook-", q.Run, "-", q.Step), Icon: "person", Status: "waiting", Subject: q.Workflow, Summary: "is waiting for an answer", Detail: cmp.Or(q.Prompt, ui.Humanize(q.Name)), ButtonLabel: "Answer", URL: rc.BuildRunPath(q.Run, "")}
		if q.InDoubt() {
			item.Icon, item.Status, item.Summary, item.ButtonLabel = "doubt", "in_doubt", "is in doubt", "Decide"
		}
		c.actionItems = append(c.actionItems, item)
	}
	var workflowItems []ui.ActionItem
	for _, w := range workflows {
		failedRun, err := h.Engine.FindUnresolvedFailure(tx, rc.Access, w.Workflow)
		if err != nil {
			return err
		}
		if failedRun != nil && w.State != workflow.Paused {
			c.actionItems = append(c.actionItems, ui.ActionItem{ID: "failure-" + w.Name, Icon: "failed", Status: "failed", Subject: w.Name, Summary: "failed", Detail: ui.FormatFailure(failedRun.Error), ButtonLabel: "Open", URL: rc.BuildRunPath(failedRun.ID, "")})
		}
		workflowItems = append(workflowItems, listWorkflowActionItems(rc, w)...)
	}
	c.actionItems = slices.Concat(c.actionItems, workflowItems, listConnectionActionItems(rc, workflows))
	if len(c.actionItems) > maxActionItems {
		c.actionItems, c.hasMoreActionItems = c.actionItems[:maxActionItems], true
	}
	return nil
}

func listWorkflowActionItems(rc *request.Context, w workflow.Health) (list []ui.ActionItem) {
	if !w.IsLatestLive() {
		list = append(list, ui.ActionItem{ID: "source-" + w.Name, Icon: "code", Status: "failed", Subject: w.Name, Summary: "does not compile", Detail: ui.DescribeLiveVersion(w.Workflow), ButtonLabel: "Open", URL: rc.BuildWorkflowPath(w.Name, "")})
	}
	if failing := w.FailingTests; len(failing) > 0 {
		list = append(list, ui.ActionItem{ID: "tests-" + w.Name, Icon: "pin", Status: "failed", Subject: w.Name, Summary: "fails " + ui.FormatCount(len(failing), "test"), Detail: strings.Join(failing, ", "), ButtonLabel: "Review", URL: rc.BuildWorkflowPath(w.Name, "/tests")})
	}
	if w.PollError != nil && w.State == workflow.Active {
		list = append(list, ui.ActionItem{ID: "poll-" + w.Name, Icon: "repeat", Status: "failed", Subject: w.Name, Summary: "cannot poll", Detail: ui.FormatFailure(w.PollError), ButtonLabel: "Open", URL: rc.BuildWorkflowPath(w.Name, "")})
	}
	if w.HeldItemCount > 0 {
		list = append(list, ui.ActionItem{ID: "held-" + w.Name, Icon: "pause", Status: "waiting", Subject: w.Name, Summary: "holds " + ui.FormatCount(w.HeldItemCount, "item"), Detail: "Its poll could not tell which are new.", ButtonLabel: "Decide", URL: rc.BuildWorkflowPath(w.Name, "")})
	}
	return list
}

// listConnectionActionItems returns one item for each connection issue, listing the workflows that it affects.
func listConnectionActionItems(rc *request.Context, workflows []workflow.Health) (list []ui.ActionItem) {
	dependents := map[connector.Issue][]string{}
	var issues []connector.Issue
	for _, w := range workflows {
		for _, issue := range w.ConnectionIssues {
			if dependents[issue] = append(dependents[issue], w.Name); len(dependents[issue]) == 1 {
				issues = append(issues, issue)
			}
		}
	}
	for _, issue := range issues {
		list = append(list, ui.NewConnectionActionItem(rc, issue, "Needed by "+strings.Join(dependents[issue], ", ")))
	}
	return list
}

func (h *Handlers) runExample(rc *request.Context) error {
	existing, err := kv.Read(h.DB, func(tx *kv.Tx) ([]workflow.Workflow, error) { return workflow.List(tx, rc.Access, "", 1) })
	if err != nil {
		return err
	}
	if len(existing) > 0 {
		return rc.FinishForm(nil, rc.BuildPath(""), "This workspace has workflows already, so nothing was added.")
	}
	started, err := demo.Run(rc.Request.Context(), rc.Access, h.Engine, h.Workflows, exampleStream)
	return rc.FinishForm(err, rc.BuildPath("?run="+started.ID.String()), "The example is running.")
}
