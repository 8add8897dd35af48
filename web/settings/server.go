package settings

import (
	"croft/kv"
	"croft/runtime/query"
	"croft/runtime/store"
	"croft/web/request"
	"croft/web/ui"
)

func (h *Handlers) showUsage(rc *request.Context) error {
	usage, err := kv.Read(h.DB, func(tx *kv.Tx) (store.Usage, error) { return query.GetUsage(tx, rc.Access) })
	if err != nil {
		return err
	}
	return ui.RenderPage(rc, "Usage", usagePage(rc, usage))
}

func (h *Handlers) showServerSettings(rc *request.Context) error {
	return ui.RenderPage(rc, "Server", serverSettingsPage(rc, !h.Accounts.MailOnConsole(), h.Connectors.ListServerKeys()))
}
