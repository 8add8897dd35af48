// Package workflow owns workflow definitions: their source, versions and config, and the diagnostics that a write returns. It
// does not start runs or fire triggers.
package workflow

import (
	"regexp"
	"strings"

	"github.com/google/uuid"

	"croft/internal/apierror"
	"croft/internal/instant"
	"croft/kv"
	"croft/oauth/account"
)

// State says whether a workflow's triggers fire.
type State string

// The states of a workflow.
const (
	Active State = "active"
	Paused State = "paused"
	Done   State = "done" // its only triggers were times that have passed
)

// Workflow is the summary row that is read at the start of every run.
type Workflow struct {
	ID        uuid.UUID `json:"workflow_id"`
	Workspace uuid.UUID `cbor:"workspace" json:"-"`
	Name      string    `json:"name"`
	State     State     `json:"state"`
	// Latest is the last version written, and Hash the hash of its source.
	Latest int    `json:"version"`
	Hash   string `json:"hash"`
	// Live is the last version that compiled, or zero. Program and Config belong to that version.
	Live    int    `json:"live_version"`
	Program string `cbor:"program" json:"-"`
	Config  Config `json:"config"`
	// Author wrote the live version, and is notified of its failures.
	Author        string          `json:"author,omitempty"`
	UpdatedAt     instant.Instant `json:"updated_at"`
	WebhookSecret [16]byte        `cbor:"webhook_secret" json:"-"`
}

var (
	workflows = kv.NewWorkspaceTable[Workflow]("workflows")
	idsByName = kv.NewWorkspaceTable[uuid.UUID]("workflow_names")

	validName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$`)
)

func (w Workflow) key() kv.Key { return kv.ID(w.Workspace).ID(w.ID) }

// Names are case-insensitive, so that a typo in case cannot create a second running copy.
func nameKey(workspace uuid.UUID, name string) kv.Key {
	return kv.ID(workspace).Text(strings.ToLower(name))
}

// Find returns the workflow with that name or id, or a not_found error. It checks no scope, because running and reading need
// different scopes.
func Find(tx *kv.Tx, access account.Access, nameOrID string) (Workflow, error) {
	id, named := idsByName.Get(tx, nameKey(access.Workspace(), nameOrID))
	if !named {
		id, _ = uuid.Parse(nameOrID) // a malformed id is not found
	}
	return FindByID(tx, access, id)
}

// FindByID is Find for an id.
func FindByID(tx *kv.Tx, access account.Access, id uuid.UUID) (Workflow, error) {
	w, found := workflows.Get(tx, kv.ID(access.Workspace()).ID(id))
	if !found {
		return w, apierror.NewNotFound()
	}
	return w, nil
}

// List returns up to limit workflows (all, if zero) whose names sort after the given one.
func List(tx *kv.Tx, access account.Access, after string, limit int) ([]Workflow, error) {
	if err := access.Require(account.WorkflowsRead); err != nil {
		return nil, err
	}
	list := []Workflow{}
	for _, id := range idsByName.ScanFrom(tx, kv.ID(access.Workspace()), nameKey(access.Workspace(), after).Int(0)) {
		w, err := FindByID(tx, access, id)
		if err != nil {
			return nil, err
		}
		if list = append(list, w); len(list) == limit {
			break
		}
	}
	return list, nil
}

// URL is the address of the workflow's page.
func (w Workflow) URL(baseURL string, access account.Access) string {
	return baseURL + "/" + access.Path() + "/workflows/" + w.Name
}

// CheckRunnable returns an error if no run of the workflow can start.
func (w Workflow) CheckRunnable() error {
	switch {
	case w.Live == 0:
		return apierror.New("not_compiled", "workflow %q has never compiled", w.Name).
			WithHint("Fix the errors in its last envelope with workflow_edit or workflow_write.")
	case w.State == Paused:
		return apierror.New(CodePaused, "workflow %q is paused", w.Name).WithHint("A person can resume it on its page.")
	}
	return nil
}

// CodePaused is the code of an attempt to run a paused workflow.
const CodePaused = "workflow_paused"
