package connection

import (
	"strings"

	"croft/runtime/connector/provider"
	"croft/web/request"
	"croft/web/ui"
)

func (h *Handlers) showOAuthClients(rc *request.Context) error {
	clients, err := h.Connectors.ListOAuthClients()
	if err != nil {
		return err
	}
	return ui.RenderPage(rc, "OAuth clients", oauthClientsPage(rc, clients))
}

func (h *Handlers) setOAuthClient(rc *request.Context) error {
	if strings.TrimSpace(rc.GetValue("client_id")) == "" {
		return provider.NewFieldError("client_id", "is required")
	}
	err := h.Connectors.SetOAuthClient(rc.Identity, rc.GetValue("provider"), rc.GetValue("client_id"), rc.GetValue("client_secret"))
	return rc.FinishForm(err, rc.BuildPath("/settings/oauth"), "OAuth client saved")
}

func (h *Handlers) removeOAuthClient(rc *request.Context) error {
	return rc.FinishForm(h.Connectors.SetOAuthClient(rc.Identity, rc.GetValue("provider"), "", ""), rc.BuildPath("/settings/oauth"), "OAuth client removed")
}
