package settings

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"croft/assets/artifact"
	"croft/kv"
	"croft/oauth/account"
	"croft/runtime/workflow"
	"croft/web/request"
	"croft/web/ui"
)

// activityEntry is one change. It is derived from an existing resource's author, or from an account.Change, which has no path.
type activityEntry struct {
	at                      time.Time
	actor                   account.Actor
	description, icon, path string
}

// activityList holds up to ui.ItemsPerPage entries, newest first.
type activityList []activityEntry

// addEntry inserts entry in order, and reports whether it is recent enough to stay in the list.
func (list *activityList) addEntry(entry activityEntry) bool {
	i, _ := slices.BinarySearchFunc(*list, entry, func(a, b activityEntry) int { return cmp.Or(b.at.Compare(a.at), -1) })
	*list = slices.Insert(*list, i, entry)[:min(len(*list)+1, ui.ItemsPerPage)]
	return i < ui.ItemsPerPage
}

func (h *Handlers) showActivity(rc *request.Context) error {
	var list activityList
	keys, err := h.Accounts.ListKeys(rc.Access)
	if err != nil {
		return err
	}
	for _, key := range keys {
		list.addEntry(activityEntry{key.Created, key.Creator, "Made the key " + key.Name, "shield", rc.BuildPath("/settings/keys")})
	}
	connections, err := h.Connectors.List(rc.Access)
	if err != nil {
		return err
	}
	for _, c := range connections {
		list.addEntry(activityEntry{c.CreatedAt, c.CreatedBy, "Connected " + c.Alias, "plug", rc.BuildPath("/connections")})
	}
	if list, err = kv.Read(h.DB, func(tx *kv.Tx) (activityList, error) {
		err := cmp.Or(list.addWorkflows(tx, rc), list.addArtifacts(tx, rc, h.Artifacts), list.addChanges(tx, rc))
		return list, err
	}); err != nil {
		return err
	}
	return ui.RenderPage(rc, "Activity", activityPage(rc, list))
}

func (list *activityList) addChanges(tx *kv.Tx, rc *request.Context) error {
	changes, err := account.ListActivity(tx, rc.Access)
	for _, change := range slices.Backward(changes) {
		entry := activityEntry{at: change.At, actor: change.By, description: change.Description, icon: "cancelled"}
		if change.IsOrgLevel {
			entry.icon = "person"
		}
		list.addEntry(entry)
	}
	return err
}

func (list *activityList) addWorkflows(tx *kv.Tx, rc *request.Context) error {
	workflows, err := workflow.List(tx, rc.Access, "", 0)
	for _, w := range workflows {
		for n := w.Latest; n > 0; n-- {
			versions, err := workflow.ListVersions(tx, rc.Access, w, n, 1)
			if err != nil {
				return err
			}
			if !list.addEntry(activityEntry{versions[0].At.Time(), versions[0].Author, fmt.Sprintf("Saved version %d of %s", n, w.Name), "flow", rc.BuildWorkflowPath(w.Name, fmt.Sprint("/versions/", n))}) {
				break
			}
		}
	}
	return err
}

func (list *activityList) addArtifacts(tx *kv.Tx, rc *request.Context, service *artifact.Service) error {
	artifacts, err := service.List(tx, rc.Access, "", 0)
	for _, a := range artifacts {
		for n := a.Version; n > 0; n-- {
			versions, err := service.ListVersions(tx, rc.Access, a.ID.String(), n+1, 1)
			if err != nil {
				return err
			}
			if !list.addEntry(activityEntry{versions[0].UpdatedAt, versions[0].Author, fmt.Sprintf("Published version %d of %s", n, versions[0].Title), "window", rc.BuildArtifactPath(a.ID, fmt.Sprint("/versions?version=", n))}) {
				break
			}
		}
	}
	return err
}
