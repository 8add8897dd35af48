package account

import (
	"strings"

	"croft/internal/apierror"
	"croft/kv"
)

// The methods in this file do no authorization: the caller must own the data directory. Never call them for a network request.

// AdminKey calls AdminAccess, and returns a new API key with every scope.
func (s *Service) AdminKey(email, path string) (secret string, err error) {
	access, err := s.AdminAccess(email, path)
	if err != nil {
		return "", err
	}
	return s.CreateKey(access, "Command line", AllScopes)
}

// AdminAccess creates the person, org and workspace if they are missing. The person owns a new org, or joins an existing one
// as a member of that workspace.
func (s *Service) AdminAccess(email, path string) (Access, error) {
	email, err := NormalizeEmail(email)
	if err != nil {
		return Access{}, err
	}
	orgSlug, slug, _ := strings.Cut(path, "/")
	if !isSlug(orgSlug) || !isSlug(slug) {
		return Access{}, apierror.Invalid("%.120q is not a scope", path).
			WithHint("Write org/workspace, such as acme/main: each part is up to %d lower-case letters, digits and hyphens.", maxSlugLength)
	}
	if IsReserved(orgSlug) {
		return Access{}, apierror.Invalid("an org cannot be called %q, because Croft uses that address itself", orgSlug).WithHint("Choose another name.")
	}
	return kv.Write(s.db, func(tx *kv.Tx) (Access, error) {
		p := s.ensurePerson(tx, email)
		claimIfUnclaimed(tx, p)
		o, found := findOrgBySlug(tx, orgSlug)
		if !found {
			o = addOrg(tx, orgSlug, p)
		}
		w, found := findWorkspaceByPath(tx, path)
		if !found {
			w = s.addWorkspace(tx, Workspace{Org: o.ID, Name: strings.ToUpper(slug[:1]) + slug[1:], Path: path})
		}
		grantWorkspace(tx, w, p.toActor())
		return openWorkspace(tx, newConsoleIdentity(p), path)
	})
}

// OperatorAccess opens an existing workspace as the operator.
func (s *Service) OperatorAccess(path string) (Access, error) {
	return kv.Read(s.db, func(tx *kv.Tx) (Access, error) {
		operator, _ := people.Get(tx, kv.ID(getOperatorID(tx)))
		return openWorkspace(tx, newConsoleIdentity(operator), path)
	})
}

// AdminLogin returns a sign-in link for any address, regardless of the sign-up policy.
func (s *Service) AdminLogin(email string) (link string, err error) {
	email, err = NormalizeEmail(email)
	if err != nil {
		return "", err
	}
	return kv.Write(s.db, func(tx *kv.Tx) (string, error) { return s.createConsoleLink(tx, email, ""), nil })
}

// OperatorLogin returns a link that signs the operator in and redirects to next.
func (s *Service) OperatorLogin(next string) (link string, err error) {
	return kv.Write(s.db, func(tx *kv.Tx) (string, error) {
		operator, found := people.Get(tx, kv.ID(getOperatorID(tx)))
		if !found {
			return "", apierror.NewNotFound()
		}
		return s.createConsoleLink(tx, operator.Email, next), nil
	})
}

func (s *Service) createConsoleLink(tx *kv.Tx, email, next string) string {
	secret := NewSecret("")
	s.putLink(tx, secret, signInLink{Email: email, Next: next, ByConsole: true})
	return s.buildSignInURL(secret)
}

func newConsoleIdentity(p person) Identity {
	return Identity{credential: byConsole, actor: p.toActor(), scopes: everyScope, operator: true}
}
