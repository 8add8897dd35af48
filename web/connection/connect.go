package connection

import (
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"croft/internal/apierror"
	"croft/runtime/connector"
	"croft/runtime/connector/provider"
	"croft/web/request"
	"croft/web/ui"
)

// connectView is the data of the form that creates or replaces a connection.
type connectView struct {
	provider connector.ProviderInfo
	// replaced is the connection being replaced, if any.
	replaced *connector.Connection
	// missingClient is set if the provider's browser flow cannot start yet.
	missingClient *connector.OAuthClient
}

func (h *Handlers) showConnect(rc *request.Context) error {
	view, err := h.loadConnectionsView(rc)
	if err != nil {
		return err
	}
	page := connectView{provider: view.findProvider(rc.GetValue("provider"))}
	if page.provider.Name == "" || !rc.Access.CanAdminister() {
		return ui.RenderPage(rc, "Connections", connectionsPage(rc, view, ""))
	}
	if old, found := view.findConnection(readConnectionRef(rc)); found && rc.GetValue("replace") != "" {
		page.replaced = &old
	}
	clients, err := h.Connectors.ListOAuthClients()
	if err != nil {
		return err
	}
	for _, client := range clients {
		if client.Provider == page.provider.Name && client.ClientID == "" {
			page.missingClient = &client
		}
	}
	rc.AllowExternalRedirect()
	return ui.RenderPage(rc, page.provider.Title, connectPage(rc, page))
}

var localSettings = []string{"command", "args", "env"}

// listSettings returns the provider's basic or advanced fields.
func (c connectView) listSettings(rc *request.Context, advanced bool) []provider.Field {
	return slices.DeleteFunc(slices.Clone(c.provider.Settings), func(field provider.Field) bool {
		return field.Advanced != advanced || slices.Contains(localSettings, field.Name) && !rc.Access.IsOperator()
	})
}

// isAdvancedOpen reports whether to expand the advanced fields: for a local server, or if one has a value or an error.
func (c connectView) isAdvancedOpen(rc *request.Context) bool {
	return rc.GetValue("local") != "" || slices.ContainsFunc(c.listSettings(rc, true), func(field provider.Field) bool {
		return isFieldInvalid(rc, field.Name) || rc.Request.PostForm.Get(field.Name) != ""
	})
}

func isFieldInvalid(rc *request.Context, field string) bool {
	return rc.Error != nil && rc.Error.Details["field"] == field
}

// secretURLPattern matches a URL that may contain a credential: user info, a query, a fragment or a long path segment.
var secretURLPattern = regexp.MustCompile(`[@?#]|/[\w:-]{20,}(/|$)`)

// mayHoldSecret reports whether the value entered for field may be secret, and so must not be rendered again.
func mayHoldSecret(field provider.Field, entered string) bool {
	return field.Secret || field.Type.IsMap() || slices.Contains(localSettings, field.Name) ||
		strings.HasSuffix(field.Name, "url") && secretURLPattern.MatchString(entered)
}

// getInitialValue returns the initial value of field's input. It is never a secret, and never comes from the query.
func (c connectView) getInitialValue(rc *request.Context, field provider.Field) string {
	switch entered := rc.Request.PostForm.Get(field.Name); {
	case mayHoldSecret(field, entered):
		return ""
	case rc.Request.PostForm.Has(field.Name) || c.replaced == nil:
		return entered
	}
	return strings.Join(c.replaced.Settings.Strings(field.Name), "\n")
}

func getSettingHint(field provider.Field) string {
	var formatHint string
	switch {
	case field.Type.IsMap():
		formatHint = "One a line, as Name: value."
	case field.Type.IsList():
		formatHint = "One a line."
	}
	return ui.JoinHint(field.Doc, formatHint)
}

var keyValuePattern = regexp.MustCompile(`^([\w.-]+)\s*[:=]\s*(.*)$`)

