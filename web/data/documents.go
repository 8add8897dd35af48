package data

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/a-h/templ"

	"croft/assets/document"
	"croft/internal/apierror"
	"croft/internal/limits"
	"croft/kv"
	"croft/oauth/account"
	"croft/web/request"
	"croft/web/ui"
)

// maxDocumentFormBytes allows for URL encoding, which can triple a value's size.
const maxDocumentFormBytes = 3*limits.Value + request.MaxFormBytes

// documentScope holds the operations on either workspace or org documents. A document's name can be any string, so URLs carry
// it in the query.
type documentScope struct {
	path, description string
	layout            func(*request.Context) templ.Component
	canEdit           func(account.Access) bool
	list              func(tx *kv.Tx, access account.Access, prefix, after string, limit int) ([]document.Info, error)
	get               func(*kv.Tx, account.Access, string) (document.Document, error)
	put               func(*kv.Tx, account.Access, document.Prepared, string) (string, error)
	remove            func(*kv.Tx, account.Access, string) (bool, error)
}

var (
	workspaceDocuments = documentScope{
		path: "/data/documents", description: "A document is a named JSON value, such as a setting or a counter, that workflows read and write.",
		layout: dataLayout, canEdit: func(access account.Access) bool { return access.Can(account.DataWrite) },
		list: document.List, get: document.Get, put: document.Put, remove: document.Delete,
	}
	orgDocuments = documentScope{
		path: "/settings/documents", description: "Every workspace in the org can read these, unless it has a document of the same name. Admins edit them.",
		layout: ui.SettingsLayout, canEdit: account.Access.CanAdminister,
		list: document.ListForOrg, get: document.GetForOrg, put: document.PutForOrg, remove: document.DeleteForOrg,
	}
)

// hasDocument reports whether this scope stores name. Unlike get, it does not fall back to the org's documents.
func (scope documentScope) hasDocument(tx *kv.Tx, rc *request.Context, name string) (bool, error) {
	first, err := scope.list(tx, rc.Access, name, "", 1)
	return len(first) > 0 && first[0].Name == name, err
}

func (scope documentScope) showDocuments(rc *request.Context) error {
	name := rc.Request.URL.Query().Get("name")
	content, err := kv.Read(rc.Site.DB, func(tx *kv.Tx) (templ.Component, error) {
		if name == "" {
			list, err := scope.list(tx, rc.Access, "", rc.GetValue("after"), ui.ItemsPerPage+1)
			list, next := ui.SplitPage(list, ui.ItemsPerPage, func(d document.Info) string { return d.Name })
			return documentsPage(rc, scope, list, next), err
		}
		if rc.IsFormRejected("value") {
			return documentPage(rc, scope, name, rc.GetValue("value"), rc.GetValue("hash")), nil
		}
		if exists, err := scope.hasDocument(tx, rc, name); !exists {
			return nil, cmp.Or[error](err, apierror.NewNotFound())
		}
		stored, err := scope.get(tx, rc.Access, name)
		return documentPage(rc, scope, name, ui.IndentJSON(stored.Value), stored.Hash), err
	})
	if err != nil {
		return err
	}
	return ui.RenderPage(rc, cmp.Or(name, "Documents"), content)
}

// saveDocument creates a document, or replaces one only if the form's "hash" matches the stored value.
func (scope documentScope) saveDocument(rc *request.Context) error {
	name, hash := cmp.Or(rc.Request.URL.Query().Get("name"), strings.TrimSpace(rc.GetValue("name"))), rc.GetValue("hash")
	var value json.RawMessage
	if err := json.Unmarshal([]byte(rc.GetValue("value")), &value); err != nil {
		return apierror.Invalid("the value is not JSON: %v", err).WithHint(`Text and keys need double quotes, as in {"limit": 5}.`)
	}
	draft, err := document.Prepare(name, value)
	if err != nil {
		return err
	}
	_, err = kv.Write(rc.Site.DB, func(tx *kv.Tx) (string, error) {
		if exists, err := scope.hasDocument(tx, rc, name); err != nil || exists && hash == "" {
			return "", cmp.Or[error](err, apierror.Invalid("there is a document of that name already").WithHint("Open it to change it, or choose another name."))
		}
		return scope.put(tx, rc.Access, draft, hash)
	})
	if apierror.GetCode(err) == apierror.Conflict {
		return apierror.New(apierror.Conflict, "the document has changed since you opened it, so nothing was saved").WithHint("Copy your text, then open the document again.")
	}
	return rc.FinishForm(err, rc.BuildQueryPath(scope.path, "name", name), "Document saved")
}

func (scope documentScope) deleteDocument(rc *request.Context) error {
	_, err := kv.Write(rc.Site.DB, func(tx *kv.Tx) (bool, error) { return scope.remove(tx, rc.Access, rc.GetValue("name")) })
	return rc.FinishForm(err, rc.BuildPath(scope.path), "Document deleted")
}
