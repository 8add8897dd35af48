package settings

import (
	"croft/web/request"
	"croft/web/ui"
)

func (h *Handlers) showGeneral(rc *request.Context) error {
	workspaces, err := h.Accounts.ListOrgWorkspaces(rc.Access)
	if err != nil {
		return err
	}
	return ui.RenderPage(rc, "Settings", generalPage(rc, workspaces))
}

func (h *Handlers) createWorkspace(rc *request.Context) error {
	path, err := h.Accounts.AddWorkspace(rc.Access, rc.GetValue("name"))
	return rc.FinishForm(err, "/"+path, "Workspace created")
}

func (h *Handlers) deleteWorkspace(rc *request.Context) error {
	if err := rc.CheckConfirmation(rc.Access.Path()); err != nil {
		return err
	}
	return rc.FinishForm(h.Accounts.DeleteWorkspace(rc.Access), "/"+rc.Access.OrgSlug(), "Deleted "+rc.Access.Path())
}

func (h *Handlers) deleteOrg(rc *request.Context) error {
	if err := rc.CheckConfirmation(rc.Access.OrgSlug()); err != nil {
		return err
	}
	return rc.FinishForm(h.Accounts.DeleteOrg(rc.Access), "/", "Deleted "+rc.Access.OrgSlug())
}
