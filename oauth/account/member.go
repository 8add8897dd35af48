package account

import (
	"slices"
	"strings"

	"github.com/google/uuid"

	"croft/internal/apierror"
	"croft/kv"
)

// ListMembers returns the members of the caller's org, sorted by address.
func (s *Service) ListMembers(access Access) ([]Membership, error) {
	if err := access.identity.RequireInteractive(); err != nil {
		return nil, err
	}
	return kv.Read(s.db, func(tx *kv.Tx) ([]Membership, error) {
		members := memberships.ListRows(tx, kv.ID(access.org))
		slices.SortFunc(members, func(a, b Membership) int { return strings.Compare(a.Email, b.Email) })
		return members, nil
	})
}

// canManage reports whether role r may grant or revoke the role other.
func (r Role) canManage(other Role) bool { return r == Owner || r == Admin && other != Owner }

// CanManage reports whether the caller may grant or revoke role.
func (a Access) CanManage(role Role) bool { return a.role.canManage(role) }

func (a Access) requireCanManage(role Role) error {
	switch {
	case !a.CanAdminister():
		return apierror.New(apierror.Forbidden, "only an owner or admin of the org can manage its people")
	case !a.CanManage(role):
		return apierror.New(apierror.Forbidden, "only an owner can make or change an owner")
	}
	return nil
}

// validateRoleAssignment checks that the caller may grant role, and returns the workspace ids to store with it.
func validateRoleAssignment(tx *kv.Tx, access Access, role Role, chosen []uuid.UUID) ([]uuid.UUID, error) {
	if err := access.requireCanManage(role); err != nil {
		return nil, err
	}
	if role == Owner || role == Admin {
		return nil, nil
	}
	if role != Member {
		return nil, apierror.Invalid("role must be owner, admin or member, got %.40q", role)
	}
	var ids []uuid.UUID
	for _, w := range listOrgWorkspaces(tx, access.OrgSlug()) {
		if slices.Contains(chosen, w.ID) {
			ids = append(ids, w.ID)
		}
	}
	if len(ids) == 0 {
		return nil, apierror.Invalid("a member needs at least one workspace").WithHint("Tick one, or choose another role.")
	}
	return ids, nil
}

// SetMember changes a person's role and, for a member, their workspaces.
func (s *Service) SetMember(access Access, personID uuid.UUID, role Role, workspaces []uuid.UUID) error {
	return s.updateWithAccess(access, func(tx *kv.Tx, access Access) error {
		m, err := getManagedMember(tx, access, personID)
		if err != nil {
			return err
		}
		if m.Workspaces, err = validateRoleAssignment(tx, access, role, workspaces); err != nil {
			return err
		}
		m.Role = role
		putMembership(tx, access.org, m)
		access.RecordForOrg(tx, s.clock.Now(), "Made "+m.Email+" "+describeRole(tx, role, m.Workspaces))
		return applyMembershipChange(tx, access.orgRow(), m)
	})
}

// RemoveMember removes a person from the org.
func (s *Service) RemoveMember(access Access, personID uuid.UUID) error {
	return s.updateWithAccess(access, func(tx *kv.Tx, access Access) error {
		m, err := getManagedMember(tx, access, personID)
		if err != nil {
			return err
		}
		access.RecordForOrg(tx, s.clock.Now(), "Removed "+m.Email+" from the org")
		return removeMembership(tx, access.orgRow(), personID)
	})
}

// LeaveOrg removes the caller from an org.
func (s *Service) LeaveOrg(identity Identity, slug string) error {
	if err := identity.RequireInteractive(); err != nil {
		return err
	}
	return s.db.Update(func(tx *kv.Tx) error {
		o, _ := findOrgBySlug(tx, slug)
		if !memberships.Has(tx, kv.ID(o.ID).ID(identity.actor.Person)) {
			return apierror.NewNotFound()
		}
		return s.leaveOrg(tx, o, identity.actor)
	})
}

func getManagedMember(tx *kv.Tx, access Access, personID uuid.UUID) (Membership, error) {
	m, found := memberships.Get(tx, kv.ID(access.org).ID(personID))
	if !found {
		return m, apierror.NewNotFound()
	}
	return m, access.requireCanManage(m.Role)
}

func (s *Service) leaveOrg(tx *kv.Tx, o org, actor Actor) error {
	recordForOrg(tx, o.ID, actor, s.clock.Now(), "Left the org")
	return removeMembership(tx, o, actor.Person)
}

func removeMembership(tx *kv.Tx, o org, personID uuid.UUID) error {
	deleteMembership(tx, o.ID, personID)
	return applyMembershipChange(tx, o, Membership{Person: personID})
}

func deleteMembership(tx *kv.Tx, orgID, personID uuid.UUID) {
	memberships.Delete(tx, kv.ID(orgID).ID(personID))
	orgsByPerson.Delete(tx, kv.ID(personID).ID(orgID))
}

// applyMembershipChange fails if the org has no owner left. It deletes the keys and invitations that the person may no longer
// create, because either could restore their access.
func applyMembershipChange(tx *kv.Tx, o org, updated Membership) error {
	if !slices.ContainsFunc(memberships.ListRows(tx, kv.ID(o.ID)), func(m Membership) bool { return m.Role == Owner }) {
		return apierror.New(apierror.Conflict, "%s would be left without an owner", o.Slug).
			WithHint("Make someone else an owner first, or delete the org.")
	}
	for _, w := range listOrgWorkspaces(tx, o.Slug) {
		if !updated.canAccess(w.ID) {
			deleteKeys(tx, w.ID, func(key APIKey) bool { return key.Creator.Person == updated.Person })
		}
	}
	for _, invitation := range invitations.ListRows(tx, kv.ID(o.ID)) {
		if invitation.By.Person == updated.Person && !updated.Role.canManage(invitation.Role) {
			deleteInvitation(tx, invitation)
		}
	}
	return nil
}
