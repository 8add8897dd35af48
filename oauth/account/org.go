package account

import (
	"slices"

	"github.com/google/uuid"

	"croft/internal/apierror"
	"croft/kv"
)

// Role is a person's permission level in an org.
type Role string

// Owners and admins can access every workspace of the org, and members only their assigned ones.
const (
	Owner  Role = "owner"
	Admin  Role = "admin"
	Member Role = "member"
)

type org struct {
	ID   uuid.UUID `cbor:"ID"`
	Slug string    `cbor:"Slug"`
}

// Membership is a person's role and workspaces in an org.
type Membership struct {
	Person     uuid.UUID   `cbor:"Person"`
	Email      string      `cbor:"Email"`
	Role       Role        `cbor:"Role"`
	Workspaces []uuid.UUID `cbor:"Workspaces"` // used only for the role Member
}

var (
	orgs         = kv.NewTable[org]("orgs")
	orgsBySlug   = kv.NewTable[uuid.UUID]("orgs_by_slug")
	memberships  = kv.NewTable[Membership]("memberships")   // by org, person
	orgsByPerson = kv.NewTable[uuid.UUID]("orgs_by_person") // by person, org
)

func (m Membership) canAccess(workspace uuid.UUID) bool {
	return m.Role == Owner || m.Role == Admin || slices.Contains(m.Workspaces, workspace)
}

func (m Membership) listWorkspaces(tx *kv.Tx, o org) []Workspace {
	return slices.DeleteFunc(listOrgWorkspaces(tx, o.Slug), func(w Workspace) bool { return !m.canAccess(w.ID) })
}

func findOrgBySlug(tx *kv.Tx, slug string) (org, bool) {
	id, _ := orgsBySlug.Get(tx, kv.Text(slug))
	return orgs.Get(tx, kv.ID(id))
}

func addOrg(tx *kv.Tx, slug string, owner person) org {
	o := org{ID: kv.NewID(), Slug: slug}
	orgs.Put(tx, kv.ID(o.ID), o)
	orgsBySlug.Put(tx, kv.Text(slug), o.ID)
	putMembership(tx, o.ID, Membership{Person: owner.ID, Email: owner.Email, Role: Owner})
	return o
}

// addPersonalOrg creates an org with the workspace Personal, and returns that workspace's path.
func (s *Service) addPersonalOrg(tx *kv.Tx, slug string, owner person) string {
	o := addOrg(tx, slug, owner)
	return s.addWorkspace(tx, Workspace{Org: o.ID, Name: "Personal", Path: slug + "/personal"}).Path
}

func isOrgSlugTaken(tx *kv.Tx, slug string) bool {
	return IsReserved(slug) || orgsBySlug.Has(tx, kv.Text(slug))
}

// MayCreateOrg reports whether the caller may call CreateOrg. With invitation-only sign-up, a removed person must not regain
// access by creating an org.
func (s *Service) MayCreateOrg(identity Identity) bool {
	return identity.isInteractive() && (s.options.OpenSignup || identity.operator)
}

// CreateOrg creates an org owned by the caller, and returns the path of its first workspace.
func (s *Service) CreateOrg(identity Identity, name string) (path string, err error) {
	if !s.MayCreateOrg(identity) {
		return "", apierror.New(apierror.Forbidden, "on this server only the operator can make an org")
	}
	if name, err = normalizeName("org", name); err != nil {
		return "", err
	}
	slug := slugify(name, "")
	if slug == "" {
		return "", apierror.Invalid("an org's name becomes its address, so it needs a Latin letter or a digit")
	}
	return kv.Write(s.db, func(tx *kv.Tx) (string, error) {
		p, found := people.Get(tx, kv.ID(identity.actor.Person))
		if !found {
			return "", apierror.NewNotFound()
		}
		if isOrgSlugTaken(tx, slug) {
			return "", apierror.New(apierror.Conflict, "the address /%s is taken", slug).WithHint("Choose another name.")
		}
		return s.addPersonalOrg(tx, slug, p), nil
	})
}

// OrgListing describes an org to one of its members.
type OrgListing struct {
	Slug           string
	Role           Role
	IsOnlyMember   bool // the person is its only member
	WorkspaceCount int  // the number of workspaces that the person can access
}

// ListOrgs lists the orgs that the caller is in.
func (s *Service) ListOrgs(identity Identity) ([]OrgListing, error) {
	if err := identity.RequireInteractive(); err != nil {
		return nil, err
	}
	return kv.Read(s.db, func(tx *kv.Tx) (listings []OrgListing, _ error) {
		for _, o := range listPersonOrgs(tx, identity.actor.Person) {
			m, _ := memberships.Get(tx, kv.ID(o.ID).ID(identity.actor.Person))
			listings = append(listings, OrgListing{Slug: o.Slug, Role: m.Role, IsOnlyMember: hasOneMember(tx, o), WorkspaceCount: len(m.listWorkspaces(tx, o))})
		}
		return listings, nil
	})
}

func listPersonOrgs(tx *kv.Tx, personID uuid.UUID) (all []org) {
	for _, id := range orgsByPerson.Scan(tx, kv.ID(personID)) {
		o, _ := orgs.Get(tx, kv.ID(id))
		all = append(all, o)
	}
	return all
}

func hasOneMember(tx *kv.Tx, o org) bool { return len(memberships.ListRows(tx, kv.ID(o.ID))) == 1 }

func (a Access) orgRow() org { return org{ID: a.org, Slug: a.OrgSlug()} }

func putMembership(tx *kv.Tx, orgID uuid.UUID, m Membership) {
	memberships.Put(tx, kv.ID(orgID).ID(m.Person), m)
	orgsByPerson.Put(tx, kv.ID(m.Person).ID(orgID), orgID)
}

// grantWorkspace gives a person access to w, with the role Member if they are new to its org.
func grantWorkspace(tx *kv.Tx, w Workspace, actor Actor) {
	m, found := memberships.Get(tx, kv.ID(w.Org).ID(actor.Person))
	if !found {
		m = Membership{Person: actor.Person, Email: actor.Email, Role: Member}
	}
	if !m.canAccess(w.ID) {
		m.Workspaces = append(m.Workspaces, w.ID)
		putMembership(tx, w.Org, m)
	}
}

// ListMemberEmails returns the normalised addresses of everyone in the workspace's org.
func ListMemberEmails(tx *kv.Tx, access Access) []string {
	var emails []string
	for _, m := range memberships.Scan(tx, kv.ID(access.org)) {
		emails = append(emails, m.Email)
	}
	return emails
}

// CanAccessWorkspace reports whether the person with that address can access the caller's workspace.
func CanAccessWorkspace(tx *kv.Tx, access Access, email string) bool {
	return slices.ContainsFunc(memberships.ListRows(tx, kv.ID(access.org)), func(m Membership) bool { return m.Email == email && m.canAccess(access.workspace) })
}