// readSettings parses the form's non-empty values for fields.
func readSettings(rc *request.Context, fields []provider.Field) (map[string]any, error) {
	settings := map[string]any{}
	for _, field := range fields {
		entered := rc.Request.PostForm.Get(field.Name)
		var lines []string
		for line := range strings.Lines(entered) {
			if line = strings.TrimSpace(line); line != "" {
				lines = append(lines, line)
			}
		}
		switch {
		case lines == nil:
		case field.Name == "allowed_domains":
			settings[field.Name] = strings.Fields(strings.ReplaceAll(entered, ",", " "))
		case field.Type.IsList():
			settings[field.Name] = lines
		case field.Type.IsMap():
			entries := map[string]string{}
			for i, line := range lines {
				pair := keyValuePattern.FindStringSubmatch(line)
				if pair == nil {
					return nil, provider.NewFieldError(field.Name, "must be written as Name: value, and line %d is not", i+1)
				}
				entries[pair[1]] = pair[2]
			}
			settings[field.Name] = entries
		default:
			settings[field.Name] = entered
		}
	}
	return settings, nil
}

func (h *Handlers) createConnection(rc *request.Context) error {
	providerInfo := connectionsView{catalog: h.Connectors.GetCatalog()}.findProvider(rc.GetValue("provider"))
	settings, err := readSettings(rc, providerInfo.Settings)
	if err != nil {
		return err
	}
	ref, replace := readConnectionRef(rc), rc.GetValue("replace") != ""
	draft := connector.CreateRequest{Provider: providerInfo.Name, Alias: ref.Alias, Org: ref.Org, Replace: replace, KeepHiddenSettings: replace}
	if draft.Settings, err = json.Marshal(settings); err != nil {
		return err
	}
	if rc.GetValue("via") == "browser" && settings["refresh_token"] == nil && settings["access_token"] == nil {
		return h.beginOAuthFlow(rc, draft)
	}
	created, err := h.Connectors.Connect(rc.Request.Context(), rc.Access, draft)
	if err == nil && rc.GetValue("chat") != "" {
		return h.ReturnToChat(rc, rc.GetValue("chat"), created, buildConnectionPath(rc, "", getConnectionRef(created)))
	}
	if providerInfo.Switch {
		return rc.FinishForm(err, rc.BuildConnectionsPath(""), providerInfo.Title+" turned on")
	}
	return rc.FinishForm(err, buildConnectionPath(rc, "", getConnectionRef(created)), "Connected")
}

// reconnect signs in again, and keeps the connection's other settings.
func (h *Handlers) reconnect(rc *request.Context) error {
	ref := readConnectionRef(rc)
	return h.beginOAuthFlow(rc, connector.CreateRequest{Provider: rc.GetValue("provider"), Alias: ref.Alias, Org: ref.Org, Replace: true})
}

func (h *Handlers) beginOAuthFlow(rc *request.Context, draft connector.CreateRequest) error {
	consentURL, err := h.Connectors.BeginOAuth(rc.Request.Context(), rc.Access, draft)
	if err != nil {
		return err
	}
	saveChatID(rc, consentURL)
	return rc.Redirect(consentURL)
}

// finishOAuthFlow handles the provider's redirect to the OAuth callback.
func (h *Handlers) finishOAuthFlow(rc *request.Context) error {
	path, err := h.Connectors.GetOAuthWorkspace(rc.GetValue("state"))
	if err != nil {
		return err
	}
	if rc.Access, err = h.Accounts.Open(rc.Identity, path); err != nil {
		return err
	}
	created, err := h.Connectors.FinishOAuth(rc.Request.Context(), rc.Access, rc.GetValue("state"), rc.GetValue("code"))
	if chat := readSavedChatID(rc); err == nil && chat != "" {
		return h.ReturnToChat(rc, chat, created, buildConnectionPath(rc, "", getConnectionRef(created)))
	} else if apierror.GetCode(err) == "" {
		return rc.FinishForm(err, buildConnectionPath(rc, "", getConnectionRef(created)), "Connected")
	}
	rc.Error = apierror.ToPublic(err)
	return h.showConnections(rc)
}

func (c connectView) getAlias(rc *request.Context) string {
	return cmp.Or(rc.GetValue("alias"), c.provider.Name)
}
