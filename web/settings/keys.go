package settings

import (
	"slices"
	"strings"

	"croft/internal/apierror"
	"croft/oauth/account"
	"croft/web/auth"
	"croft/web/request"
	"croft/web/ui"
)

func (h *Handlers) showKeys(rc *request.Context) error { return h.showKeysWithSecret(rc, "") }

func (h *Handlers) showKeysWithSecret(rc *request.Context, secret string) error {
	keys, err := h.Accounts.ListKeys(rc.Access)
	if err != nil {
		return err
	}
	derivedKeys, err := h.Accounts.ListDerivedKeys(rc.Identity)
	if err != nil {
		return err
	}
	return ui.RenderPage(rc, "API keys", keysPage(rc, keys, derivedKeys, secret))
}

// createKey renders the page directly, because a redirect would have to carry the secret.
func (h *Handlers) createKey(rc *request.Context) error {
	scopes := auth.ReadCheckedScopes(rc)
	if rc.GetValue("level") == "read" {
		scopes = slices.DeleteFunc(scopes, func(scope account.Scope) bool { return !strings.HasSuffix(string(scope), ":read") })
	}
	if len(scopes) == 0 {
		return apierror.Invalid("that key could do nothing").WithHint("Tick what it may use.")
	}
	secret, err := h.Accounts.CreateKey(rc.Access, rc.GetValue("name"), scopes)
	if err != nil {
		return err
	}
	rc.Request.Form = nil // resets the form's inputs
	return h.showKeysWithSecret(rc, secret)
}

func (h *Handlers) revokeKey(rc *request.Context) error {
	return rc.FinishForm(h.Accounts.RevokeKey(rc.Access, rc.GetID(), auth.ReadKeptKeyIDs(rc)...), rc.BuildPath("/settings/keys"), "Key revoked")
}
