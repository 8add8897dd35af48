package account

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"

	"croft/internal/apierror"
	"croft/kv"
)

const maxWorkspacesPerOrg = 1000

// Workspace describes a workspace.
type Workspace struct {
	ID      uuid.UUID `cbor:"ID"`
	Org     uuid.UUID `cbor:"Org"`
	Name    string    `cbor:"Name"`
	Path    string    `cbor:"Path"` // "org/workspace"; immutable
	Created time.Time `cbor:"Created"`
}

// WorkspaceListing describes a workspace to an MCP client.
type WorkspaceListing struct {
	Name  string `json:"name"`
	Org   string `json:"org"`
	Scope string `json:"scope"`
}

var (
	workspaces       = kv.NewTable[Workspace]("workspaces")
	workspacesByPath = kv.NewTable[uuid.UUID]("workspaces_by_path")
)

func findWorkspaceByPath(tx *kv.Tx, path string) (Workspace, bool) {
	id, _ := workspacesByPath.Get(tx, kv.Text(path))
	return workspaces.Get(tx, kv.ID(id))
}

func listOrgWorkspaces(tx *kv.Tx, orgSlug string) []Workspace {
	var all []Workspace
	for _, id := range workspacesByPath.Scan(tx, kv.Key(nil).TextPrefix(orgSlug+"/")) {
		w, _ := workspaces.Get(tx, kv.ID(id))
		all = append(all, w)
	}
	return all
}

// addWorkspace stores w under a new id.
func (s *Service) addWorkspace(tx *kv.Tx, w Workspace) Workspace {
	w.ID, w.Created = kv.NewID(), s.clock.Now()
	workspaces.Put(tx, kv.ID(w.ID), w)
	workspacesByPath.Put(tx, kv.Text(w.Path), w.ID)
	return w
}

// ListWorkspaces lists the workspaces that the caller can open.
func (s *Service) ListWorkspaces(identity Identity) ([]WorkspaceListing, error) {
	return kv.Read(s.db, func(tx *kv.Tx) ([]WorkspaceListing, error) {
		listings := []WorkspaceListing{}
		for _, w := range listAccessibleWorkspaces(tx, identity) {
			orgSlug, _, _ := strings.Cut(w.Path, "/")
			listings = append(listings, WorkspaceListing{Name: w.Name, Org: orgSlug, Scope: w.Path})
		}
		return listings, nil
	})
}

func listAccessibleWorkspaces(tx *kv.Tx, identity Identity) []Workspace {
	if identity.credential == byKey {
		if w, found := workspaces.Get(tx, kv.ID(identity.key.Workspace)); found && apiKeys.Has(tx, identity.key.key()) {
			return []Workspace{w}
		}
		return nil
	}
	var all []Workspace
	for _, o := range listPersonOrgs(tx, identity.actor.Person) {
		m, _ := memberships.Get(tx, kv.ID(o.ID).ID(identity.actor.Person))
		all = append(all, m.listWorkspaces(tx, o)...)
	}
	return slices.DeleteFunc(all, identity.isExcludedFrom)
}

// CreateWorkspace creates a workspace in the caller's org, and an API key for it with the caller's scopes.
func (s *Service) CreateWorkspace(access Access, name string) (path, apiKey string, err error) {
	err = s.updateWithAccess(access, func(tx *kv.Tx, access Access) error {
		w, err := s.addWorkspaceToOrg(tx, access, name)
		if err != nil {
			return err
		}
		path = w.Path
		apiKey, err = s.addKey(tx, w.newAccess(access.identity), "Made with the workspace", access.identity.scopes)
		return err
	})
	return path, apiKey, err
}

// AddWorkspace is CreateWorkspace without the key.
func (s *Service) AddWorkspace(access Access, name string) (path string, err error) {
	err = s.updateWithAccess(access, func(tx *kv.Tx, access Access) error {
		w, err := s.addWorkspaceToOrg(tx, access, name)
		path = w.Path
		return err
	})
	return path, err
}

// ListOrgWorkspaces returns the workspaces in the caller's org that the caller can access.
func (s *Service) ListOrgWorkspaces(access Access) ([]Workspace, error) {
	return kv.Read(s.db, func(tx *kv.Tx) ([]Workspace, error) {
		if access.CanAdminister() {
			return listOrgWorkspaces(tx, access.OrgSlug()), nil
		}
		return slices.DeleteFunc(listAccessibleWorkspaces(tx, access.identity), func(w Workspace) bool { return w.Org != access.org }), nil
	})
}

func (s *Service) addWorkspaceToOrg(tx *kv.Tx, access Access, name string) (Workspace, error) {
	if err := access.Require(WorkspacesWrite); err != nil {
		return Workspace{}, err
	}
	name, err := normalizeName("workspace", name)
	if err != nil {
		return Workspace{}, err
	}
	if len(listOrgWorkspaces(tx, access.OrgSlug())) >= maxWorkspacesPerOrg {
		return Workspace{}, apierror.Limit("the org is at the limit of %d workspaces", maxWorkspacesPerOrg)
	}
	// A duplicate slug gets a numeric suffix instead of an error, which could reveal a workspace that the caller cannot see.
	path := findUnusedName(access.OrgSlug()+"/"+slugify(name, "workspace"), func(path string) bool {
		return workspacesByPath.Has(tx, kv.Text(path))
	})
	w := s.addWorkspace(tx, Workspace{Org: access.org, Name: name, Path: path})
	grantWorkspace(tx, w, access.Actor())
	return w, nil
}

// findUnusedName returns the first of base, base-2, base-3… that is not taken.
func findUnusedName(base string, taken func(string) bool) string {
	candidate := base
	for n := 2; taken(candidate); n++ {
		candidate = base + "-" + strconv.Itoa(n)
	}
	return candidate
}
