package account

import (
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/google/uuid"

	"croft/internal/apierror"
	"croft/kv"
)

// A request authorized just before a deletion can still write after it. The deletion row therefore stays until a purge has run
// at least this much later.
const lateWriteWindow = 30 * time.Minute

// deletion is written in the commit that ends access, so the purge resumes after a crash.
type deletion struct {
	Workspaces []uuid.UUID `cbor:"Workspaces"`
	Org        uuid.UUID   `cbor:"Org"` // set if the org is deleted too
	At         time.Time   `cbor:"At"`
}

var deletions = kv.NewTable[deletion]("deletions") // by the id of what was deleted

func (d deletion) key() kv.Key {
	if d.Org != uuid.Nil {
		return kv.ID(d.Org)
	}
	return kv.ID(d.Workspaces[0])
}

// DeleteWorkspace deletes the access's workspace and all that is in it.
func (s *Service) DeleteWorkspace(access Access) error {
	return s.deleteAsOwner(access, func(tx *kv.Tx) (deletion, error) {
		if len(listOrgWorkspaces(tx, access.OrgSlug())) == 1 {
			return deletion{}, apierror.New(apierror.Conflict, "this is the org's only workspace").WithHint("Make another first, or delete the org.")
		}
		removeWorkspaceRows(tx, access.workspace, access.path)
		access.RecordForOrg(tx, s.clock.Now(), "Deleted the workspace "+access.path)
		return s.recordDeletion(tx, deletion{Workspaces: []uuid.UUID{access.workspace}}), nil
	})
}

// DeleteOrg deletes the access's org and all of its workspaces.
func (s *Service) DeleteOrg(access Access) error {
	return s.deleteAsOwner(access, func(tx *kv.Tx) (deletion, error) { return s.removeOrgRows(tx, access.orgRow()), nil })
}

func (s *Service) deleteAsOwner(access Access, mark func(*kv.Tx) (deletion, error)) error {
	var marked deletion
	err := s.updateWithAccess(access, func(tx *kv.Tx, access Access) (err error) {
		if !access.IsOwner() {
			return apierror.New(apierror.Forbidden, "only an owner of the org can delete it or its workspaces")
		}
		marked, err = mark(tx)
		return err
	})
	if err == nil {
		s.purgeOrLog(marked)
	}
	return err
}

// DeleteAccount deletes the caller, and the orgs in which they are the only member. The only owner of an org with other
// members must first make someone else an owner.
func (s *Service) DeleteAccount(identity Identity) error {
	if err := identity.RequireInteractive(); err != nil {
		return err
	}
	actor := identity.actor
	marked, err := kv.Write(s.db, func(tx *kv.Tx) (marked []deletion, _ error) {
		if !people.Has(tx, kv.ID(actor.Person)) {
			return nil, apierror.NewNotFound()
		}
		for _, o := range listPersonOrgs(tx, actor.Person) {
			if hasOneMember(tx, o) {
				marked = append(marked, s.removeOrgRows(tx, o))
			} else if err := s.leaveOrg(tx, o, actor); err != nil {
				return nil, err
			}
		}
		if getOperatorID(tx) == actor.Person {
			operators.Delete(tx, operatorKey)
		}
		if deletePersonData := s.options.DeletePersonData; deletePersonData != nil {
			for _, w := range workspaces.ListRows(tx, nil) { // including the workspaces that they have left
				deletePersonData(tx, w.ID, actor.Person)
			}
		}
		people.Delete(tx, kv.ID(actor.Person))
		peopleByEmail.Delete(tx, kv.Text(actor.Email))
		return marked, nil
	})
	if err != nil {
		return err
	}
	for _, d := range marked {
		s.purgeOrLog(d)
	}
	return nil
}

func removeWorkspaceRows(tx *kv.Tx, id uuid.UUID, path string) {
	workspaces.Delete(tx, kv.ID(id))
	workspacesByPath.Delete(tx, kv.Text(path))
	deleteKeys(tx, id, func(APIKey) bool { return true })
}

func (s *Service) removeOrgRows(tx *kv.Tx, o org) deletion {
	d := deletion{Org: o.ID}
	for _, w := range listOrgWorkspaces(tx, o.Slug) {
		removeWorkspaceRows(tx, w.ID, w.Path)
		d.Workspaces = append(d.Workspaces, w.ID)
	}
	for _, m := range memberships.ListRows(tx, kv.ID(o.ID)) {
		deleteMembership(tx, o.ID, m.Person)
	}
	for _, invitation := range invitations.ListRows(tx, kv.ID(o.ID)) {
		deleteInvitation(tx, invitation)
	}
	orgs.Delete(tx, kv.ID(o.ID))
	orgsBySlug.Delete(tx, kv.Text(o.Slug))
	return s.recordDeletion(tx, d)
}

func (s *Service) recordDeletion(tx *kv.Tx, d deletion) deletion {
	d.At = s.clock.Now()
	deletions.Put(tx, d.key(), d)
	return d
}

// purgeOrLog returns no error, because the deletion is committed and Sweep retries the purge.
func (s *Service) purgeOrLog(d deletion) {
	if err := s.purge(d); err != nil {
		slog.Error("purge of deleted data failed; Croft will retry within an hour", "error", err)
	}
}

func (s *Service) finishDeletions() error {
	pending, err := kv.Read(s.db, func(tx *kv.Tx) ([]deletion, error) { return deletions.SkipDamaged().ListRows(tx, nil), nil })
	for _, d := range pending {
		err = errors.Join(err, s.purge(d))
	}
	return err
}

func (s *Service) purge(d deletion) error {
	s.purgeMutex.Lock()
	defer s.purgeMutex.Unlock()
	final := s.hasExpired(d.At.Add(lateWriteWindow))
	for _, id := range d.Workspaces {
		if err := s.dropWorkspace(id); err != nil {
			return fmt.Errorf("purge workspace %s: %w", id, err)
		}
	}
	if d.Org != uuid.Nil { // an org's rows are in workspace tables, under the org's id
		if err := s.db.DropWorkspace(d.Org); err != nil {
			return fmt.Errorf("purge org %s: %w", d.Org, err)
		}
	}
	if !final {
		return nil
	}
	return s.db.Update(func(tx *kv.Tx) error {
		deletions.Delete(tx, d.key())
		return nil
	})
}

func (s *Service) dropWorkspace(workspace uuid.UUID) error {
	if purge := s.options.PurgeWorkspace; purge != nil {
		if err := purge(workspace); err != nil {
			return err
		}
	}
	return s.db.DropWorkspace(workspace)
}
