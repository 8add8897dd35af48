package auth

import (
	"strings"

	"croft/oauth/account"
	"croft/web/request"
	"croft/web/ui"
)

func (h *Handlers) showAccount(rc *request.Context) error {
	grants, err := h.OAuth.ListGrants(rc.Identity)
	if err != nil {
		return err
	}
	orgs, err := h.Accounts.ListOrgs(rc.Identity)
	if err != nil {
		return err
	}
	derivedKeys, err := h.Accounts.ListDerivedKeys(rc.Identity)
	if err != nil {
		return err
	}
	return ui.RenderPage(rc, "Your account", accountPage(rc, grants, derivedKeys, orgs, h.Accounts.MayCreateOrg(rc.Identity)))
}

func (h *Handlers) revokeGrant(rc *request.Context) error {
	return rc.FinishForm(h.OAuth.RevokeGrant(rc.Identity, rc.GetID(), ReadKeptKeyIDs(rc)...), "/account", "Access revoked")
}

func (h *Handlers) createOrg(rc *request.Context) error {
	path, err := h.Accounts.CreateOrg(rc.Identity, rc.GetValue("name"))
	return rc.FinishForm(err, "/"+path, "Org created")
}

func (h *Handlers) leaveOrg(rc *request.Context) error {
	slug := rc.Request.PathValue("slug")
	return rc.FinishForm(h.Accounts.LeaveOrg(rc.Identity, slug), "/account", "You have left "+slug)
}

func (h *Handlers) deleteAccount(rc *request.Context) error {
	if err := rc.CheckConfirmation(rc.GetEmail()); err != nil {
		return err
	}
	return rc.FinishForm(h.Accounts.DeleteAccount(rc.Identity), "/signin", "Your account has been deleted.")
}

// listSoleMemberOrgs returns the comma-separated slugs of the orgs that are deleted with the account.
func listSoleMemberOrgs(orgs []account.OrgListing) string {
	var slugs []string
	for _, org := range orgs {
		if org.IsOnlyMember {
			slugs = append(slugs, org.Slug)
		}
	}
	return strings.Join(slugs, ", ")
}
