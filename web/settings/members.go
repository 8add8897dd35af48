package settings

import (
	"slices"
	"strings"

	"github.com/google/uuid"

	"croft/internal/apierror"
	"croft/oauth/account"
	"croft/web/request"
	"croft/web/ui"
)

var roles = []struct {
	role        account.Role
	description string
}{
	{account.Member, "Works in the workspaces that you choose."},
	{account.Admin, "Opens every workspace, and manages people and connections."},
	{account.Owner, "An admin who can also delete workspaces and the org."},
}

// membersView is an org's members and invitations, and the workspaces visible to the user.
type membersView struct {
	members     []account.Membership
	invitations []account.Invitation
	workspaces  []account.Workspace
}

func (h *Handlers) loadMembersView(rc *request.Context) (view membersView, err error) {
	if view.members, err = h.Accounts.ListMembers(rc.Access); err != nil {
		return view, err
	}
	if view.workspaces, err = h.Accounts.ListOrgWorkspaces(rc.Access); err != nil || !rc.Access.CanAdminister() {
		return view, err
	}
	view.invitations, err = h.Accounts.ListInvitations(rc.Access)
	return view, err
}

// describeMembership describes a role and the workspaces that it can access.
func (view membersView) describeMembership(role account.Role, ids []uuid.UUID) string {
	var names []string
	for _, w := range view.workspaces {
		if slices.Contains(ids, w.ID) {
			names = append(names, w.Name)
		}
	}
	if len(names) == 0 {
		return ui.Capitalize(string(role))
	}
	return "Member of " + strings.Join(names, ", ")
}

// readMembership reads the inputs of membershipFields.
func readMembership(rc *request.Context) (role account.Role, workspaces []uuid.UUID) {
	for _, text := range rc.Request.PostForm["workspace"] {
		workspaces = append(workspaces, request.ParseID(text))
	}
	return account.Role(rc.GetValue("role")), workspaces
}

func (h *Handlers) showMembers(rc *request.Context) error {
	view, err := h.loadMembersView(rc)
	if err != nil {
		return err
	}
	return ui.RenderPage(rc, "Members", membersPage(rc, view))
}

func (h *Handlers) inviteMember(rc *request.Context) error {
	role, workspaces := readMembership(rc)
	notice := "Invitation sent"
	if h.Accounts.MailOnConsole() {
		notice = "Invitation printed in the terminal where Croft is running"
	}
	return rc.FinishForm(h.Accounts.Invite(rc.Request.Context(), rc.Access, rc.GetValue("email"), role, workspaces), rc.BuildPath("/settings/members"), notice)
}

func (h *Handlers) withdrawInvitation(rc *request.Context) error {
	return rc.FinishForm(h.Accounts.WithdrawInvitation(rc.Access, rc.GetValue("invited")), rc.BuildPath("/settings/members"), "Invitation withdrawn")
}

func (h *Handlers) showMember(rc *request.Context) error {
	view, err := h.loadMembersView(rc)
	if err != nil {
		return err
	}
	for _, member := range view.members {
		if member.Person == rc.GetID() && rc.Access.CanManage(member.Role) {
			return ui.RenderPage(rc, member.Email, memberPage(rc, view, member))
		}
	}
	return apierror.NewNotFound()
}

func (h *Handlers) setMember(rc *request.Context) error {
	role, workspaces := readMembership(rc)
	return rc.FinishForm(h.Accounts.SetMember(rc.Access, rc.GetID(), role, workspaces), h.getPathAfterMemberChange(rc), "Saved")
}

func (h *Handlers) removeMember(rc *request.Context) error {
	return rc.FinishForm(h.Accounts.RemoveMember(rc.Access, rc.GetID()), h.getPathAfterMemberChange(rc), "Removed from "+rc.Access.OrgSlug())
}

// getPathAfterMemberChange returns the members page, or "/" if the user has just lost access to this workspace.
func (h *Handlers) getPathAfterMemberChange(rc *request.Context) string {
	if _, err := h.Accounts.Open(rc.Identity, rc.Access.Path()); err != nil {
		return "/"
	}
	return rc.BuildPath("/settings/members")
}
