package web

import (
	"croft/internal/apierror"
	"croft/web/request"
)

// redirectHome redirects to the user's first workspace, within the org in the path if there is one.
func (s *Server) redirectHome(rc *request.Context) error {
	workspaces, err := s.Accounts.ListWorkspaces(rc.Identity)
	if err != nil {
		return err
	}
	org := rc.Request.PathValue("org")
	for _, w := range workspaces {
		if org == "" || org == w.Org {
			return rc.Redirect("/" + w.Scope)
		}
	}
	if org != "" {
		return apierror.NewNotFound()
	}
	return rc.Redirect("/account")
}
