// Package data serves the pages for streams, the SQL console, documents, files and the mail outbox.
package data

import (
	"net/http"

	"github.com/jonboulle/clockwork"

	"croft/assets/file"
	"croft/internal/limits"
	"croft/kv"
	"croft/records"
	"croft/runtime/connector"
	"croft/web/request"
)

// Handlers holds the services that this package's pages call.
type Handlers struct {
	DB         *kv.DB
	Clock      clockwork.Clock
	Records    *records.Store
	Files      *file.Store
	Connectors *connector.Service
}

// ListRoutes returns the routes of this package.
func (h *Handlers) ListRoutes() []request.Route {
	const get, post = http.MethodGet, http.MethodPost
	return []request.Route{
		request.NewWorkspaceRoute(get, "/data", h.showStreams).WithQuery(),
		request.NewWorkspaceRoute(post, "/data", request.HandleForm(h.importRows, h.showStreams)).WithMaxBody(maxImportBytes),
		request.NewWorkspaceRoute(get, "/data/streams/{name}", h.showStream).WithQuery("from"),
		request.NewWorkspaceRoute(post, "/data/streams/{name}", request.HandleForm(h.importRows, h.showStream)).WithMaxBody(maxImportBytes),
		request.NewWorkspaceRoute(get, "/data/streams/{name}/export", h.exportRows).WithQuery("format"),
		request.NewWorkspaceRoute(post, "/data/streams/{name}/delete", request.HandleForm(h.deleteStream, h.showStream)),
		request.NewWorkspaceRoute(get, "/data/sql", h.showConsole).WithQuery("sql"),
		request.NewWorkspaceRoute(get, "/data/documents", workspaceDocuments.showDocuments).WithQuery("name", "after"),
		request.NewWorkspaceRoute(post, "/data/documents", request.HandleForm(workspaceDocuments.saveDocument, workspaceDocuments.showDocuments)).WithMaxBody(maxDocumentFormBytes),
		request.NewWorkspaceRoute(post, "/data/documents/delete", request.HandleForm(workspaceDocuments.deleteDocument, workspaceDocuments.showDocuments)),
		request.NewWorkspaceRoute(get, "/data/files", h.showFiles).WithQuery("prefix", "after", "download"),
		request.NewWorkspaceRoute(post, "/data/files", request.HandleForm(h.uploadFile, h.showFiles)).WithMaxBody(limits.File + limits.MB),
		request.NewWorkspaceRoute(post, "/data/files/delete", request.HandleForm(h.deleteFile, h.showFiles)),
		request.NewWorkspaceRoute(get, "/data/outbox", h.showOutbox).WithQuery("after"),
		request.NewWorkspaceRoute(get, "/data/outbox/{id}", h.withMail(h.showMail)),
		request.NewWorkspaceRoute(get, "/data/outbox/{id}/html", h.withMail(sendMailHTML)),
		request.NewWorkspaceRoute(get, "/settings/documents", orgDocuments.showDocuments).WithQuery("name", "after"),
		request.NewWorkspaceRoute(post, "/settings/documents", request.HandleForm(orgDocuments.saveDocument, orgDocuments.showDocuments)).WithMaxBody(maxDocumentFormBytes),
		request.NewWorkspaceRoute(post, "/settings/documents/delete", request.HandleForm(orgDocuments.deleteDocument, orgDocuments.showDocuments)),
	}
}
