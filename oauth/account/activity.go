package account

import (
	"strings"
	"time"

	"github.com/google/uuid"

	"croft/kv"
)

// maxActivityEntries is the number of entries kept per workspace and per org.
const maxActivityEntries = 200

// ActivityEntry records an action that leaves no other record of its actor: a deletion, or a change to an org's members.
type ActivityEntry struct {
	At          time.Time `cbor:"At"`
	By          Actor     `cbor:"By"`
	Description string    `cbor:"What"`
	// IsOrgLevel means that it concerns the whole org.
	IsOrgLevel bool  `cbor:"OfOrg"`
	Number     int64 `cbor:"Number"`
}

var activityEntries = kv.NewWorkspaceTable[ActivityEntry]("activity") // by workspace or org, number

// Record adds an entry to the workspace's activity log. It skips workflows, whose actions are recorded in their runs.
func (a Access) Record(tx *kv.Tx, at time.Time, description string) {
	if a.identity.credential != byWorkflow {
		addActivityEntry(tx, a.workspace, ActivityEntry{At: at, By: a.Actor(), Description: description})
	}
}

// RecordForOrg adds an entry to the org's activity log.
func (a Access) RecordForOrg(tx *kv.Tx, at time.Time, description string) {
	recordForOrg(tx, a.org, a.Actor(), at, description)
}

func recordForOrg(tx *kv.Tx, org uuid.UUID, by Actor, at time.Time, description string) {
	addActivityEntry(tx, org, ActivityEntry{At: at, By: by, Description: description, IsOrgLevel: true})
}

func addActivityEntry(tx *kv.Tx, owner uuid.UUID, entry ActivityEntry) {
	for _, last := range activityEntries.ScanBack(tx, kv.ID(owner), nil) {
		entry.Number = last.Number + 1
		break
	}
	activityEntries.Put(tx, kv.ID(owner).Int(entry.Number), entry)
	if entry.Number >= maxActivityEntries {
		activityEntries.Delete(tx, kv.ID(owner).Int(entry.Number-maxActivityEntries))
	}
}

// ListActivity returns the workspace's entries and then, for an admin, the org's. Each group is oldest first.
func ListActivity(tx *kv.Tx, access Access) ([]ActivityEntry, error) {
	if err := access.identity.RequireInteractive(); err != nil {
		return nil, err
	}
	list := activityEntries.ListRows(tx, kv.ID(access.workspace))
	if access.CanAdminister() {
		list = append(list, activityEntries.ListRows(tx, kv.ID(access.org))...)
	}
	return list, nil
}

// describeRole returns text such as "an admin" or "a member of Sales, Support".
func describeRole(tx *kv.Tx, role Role, ids []uuid.UUID) string {
	if role != Member {
		return "an " + string(role)
	}
	names := make([]string, len(ids))
	for i, id := range ids {
		w, _ := workspaces.Get(tx, kv.ID(id))
		names[i] = w.Name
	}
	return "a member of " + strings.Join(names, ", ")
}
