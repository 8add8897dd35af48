package web

import (
	"croft/internal/apierror"
	"croft/runtime/store"
	"croft/web/request"
)

func (s *Server) releaseHold(rc *request.Context) error {
	if !rc.Identity.IsOperator() {
		return apierror.NewNotFound()
	}
	_, err := store.ReleaseRestoreHold(s.DB)
	return rc.FinishForm(err, request.SanitizeRedirectPath(rc.GetValue("next")), "Released. Triggers and open runs go on.")
}
