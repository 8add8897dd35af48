package connection

import (
	"cmp"
	"slices"
	"strings"

	"croft/internal/apierror"
	"croft/kv"
	"croft/oauth/account"
	"croft/runtime/connector"
	"croft/web/request"
	"croft/web/ui"
)

// connectionsView is the data of the connections pages.
type connectionsView struct {
	catalog []connector.ProviderInfo
	// available are the connections that the workspace can use. orgConnections and workspaces are loaded only for admins.
	available, orgConnections []connector.Connection
	workspaces                []account.Workspace
}

func (h *Handlers) loadConnectionsView(rc *request.Context) (view connectionsView, err error) {
	view.catalog = h.Connectors.GetCatalog()
	if view.available, err = h.Connectors.List(rc.Access); err != nil || !rc.Access.CanAdminister() {
		return view, err
	}
	if view.orgConnections, err = h.Connectors.ListOrg(rc.Access); err != nil {
		return view, err
	}
	view.workspaces, err = h.Accounts.ListOrgWorkspaces(rc.Access)
	return view, err
}

// findProvider returns the zero value for an unknown name.
func (c connectionsView) findProvider(name string) connector.ProviderInfo {
	if i := slices.IndexFunc(c.catalog, func(p connector.ProviderInfo) bool { return p.Name == name }); i >= 0 {
		return c.catalog[i]
	}
	return connector.ProviderInfo{}
}

// findConnection prefers the workspace's own connection, unless ref asks for the org's.
func (c connectionsView) findConnection(ref connector.Ref) (connector.Connection, bool) {
	own := slices.DeleteFunc(slices.Clone(c.available), func(r connector.Connection) bool { return r.Org || ref.Org })
	for _, connection := range slices.Concat(own, c.orgConnections, c.available) {
		if connection.Alias == ref.Alias {
			return connection, true
		}
	}
	return connector.Connection{}, false
}

// isSwitch reports whether connection is the default connection of an on/off provider.
func (c connectionsView) isSwitch(connection connector.Connection) bool {
	return !connection.Org && connection.Alias == connection.Provider && c.findProvider(connection.Provider).Switch
}

func (c connectionsView) describeExposure(connection connector.Connection) string {
	var names []string
	for _, workspace := range c.workspaces {
		if slices.Contains(connection.Exposed, workspace.ID) {
			names = append(names, workspace.Name)
		}
	}
	return "Exposed to " + cmp.Or(strings.Join(names, ", "), "no workspace")
}

func readConnectionRef(rc *request.Context) connector.Ref {
	return connector.Ref{Alias: strings.TrimSpace(rc.GetValue("alias")), Org: rc.GetValue("org") != ""}
}

func buildConnectionPath(rc *request.Context, page string, ref connector.Ref, more ...string) string {
	if ref.Org {
		more = append(more, "org", "1")
	}
	return rc.BuildConnectionsPath(page, append(more, "alias", ref.Alias)...)
}

func getConnectionRef(connection connector.Connection) connector.Ref {
	return connector.Ref{Alias: connection.Alias, Org: connection.Org}
}

// showConnections lists the connections. With an "alias" parameter, as in a connection issue's URL, it shows that connection or
// the form that creates it.
func (h *Handlers) showConnections(rc *request.Context) error {
	view, err := h.loadConnectionsView(rc)
	if err != nil {
		return err
	}
	ref := readConnectionRef(rc)
	switch connection, found := view.findConnection(ref); {
	case found:
		rc.AllowExternalRedirect()
		return ui.RenderPage(rc, connection.Alias, connectionPage(rc, view, connection))
	case view.findProvider(ref.Alias).Name != "" && rc.Access.CanAdminister() && rc.Error == nil:
		return rc.Redirect(rc.BuildConnectionsPath("/new", "provider", ref.Alias))
	case connector.CheckAlias(ref.Alias) != nil:
		ref.Alias = ""
	}
	return ui.RenderPage(rc, "Connections", connectionsPage(rc, view, ref.Alias))
}

func (h *Handlers) testConnection(rc *request.Context) error {
	ref := readConnectionRef(rc)
	return rc.FinishForm(h.Connectors.Test(rc.Request.Context(), rc.Access, ref), buildConnectionPath(rc, "", ref), "The connection works")
}

func (h *Handlers) revokeConnection(rc *request.Context) error {
	ref := readConnectionRef(rc)
	err := h.Connectors.Revoke(rc.Access, ref)
	if err == nil {
		err = h.recordActivity(rc, ref.Org, "Revoked the connection "+ref.Alias)
	}
	return rc.FinishForm(err, rc.BuildConnectionsPath(""), "Connection revoked")
}

func (h *Handlers) switchOff(rc *request.Context) error {
	err := h.Connectors.SetSwitch(rc.Request.Context(), rc.Access, rc.GetValue("alias"), false, nil)
	if err == nil {
		err = h.recordActivity(rc, false, "Turned off "+rc.GetValue("alias"))
	}
	return rc.FinishForm(err, rc.BuildConnectionsPath(""), "Turned off")
}

func (h *Handlers) setWebhookSecret(rc *request.Context) error {
	ref, secret := readConnectionRef(rc), strings.TrimSpace(rc.GetValue("webhook_secret"))
	if secret == "" {
		return apierror.Invalid("the webhook secret is empty")
	}
	return rc.FinishForm(h.Connectors.SetWebhookSecret(rc.Access, ref, secret), buildConnectionPath(rc, "", ref), "Webhook secret saved")
}

func (h *Handlers) exposeConnection(rc *request.Context) error {
	workspaces, err := h.Accounts.ListOrgWorkspaces(rc.Access)
	if err != nil {
		return err
	}
	ref := readConnectionRef(rc)
	for _, workspace := range workspaces {
		access, err := h.Accounts.Open(rc.Identity, workspace.Path)
		if err == nil {
			err = h.Connectors.SetExposed(access, ref.Alias, slices.Contains(rc.Request.PostForm["exposed"], workspace.ID.String()))
		}
		if err != nil {
			return err
		}
	}
	return rc.FinishForm(nil, buildConnectionPath(rc, "", ref), "Saved")
}

// recordActivity adds description to the activity log of the workspace, or of the org if forOrg is set.
func (h *Handlers) recordActivity(rc *request.Context, forOrg bool, description string) error {
	record := rc.Access.Record
	if forOrg {
		record = rc.Access.RecordForOrg
	}
	return h.DB.Update(func(tx *kv.Tx) error {
		record(tx, h.Clock.Now(), description)
		return nil
	})
}
